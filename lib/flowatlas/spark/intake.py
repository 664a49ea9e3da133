"""The intake on Spark: executors read ranges of bytes, and one shuffle brings each vehicle together."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from flowatlas import folder
from flowatlas.errors import require
from flowatlas.report import Report, say
from flowatlas.settings import Settings
from flowatlas.spark.parcels import Parcels, user_errors
from flowatlas.trips import intake, pieces
from flowatlas.trips.fixes import Fixes
from flowatlas.trips.homes import by_home
from flowatlas.trips.settings import CleanSettings, ReadSettings
from flowatlas.trips.sources import find_files
from flowatlas.trips.summary import Summary, Tally
from flowatlas.trips.trips import Trips

MAX_PARTITION_FIXES = 8_000_000

_PARTITION_FIXES = 1_700_000
_TASK_FIXES = 4_000_000
_TRIPS, _TALLY = 0, 1


@dataclass(frozen=True)
class LoadedTrips:
    """Clean trips on the executors: one parcel in each partition, with all the trips of its vehicles."""

    parcels: Parcels[Trips]
    partitions: int
    summary: Summary
    _persisted: Parcels[Any]

    def unpersist(self) -> None:
        """Free the executors' copy of the trips."""
        self._persisted.unpersist()


@dataclass(frozen=True)
class _Census:
    """What one reading task tells every partition, so that all read their clocks alike."""

    tally: Tally


def load_trips(
    spark: SparkSession,
    inputs: Sequence[str],
    settings: Settings,
    report: Report,
    output: str | None,
    *,
    keep_empty: bool = False,
) -> LoadedTrips:
    """Read, clean and cut the input in one Spark job, and add what was found to the report.

    With `keep_empty`, each trip that the input names has a row, however few fixes it has or keeps.
    """
    read, cores = settings.read, spark.sparkContext.defaultParallelism
    if output:
        read = dataclasses.replace(read, timezone=folder.settle(output, "timezone", read.timezone))
    with report.stage("reading and cleaning"), user_errors():
        tally = Tally()
        found = find_files(inputs, read.format, tally.passed_over)
        fixes = pieces.estimate_fixes(found, read)
        total = sum(fixes.values())
        partitions = settings.spark.partitions or _rounds(total / _PARTITION_FIXES, cores)
        tasks = pieces.plan_tasks(found, fixes, _rounds(total / _TASK_FIXES, cores))
        parcels = (
            Parcels.spread(spark, tasks, partial(_read, read, partitions))
            .shuffle(partitions)
            .map(partial(_assemble, read, settings.clean, keep_empty))
            .persist()
        )
        summary = intake.summarise(Tally.total([tally, *parcels.where(_TALLY).collect()]), read)
    report.facts["input"] = {"files": len(found), **summary.facts()}
    say(f"{summary.zones()}\n{summary.balance()}")
    for warning in summary.warnings:
        report.warn(warning)
    return LoadedTrips(parcels.where(_TRIPS), partitions, summary, parcels)


def _rounds(tasks: float, cores: int) -> int:
    """At least this many tasks, in full rounds of the cores."""
    return max(math.ceil(tasks / cores), 1) * cores


def _read(read: ReadSettings, partitions: int, task: list[pieces.Piece]) -> Iterator[tuple[int, Any]]:
    tally = Tally()
    for part in pieces.read_pieces(task, read, tally):
        yield from by_home(part, partitions)
    census = _Census(tally.census())
    yield from ((partition, census) for partition in range(partitions))
    yield 0, tally


def _assemble(
    read: ReadSettings, clean: CleanSettings, keep_empty: bool, parcels: Iterator[tuple[int, Any]]
) -> Iterator[tuple[int, Any]]:
    parts: list[Fixes | Trips] = []
    censuses, tallies, size = [], [], 0
    for _, value in parcels:
        if isinstance(value, _Census):
            censuses.append(value.tally)
        elif isinstance(value, Tally):
            tallies.append(value)
        else:
            parts.append(value)
            size += len(value.time_us)
            require(
                size <= MAX_PARTITION_FIXES,
                f"One vehicle or partition is over the limit of {MAX_PARTITION_FIXES:,} fixes. "
                "Check the ids with flowatlas inspect, raise spark.partitions, or read fewer files.",
            )
    tally = Tally.total(tallies)
    yield _TRIPS, intake.assemble(parts, Tally.total(censuses), read, clean, keep_empty, tally)
    yield _TALLY, tally
