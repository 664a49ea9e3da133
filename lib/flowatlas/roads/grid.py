"""A sparse grid over the globe that finds the edges near a fix."""

import math
from typing import NamedTuple

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Ints, run_offsets
from flowatlas.roads.earth import wrapped

_CELLS_PER_DEGREE = 1024  # 108 m from south to north
_COLUMNS = 360 * _CELLS_PER_DEGREE

# A straight piece of an edge, from one point to the next.
SEGMENT = np.dtype([("edge", "i4"), ("point", "i4")])


class Grid(NamedTuple):
    """The segments that touch cell `cells[i]` are `segments[starts[i]:starts[i + 1]]`."""

    cells: Ints  # in order, so that neighbours in a row lie side by side
    starts: Ints
    segments: Array


def build_grid(points: Array, first_point: Ints, listed: Bools) -> Grid:
    """Index the `listed` edges."""
    count = _cover(points, first_point, listed, np.empty(0, np.int64), np.empty(0, SEGMENT))
    cells, segments = np.empty(count, np.int64), np.empty(count, SEGMENT)
    _cover(points, first_point, listed, cells, segments)
    order = np.argsort(cells, kind="stable")
    cells = cells[order]
    starts = run_offsets(cells)
    return Grid(cells[starts[:-1]], starts, segments[order])


@numba.njit(cache=True, inline="always")
def cell_of(degrees: float) -> int:
    """The row of a latitude, or the column of a longitude."""
    return math.floor(degrees * _CELLS_PER_DEGREE)


@numba.njit(cache=True, inline="always")
def _key(row: int, column: int) -> int:
    return row * _COLUMNS + (column + _COLUMNS // 2) % _COLUMNS


@numba.njit(cache=True, inline="always")
def segments_in_row(cells: Ints, starts: Ints, row: int, west: int, east: int) -> tuple[int, int, int]:
    """The range of segments in the columns from `west` to `east`, and the first column still to do.

    One is left to do only where the columns reach across the 180th meridian.
    """
    first = _key(row, west)
    last = min(first + east - west, (row + 1) * _COLUMNS - 1)
    low, size = 0, len(cells)
    while size > 1:
        half = size >> 1
        low += half * (cells[low + half - 1] < first)
        size -= half
    low += cells[low] < first
    high = low
    while high < len(cells) and cells[high] <= last:
        high += 1
    return starts[low], starts[high], west + last - first + 1


@numba.njit(cache=True)
def _cover(points: Array, first_point: Ints, listed: Bools, cells: Ints, segments: Array) -> int:
    """Count the pairs of a segment and a cell that it touches, and list them where there is room."""
    count = 0
    for edge in range(len(listed)):
        for point in range(first_point[edge], first_point[edge + 1] - 1 if listed[edge] else 0):
            a, b = points[point], points[point + 1]
            east, north = wrapped(b.lon - a.lon), b.lat - a.lat
            for row in range(cell_of(min(a.lat, b.lat)), cell_of(max(a.lat, b.lat)) + 1):
                enters, leaves = 0.0, 1.0
                if north != 0:
                    enters = min(max((row / _CELLS_PER_DEGREE - a.lat) / north, 0.0), 1.0)
                    leaves = min(max(((row + 1) / _CELLS_PER_DEGREE - a.lat) / north, 0.0), 1.0)
                one, other = cell_of(a.lon + enters * east), cell_of(a.lon + leaves * east)
                for column in range(min(one, other), max(one, other) + 1):
                    if count < len(cells):
                        cells[count], segments[count].edge, segments[count].point = (
                            _key(row, column),
                            edge,
                            point,
                        )
                    count += 1
    return count
