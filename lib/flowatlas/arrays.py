"""Array types, and the ragged-array steps that every subject package shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Bools = NDArray[np.bool_]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]


def offsets_of(lengths: Array) -> Ints:
    """Where each of some consecutive runs starts, followed by their total length."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def run_offsets(values: Array) -> Ints:
    """The offsets of the runs of equal values."""
    if len(values) == 0:
        return np.zeros(1, np.int64)
    return np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])


def ranges(starts: Array, lengths: Array) -> Ints:
    """`arange(start, start + length)` for each pair, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
