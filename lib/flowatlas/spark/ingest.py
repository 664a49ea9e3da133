"""The `ingest` job: raw GPS into the stored `trips` table."""

import contextlib
import datetime as dt
import math
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from flowatlas import files, folder
from flowatlas.arrays import Ints, run_offsets
from flowatlas.errors import require
from flowatlas.report import Report, say
from flowatlas.settings import Settings
from flowatlas.spark.intake import LoadedTrips, load_trips
from flowatlas.spark.parcels import Parcels
from flowatlas.trips import pieces, stored
from flowatlas.trips.clocks import QUARTER_HOUR_US, day_start_us, local_days
from flowatlas.trips.homes import by_home
from flowatlas.trips.late import merge
from flowatlas.trips.settings import CleanSettings, ReadSettings
from flowatlas.trips.summary import Summary, Tally
from flowatlas.trips.trips import Trips

_REACH_US = 12 * 3600 * 1_000_000  # a stored trip that ends or starts this near to new fixes may be continued
_DAYS_PER_TASK = 100  # a task keeps a file open for each of its days
_TASK_FIXES = 4_000_000


@dataclass(frozen=True)
class _Plan:
    """What the executors need to know of one run."""

    days: list[dt.date]  # that may be written; a parcel's key is a position in this list
    replaced: list[dt.date]
    timezone: str
    animals: bool
    clean: CleanSettings
    staging: str

    def keys(self, time_us: Ints) -> Ints:
        return np.searchsorted(np.array(self.days, "datetime64[D]"), local_days(time_us, self.timezone))

    def staged(self, day: dt.date) -> str:
        return f"{self.staging}/{day}.parquet"


def ingest(
    spark: SparkSession, inputs: Sequence[str], output: str, settings: Settings, replace: bool
) -> None:
    """Add the input's trips to `output/trips`. With `replace`, the days of `--from` and `--to` start afresh.

    1. Read, clean and cut the input.
    2. Read the stored days near it, and join the trips that it repeats or continues.
    3. Let the executors write each day to a hidden folder.
    4. Rename the days that changed into place, the earliest first.
    """
    report, output = Report("ingest", settings), files.absolute(output)
    loaded = load_trips(spark, inputs, settings, report, output)
    summary = loaded.summary
    summary.require_trips()
    before = stored.list_days(output)
    first, last = settings.read.days
    replaced = [day for day in before if replace and first <= day <= last]
    new_days, near = _days_near(summary, output, [day for day in before if day not in replaced])
    plan = _Plan(
        days=sorted({*new_days, *near, *replaced}),
        replaced=replaced,
        timezone=summary.timezone,
        animals=summary.animals,
        clean=settings.clean,
        staging=f"{output}/{stored.TABLE}/_staging-{uuid.uuid4().hex}",
    )
    files.make_folder(plan.staging)
    try:
        with report.stage("storing"):
            written = _write_days(
                spark, loaded, {stored.day_file(output, day): before[day][0] for day in near}, plan
            )
            folder.settle(output, "timezone", summary.timezone)
            folder.remember(output, timezone=summary.timezone)
            changed = _publish(output, plan, written, before)
    finally:
        files.remove(plan.staging)
        loaded.unpersist()

    added = sum(counts["added"] for counts in written.values())
    report.facts["stored"] = {
        "fixes_added": added,
        "fixes_already_stored": summary.fixes_kept - added,
        "days": {str(day): {what: written[day][what] for what in ("trips", "fixes")} for day in changed},
    }
    report.write(output)
    span = f", from {changed[0]} to {changed[-1]}" if changed else ""
    say(f"Added {added:,} fixes to {output}/{stored.TABLE}. Days written: {len(changed):,}{span}.")


def _days_near(summary: Summary, output: str, days: list[dt.date]) -> tuple[list[dt.date], list[dt.date]]:
    """The days of the new fixes, and the stored days whose trips these may replace or continue."""
    times_us = np.array(list(summary.fixes_by_quarter_hour), np.int64) * QUARTER_HOUR_US
    new_days = np.unique(local_days(times_us, summary.timezone)).tolist()
    near = []
    for day in days:
        first_us = day_start_us(day, summary.timezone) - _REACH_US
        following = times_us[np.searchsorted(times_us, first_us) :]
        if len(following) and (
            day in new_days
            or stored.fixes_within(stored.day_file(output, day), following[0] - _REACH_US, 1 << 62)
        ):
            near.append(day)
    return new_days, near


def _write_days(
    spark: SparkSession, loaded: LoadedTrips, near: dict[str, int], plan: _Plan
) -> dict[dt.date, Counter[str]]:
    """Write the plan's days to the staging folder, and count what each holds and gained."""
    cores = spark.sparkContext.defaultParallelism
    fixes = pieces.estimate_fixes(near, ReadSettings())
    total = loaded.summary.fixes_kept + sum(fixes.values())
    parcels: Parcels[Any] = loaded.parcels
    if near:
        partitions = math.ceil(
            loaded.partitions * min(total / loaded.summary.fixes_kept, 2) + total / _TASK_FIXES
        )
        tasks = pieces.plan_tasks(near, fixes, math.ceil(total / _TASK_FIXES))
        old = Parcels.spread(spark, tasks, partial(_read_stored, partitions))
        new = parcels.map(lambda pairs: (pair for _, trips in pairs for pair in by_home(trips, partitions)))
        parcels = Parcels(old.frame.union(new.frame)).shuffle(partitions)
    writers = min(len(plan.days), math.ceil(max(cores, total / _TASK_FIXES, len(plan.days) / _DAYS_PER_TASK)))
    counts = parcels.map(partial(_merge_by_day, plan)).shuffle(writers).map(partial(_write, plan)).collect()
    return {day: Counter() for day in plan.days} | dict(counts)


@dataclass(frozen=True)
class _Stored:
    trips: Any


def _read_stored(partitions: int, task: list[pieces.Piece]) -> Iterator[tuple[int, _Stored]]:
    for trips in pieces.read_pieces(task, ReadSettings(), Tally()):
        yield from ((home, _Stored(part)) for home, part in by_home(trips, partitions))


def _merge_by_day(plan: _Plan, parcels: Iterator[tuple[int, Trips | _Stored]]) -> Iterator[tuple[int, Any]]:
    values = [value for _, value in parcels]
    old = Trips.concat([Trips.empty(), *(value.trips for value in values if isinstance(value, _Stored))])
    new = Trips.concat([value for value in values if isinstance(value, Trips)] or [Trips.empty()])
    del values
    trips, changed_us = merge(old, new, plan.clean)
    added = len(trips.time_us) - len(old.time_us)
    for key in np.unique(plan.keys(changed_us)).tolist():
        yield key, Counter(changed=1, added=added)
        added = 0
    # Trips that run past midnight get row groups of their own, so that the next day reads only those.
    first_day, last_day = map(plan.keys, trips.spans_us())
    groups = 2 * first_day + (last_day > first_day)
    order = np.argsort(groups, kind="stable")
    for chosen in np.split(order, run_offsets(groups[order])[1:-1]) if len(order) else []:
        yield int(first_day[chosen[0]]), trips.take(chosen)


def _write(
    plan: _Plan, parcels: Iterator[tuple[int, Any]]
) -> Iterator[tuple[int, tuple[dt.date, Counter[str]]]]:
    counts: dict[int, Counter[str]] = {}
    with contextlib.ExitStack() as stack:
        writers = {}
        for key, value in parcels:
            if isinstance(value, Trips):
                if key not in writers:
                    day = stored.writing_day(plan.staged(plan.days[key]), plan.timezone, plan.animals)
                    writers[key] = stack.enter_context(day)
                writers[key].write_table(stored.as_table(value))
                value = Counter(trips=len(value), fixes=len(value.time_us))
            counts.setdefault(key, Counter()).update(value)
    yield from ((key, (plan.days[key], own)) for key, own in counts.items())


def _publish(
    output: str, plan: _Plan, written: dict[dt.date, Counter[str]], before: dict[dt.date, tuple[int, int]]
) -> list[dt.date]:
    """Put the changed days in place. A trip only ever moves to an earlier day, so a crash here loses none."""
    changed = [day for day in plan.days if written[day]["changed"] or day in plan.replaced]
    now = stored.list_days(output)
    for day in changed:
        require(
            now.get(day) == before.get(day),
            f"Another run stored trips of {day} in {output} meanwhile. This one stored none: run it again.",
        )
    for day in changed:
        path = stored.day_file(output, day)
        if written[day]["trips"]:
            files.move(plan.staged(day), path)
        else:
            files.remove(path.rpartition("/")[0])
    return changed
