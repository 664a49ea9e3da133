"""The simulated city as frames, or as files."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv
import pyarrow.parquet as pq
import shapely
lazy import pandas as pd

from flowatlas import files, folder, tables
from flowatlas.errors import require
from flowatlas.report import say
from flowatlas.trips.city import fixes
from flowatlas.trips.city.settings import Simulation
from flowatlas.trips.city.streets import City, build_city, to_degrees
from flowatlas.trips.city.traffic import Journeys, plan_day

_ROW_GROUP_ROWS = 1_000_000
_WRITERS = {"parquet": pq.ParquetWriter, "csv": csv.CSVWriter}


@dataclass(frozen=True)
class SimulatedCity:
    """The four tables that `flowatlas simulate` writes."""

    fixes: pd.DataFrame  # trip_id, vehicle_id, time, lon, lat
    roads: pd.DataFrame  # edge_id, source, target, geometry (WKT)
    trips: pd.DataFrame  # trip_id, vehicle_id, start, edges, destination_lon, destination_lat
    landmarks: pd.DataFrame  # kind, lon, lat, radius_m


def simulate(**settings: Any) -> SimulatedCity:
    """Simulate a city in memory. The keywords are the fields of `Simulation`."""
    simulation = Simulation(**settings)
    city = build_city(simulation.seed)
    days = [simulate_day(city, simulation, date) for date in simulation.dates]
    return SimulatedCity(
        pa.concat_tables(batch for _, batches in days for batch in batches).to_pandas(),
        city.roads_table().to_pandas(),
        pa.concat_tables(truth for truth, _ in days).to_pandas(),
        city.landmarks_table().to_pandas(),
    )


def simulate_day(city: City, simulation: Simulation, date: dt.date) -> tuple[pa.Table, Iterator[pa.Table]]:
    """One day's true trips, and its fixes in batches. Each day may be given its own streets."""
    random = np.random.default_rng([simulation.seed, date.toordinal()])
    journeys = plan_day(city, simulation, date, random)
    return _truth(city, journeys), fixes.record(city, journeys, simulation, random)


def write_city(output: str, simulation: Simulation, form: Literal["parquet", "csv"]) -> int:
    """Write the city and its days under `output`, beside its other days. Returns the number of fixes."""
    require(
        "seed" in folder.recall(output)
        or not any(files.exists(f"{output}/{name}") for name in ("fixes", "roads.csv")),
        f"{output} holds fixes or roads that were not simulated. Use another --output.",
    )
    folder.remember(output, seed=folder.settle(output, "seed", simulation.seed))
    city = build_city(simulation.seed)
    for name, table in {"roads": city.roads_table(), "truth/landmarks": city.landmarks_table()}.items():
        with files.replacing(f"{output}/{name}.csv") as stream:
            csv.write_csv(table, stream)

    total = 0
    for date in simulation.dates:
        say(f"Simulating {date} ...")
        truth, batches = simulate_day(city, simulation, date)
        options = {"row_group_size" if form == "parquet" else "max_chunksize": _ROW_GROUP_ROWS}
        with (
            files.replacing(f"{output}/fixes/{date}.{form}") as stream,
            _WRITERS[form](stream, fixes.SCHEMA) as writer,
        ):
            for batch in batches:
                writer.write_table(batch, **options)
                total += len(batch)
        for other in _WRITERS.keys() - {form}:
            files.remove(f"{output}/fixes/{date}.{other}")
        tables.write(tables.location(output, "truth/trips", date, "trips"), truth)
    return total


def _truth(city: City, journeys: Journeys) -> pa.Table:
    last = journeys.offsets[1:] - 1
    ends = shapely.line_interpolate_point(city.lines[journeys.edge[last]], journeys.to_m[last])
    lon, lat = to_degrees(*shapely.get_coordinates(ends).T)
    return pa.table(
        {
            "trip_id": journeys.trip_id,
            "vehicle_id": journeys.vehicle_id,
            "start": pa.array(journeys.start_s * 1_000_000, tables.TIMESTAMP),
            "edges": pa.ListArray.from_arrays(journeys.offsets, journeys.edge),
            "destination_lon": lon,
            "destination_lat": lat,
        }
    )
