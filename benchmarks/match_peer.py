"""fastmm's side of the matching benchmarks. It runs in fastmm's own environment, on Python 3.12.

Reads a pickled job from standard input, with coordinates in metres, and writes JSON to the file named.
"""

import json
import pickle
import resource
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import fastmm


def build(edges, reach_m, cache):
    network = fastmm.Network()
    for number, (source, target, points) in enumerate(edges):
        network.add_edge(number, source=source, target=target, geom=points)
    network.finalize()
    mode = fastmm.TransitionMode.SHORTEST
    return network, fastmm.FastMapMatch(
        network, mode, max_distance_between_candidates=reach_m, cache_dir=cache
    )


def describe(result, fixes):
    """The edges driven, the length driven from each fix to the next, and whether one piece has every fix."""
    pieces = [piece for piece in result.subtrajectories if piece.error_code == fastmm.MatchErrorCode.SUCCESS]
    steps = [step.edges for piece in pieces for step in piece.segments]
    edges = [edge.edge_id for step in steps for edge in step]
    return {
        "edges": [edge for before, edge in pairwise([None, *edges]) if edge != before],
        "steps_m": [sum(point.d for edge in step for point in edge.points) for step in steps],
        "pieces": len(pieces),
        "whole": len(pieces) == 1 and pieces[0].end_index - pieces[0].start_index + 1 == fixes,
    }


def run(matcher, trips, options):
    seconds, results = 0.0, []
    for fixes in trips:
        trip = fastmm.Trajectory.from_xyt_tuples(fixes)
        start = time.process_time()
        result = matcher.match(trip, **options)
        seconds += time.process_time() - start
        results.append(describe(result, len(fixes)))
    return {"seconds": seconds, "trips": results}


def main():
    job = pickle.load(sys.stdin.buffer)
    with tempfile.TemporaryDirectory() as cache:
        start = time.process_time()
        _network, matcher = build(job["edges"], job["reach_m"], cache)  # the matcher does not keep it alive
        answer = {
            "prepare_s": time.process_time() - start,
            "prepare_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            "runs": [run(matcher, job["trips"], options) for options in job["options"]],
        }
    Path(sys.argv[1]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
