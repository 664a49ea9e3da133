"""What the cleaning kernels ask about the step between two fixes of one track."""

import dataclasses
import math
from typing import NamedTuple

import numba
import numpy as np

from flowatlas.arrays import Floats, Ints
from flowatlas.trips.settings import CleanSettings

DEGREE_M = 111_195.0
SAMPLING_STEPS = 8  # a track's sampling interval is the median of this many steps to each side
_AIRLINER_M_S = 350.0  # nothing that carries a tracker is steadily faster


class Rules(NamedTuple):
    """`CleanSettings` in a form that Numba takes."""

    max_speed_m_s: float
    noise_m: float
    max_gap_s: float
    gap_intervals: float
    min_stop_s: float
    stop_radius_m: float


def rules_of(clean: CleanSettings) -> Rules:
    """The settings for the kernels."""
    return Rules(**{name: float(value) for name, value in dataclasses.asdict(clean).items()})


@numba.njit(cache=True)
def vector_m(lon0: float, lat0: float, lon1: float, lat1: float) -> tuple[float, float]:
    """Metres east and north from one place to another, the short way round the globe."""
    east = lon1 - lon0
    if abs(east) > 180:
        east -= math.copysign(360.0, east)
    # The cosine as a series: within 0.001 at the poles, and several times faster.
    square = ((lat0 + lat1) * (math.pi / 360)) ** 2
    cosine = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720)))
    return east * cosine * DEGREE_M, (lat1 - lat0) * DEGREE_M


@numba.njit(cache=True)
def length_m(east: float, north: float) -> float:
    """The length of a vector, without the cost of `hypot`'s care for overflow."""
    return math.sqrt(east * east + north * north)


@numba.njit(cache=True, inline="always")
def distance_m(lon: Floats, lat: Floats, i: int, j: int) -> float:
    """The distance between two fixes."""
    east, north = vector_m(lon[i], lat[i], lon[j], lat[j])
    return length_m(east, north)


@numba.njit(cache=True)
def sampling_s(time_us: Ints, i: int) -> float:
    """The usual time between a track's fixes around fix `i`. The track has at least two."""
    first = max(min(i - SAMPLING_STEPS - 1, len(time_us) - 2), 0)
    steps = np.empty(min(max(i + SAMPLING_STEPS, 1), len(time_us) - 1) - first, np.int64)
    for k in range(len(steps)):  # an insertion sort
        step, place = time_us[first + k + 1] - time_us[first + k], k
        while place > 0 and steps[place - 1] > step:
            steps[place] = steps[place - 1]
            place -= 1
        steps[place] = step
    return steps[(len(steps) - 1) // 2] * 1e-6


@numba.njit(cache=True, inline="always")
def is_silence(time_us: Ints, i: int, rules: Rules) -> bool:
    """Whether the step to fix `i` is far longer in time than the track's own sampling."""
    seconds = (time_us[i] - time_us[i - 1]) * 1e-6
    return seconds > rules.max_gap_s and seconds > rules.gap_intervals * sampling_s(time_us, i)


@numba.njit(cache=True, inline="always")
def is_possible(time_us: Ints, lon: Floats, lat: Floats, i: int, j: int, rules: Rules) -> bool:
    """Whether one body can have been at fix `i` and then at fix `j`."""
    reach_m = rules.noise_m + rules.max_speed_m_s * (time_us[j] - time_us[i]) * 1e-6
    return distance_m(lon, lat, i, j) <= reach_m or _keeps_its_pace(time_us, lon, lat, i, j)


@numba.njit(cache=True)
def _keeps_its_pace(time_us: Ints, lon: Floats, lat: Floats, i: int, j: int) -> bool:
    """Whether a fast step goes on much as the one before or after it, as a train's or a plane's does."""
    east, north = _velocity(time_us, lon, lat, i, j)
    speed = length_m(east, north)
    for first in (i - 1, j):
        if speed <= _AIRLINER_M_S and 0 <= first < len(time_us) - 1:
            other_east, other_north = _velocity(time_us, lon, lat, first, first + 1)
            if length_m(east - other_east, north - other_north) < 0.4 * speed:
                return True
    return False


@numba.njit(cache=True)
def _velocity(time_us: Ints, lon: Floats, lat: Floats, i: int, j: int) -> tuple[float, float]:
    east, north = vector_m(lon[i], lat[i], lon[j], lat[j])
    seconds = max(time_us[j] - time_us[i], 1) * 1e-6
    return east / seconds, north / seconds
