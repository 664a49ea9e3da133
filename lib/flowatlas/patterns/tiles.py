"""Sparse flow counts, cut into tiles of a lattice that is anchored at the projection's origin."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numba
import numpy as np

from flowatlas.arrays import Array, Ints, offsets_of, ranges, run_offsets
from flowatlas.errors import require
from flowatlas.patterns.flow_image import Moves

VEHICLES = 9  # a channel after the flow image's nine, which only `visits` fill
_CHANNELS = 10
_CELL = numba.types.UniTuple(numba.int32, 3)


class Tiling(NamedTuple):
    """A tile owns `cells` by `cells` cells, and the windows that start in them.

    It also holds a halo of `size - 1` cells to its north and east, which completes those windows.
    """

    cells: int
    size: int

    @property
    def side(self) -> int:
        """The cells along a tile with its halo."""
        return self.cells + self.size - 1


class TileCounts(NamedTuple):
    """Counts in some tiles. Tile `i` owns the entries `offsets[i]:offsets[i + 1]`."""

    tiles: Ints  # rows of period, tile column and tile row
    offsets: Ints
    places: Array  # in the tile's flattened image of rows, columns and channels
    counts: Array

    def take(self, chosen: Ints) -> TileCounts:
        """The tiles at these positions."""
        lengths = np.diff(self.offsets)[chosen]
        entries = ranges(self.offsets[chosen], lengths)
        return TileCounts(self.tiles[chosen], offsets_of(lengths), self.places[entries], self.counts[entries])


def count_moves(moves: Moves, tiling: Tiling) -> TileCounts:
    """Add up one or more moves by period, tile, cell and channel."""
    axes = (moves.period, moves.column, moves.row)
    low, high = np.array([axis.min() for axis in axes], int), np.array([axis.max() for axis in axes], int)
    low[1:], high[1:] = (low[1:] - tiling.size + 1) // tiling.cells, high[1:] // tiling.cells
    shape, places = high - low + 1, _CHANNELS * tiling.side**2
    require(
        shape.prod(dtype=float) * places < 2**62, "The input is too wide for so fine a scale. Raise --scales."
    )
    # Room for each move in every tile that could hold it. Memory that is not written costs nothing.
    keys = np.empty(len(moves.period) * (-(-tiling.side // tiling.cells)) ** 2, np.int64)
    keys = keys[: _keys(moves, tiling.cells, tiling.size, low, shape, keys)]
    keys.sort()
    tile_keys, offsets, place, counts = _runs(keys, places)
    return TileCounts(np.column_stack(np.unravel_index(tile_keys, shape)) + low, offsets, place, counts)


@numba.njit(cache=True)
def visits(moves: Moves, vehicles: Ints) -> Moves:
    """One move in the channel VEHICLES for each vehicle in each cell and period. -1 is no known vehicle."""
    last_vehicle = numba.typed.Dict.empty(_CELL, numba.int64)
    first = np.zeros(len(moves.period), np.bool_)
    for track in np.argsort(vehicles):
        for i in range(moves.offsets[track], moves.offsets[track + 1]):
            cell = moves.period[i], moves.column[i], moves.row[i]
            if last_vehicle.get(cell, -1) != vehicles[track]:
                first[i], last_vehicle[cell] = True, vehicles[track]
    channel = np.full(first.sum(), VEHICLES, np.int8)
    return Moves(moves.period[first], moves.column[first], moves.row[first], channel, moves.offsets[:0])


def images(parts: Sequence[TileCounts], tiling: Tiling) -> Iterator[tuple[Ints, Array]]:
    """Each tile that has traffic, with the sum of its counts as an image of rows, columns and channels."""
    tiles = np.concatenate([part.tiles for part in parts])
    owner = np.repeat(np.arange(len(parts)), [len(part.tiles) for part in parts])
    starts = np.concatenate([part.offsets[:-1] for part in parts])
    ends = np.concatenate([part.offsets[1:] for part in parts])
    distinct, number = np.unique(tiles, axis=0, return_inverse=True)
    order = np.argsort(number)
    for tile, pieces in zip(distinct, np.split(order, run_offsets(number[order])[1:-1]), strict=True):
        image = np.zeros((tiling.side, tiling.side, _CHANNELS), np.int32)
        for piece in pieces:
            part, entries = parts[owner[piece]], slice(starts[piece], ends[piece])
            _add(image.reshape(-1), part.places[entries], part.counts[entries])
        yield tile, image


@numba.njit(cache=True)
def _keys(moves: Moves, cells: int, size: int, low: Ints, shape: Ints, keys: Ints) -> int:
    """Fill `keys` with a sortable number for each move in each tile that holds it. Returns their count."""
    period, column, row, channel, _ = moves
    side = cells + size - 1
    count = 0
    tile_column = tile_row = 0
    for i in range(len(period)):
        if not (0 <= column[i] - tile_column * cells < cells and 0 <= row[i] - tile_row * cells < cells):
            tile_column, tile_row = column[i] // cells, row[i] // cells
        across = tile_column
        while column[i] - across * cells < side:
            up = tile_row
            while row[i] - up * cells < side:
                tile = ((period[i] - low[0]) * shape[1] + across - low[1]) * shape[2] + up - low[2]
                keys[count] = (
                    (tile * side + row[i] - up * cells) * side + column[i] - across * cells
                ) * _CHANNELS + channel[i]
                count += 1
                up -= 1
            across -= 1
    return count


@numba.njit(cache=True)
def _runs(keys: Ints, places: int) -> tuple[Ints, Ints, Array, Array]:
    """Sorted keys as tiles, their offsets, and each distinct place with its count."""
    place, counts = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    tiles, offsets = [keys[0] // places], [0]
    used = 0
    for i, key in enumerate(keys):
        if i > 0 and key == keys[i - 1]:
            counts[used - 1] += 1
            continue
        if key >= (tiles[-1] + 1) * places:
            tiles.append(key // places)
            offsets.append(used)
        place[used], counts[used] = key - tiles[-1] * places, 1
        used += 1
    offsets.append(used)
    return np.array(tiles), np.array(offsets), place[:used].copy(), counts[:used].copy()


@numba.njit(cache=True)
def _add(image: Array, places: Array, counts: Array) -> None:
    for i in range(len(places)):
        image[places[i]] += counts[i]


@numba.njit(cache=True)
def occupied(image: Array, cells: int) -> tuple[Array, Array]:
    """The rows and columns of a tile's own cells that have traffic."""
    found = np.empty((2, cells * cells), np.int32)
    used = 0
    for row in range(cells):
        for column in range(cells):
            found[0, used], found[1, used] = row, column
            counts = 0
            for channel in range(9):
                counts |= image[row, column, channel]
            used += counts > 0
    return found[0, :used], found[1, :used]
