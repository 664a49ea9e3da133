"""From wall-clock times to UTC, and from UTC to local days."""

import dataclasses
import datetime as dt
from collections.abc import Callable
from zoneinfo import ZoneInfo

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Floats, Ints, run_offsets
from flowatlas.trips.fixes import LOCAL, Fixes
from flowatlas.trips.outliers import sort_in_time
from flowatlas.trips.steps import distance_m
from flowatlas.trips.times import DAY_US, SECOND_US

QUARTER_HOUR_US = 900 * SECOND_US

_EPOCH = dt.datetime(1970, 1, 1)
_SILENCE_COST_M = 600.0  # a second between fixes costs as much as a metre, up to this
_TWO_PLACES_COST_M = 10_000.0
_MAX_RUN = 2000  # fixes in a row that one pass of a repeated hour may have while the other pauses


def day_start_us(day: dt.date, timezone: str) -> int:
    """The instant at which a local day begins."""
    return int(dt.datetime.combine(day, dt.time(), ZoneInfo(timezone)).timestamp()) * SECOND_US


def local_days(time_us: Ints, timezone: str) -> Array:
    """The local date of each instant."""
    zone = ZoneInfo(timezone)
    ahead_us = _offsets_us(time_us, lambda moment: moment.replace(tzinfo=dt.UTC).astimezone(zone))
    return ((time_us + ahead_us) // DAY_US).astype("datetime64[D]")


def _offsets_us(time_us: Ints, place: Callable[[dt.datetime], dt.datetime]) -> Ints:
    """How far a zone is ahead of UTC at each time. Clocks change on a quarter hour."""
    quarters = time_us // QUARTER_HOUR_US
    runs = run_offsets(quarters)
    used, of_run = np.unique(quarters[runs[:-1]], return_inverse=True)
    moments = (place(_EPOCH + dt.timedelta(minutes=15 * quarter)) for quarter in used.tolist())
    offsets = np.array([moment.utcoffset() for moment in moments], "timedelta64[us]").astype(np.int64)
    return np.repeat(offsets[of_run], np.diff(runs))


def to_utc(fixes: Fixes, timezone: str) -> Fixes:
    """Whole tracks, with their wall-clock times turned into UTC.

    A time in the hour that clocks skip is read as if they had not changed yet. A time in the hour that they
    repeat goes to the pass that makes its track the shortest, so the order of the rows plays no part.
    """
    sort_in_time(fixes)
    zone, local = ZoneInfo(timezone), (fixes.marks & LOCAL) != 0
    first_us, second_us = (
        local * _offsets_us(fixes.time_us, lambda moment, fold=fold: moment.replace(tzinfo=zone, fold=fold))  # type: ignore[misc]
        for fold in (0, 1)
    )
    time_us, repeat_us = fixes.time_us - first_us, np.maximum(first_us - second_us, 0)
    if repeat_us.any():
        time_us += repeat_us * _in_second_pass(fixes.offsets, time_us, fixes.lon, fixes.lat, repeat_us)
    return dataclasses.replace(fixes, time_us=time_us)


@numba.njit(cache=True)
def _in_second_pass(offsets: Ints, time_us: Ints, lon: Floats, lat: Floats, repeat_us: Ints) -> Bools:
    second = np.zeros(len(time_us), np.bool_)
    chosen = np.empty(len(time_us), np.int64)
    for track in range(len(offsets) - 1):
        i, end = offsets[track], offsets[track + 1]
        while i < end:
            first, count = i, 0
            while i < end and repeat_us[i] and time_us[i] - time_us[first] < repeat_us[first]:
                if i == first or (time_us[i], lon[i], lat[i]) != (time_us[i - 1], lon[i - 1], lat[i - 1]):
                    chosen[count] = i
                    count += 1
                i += 1
            if count == 0:
                i += 1
                continue
            before, after = first - 1 if first > offsets[track] else -1, i if i < end else -1
            passes = _two_passes(time_us, lon, lat, chosen[:count], before, after, repeat_us[first])
            for k in range(count):  # a copy goes with its original
                for j in range(chosen[k], chosen[k + 1] if k + 1 < count else i):
                    second[j] = passes[k]
    return second


@numba.njit(cache=True)
def _cost(time_us: Ints, lon: Floats, lat: Floats, i: int, j: int, shift_us: int) -> float:
    """How unlikely a step is. Fix -1 is the track's start or end, and costs nothing."""
    if i < 0 or j < 0:
        return 0.0
    seconds = (time_us[j] - time_us[i] + shift_us) * 1e-6
    return distance_m(lon, lat, i, j) + (min(seconds, _SILENCE_COST_M) if seconds > 0 else _TWO_PLACES_COST_M)


@numba.njit(cache=True)
def _two_passes(
    time_us: Ints, lon: Floats, lat: Floats, hour: Ints, before: int, after: int, repeat_us: int
) -> Ints:
    """Deal the fixes of a repeated hour to pass 0 or 1, so that the way through both is the cheapest.

    A state is a pass `p` and a start `s`: the fixes from `s` to the latest are in pass `p`, and fix `s - 1`
    is in the other. Going on in one pass costs every state the same, so `cost` leaves that part out.
    """
    size = len(hour)
    cost, came_from = np.zeros((2, size)), np.zeros((2, size), np.int64)
    opening = np.full((2, size), hour[0])  # the first fix of pass 1
    cost[0, 0] = _cost(time_us, lon, lat, before, hour[0], 0)
    for k in range(1, size):
        onward = _cost(time_us, lon, lat, hour[k - 1], hour[k], 0)
        for p in range(2):
            cost[p, k] = np.inf
            for candidate in range(max(k - _MAX_RUN, 0), k + 1):
                s = candidate % k  # start 0 is always tried
                last = hour[s - 1] if s else before if p == 0 else -1
                total = cost[1 - p, s] + _cost(time_us, lon, lat, last, hour[k], 0) - onward
                if total < cost[p, k]:
                    cost[p, k], came_from[p, k] = total, s
                    opening[p, k] = hour[k] if p == 1 and s == 0 else opening[1 - p, s]

    least, p, s = np.inf, 0, 0
    for last_pass in range(2):
        for start in range(size):
            other = hour[start - 1] if start else before if last_pass == 1 else -1
            end_0, end_1 = (hour[-1], other) if last_pass == 0 else (other, hour[-1])
            total = cost[last_pass, start]
            if end_1 < 0:
                total += _cost(time_us, lon, lat, end_0, after, 0)
            else:
                total += _cost(time_us, lon, lat, end_0, opening[last_pass, start], repeat_us)
                total += _cost(time_us, lon, lat, end_1, after, -repeat_us)
            if total < least - 1e-6:
                least, p, s = total, last_pass, start
    passes = np.empty(size, np.int64)
    for k in range(size - 1, -1, -1):
        passes[k] = p
        if k == s:
            p, s = 1 - p, came_from[p, s]
    return passes
