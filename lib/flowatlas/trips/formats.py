"""Published layouts whose files do not describe themselves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """What `--format` knows about a data set."""

    headers: tuple[tuple[str, ...], ...] = ()  # the column names of each layout, told apart by their number
    skip_lines: int = 0
    files: str = ""  # a pattern for the paths of its tracks; a group in it is the vehicle's id
    crs: str | None = None
    timezone: str | None = None  # of days and periods
    input_timezone: str | None = None
    interval_s: float | None = None


FORMATS = {
    "porto": Format(timezone="Europe/Lisbon", interval_s=15),
    "didi": Format(
        headers=(("vehicle_id", "trip_id", "time", "lon", "lat"), ("trip_id", "vehicle_id", "geometry")),
        crs="GCJ-02",
        timezone="Asia/Shanghai",
        input_timezone="Asia/Shanghai",
    ),
    "tdrive": Format(
        headers=(("vehicle_id", "time", "lon", "lat"),),
        timezone="Asia/Shanghai",
        input_timezone="Asia/Shanghai",
    ),
    "geolife": Format(
        headers=(("lat", "lon", "zero", "feet", "days", "date", "time"),),
        skip_lines=6,
        files=r"(?i)(?:([^/]+)/Trajectory/)?[^/]+\.plt(?:\.gz)?$",
        input_timezone="UTC",
    ),
    "cabspotting": Format(
        headers=(("lat", "lon", "occupied", "time"),),
        files=r"(?i)/new_([^/]+)\.txt(?:\.gz)?$",
        timezone="America/Los_Angeles",
    ),
}


def format_named(name: str | None) -> Format:
    """A published layout, or for None one that assumes nothing."""
    return FORMATS[name] if name else Format()
