"""Settings of map matching."""

import math
from dataclasses import dataclass, field
from typing import Literal

from flowatlas.errors import require

ROAD_ROLES = ("edge_id", "source", "target", "oneway", "geometry")

_MAY_BE_ZERO = ("spacing_m", "detour_mps", "outlier_s", "turn_cost", "u_turn_cost")
_WIDEST_RADIUS_M = 500


@dataclass(frozen=True)
class MatchSettings:
    """How roads are read, and how trips are matched to them. A cost is a negative log-likelihood."""

    # Reading the roads
    vehicle: Literal["car", "taxi", "bus"] = "taxi"  # whose access rules hold in OpenStreetMap
    turn_restrictions: bool = True
    two_way: bool = False  # take every road as two-way, whatever the file says
    layer: str | None = None
    roads_crs: str | None = None  # in place of what the file records
    columns: dict[str, str] = field(default_factory=dict)  # by role; an empty name leaves the role unused

    # The model
    radius_m: float = 50.0  # a fix with no road this near is off the map
    noise_m: float = 10.0
    spacing_m: float = 15.0  # between the fixes that the model sees
    memory_m: float = 120.0  # fixes nearer than this share their error
    detour_m: float = 3.0  # a detour costs 1 for each `detour_m + detour_mps * seconds between fixes`
    detour_mps: float = 0.5
    max_speed_mps: float = 55.0
    max_gap_s: float = 600.0  # no route is drawn across a longer silence
    outlier_s: float = 15.0  # from the first to the last of the outliers in a row
    turn_cost: float = 1.0  # of a right angle at a junction
    u_turn_cost: float = 5.0
    outlier_cost: float = 25.0
    off_map_cost: float = 12.0  # of each fix
    break_cost: float = 60.0

    # The search
    beam: float = 30.0  # states that cost this much more than the best are dropped
    thorough: bool = False  # search thoroughly at every fix, and not only where the quick search has trouble

    def __post_init__(self) -> None:
        for role in self.columns:
            require(role in ROAD_ROLES, f"Unknown role match.columns.{role}. Use {', '.join(ROAD_ROLES)}.")
        for name, value in vars(self).items():
            if type(value) in (int, float):
                least = "0 or more" if name in _MAY_BE_ZERO else "above 0"
                usable = math.isfinite(value) and (value > 0 or (value == 0 and name in _MAY_BE_ZERO))
                require(usable, f"match.{name} must be a number {least}.")
        require(self.radius_m <= _WIDEST_RADIUS_M, f"match.radius_m can be at most {_WIDEST_RADIUS_M}.")
