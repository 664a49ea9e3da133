"""Roads as the readers deliver them: lines with ids, and the steps that make directed edges of them."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of, ranges


@dataclass(frozen=True)
class Lines:
    """Line `i` runs from node `source[i]` to node `target[i]` by `points[offsets[i]:offsets[i + 1]]`.

    Ids are 64-bit integers or text. Pieces of one road, and its two directions, may share an id.
    """

    ids: Array
    source: Array
    target: Array
    offsets: Ints
    points: Floats  # longitude and latitude
    forward: Bools  # whether traffic may drive from source to target
    backward: Bools

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, chosen: Ints, flip: Bools) -> Lines:
        """The lines at these positions, each turned end for end where `flip` says so."""
        counts = np.diff(self.offsets)[chosen]
        point = ranges(self.offsets[chosen], counts)
        mirror = np.repeat(self.offsets[chosen] + self.offsets[chosen + 1] - 1, counts) - point
        return Lines(
            self.ids[chosen],
            np.where(flip, self.target[chosen], self.source[chosen]),
            np.where(flip, self.source[chosen], self.target[chosen]),
            offsets_of(counts),
            self.points[np.where(np.repeat(flip, counts), mirror, point)],
            np.where(flip, self.backward[chosen], self.forward[chosen]),
            np.where(flip, self.forward[chosen], self.backward[chosen]),
        )


@dataclass(frozen=True)
class Restriction:
    """A manoeuvre that is forbidden, or the only one allowed, in terms of the ids of lines and nodes."""

    only: bool
    from_line: int
    via_node: int | None
    via_lines: tuple[int, ...]
    to_line: int


@dataclass(frozen=True)
class Roads:
    """All that a file says of its roads."""

    lines: Lines
    restrictions: list[Restriction] = field(default_factory=list)
    faults: dict[str, int] = field(default_factory=dict)


def place_ids(points: Floats) -> Ints:
    """An id for each place, to about a centimetre. It stays the same when the rest of the map changes."""
    lon, lat = np.rint((points + np.array([180, 90])) * 1e7).astype(np.int64).T
    return lat << 32 | lon % 3_600_000_000


def cut_at_junctions(lines: Lines, nodes: Ints) -> Lines:
    """Cut lines wherever one of them ends or branches off. `nodes` has an id for each of their points."""
    _, node = np.unique(nodes, return_inverse=True)
    first, last = np.zeros((2, len(node)), bool)
    first[lines.offsets[:-1]] = last[lines.offsets[1:] - 1] = True
    step = np.flatnonzero(~last)
    is_cut = neighbour_counts(node[step], node[step + 1], int(node.max()) + 1) >= 3
    is_cut[node[first | last]] = True
    starts, ends = np.flatnonzero(is_cut[node] & ~last), np.flatnonzero(is_cut[node] & ~first)
    line = np.searchsorted(lines.offsets, starts, side="right") - 1
    return dataclasses.replace(
        lines,
        ids=lines.ids[line],
        source=nodes[starts],
        target=nodes[ends],
        offsets=offsets_of(ends - starts + 1),
        points=lines.points[ranges(starts, ends - starts + 1)],
        forward=lines.forward[line],
        backward=lines.backward[line],
    )


def neighbour_counts(source: Ints, target: Ints, node_count: int) -> Ints:
    """The degree of each node: how many other nodes it is joined to, in either direction."""
    low, high = np.minimum(source, target).astype(np.int64), np.maximum(source, target)
    pairs = np.sort((low * node_count + high)[low != high])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return np.bincount(np.concatenate(np.divmod(pairs, node_count)), minlength=node_count)
