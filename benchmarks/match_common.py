"""What the matching benchmarks share: their flags, and running fastmm on the same edges and fixes."""

import argparse
import json
import os
import pickle
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np

from flowatlas.trips.projection import Projection


def parser(description):
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--data", type=Path, default=Path("../shared/data"), help="the public data sets")
    flags.add_argument(
        "--peer", metavar="PYTHON", help="a Python that has fastmm; without it, flowatlas runs alone"
    )
    return flags


def run_fastmm(python, network, trips, reach_m, options):
    """Match `trips`, each an array of (lon, lat, seconds), once with each of `options`, on one thread."""
    points = network.graph.points
    projection = Projection.utm_at(points["lon"][0], points["lat"][0])

    def metres(lon, lat, *rest):
        return list(
            map(tuple, np.column_stack([*projection.to_metres(lon.copy(), lat.copy()), *rest]).tolist())
        )

    places = metres(points["lon"], points["lat"])
    lines = (places[first:end] for first, end in pairwise(network.graph.first_point))
    job = {
        "edges": list(zip(network.source.tolist(), network.target.tolist(), lines, strict=True)),
        "trips": [metres(*trip.T) for trip in trips],
        "reach_m": reach_m,
        "options": options,
    }
    with tempfile.NamedTemporaryFile() as answer:
        subprocess.run(
            [python, Path(__file__).with_name("match_peer.py"), answer.name],
            input=pickle.dumps(job, protocol=5),
            stdout=subprocess.DEVNULL,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            check=True,
        )
        return json.load(answer)
