"""Storing the tables of `detect`: one file for each table, date and name of period."""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from flowatlas import files, tables
from flowatlas.patterns import rows
from flowatlas.patterns.detector import Detector, Flows, Sheet
from flowatlas.patterns.followers import ORDER
from flowatlas.patterns.regions import Regions
from flowatlas.periods import Periods
from flowatlas.spark.packing import pack, unpack
from flowatlas.spark.parcels import SCHEMA, Parcels

_DATES = 1 << 22  # above the ordinal of any date


def file_key(detector: Detector, sheet: Sheet) -> int:
    """One number for the file that holds a sheet."""
    periods = detector.layers[sheet.layer].periods
    kind = [own.name for own in detector.calendar].index(periods.name)
    # The odd factor sends one date's files to different partitions.
    return kind * (_DATES + 1) + periods.dates[sheet.period].toordinal()


def _file(detector: Detector, key: int) -> tuple[Periods, dt.date]:
    kind, ordinal = divmod(key, _DATES + 1)
    return detector.calendar[kind], dt.date.fromordinal(ordinal)


@dataclass(frozen=True)
class Store:
    """An output folder, and the fixes that this run has for each date."""

    output: str
    fixes: dict[dt.date, int]

    def write(
        self,
        shared: Broadcast[Detector],
        flows: Parcels[tuple[Sheet, Flows]],
        regions: Parcels[tuple[Sheet, Regions]],
        followers: Parcels[pa.Table] | None,
        partitions: int,
    ) -> dict[str, int]:
        """Replace every file of the run, even where it has no row now. Returns each table's rows."""

        def write_flows(key: int, parts: list[tuple[Sheet, Flows]]) -> Iterator[tuple[int, Any]]:
            by_sheet = groupby(sorted(parts, key=lambda part: part[0]), lambda part: part[0])
            pieces = (
                rows.flow_rows(shared.value, sheet, [cells for _, cells in own]) for sheet, own in by_sheet
            )
            file = _file(shared.value, file_key(shared.value, parts[0][0]))
            yield key, self._replace("flows", *file, pieces)

        def write_followers(key: int, parts: list[pa.Table]) -> Iterator[tuple[int, Any]]:
            yield (
                key,
                self._replace(
                    "followers", *_file(shared.value, key), [pa.concat_tables(parts).sort_by(ORDER)]
                ),
            )

        written = self._write_regions(_outlined(regions, shared), shared, partitions)
        written = written.union(flows.map_groups(partitions, write_flows))
        names = ["flows", "candidates", "patterns"]
        if followers:
            written = written.union(followers.map_groups(partitions, write_followers))
            names.append("followers")

        counts = dict(written.collect())
        totals = dict.fromkeys(names, 0)
        for periods in shared.value.calendar:
            for date in set(periods.dates):
                for table in names:
                    path = periods.location(self.output, table, date)
                    totals[table] += (
                        counts[path] if path in counts else self._replace(table, periods, date, [])[1]
                    )
                if not followers:  # those of an earlier run may name regions that are gone
                    files.remove(periods.location(self.output, "followers", date))
        return totals

    def _write_regions(
        self, outlined: DataFrame, shared: Broadcast[Detector], partitions: int
    ) -> Parcels[tuple[str, int]]:
        def write(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            sheets = (batch.slice(i, 1) for batch in batches for i in range(len(batch)))
            for key, own in groupby(sheets, lambda row: row["key"][0].as_py()):
                found: dict[Sheet, dict[str, pa.Table]] = {}
                for row in own:
                    sheet, regions = unpack(row["value"][0].as_buffer())
                    polygons = shapely.from_wkb(row["polygons"].flatten().to_numpy(zero_copy_only=False))
                    found[sheet] = rows.region_rows(shared.value, sheet, regions, polygons)
                for table in ("candidates", "patterns"):
                    pieces = [rows.stack(table, [found[sheet][table] for sheet in sorted(found)])]
                    done = self._replace(table, *_file(shared.value, key), pieces)
                    yield pa.record_batch({"key": [key], "value": [pack(done)]})

        by_file = Parcels[Any](outlined).shuffle(partitions).sorted().frame
        return Parcels(by_file.mapInArrow(write, SCHEMA))

    def _replace(
        self, table: str, periods: Periods, date: dt.date, pieces: Iterable[pa.Table]
    ) -> tuple[str, int]:
        path, count = periods.location(self.output, table, date), 0
        fixes = sum(self.fixes.values()) if periods.name == "all" else self.fixes[date]
        with tables.writing(path, rows.SCHEMAS[table], {"fixes": fixes}) as writer:
            for piece in pieces:
                writer.write_table(piece)
                count += len(piece)
        return path, count


def _outlined(regions: Parcels[tuple[Sheet, Regions]], shared: Broadcast[Detector]) -> DataFrame:
    """Each sheet's regions, keyed by file, with `polygons` from Sedona: unions, cut to the area."""

    def with_boxes(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for value in (value for batch in batches for value in batch["value"].to_pylist()):
            sheet, own = unpack(value)
            metres = own.boxes * shared.value.layers[sheet.layer].cell_m
            boxes = pa.ListArray.from_arrays(np.arange(len(metres) + 1, dtype=np.int32) * 4, metres.ravel())
            by_region = pa.ListArray.from_arrays(own.offsets.astype(np.int32), boxes)
            all_boxes = pa.ListArray.from_arrays([0, len(by_region)], by_region)
            yield pa.record_batch(
                {"key": [file_key(shared.value, sheet)], "value": [value], "boxes": all_boxes}
            )

    box = "ST_PolygonFromEnvelope({0}[0], {0}[1], {0}[2], {0}[3])".format
    polygon = f"IF(size(region) = 1, {box('region[0]')}, ST_Union(transform(region, box -> {box('box')})))"
    boxes = regions.frame.mapInArrow(with_boxes, f"{SCHEMA}, boxes array<array<array<double>>>")
    if (area := shared.value.area) is not None:
        # The buffer drops the lines and points where a region only touches the area's edge.
        polygon = f"ST_Buffer(ST_Intersection({polygon}, ST_GeomFromWKB(X'{area.wkb_hex}')), 0)"
    return boxes.select(
        "key", "value", F.expr(f"transform(boxes, region -> ST_AsBinary({polygon}))").alias("polygons")
    )
