"""Statistics of angles stored as bytes, 256 to a turn. `chosen` picks the angles that count."""

import math

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Ints

DEGREE = 256 / 360
_UNIT_VECTORS = np.round(np.exp(2j * np.pi * np.arange(256) / 256) * 2**20)  # whole, so that sums are exact


@numba.njit(cache=True)
def degrees_apart(first: float, second: float) -> float:
    """The smaller angle between two."""
    return abs((first - second + 128) % 256 - 128) / DEGREE


@numba.njit(cache=True)
def near(angles: Array, chosen: Bools, centre: int, reach: int, turn: int) -> Bools:
    """The chosen angles within `reach` of `centre`."""
    close = np.empty(len(angles), np.bool_)
    for i in range(len(angles)):
        close[i] = chosen[i] & ((angles[i] + turn + reach - centre) & (turn - 1) <= 2 * reach)
    return close


@numba.njit(cache=True)
def histogram(angles: Array, chosen: Bools, turn: int) -> Ints:
    """With a turn of 128, opposite headings fall together."""
    counts = np.zeros(turn, np.int64)
    for i in range(len(angles)):
        counts[angles[i] & (turn - 1)] += chosen[i]
    return counts


@numba.njit(cache=True)
def within(counts: Ints, reach: int) -> Ints:
    """The sum within `reach` of each angle."""
    sums, mask = np.empty_like(counts), len(counts) - 1
    total = counts[:reach].sum() + counts[-reach - 1 :].sum()
    for i in range(len(counts)):
        total += counts[(i + reach) & mask] - counts[(i - reach - 1) & mask]
        sums[i] = total
    return sums


@numba.njit(cache=True)
def _density(counts: Ints, reach: int) -> Ints:
    """Counts under a triangle, whose top lies in the middle of a group, unlike a box's."""
    return within(within(counts, reach // 2), reach - reach // 2)


@numba.njit(cache=True)
def peak(counts: Ints, reach: int) -> int:
    """The middle of the largest group of angles."""
    return int(_density(counts, reach).argmax())


@numba.njit(cache=True)
def modes(counts: Ints, reach: int, apart: int, least: int) -> list[int]:
    """The peaks with `least` passes each, highest first, that lie `apart` and have a valley between them."""
    density, support, turn = _density(counts, reach), within(counts, reach), len(counts)
    free = density.copy()
    found = [0 for _ in range(0)]
    while True:
        top = int(free.argmax())
        if not free[top] or support[top] < least:
            return found
        distinct = True
        for mode in found:
            gap = (top - mode + turn // 2) % turn - turn // 2
            lowest = density[top]
            for i in range(mode, mode + gap, np.sign(gap)):
                lowest = min(lowest, density[i % turn])
            distinct &= 2 * lowest <= density[top]
        if distinct:
            found.append(top)
        for i in range(top - apart + 1, top + apart) if distinct else range(top - reach, top + reach + 1):
            free[i % turn] = 0


@numba.njit(cache=True)
def mean(angles: Array, chosen: Bools) -> float:
    """The mean direction, or NaN where there is none."""
    total = 0j
    for i in range(len(angles)):
        total += _UNIT_VECTORS[angles[i]] * chosen[i]
    return math.atan2(total.imag, total.real) * (128 / math.pi) if total else math.nan
