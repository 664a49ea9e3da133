"""Trips in metres, in the form that the kernels take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of


class Tracks(NamedTuple):
    """Track `i` owns the fixes `offsets[i]:offsets[i + 1]`."""

    x: Floats
    y: Floats
    time_us: Ints
    offsets: Ints
    real_end: Bools


class Spans(NamedTuple):
    """Periods in order, none overlapping."""

    start_us: Ints
    end_us: Ints


ALWAYS = Spans(np.array([np.iinfo(np.int64).min]), np.array([np.iinfo(np.int64).max]))


def tracks_of(lines: Sequence[Array]) -> Tracks:
    """Tracks from one array of (x, y) rows for each, where time does not matter."""
    x, y = np.concatenate(lines, dtype=np.float64).T.copy()
    offsets = offsets_of(np.array([len(line) for line in lines]))
    return Tracks(x, y, np.zeros(len(x), np.int64), offsets, np.ones(len(lines), np.bool_))
