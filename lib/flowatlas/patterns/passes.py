"""Finding each trip's passes through chosen windows."""

import math

import numba
import numpy as np

from flowatlas.arrays import Array, Floats, Ints
from flowatlas.patterns import classes, records
from flowatlas.patterns.drawings import Outlines, matches_drawing
from flowatlas.patterns.flow_image import span_at
from flowatlas.patterns.rings import along_ring, band
from flowatlas.patterns.shapes import describe, norm, zigzags
from flowatlas.patterns.tracks import Spans, Tracks

# In windows.
_SMOOTHING = 0.07
_MIN_REACH = 0.45  # a pass that gets no further than this from its entry only clips the window
_MAX_STEP = 1.0  # what happens in a longer step is unknown
_ZIGZAG_HALF_SIDE = 0.65  # a corner near the edge shows only with some of the leg beyond it
_CLEAR = 0.68  # from the centre: a trip that comes back before it is this far out has not left
_BLOCKS = 3  # along a window's side, in the index

_PASS = records.PASS


@numba.njit(cache=True)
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


@numba.njit(cache=True, inline="always")
def _slot(period: int, across: int, up: int, slots: int) -> int:
    """A block's place in the index. Blocks near each other never share one."""
    return (period * 1_000_003 + up * 1021 + across) & (slots - 1)


@numba.njit(cache=True)
def _index(windows: Array, centres: Array) -> tuple[Ints, Array]:
    """A hash table from a period and block to the windows that may reach into it: offsets, and windows."""
    slots = 1 << 14
    while slots < 4 * len(windows):
        slots *= 2
    offsets, members = np.zeros(slots + 2, np.int64), np.empty(0, np.int32)
    for filling in (False, True):
        for w, centre in enumerate(centres):
            reach = 1.0 if windows[w].ring_radius > 0 else _half_side(windows[w])
            for up in range(
                math.floor((centre.imag - reach) * _BLOCKS), math.floor((centre.imag + reach) * _BLOCKS) + 1
            ):
                for across in range(
                    math.floor((centre.real - reach) * _BLOCKS),
                    math.floor((centre.real + reach) * _BLOCKS) + 1,
                ):
                    slot = _slot(windows[w].period, across, up, slots)
                    if filling:
                        members[offsets[slot + 1]] = w
                    offsets[slot + 2 - filling] += 1
        if not filling:
            offsets = np.cumsum(offsets)
            members = np.empty(offsets[-1], np.int32)
    return offsets[:-1], members


@numba.njit(cache=True, inline="always")
def _half_side(window: np.void) -> float:
    return _ZIGZAG_HALF_SIDE if window["pattern"] == classes.ZIGZAG else 0.5


@numba.njit(cache=True, inline="always")
def _from_centre(point: complex) -> float:
    return max(abs(point.real), abs(point.imag))


@numba.njit(cache=True, inline="always")
def _inside(point: complex, window: np.void) -> bool:
    """Whether a point lies in a window, or on its ring where that pokes out of it."""
    if _from_centre(point) < _half_side(window):
        return True
    radius = window["ring_radius"]
    return radius > 0 and norm(point - complex(window["ring_x"], window["ring_y"])) <= band(radius)[1]


@numba.njit(cache=True, inline="always")
def _at_edge(inner: complex, outer: complex, half_side: float) -> complex:
    """Where the step from a point in the window to one outside it crosses the edge."""
    if _from_centre(inner) >= half_side:
        return inner
    step = outer - inner
    across = (half_side - inner.real * math.copysign(1, step.real)) / max(abs(step.real), 1e-12)
    up = (half_side - inner.imag * math.copysign(1, step.imag)) / max(abs(step.imag), 1e-12)
    return inner + step * min(across, up)


@numba.njit(cache=True)
def find_passes(
    tracks: Tracks, vehicles: Ints, spans: Spans, windows: Array, size: int, outlines: Outlines
) -> tuple[Array, Array]:
    """The passes of smoothed tracks through windows of `size` cells, and the track of each.

    `vehicles` numbers each track's vehicle, or is -1.

    1. A pass starts at a fix in a window whose forerunner is not, and belongs to that fix's period.
    2. It runs from the window's edge to its edge, so it holds at least one real fix.
    3. It is blind if it rests on one fix and a step longer than the window.
    """
    x, y, time_us, offsets, _ = tracks
    centres = (windows["column"] + 1j * windows["row"]) / size + (0.5 + 0.5j)
    periods = windows["period"].copy()
    slot_offsets, members = _index(windows, centres)
    last_vehicle = np.full(len(windows), -1, np.int64)
    passes, owners = np.empty(1024, _PASS), np.empty(1024, np.int32)
    points = np.empty(np.diff(offsets).max() + 2 if len(x) else 0, np.complex128)
    count, period, room = 0, -1, len(windows)

    for track in np.argsort(vehicles):
        start, end = offsets[track], offsets[track + 1]
        for i in range(start, end):
            period = span_at(spans, time_us[i], period)
            here, before = complex(x[i], y[i]), complex(x[max(i - 1, start)], y[max(i - 1, start)])
            slot = _slot(
                period, math.floor(x[i] * _BLOCKS), math.floor(y[i] * _BLOCKS), len(slot_offsets) - 1
            )
            if count + room > len(passes):
                passes, owners = _grown(passes, count, room), _grown(owners, count, room)
            for member in range(slot_offsets[slot], slot_offsets[slot + 1]):
                w = members[member]
                centre, window = centres[w], windows[w]
                if periods[w] != period or not _inside(here - centre, window):
                    continue
                if i > start and _inside(before - centre, window):
                    continue

                length, longest, j = 0, norm(here - before), i
                if i > start:
                    points[0], length = _at_edge(here - centre, before - centre, _half_side(window)), 1
                while j < end and _inside(complex(x[j], y[j]) - centre, window):
                    points[length], length, j = complex(x[j], y[j]) - centre, length + 1, j + 1
                if j < end:
                    beyond = complex(x[j], y[j]) - centre
                    longest = max(longest, norm(beyond - points[length - 1]))
                    points[length], length = (
                        _at_edge(points[length - 1], beyond, _half_side(window)),
                        length + 1,
                    )
                if not _reaches(points, length):
                    continue

                record = passes[count]
                record["window"], record["sectors"], owners[count] = w, 0, track
                count += 1
                flags = describe(points, length, record)
                if j - i == 1 and longest > _MAX_STEP:
                    record["flags"] = records.BLIND
                    continue
                if _comes_back(x, y, centre, i - 1, start - 1, -1):
                    flags &= ~records.ENTERS
                if _comes_back(x, y, centre, j, end, 1):
                    flags &= ~records.LEAVES
                if window["ring_radius"] > 0:
                    sense = 1 if window["pattern"] == classes.COUNTER_CLOCKWISE else -1
                    middle = complex(window["ring_x"], window["ring_y"])
                    record["sectors"], curves = along_ring(
                        points[:length], middle, window["ring_radius"], sense
                    )
                    flags |= records.CURVES * curves
                elif window["pattern"] == classes.ZIGZAG:
                    flags |= records.ZIGZAGS * zigzags(points[:length])
                elif window["pattern"] >= classes.BUILT_IN:
                    flags |= records.MATCHES_DRAWING * matches_drawing(
                        points[:length], window["pattern"], outlines
                    )
                if vehicles[track] > last_vehicle[w]:
                    flags, last_vehicle[w] = flags | records.NEW_VEHICLE, vehicles[track]
                record["flags"] = flags
    return passes[:count], owners[:count]


@numba.njit(cache=True, inline="always")
def _comes_back(x: Floats, y: Floats, centre: complex, first: int, stop: int, way: int) -> bool:
    """Whether a track only dips out of a window. Otherwise a corner on the edge would look like a fork."""
    for i in range(first, stop, way):
        distance = _from_centre(complex(x[i], y[i]) - centre)
        if not 0.5 <= distance < _CLEAR:
            return distance < 0.5
    return False


@numba.njit(cache=True, inline="always")
def _reaches(points: Array, count: int) -> bool:
    for i in range(count - 1, 0, -1):  # noqa: SIM110 (Numba has no generator expressions)
        if norm(points[i] - points[0]) >= _MIN_REACH:
            return True
    return False


@numba.njit(cache=True)
def _grown(values: Array, used: int, room: int) -> Array:
    larger = np.empty(2 * (used + room), values.dtype)
    larger[:used] = values[:used]
    return larger
