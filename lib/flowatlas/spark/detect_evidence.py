"""Measuring probes against the trips, on Spark.

The probes go to the trips, and the passes that those make are shuffled by probe: probe `i` of a layer is
number `i // partitions` in partition `i % partitions`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import SparkSession

from flowatlas.arrays import Array
from flowatlas.patterns import followers, rows
from flowatlas.patterns.detector import Detector, Probes, Sheet
from flowatlas.patterns.evidence import by_window
from flowatlas.patterns.regions import PUBLISHED, Regions
from flowatlas.spark.detect_store import file_key
from flowatlas.spark.intake import LoadedTrips
from flowatlas.spark.parcels import Parcels
from flowatlas.trips.trips import Trips

type Passes = tuple[int, Array, pa.Table | None]  # a layer, passes in it, and whose they are


def measure(spark: SparkSession, trips: LoadedTrips, shared: Broadcast[Detector], probes: Probes) -> None:
    """Fill in the evidence of each probe."""
    windows, partitions = spark.sparkContext.broadcast(probes.windows), trips.partitions

    def judge(key: int, parts: list[Passes]) -> Iterator[tuple[int, tuple[int, int, Array]]]:
        for layer, passes, _ in _by_layer(parts):
            yield key, (key, layer, shared.value.judge(windows.value[layer][key::partitions], passes)[0])

    for key, layer, evidence in (
        _passes(spark, trips, shared, probes.windows, False).map_groups(partitions, judge).collect()
    ):
        probes.evidence[layer][key::partitions] = evidence


def find_followers(
    spark: SparkSession,
    trips: LoadedTrips,
    shared: Broadcast[Detector],
    regions: Parcels[tuple[Sheet, Regions]],
    wanted: Sequence[str],
) -> Parcels[pa.Table]:
    """Rows of `followers`, keyed by file."""

    def cores(
        parcels: Iterator[tuple[int, tuple[Sheet, Regions]]],
    ) -> Iterator[tuple[int, tuple[Sheet, Array]]]:
        return ((key, (sheet, own.cores[own.reasons == PUBLISHED])) for key, (sheet, own) in parcels)

    chosen = followers.choose(shared.value, regions.map(cores).collect(), wanted)
    windows, ids = spark.sparkContext.broadcast(chosen.cores), spark.sparkContext.broadcast(chosen.ids)
    partitions = trips.partitions

    def judge(key: int, parts: list[Passes]) -> Iterator[tuple[int, pa.Table]]:
        for layer, passes, who in _by_layer(parts):
            own, names = windows.value[layer][key::partitions], ids.value[layer][key::partitions]
            follows = shared.value.judge(own, passes)[1]
            files = np.array([file_key(shared.value, Sheet(layer, period)) for period in own["period"]])
            for file in np.unique(files).tolist():
                yield (
                    file,
                    rows.follower_rows(names, passes, who, follows & (files[passes["window"]] == file)),
                )

    return _passes(spark, trips, shared, chosen.cores, True).map_groups(partitions, judge)


def _passes(
    spark: SparkSession,
    trips: LoadedTrips,
    shared: Broadcast[Detector],
    windows: dict[int, Array],
    named: bool,
) -> Parcels[Passes]:
    finders, partitions = spark.sparkContext.broadcast(shared.value.finders(windows)), trips.partitions

    def find(parcels: Iterator[tuple[int, Trips]]) -> Iterator[tuple[int, Passes]]:
        for _, all_trips in parcels:
            own, tracks = shared.value.project(all_trips)
            for layer, passes, owners in shared.value.passes(own, tracks, finders.value):
                passes["window"], target = np.divmod(passes["window"], partitions)
                order, offsets = by_window(target, partitions)
                for key in np.flatnonzero(np.diff(offsets)).tolist():
                    chosen = order[offsets[key] : offsets[key + 1]]
                    yield (
                        key,
                        (layer, passes.take(chosen), rows.travellers(own, owners[chosen]) if named else None),
                    )

    return trips.parcels.map(find)


def _by_layer(parts: list[Passes]) -> Iterator[Passes]:
    grouped: dict[int, list[Any]] = defaultdict(list)
    for layer, *rest in parts:
        grouped[layer].append(rest)
    for layer, own in grouped.items():
        passes, who = zip(*own, strict=True)
        yield (
            layer,
            np.concatenate(passes, dtype=passes[0].dtype),
            None if who[0] is None else pa.concat_tables(who),
        )
