"""From the states of one unbroken piece of a trip to the edges driven, and each fix's place on them."""

import numba
import numpy as np

from flowatlas.arrays import Array, Floats, Ints
from flowatlas.roads.costs import Model
from flowatlas.roads.earth import nearest_on_segment, seen_from, viewpoint, wrapped
from flowatlas.roads.network import Graph
from flowatlas.roads.search import ONWARD, TURNED

# One drive along an edge, or along a part of it.
LEG = np.dtype(
    [
        ("edge", "i8"),
        ("from_m", "f8"),  # along the edge
        ("to_m", "f8"),
        ("start_m", "f8"),  # along the piece
        ("enter_s", "f8"),  # since the trip's first fix
        ("leave_s", "f8"),
    ]
)


@numba.njit(cache=True)
def legs_of(edges: Array, states: Array, passed: Ints) -> tuple[Array, Floats]:
    """The legs that join `states`, and how far along them each state lies. Nothing drives backwards."""
    most = 2 * len(states)
    for state in states:
        most += state.end_passed - state.first_passed
    legs, driven_m, last = np.empty(most, LEG), np.empty(len(states)), 0
    legs[0].edge, legs[0].start_m = states[0].edge, 0.0
    legs[0].from_m = legs[0].to_m = states[0].along_m
    for i, state in enumerate(states):
        if state.move & TURNED:
            road = edges[legs[last].edge]
            if not state.move & ONWARD:
                legs[last].to_m = max(legs[last].to_m, road.length_m - state.along_m)
            last = _add_leg(legs, last, road.twin, max(road.length_m - legs[last].to_m, 0.0))
        if state.move & ONWARD:
            for k in range(state.end_passed - 1, state.first_passed - 2, -1):
                legs[last].to_m = edges[legs[last].edge].length_m
                last = _add_leg(legs, last, passed[k] if k >= state.first_passed else state.edge, 0.0)
        legs[last].to_m = max(legs[last].to_m, state.along_m)
        driven_m[i] = legs[last].start_m + max(state.along_m - legs[last].from_m, 0.0)
    return legs[: last + 1], driven_m


@numba.njit(cache=True, inline="always")
def _add_leg(legs: Array, last: int, edge: int, from_m: float) -> int:
    leg = legs[last + 1]
    leg.edge, leg.from_m, leg.to_m, leg.start_m = edge, from_m, from_m, _end_m(legs[last])
    return last + 1


@numba.njit(cache=True, inline="always")
def _end_m(leg: np.record) -> float:
    return leg.start_m + (leg.to_m - leg.from_m)


@numba.njit(cache=True)
def trimmed(model: Model, legs: Array) -> Array:
    """Without the legs at either end that GPS error alone could explain."""
    first, last = 0, len(legs) - 1
    middle_m = _end_m(legs[-1]) / 2
    margin_m = min(model.noise_m / 2, middle_m)
    while first < last and _end_m(legs[first]) < margin_m:
        first += 1
    while first < last and legs[last].start_m >= 2 * middle_m - margin_m:
        last -= 1
    return legs[first : last + 1]


@numba.njit(cache=True)
def nearest_between(
    points: Array,
    first_point: Ints,
    legs: Array,
    leg: int,
    low_m: float,
    high_m: float,
    lon: float,
    lat: float,
) -> float:
    """How far along the legs, from `low_m` to `high_m`, a fix is nearest. The search starts at `leg`."""
    here, nearest_m, least = viewpoint(lon, lat), low_m, np.inf
    while leg < len(legs) and legs[leg].start_m < high_m:
        edge, shift_m = legs[leg].edge, legs[leg].start_m - legs[leg].from_m
        start_m, end_m = max(low_m, legs[leg].start_m) - shift_m, min(high_m, _end_m(legs[leg])) - shift_m
        for point in range(segment_at(points, first_point, edge, start_m), first_point[edge + 1] - 1):
            a, b = points[point], points[point + 1]
            if a.along_m >= end_m:
                break
            ax, ay = seen_from(here, a.lon, a.lat)
            bx, by = seen_from(here, b.lon, b.lat)
            share, squared = nearest_on_segment(ax, ay, bx, by)
            if squared < least:
                along_m = a.along_m + share * (b.along_m - a.along_m)
                least, nearest_m = squared, shift_m + min(max(along_m, start_m), end_m)
        leg += 1
    return nearest_m


@numba.njit(cache=True)
def time_legs(legs: Array, driven_m: Floats, time_s: Floats, leg_of_fix: Ints, along_m: Floats) -> None:
    """Give each leg its times and each fix its leg, from how far along the piece each fix lies.

    Where fixes jitter back and forth, the vehicle is taken to stand midway between their extremes.
    """
    least_ahead_m = np.empty(len(driven_m))
    least_m, most_m = _end_m(legs[-1]), legs[0].start_m
    for fix in range(len(driven_m) - 1, -1, -1):
        least_m = least_ahead_m[fix] = max(min(least_m, driven_m[fix]), most_m)
    leg, before_m = 0, most_m
    legs[0].enter_s, legs[-1].leave_s = time_s[0], time_s[-1]
    for fix in range(len(driven_m)):
        most_m = min(max(most_m, driven_m[fix]), _end_m(legs[-1]))
        now_m = (most_m + least_ahead_m[fix]) / 2
        while leg + 1 < len(legs) and (legs[leg + 1].start_m < now_m or fix == len(driven_m) - 1):
            leg += 1
            share = min(max(now_m - legs[leg].start_m, 0.0) / max(now_m - before_m, 1e-9), 1.0)
            legs[leg - 1].leave_s = legs[leg].enter_s = time_s[fix] - share * (
                time_s[fix] - time_s[max(fix - 1, 0)]
            )
        leg_of_fix[fix], before_m = leg, now_m
        along_m[fix] = legs[leg].from_m + max(now_m - legs[leg].start_m, 0.0)


@numba.njit(cache=True, inline="always")
def segment_at(points: Array, first_point: Ints, edge: int, along_m: float) -> int:
    """The point that starts the segment which holds a place on an edge."""
    low, high = first_point[edge], first_point[edge + 1] - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if points[middle].along_m <= along_m else (low, middle)
    return low


@numba.njit(cache=True, inline="always")
def _place(points: Array, point: int, along_m: float) -> tuple[float, float]:
    a, b = points[point], points[point + 1]
    if along_m >= b.along_m:
        return b.lon, b.lat
    share = (along_m - a.along_m) / (b.along_m - a.along_m)
    return wrapped(a.lon + share * wrapped(b.lon - a.lon)), a.lat + share * (b.lat - a.lat)


@numba.njit(cache=True)
def places_on(graph: Graph, edge: Ints, along_m: Floats) -> Floats:
    """The longitude and latitude of places on edges."""
    points, first_point, places = graph.points, graph.first_point, np.empty((len(edge), 2))
    for i in range(len(edge)):
        places[i] = _place(points, segment_at(points, first_point, edge[i], along_m[i]), along_m[i])
    return places


@numba.njit(cache=True)
def draw(graph: Graph, legs: Array, first_leg: Ints) -> tuple[Floats, Ints]:
    """One line for each run of legs: all their points, and the offsets of each line."""
    points, first_point, most = graph.points, graph.first_point, 0
    for leg in legs:
        most += first_point[leg.edge + 1] - first_point[leg.edge]
    drawn, offsets, count = np.empty((most, 2)), np.zeros(len(first_leg), np.int64), 0
    for line in range(len(first_leg) - 1):
        for i in range(first_leg[line], first_leg[line + 1]):
            leg = legs[i]
            first = segment_at(points, first_point, leg.edge, leg.from_m)
            if i == first_leg[line]:
                drawn[count] = _place(points, first, leg.from_m)
                count += 1
            for point in range(first, segment_at(points, first_point, leg.edge, leg.to_m) + 1):
                drawn[count] = _place(points, point, leg.to_m)
                count += 1
        offsets[line + 1] = count
    return drawn[:count], offsets
