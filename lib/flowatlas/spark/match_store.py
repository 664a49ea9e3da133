"""Storing the tables of `match`: one file for each table, date and name of period."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from flowatlas import files, tables
from flowatlas.arrays import Ints, run_offsets
from flowatlas.periods import Periods
from flowatlas.roads import counts, days, routes
from flowatlas.roads.network import Network
from flowatlas.roads.routes import MatchedTrips
from flowatlas.roads.settings import MatchSettings
from flowatlas.spark.parcels import Parcels
from flowatlas.trips.trips import Trips

# A file is written a slot at a time, so that no task holds a whole day. A slot is an hour of trips by their
# start, or one period of counts.
_SLOTS = 512
_HOUR_US = 3_600_000_000


@dataclass(frozen=True)
class _File:
    table: str
    path: str
    periods: Periods
    first: int  # the first of the periods that it holds
    fixes: int  # that the run has for them


@dataclass(frozen=True)
class Store:
    """The files that a run replaces. A parcel's key names its file, its slot and the task that writes it."""

    files: list[_File]
    stale: list[str]
    partitions: int

    @staticmethod
    def plan(
        output: str,
        dates: Periods,
        calendar: Sequence[Periods],
        fixes: dict[dt.date, int],
        snap: bool,
        partitions: int,
    ) -> Store:
        """Routes, and with `snap` their fixes, for each of `dates`; and counts for each of `calendar`."""
        planned, stale = [], []
        for table in routes.ORDER:
            for first, date in enumerate(dates.dates):
                path = tables.location(output, table, date, table)
                if snap or table == "routes":
                    planned.append(_File(table, path, dates, first, fixes[date]))
                else:  # the snapped fixes of an earlier run would contradict the new routes
                    stale.append(path)
        for table in counts.COUNTS:
            for periods in calendar:
                for date in dict.fromkeys(periods.dates):
                    own = sum(fixes.values()) if periods.name == "all" else fixes[date]
                    path = periods.location(output, table, date)
                    planned.append(_File(table, path, periods, periods.dates.index(date), own))
        return Store(planned, stale, min(partitions, len(planned)))

    def replaces_routes(self) -> bool:
        """Whether routes are stored already for one of the dates."""
        return any(files.exists(file.path) for file in self.files if file.table == "routes")

    def parcels(self, matched: MatchedTrips) -> Iterator[tuple[int, pa.Table]]:
        """The rows and tallies of some trips, split by file and slot."""
        for _, own in groupby(enumerate(self.files), lambda pair: (pair[1].table, pair[1].periods.name)):
            numbers, group = zip(*own, strict=True)
            table, periods = group[0].table, group[0].periods
            firsts = np.array([file.first for file in group])
            rows = _parts(group[0], matched)
            if table in counts.COUNTS:
                period = rows["period"].to_numpy()
                file = np.searchsorted(firsts, period, side="right") - 1
                slot = period - firsts[file]
            else:
                start_us = days.start_times(matched.trips, periods)
                if table == "snapped":
                    start_us = np.repeat(start_us, matched.trips.lengths)
                file = periods.index_of(start_us)
                slot = (start_us - periods.start_us[file]) // _HOUR_US
            yield from _split(rows, np.where(file >= 0, self._key(numbers[0] + file, slot), -1))

    def _key(self, file: Ints, slot: Ints) -> Ints:
        return (file * _SLOTS + slot) * self.partitions + file % self.partitions

    def write(self, found: Parcels[pa.Table], open_network: Callable[[], Network]) -> dict[str, int]:
        """Replace every file of the run, even where it has no row now. Returns each table's rows."""

        def write(parcels: Iterator[tuple[int, pa.Table]]) -> Iterator[tuple[int, tuple[int, int]]]:
            network = open_network()
            for number, own in groupby(parcels, lambda parcel: parcel[0] // self.partitions // _SLOTS):
                slots = ([rows for _, rows in slot] for _, slot in groupby(own, itemgetter(0)))
                yield number, (number, _replace(self.files[number], slots, network))

        written = dict(found.where(0, 1 << 62).shuffle(self.partitions).sorted().map(write).collect())
        totals: Counter[str] = Counter()
        for number, file in enumerate(self.files):
            totals[file.table] += written[number] if number in written else _replace(file, [], open_network())
        for path in self.stale:
            files.remove(path)
        return dict(totals)


def _parts(file: _File, matched: MatchedTrips) -> pa.Table:
    """What some trips add to all the files of one kind."""
    if file.table in counts.COUNTS:
        return counts.COUNTS[file.table][0](matched, file.periods)
    return routes.snapped_rows(matched) if file.table == "snapped" else routes.route_rows(matched)


def _split(rows: pa.Table, keys: Ints) -> Iterator[tuple[int, pa.Table]]:
    """The rows with each key. Those with a negative one belong to a day outside the run."""
    order = np.argsort(keys, kind="stable")
    for chosen in np.split(order, run_offsets(keys[order])[1:-1]):
        if len(chosen) and keys[chosen[0]] >= 0:
            yield int(keys[chosen[0]]), rows.take(chosen)


def _replace(file: _File, slots: Iterable[list[pa.Table]], network: Network) -> int:
    def rows_of(parts: list[pa.Table]) -> pa.Table:
        if file.table in counts.COUNTS:
            return counts.COUNTS[file.table][1](counts.total(parts), network, file.periods)
        return pa.concat_tables(parts).sort_by(routes.ORDER[file.table])

    no_trips = MatchedTrips.of(network, Trips.empty(), MatchSettings())
    count, schema = 0, rows_of([_parts(file, no_trips)]).schema
    with tables.writing(file.path, schema, {"fixes": file.fixes}) as writer:
        for rows in map(rows_of, slots):
            writer.write_table(rows)
            count += len(rows)
    return count
