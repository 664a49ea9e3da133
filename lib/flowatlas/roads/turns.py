"""Which edge may follow which, and how sharp the turn is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flowatlas.arrays import Ints, offsets_of, ranges
from flowatlas.roads.edges import Lines, Restriction

type Path = tuple[int, ...]


@dataclass(frozen=True)
class Turns:
    """Edge `i` may be followed by `to[offsets[i]:offsets[i + 1]]`.

    A restriction that spans several edges needs to know where a vehicle came from. So the edges in its middle
    get copies, numbered after the real ones, that only its first edge leads to.
    """

    offsets: Ints
    to: Ints
    original: Ints  # of each edge or copy
    unused_restrictions: int = 0

    def after(self, edge: int) -> list[int]:
        """The edges that may follow one."""
        return self.to[self.offsets[edge] : self.offsets[edge + 1]].tolist()


def allowed_turns(edges: Lines, source: Ints, target: Ints, restrictions: Sequence[Restriction]) -> Turns:
    """Every turn at a shared node that no restriction forbids. `source` and `target` number the nodes."""
    leaving = np.bincount(source, minlength=target.max() + 1)
    to = np.argsort(source, kind="stable")[ranges(offsets_of(leaving)[target], leaving[target])]
    free = Turns(offsets_of(leaving[target]), to, np.arange(len(source)))
    if not restrictions:
        return free

    by_id = np.argsort(edges.ids, kind="stable")
    named = [rule.from_line for rule in restrictions]
    lows, highs = (np.searchsorted(edges.ids[by_id], named, side) for side in ("left", "right"))
    banned: set[Path] = set()
    unused = 0
    for rule, low, high in zip(restrictions, lows, highs, strict=True):
        paths = [path for edge in by_id[low:high].tolist() for path in _follow(rule, (edge,), edges, free)]
        unused += not paths
        banned.update(_departures(paths, free) if rule.only else paths)
    return _without(banned, free, unused)


def _follow(rule: Restriction, path: Path, edges: Lines, free: Turns) -> Iterator[Path]:
    """The ways to complete the manoeuvre that `rule` names, after `path`."""
    last = path[-1]
    if rule.via_node is not None and edges.target[last] != rule.via_node:
        return
    passed_all = set(rule.via_lines) <= set(edges.ids[list(path[1:])].tolist())
    for edge in free.after(last):
        turns_back = edges.target[edge] == edges.source[last] and edges.ids[edge] == edges.ids[last]
        if edges.ids[edge] == rule.to_line and passed_all:
            # From a line onto itself, a ban means the U-turn, and not the way ahead.
            if rule.only or turns_back or edges.ids[edge] != edges.ids[last]:
                yield (*path, edge)
        elif edges.ids[edge] in rule.via_lines and edge not in path and not turns_back:
            yield from _follow(rule, (*path, edge), edges, free)


def _departures(paths: list[Path], free: Turns) -> set[Path]:
    """Every way to begin one of `paths` and then leave them."""
    beginnings = {path[:length] for path in paths for length in range(1, len(path))}
    return (
        {(*start, edge) for start in beginnings for edge in free.after(start[-1])} - beginnings - set(paths)
    )


def _without(banned: set[Path], free: Turns, unused: int) -> Turns:
    """Remove the `banned` paths. Each copy stands for having driven the beginning of one."""
    count = len(free.original)
    beginnings = sorted({path[:length] for path in banned for length in range(2, len(path))})
    copies = {path: count + i for i, path in enumerate(beginnings)}
    original = np.append(free.original, [path[-1] for path in copies]).astype(np.int64)
    sizes = np.diff(free.offsets)[original]
    offsets, to = offsets_of(sizes), free.to[ranges(free.offsets[original], sizes)]
    for driven, edge in ({path[:1]: path[0] for path in banned} | copies).items():
        for turn in range(offsets[edge], offsets[edge + 1]):
            endings = [(*driven[start:], int(to[turn])) for start in range(len(driven))]
            onward = next((copies[ending] for ending in endings if ending in copies), to[turn])
            to[turn] = onward if banned.isdisjoint(endings) else -1
    return Turns(offsets_of(to >= 0)[offsets], to[to >= 0], original, unused)
