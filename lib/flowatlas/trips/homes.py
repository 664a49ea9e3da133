"""Which partition a track belongs to: that of its vehicle, or with no vehicle its own."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from flowatlas.arrays import run_offsets
from flowatlas.trips.fixes import Fixes, hash_text
from flowatlas.trips.trips import Trips


def by_home(part: Fixes | Trips, partitions: int) -> Iterator[tuple[int, Fixes | Trips]]:
    """Split raw fixes or trips by partition. Both kinds of one vehicle get the same."""
    if isinstance(part, Fixes):
        vehicles, keys = part.tracks["vehicle_id"], part.tracks["key"].to_numpy()
    else:
        assert part.origin is not None
        vehicles, keys = part.vehicle_id, part.origin[:, 0].view(np.uint64)
    homes = np.where(vehicles.is_valid(), hash_text(vehicles), keys) % np.uint64(partitions)
    order = np.argsort(homes, kind="stable")
    bounds = run_offsets(homes[order])
    for first, end in pairwise(bounds):
        yield int(homes[order[first]]), part.take(order[first:end])
