"""Finding each trip's passes through chosen windows."""

import math
from typing import Any

import numba
import numpy as np

from flowatlas.arrays import Array, Floats, Ints, offsets_of, ranges
from flowatlas.patterns import classes, records
from flowatlas.patterns.drawings import Outlines, matches_drawing
from flowatlas.patterns.flow_image import span_at
from flowatlas.patterns.rings import along_ring, band
from flowatlas.patterns.shapes import describe, from_centre, norm, zigzags
from flowatlas.patterns.tracks import Spans, Tracks

# In windows.
_SMOOTHING = 0.07
_MIN_REACH = 0.45  # a pass that gets no further than this from its entry only clips the window
_MAX_STEP = 1.6  # what happens in a longer step is unknown
_ZIGZAG_HALF_SIDE = 0.65  # a corner near the edge shows only with some of the leg beyond it
_CLEAR = 0.68  # from the centre: a trip that comes back before it is this far out has not left

_BLOCKS = 4  # along a window's side, in the index
_BATCH = 1 << 16  # passes are found and then described this many at a time, while their fixes are in cache

# Where passes count: a square, and a disc round a ring that may poke out of it. Places are in windows.
_FIELD = np.dtype(
    [
        ("centre", "c16"),
        ("half_side", "f8"),
        ("ring", "c16"),
        ("ring_reach", "f8"),
        ("period", "i4"),
        ("window", "i4"),
    ]
)


@numba.njit(cache=True, error_model="numpy")
def smoothed(tracks: Tracks, window_m: float) -> Tracks:
    """Tracks in window units, with each run of fixes close to its first replaced by their mean.

    That takes out noise and standing still, and leaves about as many points in a window at every scale.
    """
    x, y, time_us, offsets, real_end = tracks
    out_x, out_y, out_time = np.empty(len(x)), np.empty(len(x)), np.empty(len(x), np.int64)
    out_offsets = np.zeros(len(offsets), np.int64)
    count, limit = 0, (_SMOOTHING * window_m) ** 2
    for track in range(len(offsets) - 1):
        i, end = offsets[track], offsets[track + 1]
        while i < end:
            first, sum_x, sum_y = i, 0.0, 0.0
            while i < end and (x[i] - x[first]) ** 2 + (y[i] - y[first]) ** 2 <= limit:
                sum_x, sum_y, i = sum_x + x[i], sum_y + y[i], i + 1
            scale = 1 / ((i - first) * window_m)
            out_x[count], out_y[count], out_time[count] = sum_x * scale, sum_y * scale, time_us[first]
            count += 1
        out_offsets[track + 1] = count
    return Tracks(out_x[:count], out_y[:count], out_time[:count], out_offsets, real_end)


class PassFinder:
    """Windows of `size` cells, indexed for finding the passes through them."""

    def __init__(self, windows: Array, size: int, spans: Spans, outlines: Outlines) -> None:
        self._windows, self._spans, self._outlines = windows.copy(), spans, outlines
        self._fields = fields = np.zeros(len(windows), _FIELD)
        fields["centre"] = (windows["column"] + 1j * windows["row"]) / size + (0.5 + 0.5j)
        fields["half_side"] = np.where(windows["pattern"] == classes.ZIGZAG, _ZIGZAG_HALF_SIDE, 0.5)
        fields["period"], fields["window"] = windows["period"], np.arange(len(windows))
        reach = fields["half_side"].copy()
        for i in np.flatnonzero(windows["ring_radius"]):
            ring, outer = (
                complex(windows["ring_x"][i], windows["ring_y"][i]),
                band(windows["ring_radius"][i])[1],
            )
            fields["ring"][i], fields["ring_reach"][i] = ring, outer
            reach[i] = max(reach[i], from_centre(ring) + outer)

        # A hash table from a period and block to the fields that reach into it.
        west, east, south, north = (
            np.floor((centre + side * reach) * _BLOCKS).astype(np.int64)
            for centre in (fields["centre"].real, fields["centre"].imag)
            for side in (-1, 1)
        )
        wide, blocks = east - west + 1, (east - west + 1) * (north - south + 1)
        owner = np.repeat(np.arange(len(fields)), blocks)
        up, across = np.divmod(ranges(np.zeros_like(blocks), blocks), wide[owner])
        slots = 1 << max(14, (8 * len(fields)).bit_length())
        slot = _slot.py_func(
            fields["period"][owner].astype(np.int64), west[owner] + across, south[owner] + up, slots
        )
        self._index = offsets_of(np.bincount(slot, minlength=slots)), owner[np.argsort(slot)].astype(np.int32)

    def find(self, tracks: Tracks, vehicles: Ints) -> tuple[Array, Array]:
        """The passes of smoothed tracks, and the track of each. `vehicles` numbers each track's, or is -1.

        1. A pass starts at a fix in a window whose forerunner is not, and belongs to that fix's period.
        2. It runs from the window's edge to its edge, so it holds at least one real fix.
        3. It is blind if it rests on one fix and a step much longer than the window.
        """
        order, last_vehicle = np.argsort(vehicles), np.full(len(self._fields), -1)
        entries = np.empty((_BATCH + len(self._fields), 3), np.int64)
        points = np.empty(np.diff(tracks.offsets).max(initial=0) + 2, np.complex128)
        found = [(np.empty(0, records.PASS), np.empty(0, np.int32))]
        position = np.zeros(2, np.int64)
        while position[0] < len(order):
            own = entries[
                : _entries(tracks, order, position, self._spans, self._fields, *self._index, entries)
            ]
            passes, owners = np.empty(len(own), records.PASS), np.empty(len(own), np.int32)
            context = self._windows, self._fields, self._outlines, vehicles, last_vehicle
            count = _describe_all(tracks, own, *context, points, passes, owners)
            found.append((passes[:count], owners[:count]))
        all_passes, all_owners = zip(*found, strict=True)
        return np.concatenate(all_passes, dtype=records.PASS), np.concatenate(all_owners)


@numba.njit(cache=True)
def _slot(period: Any, across: Any, up: Any, slots: int) -> Any:
    """A block's place in the index. Blocks near each other never share one."""
    return (period * 1_000_003 + up * 1021 + across) & (slots - 1)


@numba.njit(cache=True, forceinline=True)
def _inside(point: complex, field: np.void) -> bool:
    """Whether a point, measured from a field's centre, lies in it."""
    spoke = point - field["ring"]
    return (from_centre(point) < field["half_side"]) | (
        spoke.real**2 + spoke.imag**2 < field["ring_reach"] ** 2
    )


@numba.njit(cache=True)
def _entries(
    tracks: Tracks,
    order: Ints,
    position: Ints,
    spans: Spans,
    fields: Array,
    starts: Ints,
    members: Array,
    found: Ints,
) -> int:
    """Fill `found` with rows of track, fix and window, where a track enters one. Returns their number.

    It goes on from `position`, a place in `order` and a fix in that track, and leaves it where it stops.
    """
    x, y, time_us, offsets, _ = tracks
    count, period, since_us, until_us = 0, -1, 0, 0
    for place in range(position[0], len(order)):
        track = order[place]
        start = offsets[track]
        for i in range(start + position[1], offsets[track + 1]):
            if count >= _BATCH:
                position[0], position[1] = place, i - start
                return count
            if not since_us <= time_us[i] < until_us:
                period, since_us, until_us = span_at(spans, time_us[i])
            here = complex(x[i], y[i])
            before = complex(x[i - 1], y[i - 1]) if i > start else complex(math.inf, math.inf)
            slot = _slot(period, math.floor(x[i] * _BLOCKS), math.floor(y[i] * _BLOCKS), len(starts) - 1)
            for member in range(starts[slot], starts[slot + 1]):
                field = fields[members[member]]
                enters = _inside(here - field["centre"], field) & (
                    not _inside(before - field["centre"], field)
                )
                found[count, 0], found[count, 1], found[count, 2] = track, i, field["window"]
                count += enters & (field["period"] == period)
        position[1] = 0
    position[0] = len(order)
    return count


@numba.njit(cache=True, error_model="numpy")
def _describe_all(
    tracks: Tracks,
    entries: Ints,
    windows: Array,
    fields: Array,
    outlines: Outlines,
    vehicles: Ints,
    last_vehicle: Ints,
    points: Array,
    passes: Array,
    owners: Array,
) -> int:
    """Follow each entry through its window, and fill in `passes` and `owners`. Returns their number."""
    x, y, _, offsets, _ = tracks
    count = 0
    for entry in range(len(entries)):
        track, i, w = entries[entry, 0], entries[entry, 1], entries[entry, 2]
        start, end, field, pattern = offsets[track], offsets[track + 1], fields[w], windows[w]["pattern"]
        centre, length, longest, j = field["centre"], 0, 0.0, i
        if i > start:
            here, before = complex(x[i], y[i]) - centre, complex(x[i - 1], y[i - 1]) - centre
            points[0], length, longest = _at_edge(here, before, field["half_side"]), 1, norm(here - before)
        while j < end and _inside(complex(x[j], y[j]) - centre, field):
            points[length], length, j = complex(x[j], y[j]) - centre, length + 1, j + 1
        if j < end:
            last, beyond = points[length - 1], complex(x[j], y[j]) - centre
            points[length], length = _at_edge(last, beyond, field["half_side"]), length + 1
            longest = max(longest, norm(beyond - last))
        furthest = length - 1
        while furthest > 0 and norm(points[furthest] - points[0]) < _MIN_REACH:
            furthest -= 1
        if furthest == 0:
            continue

        record = passes[count]
        record["window"], record["sectors"], owners[count] = w, 0, track
        count += 1
        flags = describe(points, length, record)
        if j - i == 1 and longest > _MAX_STEP:
            record["flags"] = records.BLIND
            continue
        flags &= ~(records.ENTERS * _comes_back(x, y, centre, i - 1, start - 1, -1))
        flags &= ~(records.LEAVES * _comes_back(x, y, centre, j, end, 1))
        if field["ring_reach"] > 0:
            sense = 1 if pattern == classes.COUNTER_CLOCKWISE else -1
            record["sectors"], curves = along_ring(
                points[:length], field["ring"], windows[w]["ring_radius"], sense
            )
            flags |= records.CURVES * curves
        elif pattern == classes.ZIGZAG:
            flags |= records.ZIGZAGS * zigzags(points[:length])
        elif pattern >= classes.BUILT_IN:
            flags |= records.MATCHES_DRAWING * matches_drawing(points[:length], pattern, outlines)
        if vehicles[track] > last_vehicle[w]:
            flags, last_vehicle[w] = flags | records.NEW_VEHICLE, vehicles[track]
        record["flags"] = flags
    return count


@numba.njit(cache=True, error_model="numpy")
def _at_edge(inner: complex, outer: complex, half_side: float) -> complex:
    """Where the step from a point in a square to one outside it crosses the edge."""
    if from_centre(inner) >= half_side:
        return inner
    step = outer - inner
    across = (half_side - inner.real * math.copysign(1, step.real)) / max(abs(step.real), 1e-12)
    up = (half_side - inner.imag * math.copysign(1, step.imag)) / max(abs(step.imag), 1e-12)
    return inner + step * min(across, up)


@numba.njit(cache=True, forceinline=True)
def _comes_back(x: Floats, y: Floats, centre: complex, i: int, stop: int, way: int) -> bool:
    """Whether a track only dips out of a window. Otherwise a corner on the edge would look like a fork."""
    distance = 0.5
    while i != stop and 0.5 <= distance < _CLEAR:
        distance, i = from_centre(complex(x[i], y[i]) - centre), i + way
    return distance < 0.5
