"""Adding trips to stored ones: fixes that arrive late, arrive again, or go on past midnight."""

from typing import NamedTuple

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of
from flowatlas.trips import cells
from flowatlas.trips.fixes import FREE, OCCUPANCY, OCCUPIED, Fixes
from flowatlas.trips.outliers import sort_in_time
from flowatlas.trips.settings import CleanSettings
from flowatlas.trips.steps import Rules, is_possible, is_silence, rules_of
from flowatlas.trips.trips import Trips, part_ids

# Further bits of a fix's marks.
_STORED, _NEW, _ENDED = 4, 8, 16
_SOURCES = _STORED | _NEW


class Merged(NamedTuple):
    """All trips, and the start of each that was added, changed, or joined to an earlier one."""

    trips: Trips
    changed_us: Ints


def merge(stored: Trips, new: Trips, clean: CleanSettings) -> Merged:
    """Join new trips with the stored ones of their track that they overlap or continue.

    No stored fix is lost or moved: a new fix at its instant, or one that cannot lie between it and the next,
    is left out. A stored trip keeps its id, and other trips of its track are numbered on from it.
    """
    both = Trips.concat([stored, new]) if len(stored) else new
    assert both.origin is not None
    key, is_new, filled = both.origin[:, 0], np.arange(len(both)) >= len(stored), both.lengths > 0
    shared = filled & np.isin(key, np.intersect1d(key[~is_new], key[is_new]))
    added_us = both.time_us[both.offsets[:-1][is_new & filled & ~shared]]
    if not shared.any():
        return Merged(both, added_us)
    members = np.flatnonzero(shared)
    members = members[np.lexsort((both.time_us[both.offsets[members]], key[members]))]
    joined = _join(both.take(members), is_new[members], rules_of(clean))
    trips = Trips.concat([both.take(np.flatnonzero(~shared)), joined.trips])
    return Merged(trips, np.concatenate([added_us, joined.changed_us]))


def _join(members: Trips, is_new: Bools, rules: Rules) -> Merged:
    """Merge trips that are in the order of their tracks and starts."""
    assert members.origin is not None
    key, part = members.origin.T
    _, first_member, track_of = np.unique(key, return_index=True, return_inverse=True)
    occupied = cells.to_numpy(pc.if_else(members.occupied, OCCUPIED, FREE), 0)
    marks: Array = np.repeat((occupied | np.where(is_new, _NEW, _STORED)).astype(np.uint8), members.lengths)
    marks[members.offsets[1:][members.real_end] - 1] |= _ENDED
    offsets = np.append(members.offsets[first_member], len(marks))
    tracks = pa.record_batch({"key": key[first_member]})
    fixes = Fixes(tracks, offsets, members.time_us.copy(), members.lon.copy(), members.lat.copy(), marks)
    sort_in_time(fixes)
    offsets, size = _one_each_instant(offsets, *fixes.values)
    time_us, lon, lat, marks = (array[:size] for array in fixes.values)
    kept, trip_of = _link(offsets, time_us, lon, lat, marks, members.spans_us(), first_member, is_new, rules)
    time_us, lon, lat, marks = (array[kept >= 0] for array in (time_us, lon, lat, marks))
    bounds = offsets_of(np.bincount(kept[kept >= 0]))
    track = np.searchsorted(offsets, np.flatnonzero(kept >= 0)[bounds[:-1]], "right") - 1

    # A trip takes the part of its first stored member; the others follow their track's highest.
    old = np.flatnonzero(~is_new)[::-1]
    heir = np.full(len(track), -1)
    heir[trip_of[old]] = old
    highest = np.ones(len(first_member), np.int64)
    np.maximum.at(highest, track_of[old], part[old])
    fresh = track[heir < 0]
    parts = part[heir]
    parts[heir < 0] = highest[fresh] + np.arange(len(fresh)) - np.searchsorted(fresh, fresh) + 1
    names = pc.if_else(part > 0, pc.replace_substring_regex(members.trip_id, r"/\d+$", ""), members.trip_id)
    occupancy, model = np.maximum.reduceat(marks & OCCUPANCY, bounds[:-1]), first_member[track]
    trips = Trips(
        part_ids(names.take(model), parts),
        members.vehicle_id.take(model),
        pa.array(occupancy >= OCCUPIED, mask=occupancy == 0),
        (marks[bounds[1:] - 1] & _ENDED) != 0,
        bounds,
        time_us,
        lon,
        lat,
        np.column_stack([key[model], parts]),
    )
    changed = (heir < 0) | (np.bincount(trip_of[old], minlength=len(trips)) > 1)
    changed |= (trips.lengths != members.lengths[heir]) | (trips.real_end != members.real_end[heir])
    absorbed_us = members.spans_us()[0][old][changed[trip_of[old]]]
    return Merged(trips, np.concatenate([trips.spans_us()[0][changed], absorbed_us]))


@numba.njit(cache=True)
def _one_each_instant(
    offsets: Ints, time_us: Ints, lon: Floats, lat: Floats, marks: Array
) -> tuple[Ints, int]:
    """Close up the arrays in place. The stored fix at an instant stays, with the marks of all."""
    ends, size = offsets.copy(), 0
    for track in range(len(offsets) - 1):
        for i in range(offsets[track], offsets[track + 1]):
            mark = marks[i]
            if size > ends[track] and time_us[i] == time_us[size - 1]:
                size -= 1
                if marks[size] & _STORED:
                    lon[i], lat[i] = lon[size], lat[size]
                mark |= marks[size]
            time_us[size], lon[size], lat[size], marks[size] = time_us[i], lon[i], lat[i], mark
            size += 1
        ends[track + 1] = size
    return ends, size


@numba.njit(cache=True)
def _link(
    offsets: Ints,
    time_us: Ints,
    lon: Floats,
    lat: Floats,
    marks: Array,
    spans_us: tuple[Ints, Ints],
    first_member: Ints,
    is_new: Bools,
    rules: Rules,
) -> tuple[Ints, Ints]:
    """The merged trip of each fix, or -1, and the merged trip in which each member starts."""
    start_us, end_us = spans_us
    trip_of_fix, trip_of_member, trip = np.full(len(time_us), -1), np.zeros(len(is_new), np.int64), -1
    for track, member in enumerate(first_member):
        own = slice(offsets[track], offsets[track + 1])
        t, x, y, mark = time_us[own], lon[own], lat[own], marks[own]
        members_end = first_member[track + 1] if track + 1 < len(first_member) else len(is_new)
        stored_until = new_until = t[0] - 1
        before = following = 0
        for i in range(len(t)):
            while following < len(t) and (following < i or not mark[following] & _STORED):
                following += 1
            if t[i] <= stored_until:
                fits = following == i or (
                    is_possible(t, x, y, before, i, rules) and is_possible(t, x, y, i, following, rules)
                )
            else:
                fits = True
                both = mark[before] & mark[i] & _SOURCES
                if i == 0 or both:  # one cleaning saw both fixes, and either cut here or did not
                    trip += not (both & _NEW and t[i] <= new_until)
                else:
                    follows = not is_silence(t, i, rules) and is_possible(t, x, y, before, i, rules)
                    changes_load = (mark[before] | mark[i]) & OCCUPANCY == OCCUPANCY
                    mark[before] |= _ENDED if follows and changes_load else 0
                    trip += changes_load or not follows
            if fits:
                trip_of_fix[own.start + i], before = trip, i
            while member < members_end and start_us[member] <= t[i]:
                trip_of_member[member] = trip
                if is_new[member]:
                    new_until = max(new_until, end_us[member])
                else:
                    stored_until = max(stored_until, end_us[member])
                member += 1
    return trip_of_fix, trip_of_member
