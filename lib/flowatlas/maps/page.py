"""`map.html`: one file that shows a run's regions over its traffic, with no network."""

import datetime as dt
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from flowatlas import files, tables
from flowatlas.patterns.detector import Detector
from flowatlas.patterns.flow_image import DIRECTIONS, END
from flowatlas.periods import Periods

_ASSETS = Path(__file__).parent
_STEPS_PER_DEGREE = 100_000
# The page takes dates, latest first, until it has this many regions or dates. The tables hold them all.
_MAX_REGIONS = 60_000
_MAX_DATES = 31
_MAX_CELLS = 300_000


def write_map(output: str, detector: Detector, timezone: str, notes: Sequence[str]) -> str:
    """Draw the stored results for a run's periods. Returns the page's location."""
    calendar, patterns = detector.calendar, detector.model.classes
    views: list[dict[str, Any]] = []
    dates = sorted({date for periods in calendar for date in periods.dates}, reverse=True)
    for shown, date in enumerate(dates):
        full = shown >= _MAX_DATES or sum(len(view["regions"]) for view in views) > _MAX_REGIONS
        for periods in calendar:
            if date in periods.dates and (periods.name == "all" or not full):
                views += _views(
                    tables.read(periods.location(output, "patterns", date)), periods, date, timezone, patterns
                )
    views.sort(key=lambda view: (-view["hours"], view["start"]))
    data = {"patterns": patterns, "views": views, "traffic": _traffic(output, detector), "notes": notes}

    parts = {
        name: (_ASSETS / name).read_text("utf-8")
        for name in ("vendor/leaflet.css", "vendor/leaflet.js", "page.js")
    }
    # With no "<" in it, no text in the data can close its script element.
    parts["data"] = json.dumps(data | {"steps": _STEPS_PER_DEGREE}, separators=(",", ":")).replace(
        "<", "\\u003c"
    )
    page = re.sub(
        r"\{\{([\w./]+)\}\}", lambda name: parts[name[1]], (_ASSETS / "page.html").read_text("utf-8")
    )
    files.write_bytes(f"{output}/map.html", page.encode())
    return f"{output}/map.html"


def _views(
    rows: pa.Table, periods: Periods, date: dt.date, timezone: str, patterns: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """The regions of each period that has any."""
    columns = {
        name: rows[name].to_pylist() for name in ("pattern", "scale_m", "trips", "vehicles", "heading_deg")
    }
    cores = _steps(np.column_stack([rows["core_lon"], rows["core_lat"]])).tolist()
    shares = np.round(100 * rows["share"].to_numpy()).astype(int).tolist()
    columns["pattern"] = [patterns.index(name) for name in columns["pattern"]]
    regions = list(zip(*columns.values(), shares, cores, _outlines(rows["geometry"]), strict=True))
    starts = rows["start"].cast(pa.int64()).to_numpy()
    for start_us in np.unique(starts).tolist():
        end_us = int(periods.end_us[np.searchsorted(periods.start_us, start_us)])
        start, end = (dt.datetime.fromtimestamp(us // 10**6, ZoneInfo(timezone)) for us in (start_us, end_us))
        label = {"all": f"{date} to {periods.last_date}", "day": f"{date}, all day"}
        yield {
            "label": label.get(periods.name, f"{date}, {start:%H:%M}\u2013{end:%H:%M}"),
            "start": start_us,
            "hours": 24 if periods.name == "day" else (end_us - start_us) / 3.6e9,
            "regions": [regions[i] for i in np.flatnonzero(starts == start_us)],
        }


def _outlines(geometry: pa.ChunkedArray) -> list[list[list[int]]]:
    """Each region's rings, as a first point and the steps from it."""
    parts, region_of_part = shapely.get_parts(shapely.from_wkb(geometry.to_numpy()), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    points = _steps(shapely.get_coordinates(rings))
    ends = np.cumsum(shapely.get_num_coordinates(rings))
    starts = ends - shapely.get_num_coordinates(rings)
    steps = np.diff(points, axis=0, prepend=0)
    steps[starts] = points[starts]
    flat = steps.ravel().tolist()
    outlines: list[list[list[int]]] = [[] for _ in range(len(geometry))]
    for region, start, end in zip(
        region_of_part[part_of_ring].tolist(), starts.tolist(), ends.tolist(), strict=True
    ):
        outlines[region].append(flat[2 * start : 2 * end - 2])
    return outlines


def _traffic(output: str, detector: Detector) -> dict[str, Any]:
    """The backdrop, on the fullest date. A cell needs the passes and vehicles that a region needs."""
    periods, _, cell_m = detector.backdrop
    paths = [periods.location(output, "flows", date) for date in sorted(set(periods.dates))[-_MAX_DATES:]]
    directions = [name for channel, name in enumerate(DIRECTIONS) if channel != END]
    fullest = max(paths, key=lambda path: files.info(path).size)
    flows = tables.read(
        fullest, columns=["lon", "lat", "vehicles", *directions], filters=pc.field("cell_m") == cell_m
    )
    flows = flows.append_column("moves", pa.array(sum(flows[name].to_numpy() for name in directions)))
    cells = flows.group_by(["lon", "lat"], use_threads=False).aggregate(
        [("moves", "sum"), ("vehicles", "max")]
    )
    total, vehicles = cells["moves_sum"].to_numpy(), cells["vehicles_max"].fill_null(0).to_numpy()
    busy = np.flatnonzero((total >= detector.rules.min_passes) & (vehicles >= detector.min_vehicles))
    shown = np.sort(busy[np.argsort(-total[busy], kind="stable")[:_MAX_CELLS]])
    places = _steps(np.column_stack([cells["lon"], cells["lat"]])[shown])
    levels = np.ceil(9 * np.sqrt(total[shown] / total.max(initial=1))).astype(int)
    return {
        "cell_m": cell_m,
        "cells": np.column_stack([np.diff(places, axis=0, prepend=0), levels]).ravel().tolist(),
    }


def _steps(degrees: np.ndarray) -> np.ndarray:
    return np.round(degrees * _STEPS_PER_DEGREE).astype(np.int64)
