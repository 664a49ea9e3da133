"""The pipeline of `detect`: trips in, and regions, flows and a map out."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from pyspark import Broadcast
from pyspark.sql import SparkSession

from flowatlas import folder, periods
from flowatlas.arrays import Array
from flowatlas.maps.page import write_map
from flowatlas.patterns import plan
from flowatlas.patterns.detector import Detector, Probes, Sheet
from flowatlas.patterns.model import load_model
from flowatlas.patterns.regions import Proposal, Regions
from flowatlas.patterns.tiles import TileCounts
from flowatlas.report import Report, say
from flowatlas.settings import Settings
from flowatlas.spark import detect_store
from flowatlas.spark.detect_evidence import find_followers, measure
from flowatlas.spark.intake import LoadedTrips, load_trips
from flowatlas.spark.parcels import Parcels
from flowatlas.spark.session import enable_sedona, spark_session
from flowatlas.trips.trips import Trips
lazy from flowatlas.patterns.vectors import read_area

# Keys of the small parcels that the driver collects. Others have keys from 0 up.
_FOR_DRIVER = -1
_FIRST_FLOWS_KEY = 1 << 40


def run(
    inputs: Sequence[str], output: str, settings: Settings, follow: Sequence[str] | None, force: bool
) -> str:
    """Detect patterns and store them under `output`. Returns the map's location.

    `follow` lists the regions whose trips are wanted: all if it is empty, and none if it is None.
    """
    report = Report("detect", settings)
    model = load_model(settings.detect.model)
    area = read_area(settings.detect.area) if settings.detect.area else None
    projection = folder.settle(output, "projection", settings.detect.projection)
    with spark_session("detect") as spark, ThreadPoolExecutor() as meanwhile:
        sedona = meanwhile.submit(enable_sedona, spark)
        trips = load_trips(spark, inputs, settings, report, output)
        sedona.result()
        summary, read = trips.summary, settings.read
        summary.require_trips()
        fixes = periods.fixes_by_date(
            summary.fixes_by_quarter_hour, summary.timezone, read.from_date, read.to_date
        )
        skip = (
            () if force else folder.fuller_days(output, "patterns", settings.period.names, fixes, report.warn)
        )
        calendar = periods.calendar(settings.period, list(fixes), summary.timezone, skip)
        own = dataclasses.replace(settings.detect, projection=projection)
        detector = plan.plan(own, settings.evidence, model, area, summary, calendar)
        for caution in plan.cautions(detector, summary):
            report.warn(caution)
        counts, probes = _pipeline(spark, trips, detector, detect_store.Store(output, fixes), follow, report)

    if counts["patterns"] == 0:
        report.warn(plan.why_empty(detector, summary, probes))
    with report.stage("drawing the map"):
        page = write_map(output, detector, summary.timezone, report.warnings)
    report.facts |= {
        "model": {"name": settings.detect.model, "digest": model.digest, **model.record},
        "projection": detector.projection.crs,
        "rows_out": counts,
    }
    report.write(output)
    say(f"{counts['patterns']:,} regions published, {counts['candidates']:,} candidates rejected.")
    return page


def _pipeline(
    spark: SparkSession,
    trips: LoadedTrips,
    detector: Detector,
    store: detect_store.Store,
    follow: Sequence[str] | None,
    report: Report,
) -> tuple[dict[str, int], Probes]:
    """The rows written to each table, and the probes. Nothing is written until all the checks have passed."""
    shared, partitions = spark.sparkContext.broadcast(detector), trips.partitions
    with report.stage("classifying windows"):
        seen = _classify(_count(trips.parcels, shared, partitions), shared).persist()
        beyond = sum(seen.where(_FOR_DRIVER).collect())
        detector.check_reach(beyond, trips.summary.fixes_kept)
        report.facts["fixes_beyond_projection"] = beyond
        if beyond:
            report.warn(f"{beyond:,} fixes of trips far from {detector.projection.crs} are not on the map.")
    cores = spark.sparkContext.defaultParallelism
    sheets = min(partitions, cores * sum(len(set(own.dates)) for own in detector.calendar))
    with report.stage("merging windows"):
        proposals = _propose(seen.where(0, _FIRST_FLOWS_KEY - 1), shared, sheets).persist()
        probes = Probes(dict(proposals.where(_FOR_DRIVER).collect()))
    with report.stage("measuring evidence"):
        measure(spark, trips, shared, probes)
    regions = _decide(proposals.where(0, _FIRST_FLOWS_KEY), shared, spark.sparkContext.broadcast(probes))
    followers = None
    if follow is not None:
        with report.stage("finding followers"):
            followers = find_followers(spark, trips, shared, regions, follow).persist()
    with report.stage("writing tables"):
        folder.remember(store.output, projection=detector.projection.crs, timezone=trips.summary.timezone)
        counts = store.write(
            shared, seen.where(_FIRST_FLOWS_KEY, 2 * _FIRST_FLOWS_KEY), regions, followers, sheets
        )
    trips.unpersist()
    for parcels in filter(None, (seen, proposals, followers)):
        parcels.unpersist()
    return counts, probes


def _count(trips: Parcels[Trips], shared: Broadcast[Detector], partitions: int) -> Parcels[tuple[int, Any]]:
    """Flow counts by layer, summed in each task and then shuffled by tile."""

    def count(parcels: Iterator[tuple[int, Trips]]) -> Iterator[tuple[int, tuple[int, Any]]]:
        for _, own in parcels:
            near, tracks = shared.value.project(own)
            yield 0, (_FOR_DRIVER, len(own.lon) - len(near.lon))
            for layer, counts in shared.value.count(near, tracks):
                target = (counts.tiles @ [1_000_003, 8191, 1] + layer) % partitions
                for key in np.unique(target).tolist():
                    yield key, (layer, counts.take(np.flatnonzero(target == key)))

    return trips.map(count).shuffle(partitions)


def _classify(counts: Parcels[tuple[int, Any]], shared: Broadcast[Detector]) -> Parcels[Any]:
    """Each sheet's accepted windows, keyed by sheet, and its flows, keyed by file."""

    def classify(parcels: Iterator[tuple[int, tuple[int, Any]]]) -> Iterator[tuple[int, Any]]:
        detector = shared.value
        by_layer: dict[int, list[TileCounts]] = defaultdict(list)
        for _, (layer, value) in parcels:
            if layer == _FOR_DRIVER:
                yield _FOR_DRIVER, value
            else:
                by_layer[layer].append(value)
        for layer, parts in by_layer.items():
            for sheet, flows, windows in detector.look(layer, parts):
                yield _FIRST_FLOWS_KEY + detect_store.file_key(detector, sheet), (sheet, flows)
                if len(windows) > 0:
                    # An odd factor, so that the heavy finest scale does not keep to one partition.
                    yield sheet.period * (len(detector.layers) | 1) + sheet.layer, (sheet, windows)

    return counts.map_in_pandas(classify)


def _propose(
    windows: Parcels[tuple[Sheet, Array]], shared: Broadcast[Detector], partitions: int
) -> Parcels[Any]:
    def propose(key: int, parts: list[tuple[Sheet, Array]]) -> Iterator[tuple[int, Any]]:
        sheet = parts[0][0]
        proposal = shared.value.propose([own for _, own in parts])
        yield key, (sheet, proposal)
        yield _FOR_DRIVER, (sheet, proposal.probes)

    return windows.map_groups(partitions, propose)


def _decide(
    proposals: Parcels[tuple[Sheet, Proposal]], shared: Broadcast[Detector], probes: Broadcast[Probes]
) -> Parcels[tuple[Sheet, Regions]]:
    def decide(
        parcels: Iterator[tuple[int, tuple[Sheet, Proposal]]],
    ) -> Iterator[tuple[int, tuple[Sheet, Regions]]]:
        for key, (sheet, proposal) in parcels:
            yield key, (sheet, shared.value.decide(proposal, probes.value.evidence_of(sheet)))

    return proposals.map(decide)
