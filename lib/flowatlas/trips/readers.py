"""Opening an input of any kind: Parquet, JSON Lines, GPX, delimited text, or a frame in memory."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq
lazy import pandas as pd
lazy import pyogrio
lazy import shapely

from flowatlas import files
from flowatlas.errors import UserError, require
from flowatlas.trips import cells
from flowatlas.trips.columns import match_roles
from flowatlas.trips.delimited import Delimited
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.source import BATCH_ROWS, SAMPLE_ROWS, Batch, Source, flattened
from flowatlas.trips.sources import name_parts
from flowatlas.trips.text import Text, TextSource

MAX_GPX_BYTES = 512 << 20


def is_parquet(path: str) -> bool:
    """Whether a file begins as Parquet does."""
    with files.open_input(path) as file:
        return file.read(4) == b"PAR1"


def open_source(path: str, size: int, read: ReadSettings) -> Source:
    """A file's reader, chosen by its content."""
    if is_parquet(path):
        return Parquet(path, read)
    require(name_parts(path)[1] not in ("parquet", "geoparquet"), "it is not a Parquet file.")
    text = Text(path, size, read.encoding)
    start = text.head.removeprefix(b"\xef\xbb\xbf").lstrip()
    require(
        not start.startswith(b"PK\3\4"), "it is a zip archive or a workbook. Unpack it, or save it as CSV."
    )
    if re.match(rb"<[?!]|<gpx", start):
        require(b"<gpx" in start, "it is XML, but not GPX. Convert it to GPX or CSV.")
        return Gpx(text)
    require(b'"FeatureCollection"' not in start[:200], "it is GeoJSON. Convert it to GeoParquet or CSV.")
    if re.search(rb'(?m)^[\[\s]*\{\s*"', start[:1000]):
        return JsonLines(text)
    return Delimited(text, read)


def row_groups(metadata: pq.FileMetaData, start: int, end: int) -> list[int]:
    """The row groups of a Parquet file that begin in a range of bytes."""
    groups = range(metadata.num_row_groups)
    return [i for i in groups if start <= metadata.row_group(i).column(0).data_page_offset < end]


class Parquet(Source):
    """Parquet and GeoParquet."""

    kind = "Parquet"

    def __init__(self, path: str, read: ReadSettings) -> None:
        self.path = path
        with files.open_input(path) as stream:
            file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            first = next(file.iter_batches(SAMPLE_ROWS, use_threads=False), None)
        self._metadata, self._fields, self.rows = (
            file.metadata,
            file.schema_arrow.names,
            file.metadata.num_rows,
        )
        self.sample = flattened(pa.table(first) if first else file.schema_arrow.empty_table())
        # Spark and Hive write instants as INT96, which Arrow reads as times with no zone.
        self.in_utc = any(column.physical_type == "INT96" for column in file.schema)
        roles = match_roles(self._fields, read.columns)
        self._ids = [roles[role] for role in ("trip_id", "vehicle_id") if role in roles]
        if geo := json.loads((file.metadata.metadata or {}).get(b"geo", "null")):
            self.kind, self.geometry = "GeoParquet", geo["primary_column"]
            crs = geo["columns"][self.geometry].get("crs")
            self.crs = json.dumps(crs) if isinstance(crs, dict) else crs

    def batches(self, columns: Sequence[str], start: int, end: int) -> Iterator[Batch]:
        fields = [
            field for field in self._fields if any(f"{name}.".startswith(f"{field}.") for name in columns)
        ]
        nested = any(pa.types.is_nested(self.sample[name].type) for name in columns)
        with files.open_input(self.path) as stream:
            file = pq.ParquetFile(
                stream, metadata=self._metadata, read_dictionary=self._ids, pre_buffer=False
            )
            for group in row_groups(self._metadata, start, end):
                for rows in file.iter_batches(
                    BATCH_ROWS >> 7 if nested else BATCH_ROWS, [group], fields, False
                ):
                    yield Batch(flattened(pa.table(rows)))

    def last_part(self, size: int) -> int:
        groups = self._metadata.num_row_groups
        return self._metadata.row_group(groups - 1).column(0).data_page_offset if groups > 1 else 0


class JsonLines(TextSource):
    """One JSON object a line. Numbers are read as text, so that long ids keep every digit."""

    kind = "JSON Lines"

    def __init__(self, text: Text) -> None:
        self.path, self._text = text.path, text
        lines = self._lines(text.head)[0][:SAMPLE_ROWS].to_pylist()
        shapes: dict[str, Any] = {}
        for line in lines:
            try:
                _note_shape(json.loads(line, parse_int=float), shapes)
            except ValueError:
                continue
        require(bool(shapes), "it is JSON, but not with one object on each line. Save it as JSON Lines.")
        self._schema = pa.schema(_json_type(shapes))
        self.sample = self._parse(text.head, self._schema).rows[:SAMPLE_ROWS]
        self.rows = text.bytes * len(lines) / sum(map(len, lines))

    def batches(self, columns: Sequence[str], start: int, end: int) -> Iterator[Batch]:
        schema = pa.schema(
            f for f in self._schema if any(f"{name}.".startswith(f"{f.name}.") for name in columns)
        )
        return (self._parse(block, schema) for block in self._text.blocks(start, end))

    @staticmethod
    def _lines(block: bytes) -> tuple[pa.Array, list[str]]:
        """The lines that look like objects, and the others. An array with an object on each line will do."""
        lines = pc.split_pattern_regex(block.decode(errors="replace"), r"[\r\n]+").values
        lines = pc.utf8_trim(lines, " \t,[]\ufeff")
        whole = cells.matches(lines, r"^\{.*\}$")
        return lines.filter(whole), list(filter(None, lines.filter(~whole).to_pylist()))

    def _parse(self, block: bytes, schema: pa.Schema) -> Batch:
        lines, broken = self._lines(block)
        keys = "|".join(
            re.escape(name.rpartition(".")[2]) for name in flattened(schema.empty_table()).column_names
        )
        lines = pc.replace_substring_regex(
            lines, rf'("(?:{keys})"\s*:\s*)([-\d][\w.+-]*|true|false|NaN)', r'\1"\2"'
        )
        options = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        tables, waiting = [schema.empty_table()], [lines] if len(lines) else []
        while waiting:  # Arrow gives up at a bad line, so halve what fails until the line stands alone
            some = waiting.pop()
            content = pc.binary_join(pa.ListArray.from_arrays([0, len(some)], some), "\n")[0].as_buffer()
            try:
                one_block = pyarrow.json.ReadOptions(use_threads=False, block_size=content.size + 1)
                tables.append(pyarrow.json.read_json(pa.BufferReader(content), one_block, options))
            except pa.ArrowInvalid:
                broken += some.to_pylist() if len(some) == 1 else []
                waiting += [some[len(some) // 2 :], some[: len(some) // 2]] if len(some) > 1 else []
        return Batch(flattened(pa.concat_tables(tables)), broken)


def _note_shape(value: dict[str, Any], shapes: dict[str, Any]) -> None:
    """Add an object's keys to `shapes`, each with a nested object's shapes or the first filled list."""
    for key, item in value.items():
        if isinstance(item, dict) and isinstance(inner := shapes.get(key) or {}, dict):
            shapes[key] = inner
            _note_shape(item, inner)
        elif not shapes.get(key):
            shapes[key] = item if isinstance(item, list) else None


def _json_type(shape: Any) -> pa.DataType:
    if isinstance(shape, dict):
        return pa.struct({key: _json_type(inner) for key, inner in shape.items()})
    if isinstance(shape, list):
        return pa.list_(pa.float64() if not shape or isinstance(shape[0], float) else _json_type(shape[0]))
    return pa.string()


class InMemory(Source):
    """Rows that are all at hand."""

    def _hold(self, rows: pa.Table) -> None:
        self._rows, self.sample, self.rows = rows, rows[:SAMPLE_ROWS], len(rows)

    def batches(self, columns: Sequence[str], start: int, end: int) -> Iterator[Batch]:
        for first in range(0, len(self._rows) if start == 0 else 0, BATCH_ROWS):
            yield Batch(self._rows.select(columns)[first : first + BATCH_ROWS])


class Gpx(InMemory):
    """The track points of a GPX file. Each `trk` is a track; routes and waypoints are no fixes."""

    kind, geometry, in_utc = "GPX", "wkb_geometry", True

    def __init__(self, text: Text) -> None:
        self.path = text.path
        require(
            text.bytes <= MAX_GPX_BYTES, f"it is over {MAX_GPX_BYTES >> 20} MB, the limit for GPX. Split it."
        )
        with text.open() as stream, warnings.catch_warnings(action="ignore"):
            try:
                options = {
                    "layer": "track_points",
                    "columns": ["track_fid", "time"],
                    "datetime_as_string": True,
                }
                rows = pyogrio.read_arrow(stream.read(), **options)[1]
            except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, OSError) as error:
                raise UserError(f"it is not valid GPX: {error}") from error
        self._hold(rows.rename_columns({"track_fid": "part of file"}))


class Frame(InMemory):
    """A pandas or GeoPandas frame. A named index, or one of times, counts as columns."""

    path, kind = "the frame", "a frame"

    def __init__(self, frame: pd.DataFrame) -> None:
        name = getattr(frame, "active_geometry_name", None)
        if name is not None:
            self.geometry, self.crs = str(name), frame.crs and frame.crs.to_wkt()
        columns = {}
        for level, label in enumerate(frame.index.names):
            values = frame.index.get_level_values(level)
            if label is not None or isinstance(values, pd.DatetimeIndex):
                columns[str(label or "t")] = _arrow(values.to_series())
        self._hold(pa.table(columns | {str(label): _arrow(values) for label, values in frame.items()}))


def _arrow(values: pd.Series) -> pa.Array:
    """A column in Arrow's types: geometry as WKB, and as text what has no single type."""
    if values.dtype.name == "geometry":
        return pa.array(shapely.to_wkb(values.to_numpy()), pa.binary())
    # Arrow would read the wall clocks among times with offsets as UTC.
    if values.dtype != object or pd.api.types.infer_dtype(values) != "datetime":
        try:
            return pa.array(values, from_pandas=True)
        except pa.ArrowException, OverflowError:
            pass
    return pa.array(values.astype(str), pa.string(), from_pandas=True)
