"""Directional flow images (section 4.1 of the paper).

An image has the shape (9, rows, columns). Rows count northward, and channel `m - 1` counts the moves in
the paper's direction `m`: north-west, north, north-east, west, end of a trip, east, and so on.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from flowatlas.arrays import Array, Ints
from flowatlas.patterns.tracks import ALWAYS, Spans, Tracks

DIRECTIONS = (
    "north_west",
    "north",
    "north_east",
    "west",
    "trip_ends",
    "east",
    "south_west",
    "south",
    "south_east",
)
END = 4
_NEVER = np.iinfo(np.int64).max


class Grid(NamedTuple):
    """The shape configuration of an image: its south-west corner, cell size and extent."""

    x_min: float
    y_min: float
    cell_m: float
    columns: int
    rows: int


class Moves(NamedTuple):
    """One entry for each move out of a cell."""

    period: Array
    column: Array
    row: Array
    channel: Array
    offsets: Ints  # of each track's moves


def fixed_grid(tracks: Tracks, cell_m: float) -> Grid:
    """The grid with cells of a given size (equations 3 to 6, widened to hold the last row and column)."""
    x_min, y_min = tracks.x.min() - cell_m / 2, tracks.y.min() - cell_m / 2
    columns, rows = (
        math.floor(span / cell_m) + 1 for span in (tracks.x.max() - x_min, tracks.y.max() - y_min)
    )
    return Grid(x_min, y_min, cell_m, columns, rows)


def fixed_shape(tracks: Tracks, columns: int, rows: int) -> Grid:
    """The grid with a given number of cells (equations 7 to 9)."""
    cell_m = max(np.ptp(tracks.x) / (columns - 1), np.ptp(tracks.y) / (rows - 1)) or 1.0
    x_min = (tracks.x.min() + tracks.x.max() - columns * cell_m) / 2
    y_min = (tracks.y.min() + tracks.y.max() - rows * cell_m) / 2
    return Grid(x_min, y_min, cell_m, columns, rows)


def flow_image(tracks: Tracks, grid: Grid) -> Array:
    """Algorithm 1. Moves out of cells beyond the grid are left out."""
    moves = trace(tracks, ALWAYS, grid.x_min, grid.y_min, grid.cell_m, math.inf)
    inside = (moves.column >= 0) & (moves.column < grid.columns) & (moves.row >= 0) & (moves.row < grid.rows)
    shape = (9, grid.rows, grid.columns)
    cells = np.ravel_multi_index((moves.channel[inside], moves.row[inside], moves.column[inside]), shape)
    return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)


def as_rgb(image: Array) -> Array:
    """The paper's Figure 4: three RGB pictures of three channels each, north up, in bytes."""
    scaled = image[:, ::-1] * (255 / max(image.max(), 1))
    return np.moveaxis(scaled.reshape(3, 3, *image.shape[1:]), 1, -1).round().astype(np.uint8)


@numba.njit(cache=True)
def span_at(spans: Spans, time_us: int) -> tuple[int, int, int]:
    """The period that holds an instant, or -1, and the times from and until which that answer holds."""
    index = int(np.searchsorted(spans.start_us, time_us, side="right")) - 1
    if index >= 0 and time_us < spans.end_us[index]:
        return index, spans.start_us[index], spans.end_us[index]
    return -1, time_us, spans.start_us[index + 1] if index + 1 < len(spans.start_us) else _NEVER


@numba.njit(cache=True, error_model="numpy")
def trace(
    tracks: Tracks, spans: Spans, x_min: float, y_min: float, cell_m: float, max_step_m: float
) -> Moves:
    """Rasterise tracks with Bresenham's algorithm.

    1. Each step between two fixes becomes moves between neighbouring cells. Staying in a cell is no move.
    2. Each move belongs to the period in which it is driven, at an even pace along its step.
    3. A trip's last cell gets an end, if the journey really ended there.
    """
    x, y, time_us, offsets, real_end = tracks
    columns, rows = np.empty(len(x), np.int32), np.empty(len(x), np.int32)
    for i in range(len(x)):
        columns[i], rows[i] = math.floor((x[i] - x_min) / cell_m), math.floor((y[i] - y_min) / cell_m)
    lengths = np.zeros(len(x), np.int32)
    for track in range(len(offsets) - 1):
        for i in range(offsets[track], offsets[track + 1] - 1):
            if (x[i + 1] - x[i]) ** 2 + (y[i + 1] - y[i]) ** 2 <= max_step_m**2:
                lengths[i] = max(abs(columns[i + 1] - columns[i]), abs(rows[i + 1] - rows[i]))

    most = lengths.sum() + len(offsets)
    out_period, out_channel = np.empty(most, np.int32), np.empty(most, np.int8)
    out_column, out_row = np.empty(most, np.int32), np.empty(most, np.int32)
    out_offsets = np.zeros(len(offsets), np.int64)
    count, period, since_us, until_us = 0, -1, 0, 0
    for track in range(len(offsets) - 1):
        last = offsets[track + 1] - 1
        for i in range(offsets[track], last):
            length = lengths[i]
            if length == 0:
                continue
            column, row = columns[i], rows[i]
            across, up = columns[i + 1] - column, rows[i + 1] - row
            eastward, northward = 1 - 2 * (across < 0), 1 - 2 * (up < 0)
            error_across = error_up = length
            pace_us = (time_us[i + 1] - time_us[i]) / length
            for move in range(length):
                error_across += 2 * abs(across)
                error_up += 2 * abs(up)
                east, north = eastward * (error_across >= 2 * length), northward * (error_up >= 2 * length)
                error_across -= 2 * length * abs(east)
                error_up -= 2 * length * abs(north)
                now_us = time_us[i] + int((move + 0.5) * pace_us)
                if not since_us <= now_us < until_us:
                    period, since_us, until_us = span_at(spans, now_us)
                out_period[count], out_column[count], out_row[count] = period, column, row
                out_channel[count] = END - 3 * north + east  # equation 2
                count += period >= 0
                column += east
                row += north
        if last >= offsets[track] and real_end[track]:
            period, since_us, until_us = span_at(spans, time_us[last])
            out_period[count], out_column[count], out_row[count] = period, columns[last], rows[last]
            out_channel[count] = END
            count += period >= 0
        out_offsets[track + 1] = count
    return Moves(out_period[:count], out_column[:count], out_row[:count], out_channel[:count], out_offsets)
