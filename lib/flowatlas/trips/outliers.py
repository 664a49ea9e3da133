"""Putting each track in time order, and finding the fixes that cannot be true."""

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Floats, Ints
from flowatlas.trips.fixes import Fixes
from flowatlas.trips.steps import Rules, distance_m, is_possible, is_silence

_FAR_M = 500.0  # two places at one instant this far apart are more than a coarse clock explains
_JUMP_COST = 4.5  # fixes; a track is cut at a jump only if that saves more than this many
_LOOK_BACK = 64  # runs of false fixes that one step can bridge
_DART_M_S = 25.0  # no road lets a vehicle go out and straight back this fast
_STRAY_M_S, _STRAY_STEPS = 5.0, 50.0  # slower darts must be this many of the track's own long steps


def sort_in_time(fixes: Fixes) -> None:
    """Order each track in place by time, and fixes at one instant by longitude, latitude and marks."""
    _sort_tracks(fixes.offsets, *fixes.values)


@numba.njit(cache=True, inline="always")
def _precedes(time_us: Ints, lon: Floats, lat: Floats, marks: Array, i: int, j: int) -> bool:
    if time_us[i] != time_us[j]:
        return time_us[i] < time_us[j]
    return (lon[i], lat[i], marks[i]) < (lon[j], lat[j], marks[j])


@numba.njit(cache=True)
def _sort_tracks(offsets: Ints, time_us: Ints, lon: Floats, lat: Floats, marks: Array) -> None:
    for track in range(len(offsets) - 1):
        first, end = offsets[track], offsets[track + 1]
        i = first + 1
        while i < end and not _precedes(time_us, lon, lat, marks, i, i - 1):
            i += 1
        if i < end:
            order = _merge_sort(time_us, lon, lat, marks, first, end)
            _reorder(time_us, first, order)
            _reorder(lon, first, order)
            _reorder(lat, first, order)
            _reorder(marks, first, order)


@numba.njit(cache=True)
def _merge_sort(time_us: Ints, lon: Floats, lat: Floats, marks: Array, first: int, end: int) -> Ints:
    """The order of some fixes. Numba's own sorts take one key only."""
    size, width = end - first, 1
    order, merged = np.arange(first, end), np.empty(size, np.int64)
    while width < size:
        for start in range(0, size, 2 * width):
            middle, stop = min(start + width, size), min(start + 2 * width, size)
            left, right = start, middle
            for k in range(start, stop):
                if left == middle or (
                    right < stop and _precedes(time_us, lon, lat, marks, order[right], order[left])
                ):
                    merged[k], right = order[right], right + 1
                else:
                    merged[k], left = order[left], left + 1
        order, merged, width = merged, order, 2 * width
    return order


@numba.njit(cache=True)
def _reorder(values: Array, first: int, order: Ints) -> None:
    before = values[first : first + len(order)].copy()
    for k, i in enumerate(order):
        values[first + k] = before[i - first]


@numba.njit(cache=True)
def find_repeats(offsets: Ints, time_us: Ints, lon: Floats, lat: Floats) -> tuple[Bools, int, int]:
    """Which fixes to keep so that each instant has one; how many others are copies; and how many lie far off.

    Of two places at one instant, the one with the shorter way from the fix before and to the fix after stays.
    """
    kept, copies, far = np.ones(len(time_us), np.bool_), 0, 0
    for track in range(len(offsets) - 1):
        i, end, before = offsets[track], offsets[track + 1], -1
        while i < end:
            after, best, least = i + 1, i, np.inf
            while after < end and time_us[after] == time_us[i]:
                after += 1
            if after > i + 1:
                for j in range(i, after):
                    kept[j] = False
                    copies += j > i and lon[j] == lon[j - 1] and lat[j] == lat[j - 1]
                    far += j > i and distance_m(lon, lat, j - 1, j) > _FAR_M
                    # The fix before has been chosen; the one after may itself be in doubt.
                    way = 2 * distance_m(lon, lat, before, j) if before >= 0 else 0.0
                    way += _nearest_m(time_us, lon, lat, j, after, end)
                    if way < least:
                        best, least = j, way
                kept[best] = True
            i, before = after, best
    return kept, copies, far


@numba.njit(cache=True)
def _nearest_m(time_us: Ints, lon: Floats, lat: Floats, i: int, after: int, end: int) -> float:
    """The distance from fix `i` to the nearest of the first fixes at the next instant."""
    nearest = np.inf if after < end else 0.0
    for j in range(after, min(after + 16, end)):
        if time_us[j] == time_us[after]:
            nearest = min(nearest, distance_m(lon, lat, i, j))
    return nearest


@numba.njit(cache=True)
def find_darts(offsets: Ints, time_us: Ints, lon: Floats, lat: Floats, rules: Rules) -> Bools:
    """Which fixes to keep, without those that dart far off their track and straight back."""
    kept = np.ones(len(time_us), np.bool_)
    for track in range(len(offsets) - 1):
        first, end, long_step_m = offsets[track], offsets[track + 1], -1.0
        back_m = distance_m(lon, lat, first, first + 1) if end - first > 2 else 0.0
        for i in range(first + 1, end - 1):
            out_m, back_m = back_m, distance_m(lon, lat, i, i + 1)
            leg_m = min(out_m, back_m)
            if leg_m <= 2 * rules.noise_m or leg_m <= 3 * distance_m(lon, lat, i - 1, i + 1):
                continue
            # A true fix between two false ones darts too, but it lies with the fixes beyond them.
            if leg_m > 2 * min(
                distance_m(lon, lat, i, i - 2) if i - 2 >= first else np.inf,
                distance_m(lon, lat, i, i + 2) if i + 2 < end else np.inf,
            ):
                continue
            speed = (out_m + back_m) / ((time_us[i + 1] - time_us[i - 1]) * 1e-6)
            if _STRAY_M_S < speed <= _DART_M_S and long_step_m < 0:
                long_step_m = _long_step_m(lon[first:end], lat[first:end])
            kept[i] = speed <= _STRAY_M_S or (speed <= _DART_M_S and leg_m <= _STRAY_STEPS * long_step_m)
    return kept


@numba.njit(cache=True)
def _long_step_m(lon: Floats, lat: Floats) -> float:
    """A power of two that nine in ten of a track's steps stay under."""
    length, steps = 1.0, len(lon) - 1
    while True:
        under = 0
        for i in range(steps):
            under += distance_m(lon, lat, i, i + 1) <= length
        if under >= 0.9 * steps:
            return length
        length *= 2


@numba.njit(cache=True)
def find_jumps(offsets: Ints, time_us: Ints, lon: Floats, lat: Floats, rules: Rules) -> Bools:
    """Which fixes to keep, without the short runs that no possible step ties to their track."""
    kept = np.ones(len(time_us), np.bool_)
    starts = np.empty(len(time_us) + 1, np.int64)
    for track in range(len(offsets) - 1):
        own = slice(offsets[track], offsets[track + 1])
        t, x, y = time_us[own], lon[own], lat[own]
        starts[0], runs = 0, 1
        for i in range(1, len(t) + 1):
            if i == len(t) or is_silence(t, i, rules):
                starts[runs] = i
                if runs > 1:
                    _keep_best_chain(t, x, y, starts[: runs + 1], rules, kept[own])
                starts[0], runs = i, 1
            elif not is_possible(t, x, y, i - 1, i, rules):
                starts[runs] = i
                runs += 1
    return kept


@numba.njit(cache=True)
def _keep_best_chain(
    time_us: Ints, lon: Floats, lat: Floats, starts: Ints, rules: Rules, kept: Bools
) -> None:
    """Of the runs between impossible steps, keep the chain with the most fixes and the fewest jumps.

    No fix is trusted for being first, so a false one cannot take true ones with it.
    """
    runs = len(starts) - 1
    score, link, best = np.empty(runs), np.empty(runs, np.int64), -1
    for run in range(runs):
        score[run], link[run] = 0.0, -1
        if best >= 0 and score[best] > _JUMP_COST:
            score[run], link[run] = score[best] - _JUMP_COST, best
        for earlier in range(max(run - _LOOK_BACK, 0), run - 1):
            i, j = starts[earlier + 1] - 1, starts[run]
            if score[earlier] > score[run] and is_possible(time_us, lon, lat, i, j, rules):
                # Among chains of as many fixes, the one with the slower bridges wins.
                haste = distance_m(lon, lat, i, j) / ((time_us[j] - time_us[i]) * 1e-6 * rules.max_speed_m_s)
                bridged = score[earlier] - min(haste, 1.0) / 2
                if bridged > score[run]:
                    score[run], link[run] = bridged, earlier
        for i in range(starts[run], starts[run + 1]):
            kept[i] = False
            # A receiver that is stuck repeats one place, which counts once.
            score[run] += i == starts[run] or lon[i] != lon[i - 1] or lat[i] != lat[i - 1]
        if best < 0 or score[run] > score[best]:
            best = run
    while best >= 0:
        for i in range(starts[best], starts[best + 1]):
            kept[i] = True
        best = link[best]
