"""From the fixes of whole tracks to clean trips."""

import numpy as np
import pyarrow as pa

from flowatlas.arrays import offsets_of
from flowatlas.trips import cutting, outliers
from flowatlas.trips.fixes import OCCUPIED, Fixes
from flowatlas.trips.settings import CleanSettings
from flowatlas.trips.steps import rules_of
from flowatlas.trips.summary import Tally
from flowatlas.trips.trips import Trips, part_ids


def clean_tracks(fixes: Fixes, clean: CleanSettings, keep_empty: bool, tally: Tally) -> Trips:
    """The trips in tracks that are in time order. Each fix that goes is counted in the tally."""
    rules, dropped = rules_of(clean), tally.dropped
    kept, copies, far = outliers.find_repeats(fixes.offsets, fixes.time_us, fixes.lon, fixes.lat)
    dropped.update(duplicate=copies, same_instant=int(np.count_nonzero(~kept)) - copies)
    tally.counts["far_at_one_instant"] += far
    fixes = fixes.keep(kept)
    for find in (outliers.find_darts, outliers.find_jumps):
        kept = find(fixes.offsets, fixes.time_us, fixes.lon, fixes.lat, rules)
        dropped["spike"] += int(np.count_nonzero(~kept))
        fixes = fixes.keep(kept)

    named = fixes.tracks["named"].to_numpy(zero_copy_only=False)
    fates, found = cutting.cut_tracks(fixes.offsets, *fixes.values, named, rules, keep_empty)
    dropped["standing"] += int(np.count_nonzero(fates == cutting.STANDING))
    dropped["lone_fix"] += int(np.count_nonzero(fates == cutting.ALONE))
    fixes = fixes.keep(fates == cutting.KEPT)

    track, sizes, occupancy, ended = found.T
    is_whole = named[track] & (np.bincount(track)[track] == 1)
    part = np.where(is_whole, 0, np.arange(len(track)) - np.searchsorted(track, track) + 1)
    tracks = fixes.tracks.take(np.ascontiguousarray(track))
    return Trips(
        trip_id=part_ids(tracks["name"], part),
        vehicle_id=tracks["vehicle_id"],
        occupied=pa.array(occupancy == OCCUPIED, mask=occupancy == 0),
        real_end=ended == 1,
        offsets=offsets_of(sizes),
        time_us=fixes.time_us,
        lon=fixes.lon,
        lat=fixes.lat,
        origin=np.column_stack([tracks["key"].to_numpy().view(np.int64), part]),
    )
