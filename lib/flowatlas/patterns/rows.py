"""The tables of detection, and their rows."""

import datetime as dt
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from flowatlas.arrays import Array, Ints
from flowatlas.patterns.detector import Detector, Flows, Sheet
from flowatlas.patterns.flow_image import DIRECTIONS
from flowatlas.patterns.regions import REASONS, Regions
from flowatlas.tables import TIMESTAMP
from flowatlas.trips.trips import Trips

_WHEN = [("period", pa.string()), ("start", TIMESTAMP), ("end", TIMESTAMP)]
_REGION = [
    ("pattern_id", pa.string()),
    *_WHEN,
    ("pattern", pa.string()),
    ("scale_m", pa.float64()),
    ("probability", pa.float64()),
    ("trips", pa.int64()),
    ("vehicles", pa.int64()),
    ("share", pa.float64()),
    ("heading_deg", pa.float64()),
    ("core_lon", pa.float64()),
    ("core_lat", pa.float64()),
]
SCHEMAS = {
    "patterns": pa.schema([*_REGION, ("geometry", pa.binary())]),
    "candidates": pa.schema([*_REGION, ("reason", pa.string()), ("geometry", pa.binary())]),
    "flows": pa.schema(
        [
            *_WHEN,
            ("scale_m", pa.float64()),
            ("cell_m", pa.float64()),
            ("column", pa.int32()),
            ("row", pa.int32()),
            ("lon", pa.float64()),
            ("lat", pa.float64()),
            *((direction, pa.int32()) for direction in DIRECTIONS),
            ("vehicles", pa.int32()),
        ]
    ),
    "followers": pa.schema(
        [
            ("pattern_id", pa.string()),
            ("trip_id", pa.string()),
            ("vehicle_id", pa.string()),
            ("passes", pa.int64()),
        ]
    ),
}


def stack(table: str, parts: Sequence[pa.Table]) -> pa.Table:
    """Rows of one table, end to end. There may be none."""
    return pa.concat_tables([SCHEMAS[table].empty_table(), *parts])


def pattern_ids(detector: Detector, sheet: Sheet, cores: Array) -> list[str]:
    """A name for each region that says when, what and where it is, and so is the same in every run."""
    layer = detector.layers[sheet.layer]
    start = dt.datetime.fromtimestamp(layer.periods.start_us[sheet.period] // 10**6, dt.UTC)
    prefix = f"{layer.periods.name}_{start:%Y%m%dT%H%MZ}_{layer.scale_m:g}m"
    return [
        f"{prefix}_{detector.model.classes[pattern]}_{column}_{row}"
        for pattern, column, row in cores[["pattern", "column", "row"]].tolist()
    ]


def region_rows(detector: Detector, sheet: Sheet, regions: Regions, polygons: Array) -> dict[str, pa.Table]:
    """The `patterns` and `candidates` of one sheet, given each region's polygon in metres."""
    layer, projection = detector.layers[sheet.layer], detector.projection
    cores, evidence = regions.cores, regions.evidence
    x, y = ((cores[axis] + detector.size / 2) * layer.cell_m for axis in ("column", "row"))
    lon, lat = projection.to_degrees(x, y)
    heading = projection.true_heading(x, y, 90 - np.degrees(evidence["heading"]))
    # One spelling of each polygon, whoever made the union: no corner on a straight edge, and a fixed start.
    plain = shapely.orient_polygons(shapely.normalize(shapely.simplify(shapely.normalize(polygons), 0)))
    columns = _when(detector, sheet, len(cores)) | {
        "pattern_id": pattern_ids(detector, sheet, cores),
        "pattern": pa.array(detector.model.classes).take(cores["pattern"].copy()),
        "probability": cores["probability"].copy(),
        "trips": evidence["passes"].copy(),
        "vehicles": evidence["vehicles"].copy() if detector.min_vehicles else pa.nulls(len(cores)),
        "share": evidence["followers"] / np.maximum(evidence["passes"], 1),
        "heading_deg": pa.array(heading.round(1) % 360, from_pandas=True),
        "core_lon": lon,
        "core_lat": lat,
        "reason": pa.array(REASONS).take(regions.reasons),
        "geometry": shapely.to_wkb(shapely.transform(plain, projection.to_degrees, interleaved=False)),
    }
    rows = pa.table(columns, schema=SCHEMAS["candidates"]).sort_by("pattern_id")
    rejected = pc.field("reason").is_valid()
    return {"patterns": rows.filter(~rejected).drop_columns("reason"), "candidates": rows.filter(rejected)}


def flow_rows(detector: Detector, sheet: Sheet, parts: Sequence[Flows]) -> pa.Table:
    """The `flows` of one sheet."""
    columns, rows, counts = (np.concatenate(field) for field in zip(*parts, strict=True))
    order = np.argsort((rows.astype(np.int64) << 32) + columns)
    columns, rows, cell_m = columns[order], rows[order], detector.layers[sheet.layer].cell_m
    lon, lat = detector.projection.to_degrees((columns + 0.5) * cell_m, (rows + 0.5) * cell_m)
    place = {"cell_m": pa.repeat(cell_m, len(order)), "column": columns, "row": rows, "lon": lon, "lat": lat}
    moves = dict(zip((*DIRECTIONS, "vehicles"), counts[order].T.copy(), strict=True))
    if not detector.counts_vehicles(sheet.layer):
        moves["vehicles"] = pa.nulls(len(order), pa.int32())
    return pa.table(_when(detector, sheet, len(order)) | place | moves, schema=SCHEMAS["flows"])


def travellers(trips: Trips, owners: Ints) -> pa.Table:
    """Whose each pass is."""
    return pa.table({"trip_id": trips.trip_id.take(owners), "vehicle_id": trips.vehicle_id.take(owners)})


def follower_rows(ids: pa.Array, passes: Array, who: pa.Table, follows: Array) -> pa.Table:
    """The `followers`: one row for each trip that follows each region. `ids` names the passes' windows."""
    named = who.append_column("pattern_id", ids.take(passes["window"].copy())).filter(follows)
    keys = ["pattern_id", "trip_id", "vehicle_id"]
    counted = named.group_by(keys, use_threads=False).aggregate([([], "count_all")])
    return counted.rename_columns([*keys, "passes"]).cast(SCHEMAS["followers"])


def _when(detector: Detector, sheet: Sheet, count: int) -> dict[str, pa.Array]:
    periods, scale_m, _ = detector.layers[sheet.layer]
    values = {
        "period": periods.name,
        "start": pa.scalar(int(periods.start_us[sheet.period]), TIMESTAMP),
        "end": pa.scalar(int(periods.end_us[sheet.period]), TIMESTAMP),
        "scale_m": float(scale_m),
    }
    return {name: pa.repeat(value, count) for name, value in values.items()}
