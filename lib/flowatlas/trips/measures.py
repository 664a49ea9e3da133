"""Histograms of where and when fixes lie, and of the steps between them."""

from collections import Counter

import numba
import numpy as np

from flowatlas.arrays import Array, Floats, Ints, run_offsets
from flowatlas.trips.clocks import QUARTER_HOUR_US
from flowatlas.trips.steps import distance_m
from flowatlas.trips.summary import Tally
from flowatlas.trips.trips import Trips

_CELLS_PER_DEGREE = 2
_COLUMNS, _ROWS = 360 * _CELLS_PER_DEGREE + 1, 180 * _CELLS_PER_DEGREE + 1
_BINS = 1 << 16  # a bin is the upper half of a 32-bit float: under 1% wide, and exact for small whole numbers


def places(lon: Floats, lat: Floats) -> Counter[tuple[int, int]]:
    """By cell of the globe: (cell, 0) counts fixes, and (cell, 1) and (cell, 2) sum their microdegrees."""
    sums = np.zeros((_COLUMNS * _ROWS, 3), np.int64)
    _add_places(lon, lat, sums)
    cells = np.flatnonzero(sums[:, 0]).tolist()
    return Counter({(cell, what): int(sums[cell, what]) for cell in cells for what in range(3)})


def measure(trips: Trips, tally: Tally) -> None:
    """Add trips that are kept to a tally."""
    tally.counts.update(trips=len(trips), trips_with_vehicle=len(trips) - trips.vehicle_id.null_count)
    tally.places.update(places(trips.lon, trips.lat))
    quarters = trips.time_us // QUARTER_HOUR_US
    runs = run_offsets(quarters)
    used, of_run = np.unique(quarters[runs[:-1]], return_inverse=True)
    counts = np.bincount(of_run, np.diff(runs)).astype(np.int64)
    tally.quarter_hours.update(dict(zip(used.tolist(), counts.tolist(), strict=True)))
    histograms = _step_histograms(trips.offsets, trips.time_us, trips.lon, trips.lat)
    for total, histogram in zip((tally.steps_s, tally.steps_m), histograms, strict=True):
        bins = np.flatnonzero(histogram)
        values = (bins.astype(np.uint32) << 16).view(np.float32)
        total.update(dict(zip(values.tolist(), histogram[bins].tolist(), strict=True)))


@numba.njit(cache=True)
def _add_places(lon: Floats, lat: Floats, sums: Ints) -> None:
    for i in range(len(lon)):
        cell = int((lat[i] + 90) * _CELLS_PER_DEGREE) * _COLUMNS + int((lon[i] + 180) * _CELLS_PER_DEGREE)
        sums[cell, 0] += 1
        sums[cell, 1] += int(lon[i] * 1e6)
        sums[cell, 2] += int(lat[i] * 1e6)


@numba.njit(cache=True)
def _step_histograms(offsets: Ints, time_us: Ints, lon: Floats, lat: Floats) -> Array:
    histograms = np.zeros((2, _BINS), np.int64)
    for trip in range(len(offsets) - 1):
        for i in range(offsets[trip] + 1, offsets[trip + 1]):
            seconds, metres = (
                np.float32((time_us[i] - time_us[i - 1]) / 1e6),
                np.float32(distance_m(lon, lat, i - 1, i)),
            )
            histograms[0, (seconds.view(np.uint32) + 0x8000) >> 16] += 1
            histograms[1, (metres.view(np.uint32) + 0x8000) >> 16] += 1
    return histograms
