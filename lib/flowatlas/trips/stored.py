"""The stored `trips` table: one file for each local day, with the trips that start on it."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowatlas import files, tables
from flowatlas.arrays import offsets_of
from flowatlas.trips.readers import is_parquet, row_groups
from flowatlas.trips.shapes import read_list
from flowatlas.trips.trips import Trips

TABLE = "trips"
SCHEMA = pa.schema(
    {
        "trip_id": pa.string(),
        "vehicle_id": pa.string(),
        "time": pa.list_(tables.TIMESTAMP),
        "lon": pa.list_(pa.float64()),
        "lat": pa.list_(pa.float64()),
        "occupied": pa.bool_(),
        "real_end": pa.bool_(),
        "start": tables.TIMESTAMP,
        "end": tables.TIMESTAMP,
        "track": pa.int64(),
        "part": pa.int64(),
    }
)
_ENCODINGS = {
    "time.list.element": "DELTA_BINARY_PACKED",
    "lon.list.element": "BYTE_STREAM_SPLIT",
    "lat.list.element": "BYTE_STREAM_SPLIT",
}


def day_file(output: str, day: dt.date) -> str:
    """Where the trips that start on a day lie."""
    return tables.location(output, TABLE, day, TABLE)


def facts_of(path: str) -> dict[str, Any] | None:
    """The `timezone` and `animals` of a file of stored trips, or None for any other file."""
    facts = tables.stamp(path) if is_parquet(path) else None
    return facts if facts and facts.get("table") == TABLE else None


def list_days(output: str) -> dict[dt.date, tuple[int, int]]:
    """The size and the time of change of each stored day's file."""
    found = (
        re.search(rf"/{TABLE}/date=([\d-]+)/{TABLE}\.parquet$", path)
        for path in files.walk(f"{output}/{TABLE}")
    )
    days = {dt.date.fromisoformat(match[1]): files.info(match.string) for match in found if match}
    return {day: (info.size, info.mtime_ns) for day, info in days.items()}


def writing_day(path: str, timezone: str, animals: bool) -> AbstractContextManager[pq.ParquetWriter]:
    """A writer of one file, which takes the rows of `as_table`."""
    facts = {"table": TABLE, "timezone": timezone, "animals": animals}
    return tables.writing(path, SCHEMA, facts, use_dictionary=False, column_encoding=_ENCODINGS)


def as_table(trips: Trips) -> pa.Table:
    """Trips from the intake as rows of the table."""
    assert trips.origin is not None
    offsets, times = pa.array(trips.offsets, pa.int32()), pa.array(trips.time_us, tables.TIMESTAMP)
    lists = (pa.ListArray.from_arrays(offsets, values) for values in (times, trips.lon, trips.lat))
    flat = [trips.occupied, trips.real_end, *trips.spans_us(), *np.ascontiguousarray(trips.origin.T)]
    return pa.table([trips.trip_id, trips.vehicle_id, *lists, *flat], schema=SCHEMA)


def groups_within(metadata: pq.FileMetaData, first_us: int, end_us: int) -> dict[int, int]:
    """The number of fixes in each row group that may hold a trip that touches a span of time."""
    start, end, time = (SCHEMA.get_field_index(name) for name in ("start", "end", "time"))
    groups = enumerate(map(metadata.row_group, range(metadata.num_row_groups)))
    return {
        number: group.column(time).num_values
        for number, group in groups
        if group.column(start).statistics.min_raw < end_us
        and group.column(end).statistics.max_raw >= first_us
    }


def fixes_within(path: str, first_us: int, end_us: int) -> int:
    """How many fixes of a file must be read for a span of time."""
    with files.open_input(path) as stream:
        return sum(groups_within(pq.read_metadata(stream), first_us, end_us).values())


def read_day(path: str, start: int, end: int, first_us: int, end_us: int) -> Iterator[Trips]:
    """The row groups that begin in a range of bytes, and may touch a span of time."""
    with files.open_input(path) as stream:
        file = pq.ParquetFile(stream)
        wanted = groups_within(file.metadata, first_us, end_us)
        for group in filter(wanted.__contains__, row_groups(file.metadata, start, end)):
            rows = file.read_row_group(group, use_threads=False)
            column = {name: rows[name].combine_chunks() for name in SCHEMA.names}
            sizes, times = read_list(column["time"])
            yield Trips(
                column["trip_id"],
                column["vehicle_id"],
                column["occupied"],
                column["real_end"].to_numpy(zero_copy_only=False),
                offsets_of(sizes),
                np.array(times.cast(pa.int64()), copy=True),
                np.array(column["lon"].flatten(), copy=True),
                np.array(column["lat"].flatten(), copy=True),
                np.column_stack([column["track"], column["part"]]),
            )
