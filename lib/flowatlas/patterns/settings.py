"""Settings of pattern detection, and of training TRNet."""

import math
from dataclasses import dataclass
from typing import Literal

from flowatlas.errors import require

SCALE_RANGE_M = (20, 1_000_000)
SIZE_RANGE_CELLS = (10, 100)


@dataclass(frozen=True)
class DetectSettings:
    """Which windows the network sees, and how those that it accepts are merged."""

    scales_m: tuple[float, ...] = (250.0, 500.0, 1000.0, 2500.0)
    model: str = "streets"  # a built-in model's name, or a folder written by train-trnet
    stride_ratio: float = 0.2
    decision: Literal["joint", "algorithm_2"] = "joint"
    min_probability: float = 0.2
    merge: Literal["clusters", "nms"] = "clusters"
    epsilon: float = 0.6  # DBSCAN's reach, in 1 - IoU
    min_points: int = 1
    nms_iou: float = 0.2
    max_step_windows: float = 4.0  # a longer step between two fixes is not drawn at that scale
    area: str | None = None  # a file of polygons
    projection: str | None = None  # the UTM zone where the data lies, unless given
    tile_cells: int = 128

    def __post_init__(self) -> None:
        low, high = SCALE_RANGE_M
        require(
            0 < len(self.scales_m) <= 32 and all(low <= scale <= high for scale in self.scales_m),
            f"--scales takes 1 to 32 window sizes in metres, each from {low} to {high}.",
        )
        require(0 < self.stride_ratio <= 1, "detect.stride_ratio must be above 0, and at most 1.")
        require(0 < self.min_probability <= 1, "detect.min_probability must be above 0, and at most 1.")
        require(0 < self.epsilon < 1, "detect.epsilon must lie between 0 and 1.")
        require(self.min_points >= 1, "detect.min_points must be 1 or more.")
        require(0 <= self.nms_iou < 1, "detect.nms_iou must be at least 0, and below 1.")
        require(self.max_step_windows > 0, "detect.max_step_windows must be above 0.")
        require(4 <= self.tile_cells <= 1024, "detect.tile_cells must be from 4 to 1024.")

    def stride(self, size: int) -> int:
        """The cells from one window to the next, for windows of `size` cells."""
        return max(1, math.floor(self.stride_ratio * size + 1e-9))


@dataclass(frozen=True)
class EvidenceSettings:
    """What the trips must show before a region is published."""

    required: bool = True  # false measures the evidence, but publishes whatever the network proposes
    min_passes: int = 10
    min_vehicles: int | None = None  # 5, or 1 where the tracks are of animals
    min_share: float = 0.5  # patterns that go one way need a fifth of the rest as well
    min_branch_share: float = (
        0.15  # for a branch of a fork, an axis of a crossing, or the other way of a road
    )
    doubt: float = 2.0  # standard errors by which a majority must hold, and a richer pattern fall short

    def __post_init__(self) -> None:
        require(0 <= self.doubt <= 10, "evidence.doubt must be from 0 to 10.")
        require(self.min_passes >= 1, "evidence.min_passes must be 1 or more.")
        require(
            self.min_vehicles is None or self.min_vehicles >= 1, "evidence.min_vehicles must be 1 or more."
        )
        require(0 < self.min_share <= 1, "evidence.min_share must be above 0, and at most 1.")
        require(
            0 < self.min_branch_share <= 0.5, "evidence.min_branch_share must be above 0, and at most 0.5."
        )

    def vehicles_needed(self, animals: bool) -> int:
        """The fewest vehicles, or individuals, that make a pattern."""
        return self.min_vehicles or (1 if animals else 5)


@dataclass(frozen=True)
class TrnetSettings:
    """The training set and schedule of TRNet. A count of 0 takes the recipe's own."""

    recipe: Literal["streets", "paper"] = "streets"
    size: int = 10  # the paper's D
    seed: int = 0
    scenes: int = 0  # for the paper's recipe, seeds in each class
    epochs: int = 0
    classes: str | None = None  # a GeoJSON file of example drawings

    def __post_init__(self) -> None:
        low, high = SIZE_RANGE_CELLS
        require(low <= self.size <= high, f"trnet.size must be from {low} to {high}.")
        require(
            min(self.seed, self.scenes, self.epochs) >= 0, "trnet.seed, scenes and epochs cannot be negative."
        )
        require(self.classes is None or self.recipe == "streets", "--classes needs the streets recipe.")
