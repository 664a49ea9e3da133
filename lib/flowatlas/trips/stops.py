"""Finding where a track stands still."""

import numba

from flowatlas.arrays import Floats, Ints
from flowatlas.trips.steps import SAMPLING_STEPS, Rules, distance_m, length_m, sampling_s, vector_m

_MIN_INTERVALS = 3  # a stop lasts at least this many of the track's own sampling intervals
_MAX_SAMPLING_S = 900.0  # coarser tracks cannot tell a stop from slow or back-and-forth movement
_STRAY_FIXES = 3  # this many in a row may fall outside the circle, if the track then comes back
_CORE_SPREADS, _MIN_CORE_M = 2.5, 5.0  # the stop proper lies within this many mean distances of its centre
_CIRCLING_M_S, _CIRCLING_COSINE, _CIRCLING_STEP_US = 1.5, 0.2, 3_000_000


@numba.njit(cache=True)
def next_stop(time_us: Ints, lon: Floats, lat: Floats, start: int, rules: Rules) -> tuple[int, int]:
    """The first and last fix of a track's first stop from fix `start` on, or the track's length twice.

    1. The track stays within `stop_radius_m` of the centre of its fixes.
    2. Its arrival and departure are trimmed off, so that trips keep their ends.
    3. What is left lasts `min_stop_s`, and long enough for the track's own sampling.
    4. It jitters, rather than keeps going round.
    """
    size, min_us = len(time_us), rules.min_stop_s * 1e6
    i = later = start
    while True:
        while later < size and (later <= i or time_us[later] - time_us[i] < min_us):
            later += 1
        if later == size:
            return size, size
        if distance_m(lon, lat, i, later) > 2 * rules.stop_radius_m:
            i += 1
            continue
        end = _last_in_circle(lon, lat, i, rules.stop_radius_m)
        if end < later:
            i += 1 + (end - i) // 16
            continue
        first, last = _core(time_us, lon, lat, i, end)
        interval_s = min(
            sampling_s(time_us, first - SAMPLING_STEPS), sampling_s(time_us, last + SAMPLING_STEPS + 1)
        )
        seconds = (time_us[last] - time_us[first]) * 1e-6
        if (
            interval_s <= _MAX_SAMPLING_S
            and seconds >= max(rules.min_stop_s, _MIN_INTERVALS * interval_s)
            and not _goes_round(time_us, lon, lat, first, last)
        ):
            return first, last
        i += 1 + (end - i) // 4


@numba.njit(cache=True)
def _last_in_circle(lon: Floats, lat: Floats, first: int, radius_m: float) -> int:
    last, count, sum_x, sum_y = first, 1, 0.0, 0.0
    for i in range(first + 1, len(lon)):
        x, y = vector_m(lon[first], lat[first], lon[i], lat[i])
        if length_m(x - sum_x / count, y - sum_y / count) <= radius_m:
            last, count, sum_x, sum_y = i, count + 1, sum_x + x, sum_y + y
        elif i - last > min(_STRAY_FIXES, count // 2):
            break
    return last


@numba.njit(cache=True)
def _core(time_us: Ints, lon: Floats, lat: Floats, first: int, last: int) -> tuple[int, int]:
    """Trim the fixes at both ends that lie far from where the time was spent."""
    x = y = spread = 0.0
    for measuring_spread in (False, True):
        for i in range(first, last + 1):
            weight = (
                (time_us[min(i + 1, last)] - time_us[max(i - 1, first)])
                / (time_us[last] - time_us[first])
                / 2
            )
            east, north = vector_m(lon[first], lat[first], lon[i], lat[i])
            if measuring_spread:
                spread += weight * length_m(east - x, north - y)
            else:
                x, y = x + weight * east, y + weight * north
    core_first, core_last = last, first
    for i in range(first, last + 1):
        east, north = vector_m(lon[first], lat[first], lon[i], lat[i])
        if length_m(east - x, north - y) <= max(_CORE_SPREADS * spread, _MIN_CORE_M):
            core_first, core_last = min(core_first, i), i
    return core_first, core_last


@numba.njit(cache=True)
def _goes_round(time_us: Ints, lon: Floats, lat: Floats, first: int, last: int) -> bool:
    """Whether each step tends to go on the way of the one before, and briskly. Noise turns back instead."""
    onward = squares = east = north = 0.0
    steps, before = 0, first
    for i in range(first + 1, last + 1):
        if time_us[i] - time_us[before] >= _CIRCLING_STEP_US:
            x, y = vector_m(lon[before], lat[before], lon[i], lat[i])
            onward, squares = onward + x * east + y * north, squares + x * x + y * y
            east, north, steps, before = x, y, steps + 1, i
    seconds = (time_us[last] - time_us[first]) * 1e-6
    return onward > _CIRCLING_COSINE * squares and onward * steps > (_CIRCLING_M_S * seconds) ** 2
