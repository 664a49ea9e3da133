"""Cutting tracks into trips."""

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Floats, Ints
from flowatlas.trips.fixes import FREE, OCCUPANCY, OCCUPIED
from flowatlas.trips.steps import Rules, distance_m, is_possible, is_silence
from flowatlas.trips.stops import next_stop

KEPT, STANDING, ALONE = 0, 1, 2  # what becomes of a fix

_GOES_ON, _LOST, _ENDED = 0, 1, 2  # what follows a fix
_REUSE_S = 4 * 3600.0  # a trip's id that comes back after this long is in use for another trip


@numba.njit(cache=True)
def cut_tracks(
    offsets: Ints,
    time_us: Ints,
    lon: Floats,
    lat: Floats,
    marks: Array,
    named: Bools,
    rules: Rules,
    keep_empty: bool,
) -> tuple[Array, Ints]:
    """What becomes of each fix, and a row for each trip: its track, size, occupancy and whether it ended.

    1. Every track is cut at gaps and impossible steps.
    2. Of a stop, only the first and last fix stay.
    3. A track that is no named trip is also cut at stops, and where its occupancy changes.
    4. A piece of one fix is dropped, and so is one that never leaves its stop.
    """
    fates, after = np.zeros(len(time_us), np.uint8), np.zeros(len(time_us), np.uint8)
    at_stop = np.zeros(len(time_us), np.bool_)
    trips, count = np.empty((len(time_us) // 2 + len(named), 4), np.int64), 0
    for track in range(len(named)):
        own = slice(offsets[track], offsets[track + 1])
        t, x, y, fate, follows, stands = (
            time_us[own],
            lon[own],
            lat[own],
            fates[own],
            after[own],
            at_stop[own],
        )
        _mark_breaks(t, x, y, marks[own], named[track], rules, follows)
        _mark_stops(t, x, y, named[track], rules, follows, fate, stands)
        first, earlier_trips = 0, count
        for last in range(len(t)):
            if follows[last] != _GOES_ON:
                piece = slice(first, last + 1)
                size = _settle_piece(x[piece], y[piece], fate[piece], stands[piece], rules)
                if size:
                    count = _add(trips, count, track, size, marks[own][piece], follows[last] == _ENDED)
                first = last + 1
        if keep_empty and named[track] and count == earlier_trips:
            size = 0
            while size < len(t) and (size == 0 or follows[size - 1] == _GOES_ON):
                fate[size] = KEPT
                size += 1
            count = _add(trips, count, track, size, marks[own], size == len(t))
    return fates, trips[:count]


@numba.njit(cache=True)
def _mark_breaks(
    time_us: Ints, lon: Floats, lat: Floats, marks: Array, named: bool, rules: Rules, follows: Array
) -> None:
    occupancy = marks[0] & OCCUPANCY if len(marks) else 0
    for i in range(1, len(time_us)):
        seconds, now = (time_us[i] - time_us[i - 1]) * 1e-6, marks[i] & OCCUPANCY
        # Many trackers fall silent at a red light. Nothing is missed if they go on from the same place.
        if is_silence(time_us, i, rules) and (
            seconds >= rules.min_stop_s or distance_m(lon, lat, i - 1, i) > 2 * rules.stop_radius_m
        ):
            follows[i - 1] = _ENDED if named and seconds > _REUSE_S else _LOST
        elif not is_possible(time_us, lon, lat, i - 1, i, rules):
            follows[i - 1] = _LOST
        elif not named and (now | occupancy) == OCCUPANCY:
            follows[i - 1] = _ENDED
        occupancy = now or occupancy
    if len(time_us):
        follows[-1] = _ENDED if named else _LOST


@numba.njit(cache=True)
def _mark_stops(
    time_us: Ints,
    lon: Floats,
    lat: Floats,
    named: bool,
    rules: Rules,
    follows: Array,
    fate: Array,
    stands: Bools,
) -> None:
    last = -1
    while last < len(time_us):
        first, last = next_stop(time_us, lon, lat, last + 1, rules)
        for i in range(first, min(last + 1, len(time_us))):
            stands[i] = True
            if first < i < last:
                fate[i] = STANDING
            if i < last and not named:
                follows[i] = _ENDED


@numba.njit(cache=True)
def _settle_piece(lon: Floats, lat: Floats, fate: Array, stands: Bools, rules: Rules) -> int:
    """The number of fixes that a piece keeps as a trip. If it is none, its fixes are marked as dropped."""
    size, stood = 0, False
    for i in range(len(fate)):
        size += fate[i] == KEPT
        stood |= stands[i]
    leaves = not stood
    for i in range(len(fate) if stood else 0):
        leaves |= fate[i] == KEPT and distance_m(lon, lat, 0, i) > 2 * rules.stop_radius_m
    if size > 1 and leaves:
        return size
    for i in range(len(fate)):
        fate[i] = STANDING if stood else ALONE
    return 0


@numba.njit(cache=True)
def _add(trips: Ints, count: int, track: int, size: int, marks: Array, ended: bool) -> int:
    """Write a trip's row. Its occupancy is what most of the fixes that say anything say, or 0."""
    free = occupied = 0
    for mark in marks:
        free += (mark & FREE) != 0
        occupied += (mark & OCCUPIED) != 0
    trips[count, 0], trips[count, 1], trips[count, 3] = track, size, ended
    trips[count, 2] = FREE if free > occupied else OCCUPIED if occupied else 0
    return count + 1
