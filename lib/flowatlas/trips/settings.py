"""Settings of the intake."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadSettings:
    """How files are read."""

    crs: str | None = None
    timezone: str | None = None
    from_date: str | None = None
    to_date: str | None = None


@dataclass(frozen=True)
class CleanSettings:
    """Which fixes are dropped, and where tracks are cut into trips."""
