"""The fixes that the model sees: a trip thinned to those that show real movement."""

import numba
import numpy as np

from flowatlas.arrays import Array, Floats
from flowatlas.roads.costs import Model
from flowatlas.roads.earth import Viewpoint, distance_from, viewpoint

# The fixes between two anchors lie close to the first of them.
ANCHOR = np.dtype(
    [
        ("lon", "f8"),
        ("lat", "f8"),
        ("time_s", "f8"),
        ("fix", "i8"),
        ("interval_s", "f8"),  # the longest silence since the previous anchor
        ("weight", "f8"),  # below 1 where it is so near that anchor that they share their error
        ("thorough", "i8"),  # whether it gets the full radius and beam
        # How decoding stood on coming to this anchor. First the cheapest way to be on the road, and off it.
        ("on_cost", "f8"),
        ("off_cost", "f8"),
        ("on_state", "i8"),
        ("off_state", "i8"),  # the last state before leaving the road, or -1
        ("first_state", "i8"),
        ("first_passed", "i8"),
    ]
)

_CRAWL_MPS = 2.0
_JITTER_S = 10.0


@numba.njit(cache=True)
def choose_anchors(model: Model, lon: Floats, lat: Floats, time_s: Floats) -> Array:
    """The first fix, the last, and each that has moved `spacing_m` or more from the anchor before it.

    One more record follows, which stands for the trip's end.
    """
    anchors, count, interval_s = np.zeros(len(lon) + 1, ANCHOR), 0, 0.0
    here = viewpoint(lon[0], lat[0])
    for fix in range(len(lon)):
        if fix and time_s[fix] - time_s[fix - 1] > interval_s:
            # A silence in which the vehicle hardly moved was spent standing, and hides no detour.
            step_m = distance_from((lon[fix], lat[fix], here[2], here[3]), lon[fix - 1], lat[fix - 1])
            interval_s = max(interval_s, min(time_s[fix] - time_s[fix - 1], step_m / _CRAWL_MPS))
        moved_m, is_end = distance_from(here, lon[fix], lat[fix]), fix == 0 or fix == len(lon) - 1
        if is_end or (moved_m >= model.spacing_m and not _is_jitter(model, here, fix, lon, lat, time_s)):
            anchor = anchors[count]
            anchor.lon, anchor.lat, anchor.time_s, anchor.fix = lon[fix], lat[fix], time_s[fix], fix
            anchor.thorough = model.thorough > 0
            anchor.interval_s = interval_s
            anchor.weight = 1.0 if is_end else min(moved_m / model.memory_m, 1.0)
            here, count, interval_s = viewpoint(lon[fix], lat[fix]), count + 1, 0.0
    anchors[0].interval_s, anchors[count].fix = anchors[1].interval_s, len(lon)
    return anchors[: count + 1]


@numba.njit(cache=True, inline="always")
def _is_jitter(model: Model, anchor: Viewpoint, fix: int, lon: Floats, lat: Floats, time_s: Floats) -> bool:
    """Whether the vehicle stands near the anchor, and its track is soon back there."""
    for later in range(fix + 1, len(lon)):
        if time_s[later] > time_s[fix] + _JITTER_S:
            break
        if distance_from(anchor, lon[later], lat[later]) < 2 * model.noise_m:
            # A U-turn comes back too, but is far away both a while before and a while after.
            before = np.searchsorted(time_s, time_s[fix] - 2 * _JITTER_S)
            after = min(np.searchsorted(time_s, time_s[fix] + 2 * _JITTER_S), len(lon) - 1)
            stays_m = min(
                distance_from(anchor, lon[before], lat[before]), distance_from(anchor, lon[after], lat[after])
            )
            return max(stays_m, distance_from(anchor, lon[fix], lat[fix]) / 2) < model.radius_m
    return False
