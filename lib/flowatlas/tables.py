"""Stored tables: Parquet files under `TABLE/date=YYYY-MM-DD/`, each stamped with its format version."""

import contextlib
import datetime as dt
import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
lazy import geopandas as gpd
lazy import pandas as pd

from flowatlas import files
from flowatlas.errors import require

FORMAT_VERSION = 1
TIMESTAMP = pa.timestamp("us", tz="UTC")

_STAMP = b"flowatlas"
# GeoParquet 1.1. With no `crs` entry the coordinates are WGS84 longitude and latitude.
_GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": []}},
}


def location(output: str, table: str, date: dt.date, name: str) -> str:
    """Where one file of a table lies."""
    return f"{output}/{table}/date={date.isoformat()}/{name}.parquet"


@contextlib.contextmanager
def writing(
    path: str, schema: pa.Schema, facts: Mapping[str, Any] = frozendict(), **options: Any
) -> Iterator[pq.ParquetWriter]:
    """Replace one file, whole or not at all. A WKB column called `geometry` makes it GeoParquet.

    `facts` join the format version in the file's stamp. `options` go to Arrow's Parquet writer.
    """
    metadata = {_STAMP: json.dumps({"format_version": FORMAT_VERSION, **facts})}
    if "geometry" in schema.names:
        metadata[b"geo"] = json.dumps(_GEO)
    options = {"compression": "zstd"} | options
    with (
        files.replacing(path) as stream,
        pq.ParquetWriter(stream, schema.with_metadata(metadata), **options) as writer,
    ):
        yield writer


def write(
    path: str,
    rows: pa.Table,
    facts: Mapping[str, Any] = frozendict(),
    row_group_size: int | None = None,
    **options: Any,
) -> None:
    """Replace one file with `rows`, as `writing` does."""
    with writing(path, rows.schema, facts, **options) as writer:
        writer.write_table(rows, row_group_size)


def stamp(path: str) -> dict[str, Any] | None:
    """The facts stored with a file, or None where flowatlas did not write it."""
    with files.open_input(path) as stream:
        text = (pq.read_schema(stream).metadata or {}).get(_STAMP)
    return None if text is None else check_version(json.loads(text), path)


def check_version(facts: dict[str, Any], path: str) -> dict[str, Any]:
    """Return `facts`, unless they come from a later format than this release knows."""
    version = facts["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{path} has format version {version}, but this flowatlas reads up to {FORMAT_VERSION}. Upgrade it.",
    )
    return facts


def read(path: str, **options: Any) -> pa.Table:
    """The rows of one file. `options` go to Arrow's Parquet reader."""
    stamp(path)
    with files.open_input(path) as stream:
        return pq.read_table(stream, **options)


def to_frame(rows: pa.Table) -> pd.DataFrame:
    """Rows as a pandas frame, or as a GeoPandas one where they have a geometry."""
    frame = rows.to_pandas()
    if "geometry" not in frame:
        return frame
    return gpd.GeoDataFrame(frame, geometry=gpd.GeoSeries.from_wkb(frame.pop("geometry"), crs=4326))
