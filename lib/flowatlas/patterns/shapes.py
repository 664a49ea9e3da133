"""What one pass does. A pass is a line of complex points, in window units, from the window's centre."""

import math

import numba
import numpy as np

from flowatlas.arrays import Array
from flowatlas.patterns import records

_END_LENGTH = 0.25  # the heading at either end is taken over this much of the line
_EDGE = 0.35  # a trip that starts or ends this far out still comes or goes by a branch
_MIDDLE = 0.2
_MAX_SLANT = math.radians(60)
_STRAIGHT_TURN = math.radians(35)
_STRAIGHT_SWAY = 0.11
_MIN_TURN = math.radians(45)
_MAX_TURN = math.radians(150)
_BEND_SWAY = 0.18
_MAX_BACKWARDS = 0.12
_ZIGZAG_SWING = 0.065
_ZIGZAG_LEG = 0.15  # noise swings too, but from one fix to the next
_ZIGZAG_CORNERS = 3


@numba.njit(cache=True, error_model="numpy")
def angle(z: complex) -> float:
    """The argument of `z` to within a quarter of a degree, several times faster than `atan2`."""
    x, y = abs(z.real), abs(z.imag)
    ratio = min(x, y) / max(x, y, 1e-300)
    result = ratio * (math.pi / 4 + 0.273 * (1 - ratio))
    result = math.pi / 2 - result if y > x else result
    return math.copysign(math.pi - result if z.real < 0 else result, z.imag)


@numba.njit(cache=True, error_model="numpy")
def norm(z: complex) -> float:
    """`abs(z)`, without its costly care for overflow."""
    return math.sqrt(z.real * z.real + z.imag * z.imag)


@numba.njit(cache=True, error_model="numpy")
def from_centre(point: complex) -> float:
    """Half the side of the smallest centred square that holds a point."""
    return max(abs(point.real), abs(point.imag))


@numba.njit(cache=True, error_model="numpy")
def wrapped(radians: float) -> float:
    """The same direction, from -pi to pi."""
    return radians - 2 * math.pi * math.floor(radians / (2 * math.pi) + 0.5)


@numba.njit(cache=True, error_model="numpy")
def _as_byte(radians: float) -> int:
    return math.floor(radians * (128 / math.pi) + 0.5) & 255


@numba.njit(cache=True, error_model="numpy", forceinline=True)
def _from_end(points: Array, end: int, way: int, count: int) -> complex:
    """The vector from one end of a line to where it has gone `_END_LENGTH`."""
    left, i, reached = _END_LENGTH, end, points[end]
    while left > 0 and abs(i - end) < count - 1:
        step = points[i + way] - points[i]
        length = norm(step)
        reached, left, i = points[i] + step * min(left / max(length, 1e-12), 1.0), left - length, i + way
    return reached - points[end]


@numba.njit(cache=True, error_model="numpy")
def _by_arm(end: complex, bearing: float, outward: float) -> bool:
    """Whether a pass's end lies far out and points away, and does not just graze the edge."""
    return from_centre(end) >= _EDGE and abs(wrapped(bearing - outward)) <= _MAX_SLANT


@numba.njit(cache=True, error_model="numpy", forceinline=True)
def describe(points: Array, count: int, record: np.void) -> int:
    """Fill in a pass's angles from the first `count` points, and return the flags of its shape.

    1. Its turn is the change from the heading at its entry to that at its exit.
    2. Its sway is how far it strays to either side of its chord, the line from entry to exit.
    """
    first, last = points[0], points[count - 1]
    entry, leaving = angle(_from_end(points, 0, 1, count)), angle(-_from_end(points, count - 1, -1, count))
    turn = wrapped(leaving - entry)
    chord = norm(last - first)
    unturn = (last - first).conjugate() * (1 / max(chord, 1e-9))

    left = right = furthest = backwards = 0.0
    for i in range(1, count):
        place = (points[i] - first) * unturn
        left, right = max(left, place.imag), max(right, -place.imag)
        furthest = max(furthest, place.real)
        backwards = max(backwards, furthest - place.real)

    came, went = angle(first), angle(last)
    record["entry_bearing"], record["exit_bearing"] = _as_byte(came), _as_byte(went)
    record["entry_heading"], record["exit_heading"] = _as_byte(entry), _as_byte(leaving)
    record["heading"] = _as_byte(-angle(unturn))
    record["offset"] = round(100 * (first * unturn).imag)
    flags = records.ENTERS * _by_arm(first, came, entry + math.pi) | records.LEAVES * _by_arm(
        last, went, leaving
    )
    flags |= records.GOES_THROUGH * (min(from_centre(first), from_centre(last)) >= _MIDDLE)
    sway = max(left, right)
    if backwards > _MAX_BACKWARDS or chord < max(0.25, 0.55 * sway):  # it doubles back or loops
        return flags
    flags |= records.RUNS_STRAIGHT * (abs(turn) <= _STRAIGHT_TURN and sway <= _STRAIGHT_SWAY)
    flags |= records.RUNS_ON * (abs(turn) < _MIN_TURN and sway <= _BEND_SWAY)
    # A left turn lies to the right of its chord.
    flags |= records.TURNS_LEFT * (_MIN_TURN <= turn <= _MAX_TURN and right >= max(0.08, 3 * left))
    flags |= records.TURNS_RIGHT * (_MIN_TURN <= -turn <= _MAX_TURN and left >= max(0.08, 3 * right))
    return flags


@numba.njit(cache=True)
def zigzags(points: Array) -> bool:
    """Whether a pass goes steadily forward, and swings clearly from side to side of its line of best fit."""
    unturn = (points[-1] - points[0]).conjugate() * (1 / max(norm(points[-1] - points[0]), 1e-9))
    middle = points.sum() / len(points)
    spread = lean = 1e-12
    for point in points:
        place = (point - middle) * unturn
        spread, lean = spread + place.real**2, lean + place.real * place.imag
    furthest, high, low = -math.inf, complex(0, -math.inf), complex(0, math.inf)
    swings, rising = 0, 0
    for point in points:
        place = (point - middle) * unturn
        if place.real < furthest - _MAX_BACKWARDS:
            return False
        furthest, place = max(furthest, place.real), place - 1j * place.real * lean / spread
        high, low = place if place.imag > high.imag else high, place if place.imag < low.imag else low
        if rising <= 0 and (place - low).imag >= _ZIGZAG_SWING and norm(place - low) >= _ZIGZAG_LEG:
            swings, rising, high = swings + 1, 1, place
        elif rising >= 0 and (high - place).imag >= _ZIGZAG_SWING and norm(high - place) >= _ZIGZAG_LEG:
            swings, rising, low = swings + 1, -1, place
    return swings > _ZIGZAG_CORNERS
