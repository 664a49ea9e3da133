"""One step of Viterbi's algorithm: the edges near a fix, and the cheapest way to each.

A move's cost is a sum along its path. So one A* search, started from all earlier states at once, does the
work of a table of shortest paths between every pair.
"""

import math

import numba
import numpy as np

from flowatlas.arrays import Array
from flowatlas.roads import costs
from flowatlas.roads.costs import Model
from flowatlas.roads.earth import Viewpoint, distance_from, nearest_on_segment, seen_from, wrapped
from flowatlas.roads.grid import cell_of, segments_in_row
from flowatlas.roads.network import Graph

# A place on an edge where the vehicle may have been at one anchor, and the cheapest way to get there.
STATE = np.dtype(
    [
        ("cost", "f8"),  # of the whole trip so far
        ("error_cost", "f8"),
        ("arrival_cost", "f8"),  # the part of any move to here that depends on this state alone
        ("along_m", "f8"),
        ("furthest_m", "f8"),  # along this edge, since the vehicle came onto it
        ("distance_m", "f8"),  # from the fix
        ("lon", "f8"),
        ("lat", "f8"),
        ("edge", "i4"),
        ("anchor", "i4"),
        ("previous", "i4"),  # a state, or -1
        ("move", "i4"),
        ("first_passed", "i4"),  # the edges between the two states: a range in a list that the trip keeps
        ("end_passed", "i4"),
    ]
)
# How a state was reached: after a break; along one edge; or by leaving the previous state's edge at its end.
RESTART, ALONG, ONWARD = 0, 1, 2
TURNED = 4  # added where the move began with a U-turn in mid-edge

# The search's notes on one edge. They are valid only while `search` or `fix` holds the present number.
LABEL = np.dtype(
    [
        ("cost", "f8"),  # of reaching the edge's start
        ("search", "i8"),
        ("fix", "i8"),
        ("state", "i4"),  # on this edge
        ("before", "i4"),  # the previous edge, or -1 where the path starts
        ("origin", "i4"),  # the state where the path starts
        ("move", "i4"),
    ]
)
QUEUED = np.dtype([("key", "f8"), ("cost", "f8"), ("item", "i8")])  # an edge, or the complement of a state

MOST_CANDIDATES = 512
_CLEAR_OF_JUNCTION_M = 5.0  # a U-turn any nearer would be a way round a turn restriction


@numba.njit(cache=True)
def find_candidates(
    graph: Graph, here: Viewpoint, radius_m: float, labels: Array, number: int, states: Array, first: int
) -> int:
    """Put the nearest place on each edge within the radius in `states`, from `first`. Returns their end."""
    edges = graph.edges
    end = _nearest_places(graph, here, radius_m, labels, number, states, first)
    while end == first + MOST_CANDIDATES // 2 and radius_m > 1:  # too many: keep the nearer ones
        for i in range(first, end):
            labels[states[i].edge].fix = 0
        radius_m *= 0.7
        end = _nearest_places(graph, here, radius_m, labels, number, states, first)

    for i in range(first, end):
        state, edge = states[i], edges[states[i].edge]
        state.distance_m = math.sqrt(state.distance_m)
        if edge.twin >= 0 and edge.original == state.edge:
            states[end] = state
            states[end].edge, states[end].along_m = (
                edge.twin,
                max(edges[edge.twin].length_m - state.along_m, 0.0),
            )
            labels[edge.twin].fix, labels[edge.twin].state = number, end
            end += 1
    return end


@numba.njit(cache=True)
def _nearest_places(
    graph: Graph, here: Viewpoint, radius_m: float, labels: Array, number: int, states: Array, first: int
) -> int:
    """The same for the edges that the grid lists, with squared distances."""
    points, end = graph.points, first
    lon, lat, east_m, north_m = here
    reach = min(radius_m / east_m, 179.0)
    for row in range(cell_of(lat - radius_m / north_m), cell_of(lat + radius_m / north_m) + 1):
        west, east = cell_of(lon - reach), cell_of(lon + reach)
        while west <= east:
            low, high, west = segments_in_row(graph.cells, graph.cell_starts, row, west, east)
            for i in range(low, high):
                segment = graph.segments[i]
                a, b = points[segment.point], points[segment.point + 1]
                ax, ay = seen_from(here, a.lon, a.lat)
                bx, by = seen_from(here, b.lon, b.lat)
                share, squared = nearest_on_segment(ax, ay, bx, by)
                if squared > radius_m**2:
                    continue
                label = labels[segment.edge]
                if label.fix != number:
                    if 2 * (end - first) == MOST_CANDIDATES:
                        continue
                    label.fix, label.state = number, end
                    states[end].edge, states[end].distance_m = segment.edge, np.inf
                    end += 1
                state = states[label.state]
                if squared < state.distance_m:
                    state.distance_m, state.along_m = squared, a.along_m + share * (b.along_m - a.along_m)
                    state.lon, state.lat = (
                        a.lon + share * wrapped(b.lon - a.lon),
                        a.lat + share * (b.lat - a.lat),
                    )
    return end


@numba.njit(cache=True)
def connect(
    edges: Array,
    turns: Array,
    model: Model,
    here: Viewpoint,
    per_metre: float,
    beam: float,
    labels: Array,
    number: int,
    queue: Array,
    size: int,
    states: Array,
    first: int,
    end: int,
) -> float:
    """Lower the cost of `states[first:end]` by searching from the queued states. Returns the least cost.

    The search ends when nothing in the queue can still bring a state within the beam of the best.
    """
    best = np.inf
    for i in range(first, end):
        best = min(best, states[i].cost)
    limit = _limit(states, first, end, best + beam, per_metre)
    while size and queue[0].key < limit:
        cost, item = queue[0].cost, queue[0].item
        size = _pop(queue, size)
        if item >= 0 and cost > labels[item].cost:
            continue
        # A state may drive on, or turn round where it stands. An edge is driven from its start.
        for turned in range(1 if item >= 0 else 2):
            if item >= 0:
                edge, along_m, before = item, 0.0, item
                origin, move = labels[item].origin, labels[item].move
                arrival = move
            else:
                edge, along_m, before = states[~item].edge, states[~item].along_m, -1
                origin, move, arrival = ~item, ONWARD + turned * TURNED, ALONG + turned * TURNED
                if turned:
                    if (
                        edges[edge].twin < 0
                        or min(along_m, edges[edge].length_m - along_m) < _CLEAR_OF_JUNCTION_M
                    ):
                        break
                    edge, cost = edges[edge].twin, cost + model.u_turn_cost
                    along_m = edges[edge].length_m - along_m
            road = edges[edge]

            if labels[edge].fix == number:
                state = states[labels[edge].state]
                ahead_m = state.along_m - along_m
                total = cost + abs(ahead_m) * per_metre + state.arrival_cost
                furthest_m = max(states[origin].furthest_m if arrival == ALONG else 0.0, state.along_m)
                if ahead_m < 0 and not turned:
                    total += costs.backward_cost(model, -ahead_m, furthest_m - state.along_m)
                if total < state.cost:
                    state.furthest_m = furthest_m
                    state.cost, state.previous, state.move = total, origin, arrival
                    best = min(best, total)
                    limit = _limit(states, first, end, best + beam, per_metre)

            at_end = cost + (road.length_m - along_m) * per_metre
            to_go = distance_from(here, road.end_lon, road.end_lat) * per_metre
            for turn in range(road.first_turn, road.end_turn if at_end + to_go < limit else 0):
                onward = at_end + costs.turn_cost(model, turns[turn].bend)
                label = labels[turns[turn].to]
                if (
                    onward + to_go < limit
                    and (label.search != number or onward < label.cost)
                    and size < len(queue)
                ):
                    label.search, label.cost = number, onward
                    label.before, label.origin, label.move = before, origin, move
                    size = push(queue, size, onward + to_go, onward, turns[turn].to)
    return best


@numba.njit(cache=True, inline="always")
def _limit(states: Array, first: int, end: int, worst_kept: float, per_metre: float) -> float:
    """The key from which a queued path is of no use to any state."""
    limit = -np.inf
    for i in range(first, end):
        state = states[i]
        limit = max(limit, min(state.cost, worst_kept) - state.arrival_cost + state.distance_m * per_metre)
    return limit


@numba.njit(cache=True, inline="always")
def push(queue: Array, size: int, key: float, cost: float, item: int) -> int:
    """Add to a binary heap, and return its new size."""
    hole = size
    while hole and queue[(hole - 1) >> 1].key > key:
        queue[hole] = queue[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    queue[hole].key, queue[hole].cost, queue[hole].item = key, cost, item
    return size + 1


@numba.njit(cache=True, inline="always")
def _pop(queue: Array, size: int) -> int:
    size -= 1
    hole, child = 0, 1
    while child < size:
        child += queue[child + 1].key < queue[child].key
        if queue[child].key >= queue[size].key:
            break
        queue[hole] = queue[child]
        hole, child = child, 2 * child + 1
    queue[hole] = queue[size]
    return size
