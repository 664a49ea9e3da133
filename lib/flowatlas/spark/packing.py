"""Values as bytes, for parcels.

The JVM copies each byte many times, so long arrays of times and coordinates travel as the steps between
their values: a quarter of the size, and exact. Arrays that would not come back exact travel as they are.
"""

import io
import pickle
from typing import Any

import numba
import numpy as np

from flowatlas.arrays import Array, Ints

_MIN_LENGTH = 4096
# A value is a whole number times `up`, over `down`: seconds or milliseconds, and five to seven decimals.
_UNITS = {np.dtype(np.int64): ((10**6, 1), (1000, 1)), np.dtype(np.float64): ((1, 10**6), (1, 10**7))}
_LEAP = -32768  # stands for a step that does not fit

unpack = pickle.loads


def pack(value: Any) -> bytes:
    """Pickle a value, for `unpack`."""
    stream = io.BytesIO()
    _Packer(stream, protocol=5).dump(value)
    return stream.getvalue()


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.ndim == 1 and len(value) >= _MIN_LENGTH:
            for up, down in _UNITS.get(value.dtype, ()):
                steps, leaps = np.empty(len(value), np.int16), np.empty(len(value) // 4, np.int64)
                count = _encode(np.require(value, requirements=["C", "W"]), up, down, steps, leaps)
                if count >= 0:
                    return _restored, (value.dtype, up, down, steps, leaps[:count])
        return NotImplemented


def _restored(dtype: np.dtype[Any], up: int, down: int, steps: Array, leaps: Ints) -> Array:
    values = np.empty(len(steps), dtype)
    _decode(values, up, down, steps, leaps)
    return values


@numba.njit(cache=True, error_model="numpy")
def _encode(values: Array, up: int, down: int, steps: Array, leaps: Ints) -> int:
    """Fill in `steps` and `leaps`. Returns the number of leaps, or -1 if the values do not suit."""
    previous = count = 0
    for i in range(len(values)):
        if not abs(values[i]) * float(down) < 2.0**53:
            return -1
        whole = round(values[i] * down / up)
        if whole * up / down != values[i]:
            return -1
        if abs(whole - previous) < -_LEAP:
            steps[i] = whole - previous
        elif count == len(leaps):
            return -1
        else:
            steps[i], leaps[count], count = _LEAP, whole, count + 1
        previous = whole
    return count


@numba.njit(cache=True, error_model="numpy")
def _decode(values: Array, up: int, down: int, steps: Array, leaps: Ints) -> None:
    whole = count = 0
    for i in range(len(steps)):
        if steps[i] == _LEAP:
            whole, count = leaps[count], count + 1
        else:
            whole += steps[i]
        values[i] = whole * up / down
