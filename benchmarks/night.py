"""A default night of 30 million fixes, from launch to exit, beside stock Spark only sorting them."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
SUBMIT = ["spark-submit", "--master", "local[2]", "--conf", "spark.driver.host=127.0.0.1"]
SORT = """
import sys
from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()
fixes = spark.read.parquet(sys.argv[1])
in_order = fixes.repartition("trip_id").sortWithinPartitions("trip_id", "time")
in_order.write.format("noop").mode("overwrite").save()
"""


def timed(*command):
    """The seconds that a command takes, and the most memory that it and its children hold at once, in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(word) for word in command])
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(
                peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)])
            )
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--city", type=Path, default="out/night", help="simulated there, if it is missing")
    parser.add_argument("--rounds", type=int, default=1)
    flags = parser.parse_args()
    if not flags.city.exists():
        subprocess.run(["flowatlas", "simulate", "--output", flags.city, "--trips", "180000"], check=True)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "sort.py").write_text(SORT)
        # Numba compiles the kernels once for an installation, so a small run does that first.
        subprocess.run(
            ["flowatlas", "simulate", "--output", scratch / "small", "--trips", "2000"], check=True
        )
        detect = [*SUBMIT, ROOT / "jobs/detect_rdmp.py", "--output", scratch / "out", "--input"]
        timed(*detect, scratch / "small/fixes")
        results = []
        for _ in range(flags.rounds):
            shutil.rmtree(scratch / "out")
            sort_s, _ = timed(*SUBMIT, scratch / "sort.py", flags.city / "fixes")
            job_s, job_gb = timed(*detect, flags.city / "fixes")
            report = json.loads(next(scratch.glob("out/reports/*.json")).read_text())
            results.append(
                f"{report['input']['fixes_read']:,} fixes: stock sort {sort_s:.1f} s, detect {job_s:.1f} s "
                f"({job_s / sort_s:.2f}x) in {job_gb:.1f} GB\n  {report['seconds']}\n  {report['rows_out']}, "
                f"map.html {(scratch / 'out/map.html').stat().st_size / 1e6:.1f} MB"
            )
    print("\n".join(results))


if __name__ == "__main__":
    main()
