"""Many trips as one value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of, ranges


@dataclass(frozen=True)
class Trips:
    """Trips in flat arrays: trip `i` owns the fixes `offsets[i]:offsets[i + 1]`, in time order.

    No trip spans a gap in reception: the intake cuts it there.
    """

    trip_id: pa.Array  # strings
    vehicle_id: pa.Array  # strings, null where the input names none
    occupied: pa.Array  # booleans, null where the input does not say
    real_end: Bools  # whether the journey ended there, rather than the record of it
    offsets: Ints
    time_us: Ints  # since 1970, UTC
    lon: Floats
    lat: Floats
    # From the intake, two columns: a hash of the track that the trip came from, and which part of it the
    # trip is (0 for all). Fixes that arrive late find their stored trip by them.
    origin: Ints | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        """The number of fixes in each trip."""
        return np.diff(self.offsets)

    def take(self, chosen: Array) -> Trips:
        """The trips at these positions."""
        lengths = self.lengths[chosen]
        fixes = ranges(self.offsets[chosen], lengths)
        return Trips(
            self.trip_id.take(chosen),
            self.vehicle_id.take(chosen),
            self.occupied.take(chosen),
            self.real_end[chosen],
            offsets_of(lengths),
            self.time_us[fixes],
            self.lon[fixes],
            self.lat[fixes],
            None if self.origin is None else self.origin[chosen],
        )

    @staticmethod
    def concat(parts: Sequence[Trips]) -> Trips:
        """One or more sets of trips, end to end."""
        if len(parts) == 1:
            return parts[0]
        origins = [part.origin for part in parts if part.origin is not None]
        return Trips(
            pa.concat_arrays([part.trip_id for part in parts]),
            pa.concat_arrays([part.vehicle_id for part in parts]),
            pa.concat_arrays([part.occupied for part in parts]),
            np.concatenate([part.real_end for part in parts]),
            offsets_of(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.time_us for part in parts]),
            np.concatenate([part.lon for part in parts]),
            np.concatenate([part.lat for part in parts]),
            np.concatenate(origins) if len(origins) == len(parts) else None,
        )

    @staticmethod
    def empty() -> Trips:
        """No trips."""
        text, whole, real = pa.array([], pa.string()), np.empty(0, np.int64), np.empty(0)
        flags = pa.array([], pa.bool_())
        return Trips(text, text, flags, whole > 0, offsets_of(whole), whole, real, real, whole.reshape(0, 2))

    def spans_us(self) -> tuple[Ints, Ints]:
        """The times of each trip's first and last fix. Every trip must have one."""
        return self.time_us[self.offsets[:-1]], self.time_us[self.offsets[1:] - 1]


def part_ids(names: pa.Array, parts: Ints) -> pa.Array:
    """Ids such as `4716/2`. Part 0 keeps its name as it is."""
    return pc.if_else(
        parts == 0, names, pc.binary_join_element_wise(names, pa.array(parts).cast("string"), "/")
    )
