"""Settings of map matching."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MatchSettings:
    """How trips are matched to roads."""
