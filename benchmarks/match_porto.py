"""Porto's taxi trips as published, with no cleaning: preparation, speed, and how many come out whole."""

import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
lazy import pandas as pd
lazy import shapely

from flowatlas.arrays import offsets_of
from flowatlas.roads.reading import read_network
from flowatlas.roads.settings import MatchSettings
from flowatlas.trips.projection import Projection
from match_common import parser, run_fastmm
lazy from flowatlas.roads.matcher import match_fixes

INTERVAL_S = 15
NEAR_M = 50
IMPOSSIBLE_M = MatchSettings.max_speed_mps * INTERVAL_S
PEER_REACH_M = 3000
PEER_OPTIONS = {"max_candidates": 8, "candidate_search_radius": 50, "gps_error": 20, "reverse_tolerance": 30}


def preparation(path):
    """CPU-seconds and peak megabytes of a new process that reads and prepares the roads, imports included."""
    read_network(path)
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def wholly_near(network, offsets, lon, lat):
    projection, graph = Projection.utm_at(lon[0], lat[0]), network.graph
    edge = np.repeat(np.arange(len(graph.edges)), np.diff(graph.first_point))
    lines = shapely.linestrings(
        *projection.to_metres(graph.points["lon"].copy(), graph.points["lat"].copy()), indices=edge
    )
    is_far = np.ones(len(lon), bool)
    is_far[
        shapely.STRtree(lines).query(shapely.points(*projection.to_metres(lon, lat)), "dwithin", NEAR_M)[0]
    ] = False
    return per_trip(is_far, offsets) == 0


def per_trip(values, offsets):
    return np.diff(offsets_of(values)[offsets])


def ours(network, offsets, lon, lat, seconds, settings):
    """CPU-seconds; then for each trip: one piece, every fix, and whether it has an impossible step."""
    match_fixes(network.graph, offsets[:2], seconds * 1e6, lon, lat, settings)  # loads the kernels
    start = time.process_time()
    matches = match_fixes(network.graph, offsets, seconds * 1e6, lon, lat, settings)
    spent = time.process_time() - start
    one_piece = np.bincount(matches.pieces["trip"], minlength=len(offsets) - 1) == 1
    driven_m = (
        matches.legs["start_m"][matches.leg_of_fix]
        + matches.along_m
        - matches.legs["from_m"][matches.leg_of_fix]
    )
    too_fast = np.diff(driven_m, prepend=0) > IMPOSSIBLE_M
    too_fast[matches.pieces["first_fix"]] = False
    whole = one_piece & (per_trip(matches.leg_of_fix < 0, offsets) == 0)
    return spent, one_piece, whole, per_trip(too_fast, offsets) > 0


def main():
    flags = parser(__doc__).parse_args()
    roads = flags.data / "porto/roads.osm.pbf"
    for _ in range(2):  # the first may have to compile
        with ProcessPoolExecutor(1) as fresh:
            prepare_s, prepare_mb = fresh.submit(preparation, roads).result()
    print(f"flowatlas prepares the network in {prepare_s:.1f} CPU-s and {prepare_mb:.0f} MB")

    lines = pd.read_csv(flags.data / "porto/train_head.csv.gz").POLYLINE.map(json.loads)
    trips = [np.column_stack([line, np.arange(len(line)) * INTERVAL_S]) for line in lines if line]
    offsets, (lon, lat, seconds) = offsets_of([len(trip) for trip in trips]), np.concatenate(trips).T.copy()
    network = read_network(roads)
    near = wholly_near(network, offsets, lon, lat)
    steps_m = np.hypot(*np.diff(Projection.utm_at(lon[0], lat[0]).to_metres(lon, lat), prepend=0)) * (
        seconds > 0
    )
    jumps = per_trip(steps_m > IMPOSSIBLE_M, offsets) > 0
    print(f"{near.mean():.1%} of {len(trips):,} trips lie wholly within {NEAR_M} m of a road.")
    print(
        f"{jumps[near].mean():.1%} of those have two fixes over {IMPOSSIBLE_M:.0f} m apart in {INTERVAL_S} s."
    )

    both_ways = MatchSettings(two_way=True)
    results = {
        "flowatlas": ours(network, offsets, lon, lat, seconds, MatchSettings()),
        "flowatlas, two_way": ours(read_network(roads, both_ways), offsets, lon, lat, seconds, both_ways),
    }
    if flags.peer:
        answer = run_fastmm(flags.peer, network, trips, PEER_REACH_M, [PEER_OPTIONS])
        print(f"fastmm prepares it in {answer['prepare_s']:.1f} CPU-s and {answer['prepare_mb']:.0f} MB")
        [run] = answer["runs"]
        found = pd.DataFrame(run["trips"])
        too_fast = found.steps_m.map(lambda steps: max(steps, default=0) > IMPOSSIBLE_M)
        results["fastmm"] = (
            run["seconds"],
            *(own.to_numpy() for own in (found.pieces == 1, found.whole, too_fast)),
        )
    table = {
        name: {
            "fixes per CPU-second": round(len(lon) / spent),
            "% of near trips in one piece": 100 * one_piece[near].mean(),
            "... with every fix": 100 * whole[near].mean(),
            "... and no impossible step": 100 * (whole & ~too_fast)[near].mean(),
            "% of other trips whole": 100 * whole[~near].mean(),
        }
        for name, (spent, one_piece, whole, too_fast) in results.items()
    }
    print(pd.DataFrame(table).round(1).to_string())


if __name__ == "__main__":
    main()
