"""Map matching on plain arrays."""

import math
from typing import NamedTuple

import numba
import numpy as np

from flowatlas.arrays import Array, Floats, Ints
from flowatlas.roads import tracing
from flowatlas.roads.anchors import choose_anchors
from flowatlas.roads.costs import Model, model_of
from flowatlas.roads.network import Graph
from flowatlas.roads.search import RESTART
from flowatlas.roads.settings import MatchSettings
from flowatlas.roads.tracing import LEG
from flowatlas.roads.viterbi import decode, with_room, workspace, zero

# A part of a trip that was matched without a break.
PIECE = np.dtype([("trip", "i8"), ("first_leg", "i8"), ("first_fix", "i8"), ("end_fix", "i8")])

_HALF_CONFIDENCE_COST = 4.0


class Matches(NamedTuple):
    """Where some trips drove. A trip has any number of pieces, and a piece has one leg or more."""

    pieces: Array  # `PIECE`, in order
    legs: Array  # `LEG`, in order
    leg_of_fix: Ints  # -1 for an outlier, and for a fix off the map
    along_m: Floats  # of each matched fix, on its leg's edge
    confidence: Floats  # of each trip


def match_fixes(
    graph: Graph, offsets: Ints, time_us: Ints, lon: Floats, lat: Floats, settings: MatchSettings
) -> Matches:
    """Match trips: trip `i` owns the fixes `offsets[i]:offsets[i + 1]`. Each depends on its own alone."""
    # One type of array for every caller, so that the kernels are compiled once.
    offsets, time_us = (np.require(values, np.int64, ["C", "W"]) for values in (offsets, time_us))
    lon, lat = (np.require(values, np.float64, ["C", "W"]) for values in (lon, lat))
    return Matches(*_match(graph, model_of(settings), offsets, time_us, lon, lat, *workspace(graph)))


@numba.njit(cache=True)
def _match(
    graph: Graph,
    model: Model,
    offsets: Ints,
    time_us: Ints,
    lon: Floats,
    lat: Floats,
    labels: Array,
    queue: Array,
) -> tuple[Array, Array, Ints, Floats, Floats]:
    pieces, legs, piece_count, leg_count = np.empty(len(offsets), PIECE), np.empty(len(lon) // 2, LEG), 0, 0
    leg_of_fix, along_m = np.full(len(lon), -1), np.full(len(lon), np.nan)
    confidence, searches = np.zeros(len(offsets) - 1), zero()
    for trip in range(len(offsets) - 1):
        start, end = offsets[trip], offsets[trip + 1]
        if start == end:
            continue
        fixes = lon[start:end], lat[start:end], (time_us[start:end] - time_us[start]) / 1e6
        anchors = choose_anchors(model, *fixes)
        states, passed, searches = decode(graph, model, anchors, labels, queue, searches)
        confidence[trip] = _fit(states) / len(anchors)

        first = 0
        for last in range(len(states)):
            if last + 1 < len(states) and states[last + 1].move != RESTART:
                continue
            own, fix, leg, along = _trace(graph, model, anchors, states[first : last + 1], passed, *fixes)
            pieces, legs = with_room(pieces, piece_count + 1), with_room(legs, leg_count + len(own))
            piece = pieces[piece_count]
            piece.trip, piece.first_leg = trip, leg_count
            piece.first_fix, piece.end_fix = start + fix[0], start + fix[-1] + 1
            for i in range(len(fix)):
                leg_of_fix[start + fix[i]], along_m[start + fix[i]] = leg_count + leg[i], along[i]
            for i in range(len(own)):
                legs[leg_count + i] = own[i]
                legs[leg_count + i].edge = graph.edges[own[i].edge].original
            first, piece_count, leg_count = last + 1, piece_count + 1, leg_count + len(own)
    return pieces[:piece_count], legs[:leg_count], leg_of_fix, along_m, confidence


@numba.njit(cache=True)
def _trace(
    graph: Graph,
    model: Model,
    anchors: Array,
    states: Array,
    passed: Ints,
    lon: Floats,
    lat: Floats,
    time_s: Floats,
) -> tuple[Array, Ints, Ints, Floats]:
    """The legs of one piece; then its matched fixes, each with its leg and its place on that edge."""
    legs, state_m = tracing.legs_of(graph.edges, states, passed)
    most = anchors[states[-1].anchor + 1].fix - anchors[states[0].anchor].fix
    fixes, driven_m, seconds, count, leg = np.empty(most, np.int64), np.empty(most), np.empty(most), 0, zero()
    for i, state in enumerate(states):
        first, next_m = anchors[state.anchor].fix, state_m[min(i + 1, len(states) - 1)]
        # A state at an edge's end may stand for a fix that lies round the corner.
        at_node = not 0 < state.along_m < graph.edges[state.edge].length_m - 1e-3
        low_m = max(state_m[max(i - 1, 0)], state_m[i] - 2 * state.distance_m * at_node)
        high_m = min(next_m, state_m[i] + 2 * model.spacing_m + 2 * state.distance_m)
        while leg + 1 < len(legs) and legs[leg + 1].start_m <= low_m:
            leg += 1
        for fix in range(first, anchors[state.anchor + 1].fix):
            fixes[count], seconds[count], driven_m[count] = fix, time_s[fix], state_m[i]
            if fix > first or at_node:
                driven_m[count] = tracing.nearest_between(
                    graph.points, graph.first_point, legs, leg, low_m, high_m, lon[fix], lat[fix]
                )
            count += 1
    legs, leg_of_fix, along_m = tracing.trimmed(model, legs), np.empty(count, np.int64), np.empty(count)
    tracing.time_legs(legs, driven_m[:count], seconds[:count], leg_of_fix, along_m)
    return legs, fixes[:count], leg_of_fix, along_m


@numba.njit(cache=True)
def _fit(states: Array) -> float:
    """The sum of each state's fit: 1 where its place and the move to it cost nothing, falling towards 0."""
    total = 0.0
    for i, state in enumerate(states):
        cost = (
            state.error_cost
            if state.move == RESTART
            else max(state.cost - states[i - 1].cost, state.error_cost)
        )
        total += math.exp2(-cost / _HALF_CONFIDENCE_COST)
    return total
