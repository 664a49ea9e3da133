"""How matching grows: with the fixes of a simulated day on two cores, and with the size of the network."""

import argparse
import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from flowatlas.roads.edges import Lines, Roads
from flowatlas.roads.matcher import match_fixes
from flowatlas.roads.network import prepare
from flowatlas.roads.settings import MatchSettings

BIN = Path(sys.executable).parent
JOB = Path(__file__).parents[1] / "jobs/match_junctions.py"


def watch(command):
    """Seconds from launch to exit, and the peak memory of all the command's processes together, in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.25)
    if process.returncode:
        sys.exit(f"{command[0]} failed.")
    return time.perf_counter() - start, peak / 1e9


def time_day(city):
    with tempfile.TemporaryDirectory() as output:
        paths = ["--input", city / "fixes", "--roads", city / "roads.csv", "--output", output]
        seconds, peak_gb = watch([BIN / "spark-submit", "--master", "local[2]", JOB, *paths])
        report = json.loads(next(Path(output, "reports").iterdir()).read_text())
    fixes = report["input"]["fixes_read"]
    print(f"{fixes:,} fixes: {seconds:.0f} s, {peak_gb:.1f} GB. {report['seconds']} {report['statuses']}")


def time_network(side):
    """A two-way grid of `side` by `side` junctions, 0.002 degrees apart, and drives along its rows."""
    node = np.arange(side * side).reshape(side, side)
    source, target = np.append(node[:, :-1], node[:-1]), np.append(node[:, 1:], node[1:])
    points = 0.002 * np.column_stack(np.divmod(np.column_stack([source, target]).ravel(), side)[::-1]) + [
        10,
        45,
    ]
    both = np.ones(len(source), bool)
    lines = Lines(np.arange(len(source)), source, target, 2 * np.arange(len(source) + 1), points, both, both)
    start = time.process_time()
    network = prepare(Roads(lines))
    prepare_s, peak_gb = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    random, trips, step = np.random.default_rng(0), 10_000, np.arange(50)
    column, row = random.integers(side - len(step), size=(2, trips, 1))
    lon, lat = (
        random.normal(at, 0.00005, (trips, len(step))).ravel()
        for at in (10 + 0.002 * (column + 0.9 * step), 45 + 0.002 * row)
    )
    fixes = np.arange(trips + 1) * len(step), np.tile(step, trips) * 15_000_000, lon, lat
    match_fixes(network.graph, fixes[0][:2], *fixes[1:], MatchSettings())  # loads the kernels
    start = time.process_time()
    match_fixes(network.graph, *fixes, MatchSettings())
    rate, size_mb = (
        len(lon) / (time.process_time() - start),
        sum(a.nbytes for a in network.to_arrays().values()) / 1e6,
    )
    print(
        f"{len(network.edge_ids):,} edges: prepared in {prepare_s:.1f} CPU-s and {peak_gb:.1f} GB, "
        f"{size_mb:.0f} MB to send, {rate:,.0f} fixes per CPU-second"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cities", type=Path, nargs="+", default=[], help="outputs of flowatlas simulate")
    parser.add_argument("--grids", type=int, nargs="+", default=[], help="junctions along a side, from 51")
    flags = parser.parse_args()
    for city in flags.cities:
        time_day(city)
    for side in flags.grids:
        time_network(side)


if __name__ == "__main__":
    main()
