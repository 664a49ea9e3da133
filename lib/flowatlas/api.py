"""Pattern detection from Python, with no Spark.

A `source` is a pandas or GeoPandas frame of fixes, or the paths that `--input` takes. `settings` maps dotted
keys to values, as `--set` does. Other keywords stand for the flags of their name.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, Unpack

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from flowatlas import periods, tables
from flowatlas.arrays import Array
from flowatlas.errors import UserError, require
from flowatlas.patterns import flow_image as flow_images
from flowatlas.patterns import plan
from flowatlas.patterns.decision import class_probabilities
from flowatlas.patterns.local import detect_locally
from flowatlas.patterns.model import load_model
from flowatlas.patterns.tracks import Tracks
from flowatlas.patterns.vectors import read_area
from flowatlas.settings import Settings, load_settings
from flowatlas.trips.intake import read_trips
from flowatlas.trips.projection import Projection
lazy from flowatlas.patterns import scripted

type Source = pd.DataFrame | str | Path | Sequence[str | Path]

_MAX_IMAGE_CELLS = 25_000_000
_KEYS = {
    "scales": "detect.scales_m",
    "period": "period.names",
    "model": "detect.model",
    "area": "detect.area",
    "crs": "read.crs",
    "timezone": "read.timezone",
}


class Options(TypedDict, total=False):
    """The keywords that every function here takes."""

    scales: Sequence[float]
    period: str | Sequence[str]
    model: str | Path
    area: str | Path
    crs: str | int
    timezone: str
    config: str | Path
    settings: Mapping[str, Any]


class Tables(NamedTuple):
    """What `detect` stores, as frames."""

    patterns: gpd.GeoDataFrame
    candidates: gpd.GeoDataFrame
    flows: pd.DataFrame


def detect(source: Source, **options: Unpack[Options]) -> gpd.GeoDataFrame:
    """The regions where a movement pattern dominates: the `patterns` table."""
    return tables.to_frame(_run(source, options, False, None)["patterns"])


def detect_tables(source: Source, **options: Unpack[Options]) -> Tables:
    """The patterns, with the rejected candidates and the flows."""
    found = _run(source, options, True, None)
    return Tables(*(tables.to_frame(found[name]) for name in Tables._fields))


def followers(
    source: Source, pattern_ids: str | Sequence[str] = (), **options: Unpack[Options]
) -> pd.DataFrame:
    """The trips that follow the regions with these ids, or every region."""
    wanted = [pattern_ids] if isinstance(pattern_ids, str) else list(pattern_ids)
    return tables.to_frame(_run(source, options, False, wanted)["followers"])


def flow_image(
    source: Source, cell_m: float | None = None, size: int = 10, **options: Unpack[Options]
) -> Array:
    """The directional flow image of some trips: with cells of `cell_m` if given, else `size` cells a side."""
    require(size >= 2 and (cell_m is None or cell_m > 0), "size must be 2 or more, and cell_m above 0.")
    tracks = _tracks(source, _settings(options))
    grid = flow_images.fixed_grid(tracks, cell_m) if cell_m else flow_images.fixed_shape(tracks, size, size)
    require(
        grid.columns * grid.rows <= _MAX_IMAGE_CELLS,
        f"The image would have {grid.columns:,} by {grid.rows:,} cells. The limit is {_MAX_IMAGE_CELLS:,}.",
    )
    return flow_images.flow_image(tracks, grid)


def classify(source: Source, **options: Unpack[Options]) -> pd.Series:
    """The probability of each pattern, and of "other", for one group of trips taken as a whole."""
    model = load_model(_settings(options).detect.model)
    image = flow_image(source, None, model.architecture.size, **options)
    probabilities = class_probabilities(*scripted.classify_images(model, image[None]), "joint")
    return pd.Series(probabilities[0], [*model.classes, "other"], name="probability")


def _settings(options: Options) -> Settings:
    if unknown := options.keys() - Options.__optional_keys__:
        raise UserError(f"Unknown keyword {min(unknown)}. Use {', '.join(Options.__annotations__)}.")
    own = {_KEYS[name]: value for name, value in options.items() if name in _KEYS and value is not None}
    return load_settings(options.get("config"), options.get("settings") or {}, own)


def _tracks(source: Source, settings: Settings) -> Tracks:
    trips, summary = read_trips(source, settings.read, settings.clean)
    summary.require_trips()
    x, y = Projection.utm_at(*summary.centre).to_metres(trips.lon, trips.lat)
    return Tracks(x, y, trips.time_us, trips.offsets, trips.real_end)


def _run(
    source: Source, options: Options, with_flows: bool, follow: Sequence[str] | None
) -> dict[str, pa.Table]:
    settings = _settings(options)
    model = load_model(settings.detect.model)
    area = read_area(settings.detect.area) if settings.detect.area else None
    trips, summary = read_trips(source, settings.read, settings.clean)
    summary.require_trips()
    dates = periods.fixes_by_date(
        summary.fixes_by_quarter_hour, summary.timezone, settings.read.from_date, settings.read.to_date
    )
    calendar = periods.calendar(settings.period, list(dates), summary.timezone)
    detector = plan.plan(settings.detect, settings.evidence, model, area, summary, calendar)
    found, probes = detect_locally(detector, trips, with_flows, follow)
    notes = [*summary.warnings, *plan.cautions(detector, summary)]
    if len(found["patterns"]) == 0:
        notes.append(plan.why_empty(detector, summary, probes))
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return found
