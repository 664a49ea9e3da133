"""A road network, prepared for matching."""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse
lazy from scipy.sparse import csgraph

from flowatlas.arrays import Array, Bools, Ints
from flowatlas.errors import require
from flowatlas.roads.earth import metres_per_degree, seen_from, viewpoint, wrapped
from flowatlas.roads.edges import Lines, Roads, neighbour_counts, place_ids
from flowatlas.roads.grid import build_grid
from flowatlas.roads.turns import Turns, allowed_turns

POINT = np.dtype([("lon", "f8"), ("lat", "f8"), ("along_m", "f8")])
EDGE = np.dtype(
    [
        ("length_m", "f8"),
        ("end_lon", "f8"),
        ("end_lat", "f8"),
        ("first_turn", "i4"),
        ("end_turn", "i4"),
        ("twin", "i4"),  # the same road in the other direction, or -1
        ("original", "i4"),  # itself, unless it is a copy: see `Turns`
    ]
)
# `bend` runs from 0, straight on or where there is no junction, to 2 for a hairpin.
TURN = np.dtype([("to", "i4"), ("bend", "f4")])
U_TURN = -1.0  # in place of `bend`

_HEADING_OVER_M = 10.0
_MOST_EDGES_AT_NODE = 200
_ISLAND_NODES = 100


class Graph(NamedTuple):
    """What the kernels read. Edges are known by their positions."""

    edges: Array
    turns: Array
    points: Array
    first_point: Ints
    cells: Ints
    cell_starts: Ints
    segments: Array


@dataclass(frozen=True)
class Network:
    """A graph, the ids that its edges and nodes had in the file, and the faults found on the way."""

    graph: Graph
    edge_ids: Array
    node_ids: Array
    source: Ints  # positions in `node_ids`
    target: Ints
    is_junction: Bools  # of each node: whether it has three neighbours or more
    faults: dict[str, int]

    def to_arrays(self) -> dict[str, Array]:
        """Plain arrays by name, which `numpy.save` stores without pickling. The faults are left out."""
        own = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return self.graph._asdict() | own

    @staticmethod
    def from_arrays(arrays: dict[str, Array]) -> Network:
        """The network that `to_arrays` took apart."""
        own = {name: arrays[name] for name in arrays if name not in Graph._fields}
        return Network(Graph(*(arrays[name] for name in Graph._fields)), **own, faults={})


def prepare(roads: Roads) -> Network:
    """Make directed edges, pair the two directions of each road, list the turns, and index the geometry."""
    lines = roads.lines
    node_ids, ends = np.unique(np.concatenate([lines.source, lines.target]), return_inverse=True)
    busiest = np.bincount(ends).argmax()
    require(
        np.sum(ends == busiest) <= _MOST_EDGES_AT_NODE,
        f"More than {_MOST_EDGES_AT_NODE} roads meet at node {node_ids[busiest]}. Check the roads' node ids.",
    )
    line, flip, twin, duplicates = _directed(lines, ends.reshape(2, -1))
    source, target = np.where(flip, ends.reshape(2, -1)[::-1, line], ends.reshape(2, -1)[:, line])
    edges = lines.take(line, flip)
    turns = allowed_turns(edges, source, target, roads.restrictions)
    if len(turns.original) > len(edges):
        edges = edges.take(turns.original, np.zeros(len(turns.original), bool))
    source, target = source[turns.original], target[turns.original]
    is_junction = neighbour_counts(source, target, len(node_ids)) >= 3
    graph = _graph(edges, twin[turns.original], turns, is_junction[target])
    faults = {
        "duplicate_edges": duplicates,
        "zero_length_edges": int(np.sum(graph.edges["length_m"][: len(line)] == 0)),
        "unused_restrictions": turns.unused_restrictions,
        **_islands(source, target, len(node_ids)),
    }
    return Network(graph, edges.ids, node_ids, source, target, is_junction, roads.faults | faults)


def _directed(lines: Lines, ends: Ints) -> tuple[Ints, Bools, Ints, int]:
    """For each directed edge: its line, whether it runs against it, and its twin. Then the duplicates.

    Of edges with the same nodes and shape, one stays: the lowest id among those drawn in that direction.
    """
    line = np.concatenate([np.flatnonzero(lines.forward), np.flatnonzero(lines.backward)])
    flip = np.arange(len(line)) >= lines.forward.sum()
    ahead, back = _shape_hashes(place_ids(lines.points), lines.offsets, ends)
    shape, mirrored = np.where(flip, back[line], ahead[line]), np.where(flip, ahead[line], back[line])
    order = np.lexsort((lines.ids[line], flip, shape))
    is_first = np.append(True, shape[order[1:]] != shape[order[:-1]])
    duplicates = int(np.sum(~is_first & ~flip[order]))
    by_shape = order[is_first]
    twin = np.searchsorted(shape[by_shape], mirrored[by_shape]) % len(by_shape)
    has_twin = (shape[by_shape[twin]] == mirrored[by_shape]) & (twin != np.arange(len(twin)))

    # Edges that are near on the ground come near in memory, in an order that the file's own does not affect.
    start = lines.points[np.where(flip, lines.offsets[line + 1] - 1, lines.offsets[line])[by_shape]]
    order = np.argsort(place_ids(start.round(2)), kind="stable")
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return (
        line[by_shape[order]],
        flip[by_shape[order]],
        np.where(has_twin, position[twin], -1)[order],
        duplicates,
    )


@numba.njit(cache=True)
def _shape_hashes(places: Ints, offsets: Ints, ends: Ints) -> tuple[Array, Array]:
    """A 64-bit hash of each line's nodes and points, read from each end."""
    ahead, back = np.empty(len(offsets) - 1, np.uint64), np.empty(len(offsets) - 1, np.uint64)
    for line in range(len(ahead)):
        one, other = _mix(np.uint64(0), ends[0, line]), _mix(np.uint64(0), ends[1, line])
        for i in range(offsets[line + 1] - offsets[line]):
            one, other = _mix(one, places[offsets[line] + i]), _mix(other, places[offsets[line + 1] - 1 - i])
        ahead[line], back[line] = _mix(one, ends[1, line]), _mix(other, ends[0, line])
    return ahead, back


@numba.njit(cache=True)
def _mix(state: np.uint64, value: int) -> np.uint64:
    product = (state + np.uint64(value + 1)) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> np.uint64(32))


def _graph(lines: Lines, twin: Ints, allowed: Turns, ends_at_junction: Bools) -> Graph:
    points = np.empty(len(lines.points), POINT)
    points["lon"], points["lat"] = lines.points.T
    headings = _measure(points, lines.offsets)

    edges, last = np.empty(len(lines), EDGE), points[lines.offsets[1:] - 1]
    edges["length_m"], edges["end_lon"], edges["end_lat"] = last["along_m"], last["lon"], last["lat"]
    edges["first_turn"], edges["end_turn"] = allowed.offsets[:-1], allowed.offsets[1:]
    edges["twin"], edges["original"] = twin, allowed.original

    turns, edge = np.empty(len(allowed.to), TURN), np.repeat(np.arange(len(lines)), np.diff(allowed.offsets))
    bend = np.nan_to_num(1 - np.cos(headings[1, edge] - headings[0, allowed.to])) * ends_at_junction[edge]
    turns["to"], turns["bend"] = (
        allowed.to,
        np.where(allowed.original[allowed.to] == twin[edge], U_TURN, bend),
    )
    # The grid lists one edge of each pair of twins.
    grid = build_grid(points, lines.offsets, twin < np.arange(len(lines)))
    return Graph(edges, turns, points, lines.offsets, *grid)


@numba.njit(cache=True)
def _measure(points: Array, offsets: Ints) -> Array:
    """Fill in `along_m`. Returns each edge's heading at its start and its end: NaN if it has no length."""
    headings = np.full((2, len(offsets) - 1), np.nan, np.float32)
    for edge in range(len(offsets) - 1):
        own = points[offsets[edge] : offsets[edge + 1]]
        own[0].along_m = 0
        for i in range(1, len(own)):
            a, b = own[i - 1], own[i]
            east, north = metres_per_degree((a.lat + b.lat) / 2)
            b.along_m = a.along_m + np.hypot(wrapped(b.lon - a.lon) * east, (b.lat - a.lat) * north)
        early, late = 1, len(own) - 2
        while early < len(own) - 1 and own[early].along_m < _HEADING_OVER_M:
            early += 1
        while late > 0 and own[-1].along_m - own[late].along_m < _HEADING_OVER_M:
            late -= 1
        for end, (a, b) in enumerate(((own[0], own[early]), (own[late], own[-1]))):
            east, north = seen_from(viewpoint(a.lon, a.lat), b.lon, b.lat)
            if own[-1].along_m > 0:
                headings[end, edge] = np.arctan2(east, north)
    return headings


def _islands(source: Ints, target: Ints, node_count: int) -> dict[str, int]:
    """Count the small parts that no road joins to the rest, and the edges that cannot be driven twice."""
    joined = sparse.csr_array((np.ones(len(source), bool), (source, target)), (node_count, node_count))
    part, tour = (csgraph.connected_components(joined, connection=kind)[1] for kind in ("weak", "strong"))
    sizes = np.bincount(part)
    is_island = sizes < _ISLAND_NODES
    is_island[sizes.argmax()] = False
    return {
        "islands": int(is_island.sum()),
        "edges_on_islands": int(is_island[part[source]].sum()),
        "edges_with_no_way_back": int(np.sum(tour[source] != tour[target])),
    }
