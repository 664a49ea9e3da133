"""Route mismatch on Kubička's drives: (length added + length missed) / true length, counting whole arcs.

The defaults were tuned on the drives whose number divides by four. fastmm is tuned on the same drives, anew
for each rate.
"""

import tarfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyproj
from scipy.spatial import KDTree

from flowatlas.roads.api import match
from flowatlas.roads.edges import Lines, Roads
from flowatlas.roads.matcher import match_fixes
from flowatlas.roads.network import prepare
from flowatlas.roads.settings import MatchSettings
from match_common import parser, run_fastmm

RATES_S = (1, 5, 15, 30)
PEER_CORRIDOR_M = 200
PEER_REACH_M = 3000
PEER_OPTIONS = [
    {
        "max_candidates": count,
        "candidate_search_radius": radius,
        "gps_error": error,
        "reverse_tolerance": back,
    }
    for count, radius in ((8, 50), (16, 50), (16, 100))
    for error in (10, 25, 60)
    for back in (30, 60)
]


@dataclass
class Drive:
    track: np.ndarray  # lon, lat, seconds
    nodes: np.ndarray
    arcs: np.ndarray
    route: np.ndarray

    def network(self, ids):
        arcs, one_way = self.arcs[ids], np.ones(len(ids), bool)
        offsets, points = 2 * np.arange(len(ids) + 1), self.nodes[arcs.ravel()]
        return prepare(Roads(Lines(ids, *arcs.T, offsets, points, one_way, ~one_way)))

    def corridor(self):
        """The arcs near the track or the true route. On the whole maps, fastmm's tables take far longer."""
        scale = 111_200 * np.array([np.cos(np.radians(self.track[0, 1])), 1])
        spine = np.concatenate([self.track[:, :2], self.nodes[self.arcs[self.route].ravel()]])
        distance_m, _ = KDTree(spine * scale).query(self.nodes * scale, distance_upper_bound=PEER_CORRIDOR_M)
        return np.flatnonzero(np.isfinite(distance_m)[self.arcs].any(axis=1))

    def sampled(self, rate_s):
        """The first fix in each span of `rate_s`, and the last fix of all."""
        is_kept = np.diff((self.track[:, 2] - self.track[0, 2]) // rate_s, prepend=-1) > 0
        is_kept[-1] = True
        return self.track[is_kept]

    def length_m(self, arcs):
        ends = self.nodes[self.arcs[arcs]].reshape(-1, 4)
        return np.sum(pyproj.Geod(ellps="WGS84").inv(*ends.T)[2])

    def mismatch_m(self, found):
        ours, true = (np.bincount(arcs, minlength=len(self.arcs)) for arcs in (found, self.route))
        return self.length_m(np.repeat(np.arange(len(self.arcs)), np.abs(ours - true)))


def read_drives(path):
    with tarfile.open(path) as archive:
        texts = {
            member.name: archive.extractfile(member).read().splitlines()
            for member in archive
            if member.isfile()
        }
    kinds = {"track": float, "nodes": float, "arcs": int, "route": int}
    for stem in sorted(name.removesuffix("track") for name in texts if name.endswith(".track")):
        yield int(stem[-9:-1]), Drive(*(np.loadtxt(texts[stem + end], kind) for end, kind in kinds.items()))


def matcher_alone(network, track):
    lon, lat, seconds = track.T
    matches = match_fixes(network.graph, np.array([0, len(track)]), seconds * 1e6, lon, lat, MatchSettings())
    return network.edge_ids[matches.legs["edge"]]


def with_intake(network, track):
    """As users run it: the intake also drops spikes, and cuts a trip at long silences."""
    time = pd.Timestamp("2015-01-01", tz="UTC") + pd.to_timedelta(track[:, 2], "s")
    fixes = pd.DataFrame({"trip_id": "1", "time": time, "lon": track[:, 0], "lat": track[:, 1]})
    return np.concatenate(match(fixes, network, period="day").routes.edges.tolist())


def measure(number, drive, peer):
    network, tracks = drive.network(np.arange(len(drive.arcs))), [drive.sampled(rate_s) for rate_s in RATES_S]
    found = {way.__name__: [way(network, track) for track in tracks] for way in (matcher_alone, with_intake)}
    if peer:
        network = drive.network(drive.corridor())
        runs = run_fastmm(peer, network, tracks, PEER_REACH_M, PEER_OPTIONS)["runs"]
        for options, run in zip(PEER_OPTIONS, runs, strict=True):
            found[f"fastmm {list(options.values())}"] = [
                network.edge_ids[trip["edges"]] for trip in run["trips"]
            ]
    half, true_m = "held out" if number % 4 else "tuning", drive.length_m(drive.route)
    for name, routes in found.items():
        for rate_s, arcs in zip(RATES_S, routes, strict=True):
            yield half, name, rate_s, drive.mismatch_m(arcs), true_m


def main():
    flags = parser(__doc__)
    flags.add_argument("--tuning", action="store_true", help="leave the held-out drives unseen")
    flags = flags.parse_args()
    drives = read_drives(flags.data / "kubicka/tracks.tar.gz")
    rows = pd.DataFrame(
        [
            row
            for number, drive in drives
            if not (flags.tuning and number % 4)
            for row in measure(number, drive, flags.peer)
        ],
        columns=["drives", "matcher", "rate_s", "wrong_m", "true_m"],
    )
    is_peer = rows.matcher.str.startswith("fastmm")
    tried = rows[is_peer & (rows.drives == "tuning")].groupby(["matcher", "rate_s"]).wrong_m.sum()
    best = tried.groupby("rate_s").idxmin().tolist()
    print("fastmm's best (candidates, radius, error, reverse tolerance) at each rate:", best)
    chosen = rows[pd.MultiIndex.from_frame(rows[["matcher", "rate_s"]]).isin(best)].assign(matcher="fastmm")
    rows = pd.concat([rows[~is_peer], chosen]).assign(share=lambda own: own.wrong_m / own.true_m)
    groups = pd.concat([rows, rows.assign(drives="all")]).groupby(["drives", "matcher", "rate_s"])
    shares = {
        "% of all length": groups.wrong_m.sum() / groups.true_m.sum(),
        "% mean of drives": groups.share.mean(),
    }
    print((100 * pd.DataFrame(shares)).unstack().round(2).to_string())


if __name__ == "__main__":
    main()
