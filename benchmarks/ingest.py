"""Time `ingest` on a simulated day in CSV, beside stock Spark's reading and sorting of the same file.

    python benchmarks/ingest.py --work DIR

Each program is timed from launch to exit. The day is simulated once, and kept in DIR.
"""

import argparse
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

JOB = Path(__file__).parents[1] / "jobs/ingest_trips.py"
STOCK = """
import sys
from pyspark.sql import SparkSession

schema = "trip_id string, vehicle_id string, time timestamp, lon double, lat double"
fixes = SparkSession.builder.getOrCreate().read.csv(sys.argv[1], schema, header=True, mode="FAILFAST")
trips = fixes.repartition("trip_id").sortWithinPartitions("trip_id", "time")
trips.write.format("noop").mode("append").save()
"""


def timed(*command):
    """The seconds and CPU-seconds that a command takes, and the most gigabytes that its processes hold."""
    start, cpu_s, peak = time.perf_counter(), {}, 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                cpu_s |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.1):
                    sys.exit(f"Failed: {' '.join(map(str, command))}")
                return time.perf_counter() - start, sum(cpu_s.values()), peak / 2**30


def ingest(source, output):
    shutil.rmtree(output, ignore_errors=True)
    return timed("spark-submit", JOB, "--input", source, "--output", output)


def one_vehicle(path, fixes=5_000_000):
    """Eight weeks of circling at 1 s, in shuffled rows."""
    ticks = np.random.default_rng(0).permutation(fixes)
    columns = {
        "time": 1_772_409_600 + ticks,
        "lon": np.cos(ticks / 500) / 20,
        "lat": 50 + np.sin(ticks / 500) / 20,
    }
    pq.write_table(pa.table({"vehicle_id": np.ones(fixes, np.int8), **columns}), path)
    return path


def main():
    flags = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    flags.add_argument("--work", type=Path, required=True, help="a folder with 5 GB to spare")
    flags.add_argument("--trips", default="180000", help="the default gives 30 million fixes")
    flags.add_argument("--one-vehicle", action="store_true", help="time one huge track instead")
    options = flags.parse_args()
    city, output, stock = (
        options.work / f"city-{options.trips}",
        options.work / "out",
        options.work / "stock.py",
    )
    options.work.mkdir(parents=True, exist_ok=True)
    if not city.exists() and not options.one_vehicle:
        timed("flowatlas", "simulate", "--output", city, "--trips", options.trips, "--format", "csv")
    stock.write_text(STOCK)
    small = one_vehicle(options.work / "small.parquet", 1000)
    timed("flowatlas", "inspect", "--input", small)  # compiles the kernels

    if options.one_vehicle:
        seconds, cpu_s, gigabytes = ingest(one_vehicle(options.work / "one.parquet"), output)
        print(f"one vehicle of 5 million fixes: {seconds:.1f} s, {cpu_s:.1f} CPU-s, {gigabytes:.1f} GB")
        return
    results = {
        "stock Spark, read and sort": timed("spark-submit", stock, city / "fixes"),
        "ingest": ingest(city / "fixes", output),
        "inspect": timed("flowatlas", "inspect", "--input", city / "fixes"),
    }
    stock_s, stock_cpu_s, _ = next(iter(results.values()))
    for name, (seconds, cpu_s, gigabytes) in results.items():
        times = f"{seconds:6.1f} s {seconds / stock_s:5.2f}x {cpu_s:6.1f} CPU-s {cpu_s / stock_cpu_s:5.2f}x"
        print(f"{name:28} {times} {gigabytes:5.1f} GB")


if __name__ == "__main__":
    main()
