"""From a batch of rows to packed fixes. Each fix that cannot be used is counted under one reason."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of
from flowatlas.errors import require
from flowatlas.trips import cells, datums, shapes
from flowatlas.trips.columns import are_animals
from flowatlas.trips.fixes import FREE, LOCAL, OCCUPIED, UNDECIDED, Fixes, hash_runs, hash_text, hash_together
from flowatlas.trips.layout import Layout
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.source import Batch
from flowatlas.trips.summary import MAX_EXAMPLES, UNUSABLE, Tally
from flowatlas.trips.times import NO_TIME, SECOND_US, Times, read_times

type Cells = dict[str, pa.Array]  # by role

_EXAMPLE_CHARACTERS = 200


@dataclass
class _Points:
    """Positions and times as the rows give them."""

    x: Floats
    y: Floats
    times: Times
    sizes: Ints | None = None  # the points in each row, unless that is always one
    broken: Bools | None = None  # by row; such a row has one point, of NaN


def fixes_of(batch: Batch, layout: Layout, read: ReadSettings, tally: Tally) -> Fixes:
    """The usable fixes of a batch, in WGS84, packed by track."""
    rows, size = batch.rows, len(batch.rows)
    given = {
        role: pa.repeat(layout.constants[name], size) if name in layout.constants else _whole(rows[name])
        for role, name in layout.roles.items()
    }
    points = _points_of_lines(given, layout, read) if layout.lines else _points(given, read)
    row_of = np.repeat(np.arange(size), points.sizes) if points.sizes is not None else None
    lon, lat = datums.to_wgs84(points.x, points.y, layout.crs)
    usable = (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & (points.times.time_us != NO_TIME)
    usable &= (points.x != 0) | (points.y != 0)
    if datums.is_projected(layout.crs) and usable.sum() > 1:
        require(
            max(np.abs(points.x[usable]).max() / 180, np.abs(points.y[usable]).max() / 90) > 1,
            f"its coordinates look like degrees, which {datums.name_of(layout.crs)} is not. Leave out --crs.",
        )

    tracks, track_of = _tracks(given, layout, points, size)
    marks = _marks(given, points.times, layout, row_of)
    if row_of is not None:
        track_of = track_of[row_of]
    if not usable.all():
        _count_unusable(np.flatnonzero(~usable), row_of, points, given, layout, tally)
        track_of = np.where(usable, track_of, -1)
    _count_batch(batch, layout, points.times, tally)
    return Fixes.pack(tracks, track_of, points.times.time_us, lon, lat, marks)


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _points(given: Cells, read: ReadSettings) -> _Points:
    times = read_times(given["time"], given.get("date"), read)
    if "geometry" not in given:
        x, y = cells.numbers(given["lon"]), cells.numbers(given["lat"])
        if {"east_west", "north_south"} <= given.keys():
            x, y = (
                np.where(cells.matches(given[role].cast(pa.string()), negative), -np.abs(degrees), degrees)
                for role, negative, degrees in (("east_west", "[Ww]", x), ("north_south", "[Ss]", y))
            )
        return _Points(x, y, times)
    lines = shapes.read_lines(given["geometry"])
    x, y = np.full((2, len(lines.sizes)), np.nan)
    single = lines.sizes == 1
    chosen = offsets_of(lines.sizes)[:-1][single]
    x[single], y[single] = lines.x[chosen], lines.y[chosen]
    return _Points(x, y, times, broken=lines.broken | (lines.sizes > 1))


def _points_of_lines(given: Cells, layout: Layout, read: ReadSettings) -> _Points:
    """Points of whole trips, whose times are a list, a third coordinate, or a start and an interval."""
    if "geometry" in given:
        sizes, x, y, third, broken = shapes.read_lines(given["geometry"])
    else:
        (sizes, x), (lat_sizes, y) = (shapes.read_list(given[role]) for role in ("lon", "lat"))
        broken = sizes != lat_sizes
        x, y = cells.numbers(x)[np.repeat(~broken, sizes)], cells.numbers(y)[np.repeat(~broken, lat_sizes)]
        sizes, third = np.where(broken, 0, sizes), np.full(len(x), np.nan)

    time = cells.decoded(given["time"]) if "time" in given else None
    if time is not None and (
        pa.types.is_nested(time.type) or (cells.is_text(time) and cells.matches(time, r"^\s*\[").any())
    ):
        time_sizes, listed = shapes.read_list(time)
        broken = broken | (time_sizes != sizes)
        times = read_times(listed.filter(np.repeat(~broken, time_sizes)), None, read)
        x, y, sizes = x[np.repeat(~broken, sizes)], y[np.repeat(~broken, sizes)], np.where(broken, 0, sizes)
    elif time is None or (layout.interval_s is None and (third > 1e8).any()):
        require(
            len(x) == 0 or bool(np.isfinite(third).any()),
            "it has no column for time. Name it with --column time=NAME.",
        )
        times = read_times(pa.array(third), None, read)
    else:
        require(
            layout.interval_s is not None,
            "its lines have only a start time. Give the seconds between their points, as in "
            "--set read.interval_s=15, or --format porto.",
        )
        row = np.repeat(np.arange(len(sizes)), sizes)
        times = _changed(read_times(time, given.get("date"), read), lambda values: values[row])
        since_us = np.round(
            (np.arange(len(row)) - offsets_of(sizes)[row]) * (layout.interval_s or 0) * SECOND_US
        )
        times.time_us = np.where(times.time_us == NO_TIME, NO_TIME, times.time_us + since_us.astype(np.int64))

    places = offsets_of(sizes)[:-1][broken]
    times = _changed(times, lambda values: np.insert(values, places, 0))
    return _Points(np.insert(x, places, np.nan), np.insert(y, places, np.nan), times, sizes + broken, broken)


def _changed(times: Times, change: Callable[[Array], Array]) -> Times:
    """Times with the same change made to each of their arrays."""
    arrays = {name: value for name, value in vars(times).items() if isinstance(value, np.ndarray)}
    return dataclasses.replace(times, **{name: change(value) for name, value in arrays.items()})  # type: ignore[arg-type]


def _tracks(given: Cells, layout: Layout, points: _Points, size: int) -> tuple[pa.RecordBatch, Array]:
    """The tracks in a batch, and the track of each row."""
    no_ids = np.zeros(size, np.int32), pa.nulls(1, pa.string())
    (vehicle, vehicles), (trip, trips) = (
        cells.ids(given[role], layout.roles[role]) if role in given else no_ids
        for role in ("vehicle_id", "trip_id")
    )
    if points.sizes is not None:
        # Each row is a trip of its own, whatever its id. Only an exact copy joins it.
        words = np.column_stack([points.x.view(np.int64), points.y.view(np.int64), points.times.time_us])
        content = hash_runs(words.ravel().view(np.uint64), 3 * offsets_of(points.sizes))
        names = pc.coalesce(trips.take(trip), pa.array(np.char.mod("%016x", content), pa.string()))
        return _track_table(vehicles.take(vehicle), names, names, content), np.arange(size)

    part = cells.to_numpy(given["part"], 0) if "part" in given else None
    encoded = pa.array(
        vehicle.astype(np.int64) * len(trips) + trip if part is None else part
    ).dictionary_encode()
    track_of = encoded.indices.to_numpy()
    one_row = np.empty(len(encoded.dictionary), np.int64)
    one_row[track_of] = np.arange(size)
    vehicle_id, trip_id = vehicles.take(vehicle[one_row]), trips.take(trip[one_row])
    # Rows with no id at all make one track for each file, or for each track of a GPX file.
    names = pc.coalesce(trip_id, vehicle_id)
    own = np.where(names.is_null(), layout.fingerprint + 1, 0).astype(np.uint64)
    if part is not None:
        own += part[one_row].astype(np.uint64)
        names = pa.array([f"{layout.name}-{n + 1}" if n else None for n in part[one_row]], pa.string())
    return _track_table(vehicle_id, trip_id, names.fill_null(layout.name), own), track_of


def _track_table(vehicle_id: pa.Array, trip_id: pa.Array, name: pa.Array, own: Array) -> pa.RecordBatch:
    """The columns of `Fixes.tracks`. `own` tells tracks apart that have the same ids."""
    key = hash_together(hash_text(vehicle_id), hash_text(trip_id), own)
    return pa.record_batch({"key": key, "vehicle_id": vehicle_id, "name": name, "named": trip_id.is_valid()})


def _marks(given: Cells, times: Times, layout: Layout, row_of: Ints | None) -> Array:
    marks = np.zeros(len(times.time_us), np.uint8)
    marks |= np.uint8(UNDECIDED) * times.undecided
    if not layout.in_utc:
        marks |= np.uint8(LOCAL) * times.local
    if "occupied" in given:
        occupied, free = cells.yes_or_no(given["occupied"])
        of_row = np.uint8(OCCUPIED) * occupied | np.uint8(FREE) * free
        marks |= of_row if row_of is None else of_row[row_of]
    return marks


def _count_unusable(
    bad: Ints, row_of: Ints | None, points: _Points, given: Cells, layout: Layout, tally: Tally
) -> None:
    rows, x, y = bad if row_of is None else row_of[bad], points.x[bad], points.y[bad]
    no_time = points.times.time_us[bad] == NO_TIME
    # Marine receivers write 181 and 91 where they have no position.
    no_place = np.isnan(x) | np.isnan(y) | ((x == 181) & (y == 91))
    garbled = np.zeros(len(bad), np.bool_) if points.broken is None else points.broken[rows]
    if "time" in given and row_of is None:
        unread = {"time": no_time, "lon": np.isnan(x), "lat": np.isnan(y)}
        for role in unread.keys() & given.keys():
            garbled = garbled | (unread[role] & ~cells.is_blank(given[role].take(rows)))
    else:
        garbled = garbled | no_time
    reason_of = np.select([garbled, no_place, no_time, (x == 0) & (y == 0)], range(4), 4)
    for code in np.unique(reason_of):
        reason, chosen = UNUSABLE[code], np.flatnonzero(reason_of == code)
        tally.dropped[reason] += len(chosen)
        tally.rows[layout.path, reason] += len(np.unique(rows[chosen]))
        for i in chosen[:MAX_EXAMPLES]:
            shown = {
                role: given[role][rows[i]]
                for role in ("time", "date", "lon", "lat", "geometry")
                if role in given
            }
            if reason == "off_the_globe":
                shown = {"lon": x[i], "lat": y[i]}
            text = ", ".join(f"{role}={value}" for role, value in shown.items())
            tally.examples.add((reason, layout.path, text[:_EXAMPLE_CHARACTERS]))


def _count_batch(batch: Batch, layout: Layout, times: Times, tally: Tally) -> None:
    fixes, rows = len(times.time_us) + len(batch.broken), len(batch.rows) + len(batch.broken)
    has_wall_clocks = bool(np.any(times.local))
    tally.counts.update(
        rows=rows,
        fixes_read=fixes,
        animal_fixes=fixes * are_animals(layout.roles),
        local_times=has_wall_clocks and not layout.in_utc,
    )
    tally.rows[layout.path, "read"] += rows
    tally.seen |= {
        ("columns", layout.described()),
        ("crs", datums.name_of(layout.crs)),
        *times.orders.items(),
    }
    if has_wall_clocks and layout.in_utc:
        tally.seen.add(("input_timezone", "UTC"))
    if batch.broken:
        tally.dropped["unreadable"] += len(batch.broken)
        tally.rows[layout.path, "unreadable"] += len(batch.broken)
        tally.examples |= {
            ("unreadable", layout.path, line[:_EXAMPLE_CHARACTERS]) for line in batch.broken[:MAX_EXAMPLES]
        }
