"""From whatever `--roads` names to a prepared network."""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
lazy import pandas as pd
lazy import pyogrio
lazy import shapely

from flowatlas import files
from flowatlas.errors import UserError, require
from flowatlas.roads.edges import Roads
from flowatlas.roads.network import Network, prepare
from flowatlas.roads.settings import MatchSettings
from flowatlas.trips.settings import ReadSettings
lazy from flowatlas.roads.layers import Layer, roads_of
lazy from flowatlas.roads.osm import read_osm
lazy from flowatlas.trips.delimited import Delimited
lazy from flowatlas.trips.text import Text

type RoadSource = str | Path | pd.DataFrame

_OSM = ("osm", "pbf", "osm.gz", "osm.bz2", "xml")
_TEXT = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
_NOT_ROADS = ("Point", "Polygon")


def read_network(source: RoadSource, settings: MatchSettings | None = None) -> Network:
    """Read and prepare an OpenStreetMap file, a CSV of edges, a line layer, or a frame of lines."""
    settings = settings or MatchSettings()
    is_file = isinstance(source, str | Path)
    require(not is_file or files.exists(source), f"No such file: {source}")
    try:
        roads = (
            _read_file(files.absolute(source), settings) if is_file else roads_of(_frame(source), settings)
        )
        if settings.two_way:
            both = np.ones(len(roads.lines), bool)
            roads = dataclasses.replace(
                roads, lines=dataclasses.replace(roads.lines, forward=both, backward=both)
            )
        return prepare(roads)
    except UserError as error:
        raise UserError(f"Cannot use the roads in {source if is_file else 'this frame'}: {error}") from None


def _read_file(path: str, settings: MatchSettings) -> Roads:
    name = path.lower()
    try:
        if name.endswith(_TEXT):
            return roads_of(_csv(path, settings), settings)
        if name.endswith((".parquet", ".geoparquet")):
            return roads_of(_parquet(path), settings)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"it cannot be read ({error}).") from None
    with _on_disk(path) as local:
        if form := next((form for form in _OSM if name.endswith(f".{form}")), None):
            return read_osm(local, form, settings)
        return roads_of(_gdal(local, settings.layer), settings)


@contextlib.contextmanager
def _on_disk(path: str) -> Iterator[str]:
    """A local path for a file. One in a store is fetched, with those of its name that a shapefile needs."""
    if "://" not in path:
        yield path
        return
    stem, _, extension = path.rpartition(".")
    with tempfile.TemporaryDirectory() as scratch:
        for ending in ("shp", "shx", "dbf", "prj", "cpg") if extension == "shp" else (extension,):
            if files.exists(own := f"{stem}.{ending}"):
                Path(scratch, Path(own).name).write_bytes(files.read_bytes(own))
        yield str(Path(scratch, Path(path).name))


def _csv(path: str, settings: MatchSettings) -> Layer:
    size = files.info(path).size
    require(bool(size), "it is empty.")
    read = ReadSettings(columns={role: name for role, name in settings.columns.items() if role == "geometry"})
    try:
        table = Delimited(Text(path, size, read.encoding), read)
    except UserError:
        raise UserError(
            "it is not UTF-8 text with a header such as edge_id,source,target,geometry."
        ) from None
    batches = list(table.batches(table.sample.column_names, 0, size))
    if broken := [line for batch in batches for line in batch.broken]:
        raise UserError(
            f"{len(broken):,} lines do not fit its header. Is the WKT in quotes? The first: {broken[0][:120]}"
        )
    return Layer(pa.concat_tables([table.sample[:0], *(batch.rows for batch in batches)]))


def _parquet(path: str) -> Layer:
    with files.open_input(path) as stream:
        rows = pq.read_table(stream)
    if not (geo := json.loads((rows.schema.metadata or {}).get(b"geo", "{}"))):
        return Layer(rows)
    crs = geo["columns"][geo["primary_column"]].get("crs")
    return Layer(rows, geo["primary_column"], crs and json.dumps(crs))


def _gdal(path: str, name: str | None) -> Layer:
    try:
        layers = {layer: kind for layer, kind in pyogrio.list_layers(path) if kind}
        lines = [layer for layer, kind in layers.items() if not any(word in kind for word in _NOT_ROADS)]
        require(bool(name or lines), "it holds no lines.")
        require(
            name in layers if name else len(lines) == 1,
            f"choose one of its layers with --set match.layer=NAME: {', '.join(lines)}.",
        )
        facts, rows = pyogrio.read_arrow(path, layer=name or lines[0], return_fids=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, OSError) as error:
        raise UserError(f"it is not OpenStreetMap data, CSV, or a layer that GDAL reads ({error}).") from None
    geometry = facts["geometry_name"] or "wkb_geometry"
    return Layer(rows, geometry, facts["crs"])


def _frame(frame: pd.DataFrame) -> Layer:
    require(
        isinstance(frame, pd.DataFrame),
        f"give a path, or a pandas or GeoPandas frame, not a {type(frame).__name__}.",
    )
    geometry = getattr(frame, "active_geometry_name", None)
    crs = frame.crs.to_wkt() if geometry and frame.crs else None
    named = [name for name in frame.index.names if name and name not in frame]
    columns = {}
    for name, values in (frame.reset_index(named) if named else frame).items():
        has_shapes = len(values) and shapely.is_geometry(values.to_numpy(object)).any()
        # OSMnx mixes values and lists in columns that are of no use here.
        with contextlib.suppress(pa.ArrowException):
            columns[str(name)] = pa.array(
                shapely.to_wkb(values.to_numpy(object, na_value=None)) if has_shapes else values
            )
    return Layer(pa.table(columns), geometry, crs)
