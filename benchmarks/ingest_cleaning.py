"""Time cleaning with splitting beside MovingPandas, on one frame, in CPU-seconds.

    python benchmarks/ingest_cleaning.py

Both drop spikes, and cut the vehicles' tracks at gaps and at stops, with the same thresholds.
"""

import argparse
import datetime as dt
import time
import warnings

import numpy as np
import pandas as pd

from flowatlas.trips.intake import read_trips
from flowatlas.trips.settings import CleanSettings

with warnings.catch_warnings(action="ignore"):
    import movingpandas as mpd

CLEAN = CleanSettings()
LEGS = 6


def shifts(vehicles):
    """Each vehicle drives six legs of 10 minutes at 3 s, parted by stops and gaps, with a few spikes."""
    random, frames = np.random.default_rng(0), []
    moving = np.tile(np.repeat([1, 0], [200, 150]), LEGS)[:-150]
    in_gap = (moving == 0) & (np.arange(len(moving)) // 350 % 2 == 1)
    for vehicle in range(vehicles):
        heading = np.cumsum(random.normal(0, 0.1, len(moving)))
        metres = np.cumsum(30 * (moving | in_gap) * np.exp(1j * heading))
        metres += random.normal(0, 3, len(moving)) + 1j * random.normal(0, 3, len(moving))
        metres[random.integers(10, 190, 2)] += 5000
        columns = {
            "vehicle_id": vehicle,
            "time": pd.to_datetime(1_772_438_400 + 3 * np.arange(len(moving)), unit="s"),
            "lon": -8.6 + metres.real / 83_700,
            "lat": 41.15 + metres.imag / 111_195,
        }
        frames.append(pd.DataFrame(columns)[~in_gap])
    return pd.concat(frames, ignore_index=True)


def with_flowatlas(frame):
    return len(read_trips(frame, clean=CLEAN)[0])


def with_movingpandas(frame):
    tracks = mpd.TrajectoryCollection(frame, "vehicle_id", t="time", x="lon", y="lat", crs="EPSG:4326")
    tracks = mpd.OutlierCleaner(tracks).clean(v_max=CLEAN.max_speed_m_s)
    tracks = mpd.ObservationGapSplitter(tracks).split(gap=dt.timedelta(seconds=CLEAN.max_gap_s))
    stop = {"max_diameter": 2 * CLEAN.stop_radius_m, "min_duration": dt.timedelta(seconds=CLEAN.min_stop_s)}
    return len(mpd.StopSplitter(tracks).split(**stop))


def main():
    flags = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    flags.add_argument("--vehicles", type=int, default=20)
    vehicles = flags.parse_args().vehicles
    frame, seconds = shifts(vehicles), []
    print(f"{len(frame):,} fixes in {LEGS * vehicles} trips")
    for name, cut in (("MovingPandas", with_movingpandas), ("flowatlas", with_flowatlas)):
        cut(shifts(1))  # imports and compiles
        start = time.process_time()
        trips = cut(frame.copy())
        seconds.append(time.process_time() - start)
        print(f"{name:14} {seconds[-1]:8.3f} s {trips:6} trips")
    print(f"flowatlas is {seconds[0] / seconds[1]:.0f}x as fast")


if __name__ == "__main__":
    main()
