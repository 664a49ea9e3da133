"""Settings of the intake."""

import codecs
import dataclasses
import datetime as dt
import difflib
import zoneinfo
from dataclasses import dataclass, field
from typing import Literal

from flowatlas.errors import UserError, require
from flowatlas.trips.formats import FORMATS

ROLES = ("trip_id", "vehicle_id", "time", "date", "lon", "lat", "geometry", "occupied")


@dataclass(frozen=True)
class ReadSettings:
    """How files are read. None leaves the choice to the input."""

    format: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # by role; an empty name leaves the role unused
    header: tuple[str, ...] = ()  # the column names of text files that have no header row
    encoding: str = "utf-8"
    crs: str | None = None
    timezone: str | None = None  # of days and periods
    input_timezone: str | None = None  # of times that have no offset
    from_date: str | None = None
    to_date: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_origin: str | None = None  # the moment from which times without a date count
    time_unit: Literal["day", "s", "ms"] = "s"  # of those times
    interval_s: float | None = None  # between the points of a line that has only a start time
    animals: bool | None = None

    def __post_init__(self) -> None:
        require(
            self.format is None or self.format in FORMATS,
            f"Unknown format {self.format}. Use one of {', '.join(FORMATS)}. "
            "CSV with a header, Parquet, JSON Lines and GPX need no --format.",
        )
        for role in self.columns:
            require(role in ROLES, f"Unknown column role {role}. Use one of {', '.join(ROLES)}.")
        for zone in filter(None, (self.timezone, self.input_timezone)):
            _check_zone(zone)
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise UserError(f"Unknown read.encoding {self.encoding}. Try cp1252, gbk or utf-16.") from None
        first, last = self.days
        require(first <= last, f"--from {first} lies after --to {last}.")
        require(self.interval_s is None or self.interval_s > 0, "read.interval_s must be above 0.")
        require(self.time_unit == "s" or bool(self.time_origin), "read.time_unit needs read.time_origin.")

    @property
    def days(self) -> tuple[dt.date, dt.date]:
        """The first and last local day to keep."""
        try:
            return (
                dt.date.fromisoformat(self.from_date or "1800-01-01"),
                dt.date.fromisoformat(self.to_date or "2200-01-01"),
            )
        except ValueError as error:
            raise UserError(f"--from and --to take dates such as 2026-01-31: {error}.") from None


def _check_zone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except KeyError, ValueError, OSError:
        known = {zone.lower(): zone for zone in sorted(zoneinfo.available_timezones())}
        known |= {key.rpartition("/")[2]: zone for key, zone in known.items() if key.count("/")}
        near = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        advice = f"Did you mean {known[near[0]]}?" if near else "Give a name such as Europe/Lisbon or UTC."
        raise UserError(f"Unknown time zone {name}. {advice}") from None


@dataclass(frozen=True)
class CleanSettings:
    """Which fixes are dropped, and where tracks are cut into trips."""

    max_speed_m_s: float = 55.0  # faster steps must agree with a step beside them
    noise_m: float = 60.0  # a step this short is possible in no time at all
    max_gap_s: float = 180.0  # a silence is a gap when it is longer than this ...
    gap_intervals: float = 6.0  # ... and than this many of the track's own sampling intervals
    min_stop_s: float = 300.0
    stop_radius_m: float = 50.0

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            require(value > 0, f"clean.{name} must be above 0.")
