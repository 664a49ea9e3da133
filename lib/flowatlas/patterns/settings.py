"""Settings of pattern detection."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DetectSettings:
    tile_cells: int = 128
