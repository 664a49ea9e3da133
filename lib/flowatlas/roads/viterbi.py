"""The likeliest sequence of places on the road for one trip's fixes."""

import numba
import numpy as np

from flowatlas.arrays import Array, Ints
from flowatlas.roads import costs
from flowatlas.roads.costs import Model
from flowatlas.roads.earth import Viewpoint, distance_from, seen_from, viewpoint
from flowatlas.roads.network import Graph
from flowatlas.roads.search import (
    LABEL,
    MOST_CANDIDATES,
    ONWARD,
    QUEUED,
    RESTART,
    STATE,
    connect,
    find_candidates,
    push,
)

_MOST_OUTLIERS = 8
_THOROUGH_REACH = 2.0  # in radii: the nearest road may be closed, or run the other way

_QUICK_REACH, _QUICK_BEAM = 0.8, 0.2  # as shares of the radius and the beam
_TROUBLE_COST = 10.0  # of a step to an anchor of full weight
_REDONE_WEIGHT = 4.0  # of the anchors that are done again after trouble
_LEAST_WEIGHT = 0.2  # for those two purposes


def workspace(graph: Graph) -> tuple[Array, Array]:
    """Labels and a queue for `decode`. The system hands out their memory only as it is touched."""
    most_queued = len(graph.turns) + (_MOST_OUTLIERS + 2) * MOST_CANDIDATES
    return np.zeros(len(graph.edges), LABEL), np.empty(most_queued, QUEUED)


@numba.njit(cache=True)
def decode(
    graph: Graph, model: Model, anchors: Array, labels: Array, queue: Array, searches: int
) -> tuple[Array, Ints, int]:
    """The cheapest states in order, the edges that their moves passed, and the new count of `searches`.

    An anchor with no state among them was skipped as an outlier, or was off the map.

    Most anchors need only a quick look, at the nearest roads and the best few states. Where that gives a
    costly step, the anchors around it are done again thoroughly.
    """
    states, passed = np.empty(8 * len(anchors), STATE), np.empty(16 * len(anchors), np.int64)
    anchors[0].on_cost, anchors[0].on_state, anchors[0].off_state = np.inf, -1, -1
    t = zero()
    while t < len(anchors) - 1:
        anchor, following, searches = anchors[t], anchors[t + 1], searches + 1
        states = with_room(states, anchor.first_state + MOST_CANDIDATES)
        reach_m = model.radius_m * (_THOROUGH_REACH if anchor.thorough else _QUICK_REACH)
        beam = model.beam * (1.0 if anchor.thorough else _QUICK_BEAM)
        end = _step(graph, model, anchors, t, reach_m, beam, labels, queue, searches, states)
        passed = _keep_within(following.on_cost + beam, anchor, following, labels, states, end, passed)

        step_cost = following.on_cost - min(anchor.on_cost, anchor.off_cost)
        is_trouble = step_cost > _TROUBLE_COST * max(anchor.weight, _LEAST_WEIGHT)
        t = _look_closer(anchors, t) if is_trouble else t + 1
    end = anchors[-1]
    last = end.on_state if end.on_cost <= end.off_cost else end.off_state
    return _trace_back(states, last), passed, searches


@numba.njit(cache=True)
def _look_closer(anchors: Array, t: int) -> int:
    """Mark the anchors around `t` as thorough. Returns the one to go on from."""
    anchors[t + 1].thorough, resume, weight = True, t + 1, 0.0
    while t >= 0 and weight < _REDONE_WEIGHT:
        if not anchors[t].thorough:
            anchors[t].thorough, resume = True, t
        t, weight = t - 1, weight + max(anchors[t].weight, _LEAST_WEIGHT)
    return resume


@numba.njit(cache=True)
def _step(
    graph: Graph,
    model: Model,
    anchors: Array,
    t: int,
    reach_m: float,
    beam: float,
    labels: Array,
    queue: Array,
    search: int,
    states: Array,
) -> int:
    """Give anchor `t` its states and their least costs. Returns where those states end."""
    anchor, following = anchors[t], anchors[t + 1]
    here, per_metre = viewpoint(anchor.lon, anchor.lat), costs.cost_per_metre(model, anchor.interval_s)
    first = anchor.first_state
    end = find_candidates(graph, here, reach_m, labels, search, states, first)
    nearest_m = np.inf
    for i in range(first, end):
        nearest_m = min(nearest_m, states[i].distance_m)
    end = end if nearest_m <= model.radius_m else first

    # A break costs half on leaving the road, which is free where none is near, and half on coming back.
    # After a gap, as at the trip's start, both are free.
    half_break = 0.0 if t == 0 or anchor.interval_s > model.max_gap_s else model.break_cost / 2
    leaving_cost = anchor.on_cost + (half_break if end > first else 0.0)
    off_cost = min(leaving_cost, anchor.off_cost)
    following.off_cost = off_cost + anchor.weight * model.off_map_cost
    following.off_state = anchor.on_state if leaving_cost < anchor.off_cost else anchor.off_state

    course = costs.course(model, here, anchors[max(t - 1, 0)].lon, anchors[max(t - 1, 0)].lat)
    for i in range(first, end):
        state = states[i]
        state.error_cost = anchor.weight * costs.error_cost(model, state.distance_m)
        state.arrival_cost = state.error_cost - _ahead_m(here, course, state) * per_metre
        state.cost = off_cost + half_break + state.error_cost
        state.furthest_m = state.along_m
        state.anchor, state.previous, state.move = t, following.off_state, RESTART
    size = _queue_earlier_states(model, anchors, t, here, per_metre, states, queue)
    edges, turns = graph.edges, graph.turns
    following.on_cost = connect(
        edges, turns, model, here, per_metre, beam, labels, search, queue, size, states, first, end
    )
    return end


@numba.njit(cache=True, inline="always")
def _queue_earlier_states(
    model: Model, anchors: Array, t: int, here: Viewpoint, per_metre: float, states: Array, queue: Array
) -> int:
    """Start the search from the previous anchor, and from those before it as if the rest were outliers."""
    size, skip_cost = 0, 0.0
    for earlier in range(t - 1, max(t - 2 - _MOST_OUTLIERS, -1), -1):
        anchor, following, skipped = anchors[earlier], anchors[earlier + 1], t - 1 - earlier
        if following.interval_s > model.max_gap_s:
            break
        if skipped and anchors[t - 1].time_s - following.time_s > model.outlier_s:
            break
        straight_m = distance_from(here, anchor.lon, anchor.lat)
        too_far_m = costs.too_far_m(model, straight_m, anchors[t].time_s - anchor.time_s)
        course = costs.course(model, here, anchor.lon, anchor.lat)
        for i in range(anchor.first_state, following.first_state):
            cost = states[i].cost + skip_cost + (too_far_m + _ahead_m(here, course, states[i])) * per_metre
            size = push(
                queue, size, cost + distance_from(here, states[i].lon, states[i].lat) * per_metre, cost, ~i
            )
        # One outlier makes the next likelier.
        skip_cost += model.off_map_cost / 2 if skipped else model.outlier_cost
    return size


@numba.njit(cache=True, inline="always")
def _ahead_m(here: Viewpoint, course: tuple[float, float], state: np.record) -> float:
    """How far a state lies beyond a fix, along a course."""
    east, north = seen_from(here, state.lon, state.lat)
    return east * course[0] + north * course[1]


@numba.njit(cache=True)
def _keep_within(
    most_cost: float,
    anchor: np.record,
    following: np.record,
    labels: Array,
    states: Array,
    end: int,
    passed: Ints,
) -> Ints:
    """Drop the anchor's costlier states, and copy the path to each of the others from the labels."""
    kept, count = anchor.first_state, anchor.first_passed
    for i in range(anchor.first_state, end):
        if states[i].cost > most_cost:
            continue
        states[kept] = states[i]
        state = states[kept]
        state.first_passed = count
        edge = labels[state.edge].before if state.move & ONWARD else -1
        while edge >= 0:
            if count == len(passed):
                passed = with_room(passed, count + 1)
            passed[count] = edge
            edge, count = labels[edge].before, count + 1
        state.end_passed = count
        if state.cost == following.on_cost:
            following.on_state = kept
        kept += 1
    following.first_state, following.first_passed = kept, count
    return passed


@numba.njit(cache=True)
def _trace_back(states: Array, last: int) -> Array:
    chosen, count = np.empty(states[last].anchor + 1 if last >= 0 else 0, STATE), 0
    while last >= 0:
        count += 1
        chosen[-count], last = states[last], states[last].previous
    return chosen[len(chosen) - count :]


@numba.njit(cache=True)
def zero() -> int:
    """A counter's start. For a literal 0, Numba would compile each function that takes the counter twice."""
    return len(np.empty(0))


@numba.njit(cache=True)
def with_room(values: Array, size: int) -> Array:
    """`values`, or a longer copy where it has fewer than `size` items."""
    if size <= len(values):
        return values
    longer = np.empty(2 * size, values.dtype)
    for i in range(len(values)):
        longer[i] = values[i]
    return longer
