"""Small tracks that can be checked on paper, and ways to compare trips."""

import numpy as np
import pandas as pd

from flowatlas.trips.intake import read_trips
from flowatlas.trips.settings import CleanSettings, ReadSettings

START_S = 1_769_441_400  # 2026-01-26 15:30 UTC
PORTO = (-8.61, 41.15)
DEGREE_M = 111_195


def track(east_m, north_m=0.0, every_s=3, start_s=START_S, at=PORTO, **columns):
    """A frame of fixes that lie so many metres from a place."""
    east_m = np.asarray(east_m, float)
    lon = at[0] + east_m / (DEGREE_M * np.cos(np.radians(at[1])))
    return pd.DataFrame(
        {
            **columns,
            "time": start_s + every_s * np.arange(len(east_m)),
            "lon": ((lon + 180) % 360 - 180).round(6),
            "lat": np.round(at[1] + (np.zeros_like(east_m) + north_m) / DEGREE_M, 6),
        }
    )


def drive(fixes=20, step_m=30, **options):
    """A straight drive to the east."""
    return track(step_m * np.arange(fixes), **options)


def fleet(**options):
    """Three trips by two vehicles, at the same time."""
    trips = [("007", "a"), ("007", "b"), ("12", "c")]
    frames = [
        drive(north_m=500 * i, vehicle_id=vehicle, trip_id=trip, **options)
        for i, (vehicle, trip) in enumerate(trips)
    ]
    return pd.concat(frames, ignore_index=True)


def read(source, keep_empty=False, clean=None, **settings):
    """Read trips, and check that the counts balance and that no trip runs backwards."""
    trips, summary = read_trips(
        source, ReadSettings(**settings), clean or CleanSettings(), keep_empty=keep_empty
    )
    assert summary.fixes_read == summary.fixes_kept + sum(summary.dropped.values())
    assert (summary.trips, summary.fixes_kept) == (len(trips), len(trips.time_us))
    assert all(np.all(np.diff(times) > 0) for times in np.split(trips.time_us, trips.offsets[1:-1]))
    return trips, summary


def rows(trips):
    """Trips as plain values, in an order that does not depend on how they were read."""
    fixes = [np.split(values, trips.offsets[1:-1]) for values in (trips.time_us, trips.lon, trips.lat)]
    facts = [trips.vehicle_id.to_pylist(), trips.trip_id.to_pylist(), trips.occupied.to_pylist()]
    lists = [[part.tolist() for part in parts][: len(trips)] for parts in fixes]
    return sorted(zip(*facts, trips.real_end.tolist(), *lists, strict=True), key=repr)


def rows_of(source, **settings):
    return rows(read(source, **settings)[0])


def saved(path, content):
    """Write a frame as CSV, or text or bytes as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def wall_clock(frame, zone="UTC", form="%Y-%m-%d %H:%M:%S"):
    """A frame with its epochs written as a clock in a zone shows them."""
    return frame.assign(
        time=pd.to_datetime(frame.time, unit="s", utc=True).dt.tz_convert(zone).dt.strftime(form)
    )
