"""What one pass does. A pass is a line of complex points, in window units, from the window's centre."""

import math

import numba
import numpy as np

from flowatlas.arrays import Array
from flowatlas.patterns import records

_END_LENGTH = 0.25  # the heading at either end is taken over this much of the line
_EDGE = 0.35  # a trip that starts or ends this far out still comes or goes by a branch
_STRAIGHT_TURN = math.radians(35)
_STRAIGHT_SWAY = 0.11
_MIN_TURN = math.radians(45)
_MAX_TURN = math.radians(150)
_BEND_SWAY = 0.18
_ZIGZAG_SWING = 0.07
_ZIGZAG_CORNERS = 3


@numba.njit(cache=True, inline="always")
def angle(z: complex) -> float:
    """The argument of `z` to within a quarter of a degree, several times faster than `atan2`."""
    x, y = abs(z.real), abs(z.imag)
    ratio = min(x, y) / max(x, y, 1e-300)
    result = ratio * (math.pi / 4 + 0.273 * (1 - ratio))
    result = math.pi / 2 - result if y > x else result
    return math.copysign(math.pi - result if z.real < 0 else result, z.imag)


@numba.njit(cache=True, inline="always")
def norm(z: complex) -> float:
    """`abs(z)`, without its costly care for overflow."""
    return math.sqrt(z.real * z.real + z.imag * z.imag)


@numba.njit(cache=True, inline="always")
def wrapped(radians: float) -> float:
    """The same direction, from -pi to pi."""
    return radians - 2 * math.pi * math.floor(radians / (2 * math.pi) + 0.5)


@numba.njit(cache=True, inline="always")
def _as_byte(radians: float) -> int:
    return math.floor(radians * (128 / math.pi) + 0.5) & 255


@numba.njit(cache=True, inline="always")
def _from_end(points: Array, end: int, way: int, count: int) -> complex:
    """The vector from one end of a line to where it has gone `_END_LENGTH`."""
    left = _END_LENGTH
    for i in range(end, end + way * (count - 1), way):
        step = points[i + way] - points[i]
        length = norm(step)
        if length >= left:
            return points[i] + step * (left / length) - points[end]
        left -= length
    return points[end + way * (count - 1)] - points[end]


@numba.njit(cache=True, inline="always")
def describe(points: Array, count: int, record: np.void) -> int:
    """Fill in a pass's angles from the first `count` points, and return the flags of its shape.

    1. Its turn is the change from the heading at its entry to that at its exit.
    2. Its sway is how far it strays to either side of its chord, the line from entry to exit.
    3. A corner is a change of side, with a clear swing before it and after it.
    """
    first, last = points[0], points[count - 1]
    entry, leaving = angle(_from_end(points, 0, 1, count)), angle(-_from_end(points, count - 1, -1, count))
    turn = wrapped(leaving - entry)
    chord = norm(last - first)
    unturn = (last - first).conjugate() * (1 / max(chord, 1e-9))

    left = right = furthest = backwards = high = low = 0.0
    swings, rising = 0, 0
    for i in range(1, count):
        place = (points[i] - first) * unturn
        side = place.imag
        left, right = max(left, side), max(right, -side)
        furthest = max(furthest, place.real)
        backwards = max(backwards, furthest - place.real)
        high, low = max(high, side), min(low, side)
        if rising <= 0 and side - low >= _ZIGZAG_SWING:
            swings, rising, high = swings + 1, 1, side
        elif rising >= 0 and high - side >= _ZIGZAG_SWING:
            swings, rising, low = swings + 1, -1, side

    record["entry_bearing"], record["exit_bearing"] = _as_byte(angle(first)), _as_byte(angle(last))
    record["entry_heading"], record["exit_heading"] = _as_byte(entry), _as_byte(leaving)
    record["heading"] = _as_byte(-angle(unturn))
    record["offset"] = round(100 * (first * unturn).imag)
    flags = records.ENTERS * (max(abs(first.real), abs(first.imag)) >= _EDGE)
    flags |= records.LEAVES * (max(abs(last.real), abs(last.imag)) >= _EDGE)
    sway = max(left, right)
    if backwards > 0.12 or chord < max(0.25, 0.55 * sway):  # it doubles back or loops
        return flags
    flags |= records.RUNS_STRAIGHT * (abs(turn) <= _STRAIGHT_TURN and sway <= _STRAIGHT_SWAY)
    flags |= records.RUNS_ON * (abs(turn) < _MIN_TURN and sway <= _BEND_SWAY)
    flags |= records.ZIGZAGS * (swings > _ZIGZAG_CORNERS)
    # A left turn lies to the right of its chord.
    flags |= records.TURNS_LEFT * (_MIN_TURN <= turn <= _MAX_TURN and right >= max(0.08, 3 * left))
    flags |= records.TURNS_RIGHT * (_MIN_TURN <= -turn <= _MAX_TURN and left >= max(0.08, 3 * right))
    return flags
