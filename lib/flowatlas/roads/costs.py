"""The hidden Markov model: what a place, and a move between two places, cost."""

import math
from typing import NamedTuple

import numba

from flowatlas.roads.earth import Viewpoint, seen_from
from flowatlas.roads.network import U_TURN
from flowatlas.roads.settings import MatchSettings

_TAIL = 6.0  # of the GPS error: the lower, the longer


class Model(NamedTuple):
    """The settings that the kernels read, in a form that Numba takes."""

    radius_m: float
    noise_m: float
    spacing_m: float
    memory_m: float
    detour_m: float
    detour_mps: float
    max_speed_mps: float
    max_gap_s: float
    outlier_s: float
    turn_cost: float
    u_turn_cost: float
    outlier_cost: float
    off_map_cost: float
    break_cost: float
    beam: float
    thorough: float


def model_of(settings: MatchSettings) -> Model:
    """The model that `settings` describe."""
    return Model(*(float(getattr(settings, name)) for name in Model._fields))


@numba.njit(cache=True, inline="always")
def error_cost(model: Model, distance_m: float) -> float:
    """Of a fix at some distance from the vehicle: Student's t, since GPS errors have long tails."""
    return _TAIL * math.log1p(distance_m**2 / (2 * _TAIL * model.noise_m**2))


@numba.njit(cache=True, inline="always")
def backward_cost(model: Model, back_m: float, in_all_m: float) -> float:
    """Of a place that lies behind the one before it: the two fixes' errors must explain that.

    They cannot explain falling further behind, step by step, than both their radii.
    """
    return back_m**2 / (4 * model.noise_m**2) if in_all_m <= 2 * model.radius_m else math.inf


@numba.njit(cache=True, inline="always")
def cost_per_metre(model: Model, interval_s: float) -> float:
    """Of driving that makes no progress along the `course`. A longer silence makes a detour likelier."""
    return 1 / (model.detour_m + model.detour_mps * interval_s)


@numba.njit(cache=True, inline="always")
def course(model: Model, here: Viewpoint, lon: float, lat: float) -> tuple[float, float]:
    """The direction from an earlier fix to this one: a unit vector, or less if they nearly coincide."""
    east, north = seen_from(here, lon, lat)
    scale = -1 / max(math.sqrt(east * east + north * north), model.noise_m)
    return east * scale, north * scale


@numba.njit(cache=True, inline="always")
def too_far_m(model: Model, straight_m: float, seconds: float) -> float:
    """By how much two fixes lie further apart than a vehicle can drive."""
    return max(straight_m - model.max_speed_mps * seconds - model.spacing_m, 0.0)


@numba.njit(cache=True, inline="always")
def turn_cost(model: Model, bend: float) -> float:
    """Of going from one edge to the next."""
    return model.u_turn_cost if bend == U_TURN else model.turn_cost * bend
