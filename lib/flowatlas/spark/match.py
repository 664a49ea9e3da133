"""The pipeline of `match`: trips and roads in, and routes with counts of links and turns out."""

import atexit
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pyspark import SparkFiles
from pyspark.sql import SparkSession

from flowatlas import folder, periods
from flowatlas.arrays import run_offsets
from flowatlas.errors import require
from flowatlas.period_settings import PeriodSettings
from flowatlas.report import Report, say
from flowatlas.roads import days
from flowatlas.roads.cautions import cautions, describe, mostly_unmatched
from flowatlas.roads.network import Network
from flowatlas.roads.reading import read_network
from flowatlas.roads.routes import STATUSES, MatchedTrips
from flowatlas.roads.settings import MatchSettings
from flowatlas.settings import Settings
from flowatlas.spark.intake import load_trips
from flowatlas.spark.match_store import Store
from flowatlas.spark.parcels import Parcels
from flowatlas.spark.session import spark_session
from flowatlas.trips.trips import Trips

_FOR_DRIVER = -1
_BATCH_FIXES = 2_000_000


def run(inputs: Sequence[str], roads: str, output: str, settings: Settings, snap: bool, force: bool) -> None:
    """Match the trips in `inputs`, and store the tables under `output`."""
    report = Report("match", settings)
    with report.stage("preparing the roads"):
        network = read_network(roads, settings.match)
    say(describe(network))
    with spark_session("match") as spark:
        shared = SharedNetwork.send(spark, network)
        trips = load_trips(spark, inputs, settings, report, output, keep_empty=True)
        timezone, fixes = trips.summary.timezone, days.fixes_by_date(trips.summary, settings.read)
        skip = () if force else folder.fuller_days(output, "routes", ["routes"], fixes, report.warn)
        [dates] = periods.calendar(PeriodSettings(("day",)), list(fixes), timezone, skip)
        calendar = periods.calendar(settings.period, list(fixes), timezone, skip)
        store = Store.plan(output, dates, calendar, fixes, snap, trips.partitions)

        with report.stage("matching"):
            found = _match(trips.parcels, shared, settings.match, store).persist()
            statuses: Counter[str] = sum(found.where(_FOR_DRIVER).collect(), Counter())
        trips.unpersist()
        for caution in cautions(network, statuses):
            report.warn(caution)
        require(
            force or not (mostly_unmatched(statuses) and store.replaces_routes()),
            "The stored routes stay, because most trips are unmatched now. --force replaces them.",
        )
        with report.stage("writing tables"):
            folder.remember(output, timezone=timezone)
            rows_out = store.write(found, shared.open)
        found.unpersist()

    report.facts |= {
        "roads": {"path": roads, "edges": len(network.edge_ids), "faults": network.faults},
        "statuses": {status: statuses[status] for status in STATUSES},
        "rows_out": rows_out,
    }
    report.write(output)
    say(f"{statuses.total():,} trips: {', '.join(f'{statuses[name]:,} {name}' for name in STATUSES)}.")


@dataclass(frozen=True)
class SharedNetwork:
    """A network's arrays as files that Spark gives each executor once.

    All of an executor's Python workers map the same files, where each would unpickle its own broadcast.
    """

    file_names: dict[str, str]

    @staticmethod
    def send(spark: SparkSession, network: Network) -> SharedNetwork:
        """Offer the network to every executor, present or future."""
        scratch = Path(tempfile.mkdtemp(prefix="flowatlas-roads-"))
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        names = {}
        for name, values in network.to_arrays().items():
            names[name] = f"{scratch.name}-{name}.npy"
            np.save(scratch / names[name], values)
            spark.sparkContext.addFile((scratch / names[name]).as_uri())
        return SharedNetwork(names)

    def open(self) -> Network:
        """The network, on an executor."""
        # Copy-on-write, because Numba would compile everything again for read-only arrays.
        mapped = {
            name: np.load(SparkFiles.get(file), mmap_mode="c") for name, file in self.file_names.items()
        }
        return Network.from_arrays({name: np.asarray(values) for name, values in mapped.items()})


def _match(
    trips: Parcels[Trips], shared: SharedNetwork, settings: MatchSettings, store: Store
) -> Parcels[Any]:
    """Rows and tallies, keyed for `store`; and for the driver, how many trips have each status."""

    def match(parcels: Iterator[tuple[int, Trips]]) -> Iterator[tuple[int, Any]]:
        network = shared.open()
        for _, own in parcels:
            for batch in np.split(np.arange(len(own)), run_offsets(own.offsets[:-1] // _BATCH_FIXES)[1:-1]):
                for key, rows in store.parcels(MatchedTrips.of(network, own.take(batch), settings)):
                    yield key, rows
                    if "status" in rows.column_names:
                        yield _FOR_DRIVER, Counter(rows["status"].to_pylist())

    return trips.map(match)
