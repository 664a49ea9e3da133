"""The matcher against a plain Viterbi, which has every pair of states and a table of all cheapest paths."""

from itertools import pairwise

import numpy as np
import pytest
import shapely
from scipy.sparse import csgraph
from scipy.spatial import Delaunay

from flowatlas.roads.anchors import choose_anchors
from flowatlas.roads.costs import model_of
from flowatlas.roads.settings import MatchSettings
from flowatlas.roads.viterbi import decode, workspace
from roads.streets import drive, network_of, trips_of

S = MatchSettings()
UNPRUNED = MatchSettings(beam=1e6, thorough=True)


def random_town(random):
    """Nodes, edges, and a noisy drive that may stand, turn round, take a wrong way or jump."""
    nodes = random.uniform(0, 700, (22, 2))
    sides = sorted(
        {tuple(sorted(side)) for t in Delaunay(nodes).simplices.tolist() for side in pairwise([*t, t[0]])}
    )
    edges = []
    for a, b in sides:
        edges += [[], [(a, b)], [(b, a)], [(a, b), (b, a)]][random.choice(4, p=[0.35, 0.1, 0.1, 0.45])]
    walk = [edges[0][0]]
    for _ in range(6):
        onward = [b for a, b in edges if a == walk[-1]] or [a for a, b in edges if b == walk[-1]]
        walk.append(random.choice(onward))
    track = drive(*nodes[walk], step_m=random.uniform(25, 130), noise_m=9, seed=random.integers(99))[:16]
    track[random.integers(len(track))] += random.normal(0, 120, 2)
    return nodes, edges, track, random.choice([2, 5, 15])


class Reference:
    def __init__(self, nodes, edges, seconds):
        self.edges, self.seconds = edges, seconds
        self.lines = [shapely.LineString(nodes[list(edge)]) for edge in edges]
        self.twin = [edges.index((b, a)) if (b, a) in edges else None for a, b in edges]
        self.turn = np.full((len(edges),) * 2, np.inf)
        for i, (a, b) in enumerate(edges):
            neighbours = {node for edge in edges if b in edge for node in edge} - {b}
            for j, (_, c) in ((j, edge) for j, edge in enumerate(edges) if edge[0] == b):
                u, v = nodes[b] - nodes[a], nodes[c] - nodes[b]
                bend = (1 - u @ v / np.hypot(*u) / np.hypot(*v)) * (len(neighbours) >= 3)
                self.turn[i, j] = S.u_turn_cost if c == a else S.turn_cost * bend

    def states(self, fix):
        """(edge, metres along it, place, distance) for each edge in reach."""
        point = shapely.Point(fix)
        found = [(i, line.project(point), line.distance(point)) for i, line in enumerate(self.lines)]
        if min(distance for *_, distance in found) > S.radius_m:
            return []
        near = [state for state in found if state[2] <= 2 * S.radius_m]
        return [(i, along, np.array(self.lines[i].interpolate(along).coords[0]), d) for i, along, d in near]

    def paths(self, per_metre):
        """The least cost from the end of each edge to the start of each."""
        lengths = shapely.length(self.lines)[:, None] * per_metre
        through = csgraph.floyd_warshall(np.where(np.isinf(self.turn), 0, self.turn + lengths))
        return (self.turn[:, :, None] + through[None]).min(axis=1)

    def move(self, start, end, per_metre, paths):
        (edge, along, *_), (goal, goal_along, *_) = start, end
        length = self.lines[edge].length
        starts = [(edge, along, 0)]
        if self.twin[edge] is not None and 5 <= along <= length - 5:
            starts.append((self.twin[edge], length - along, S.u_turn_cost))
        options = [cost + (length - at + goal_along) * per_metre + paths[e, goal] for e, at, cost in starts]
        for e, at, cost in starts:
            if e == goal:
                jitter = max(at - goal_along, 0) ** 2 / (4 * S.noise_m**2) if e == edge else 0
                options.append(cost + abs(goal_along - at) * per_metre + jitter)
        return min(options)

    def solve(self, track, anchors):
        """The least cost, and the (anchor, edge) of each state on the way."""
        fixes, layers, off = track[anchors["fix"]], [], (0.0, ())
        for t, (fix, anchor) in enumerate(zip(fixes, anchors, strict=True)):
            per_metre = 1 / (S.detour_m + S.detour_mps * anchor["interval_s"])
            states, paths, half_break = self.states(fix), self.paths(per_metre), S.break_cost / 2 * (t > 0)
            if t and layers[-1]:
                cost, way, _ = min(layers[-1], key=lambda entry: entry[0])
                off = min(off, (cost + half_break * bool(states), way))

            def course(earlier, fix=fix):
                return (fix - earlier) / max(np.hypot(*(fix - earlier)), S.noise_m)

            layers.append([])
            for state in states:
                options = [(off[0] + half_break, off[1])]
                for k in range(max(t - 9, 0), t):
                    if k < t - 1 and anchors["time_s"][t - 1] - anchors["time_s"][k + 1] > S.outlier_s:
                        continue
                    skip = (S.outlier_cost + (t - k - 2) * S.off_map_cost / 2) * (k < t - 1)
                    reach = S.max_speed_mps * (anchor["time_s"] - anchors["time_s"][k]) + S.spacing_m
                    too_far = max(np.hypot(*(fix - fixes[k])) - reach, 0)
                    for cost, way, before in layers[k]:
                        progress = (state[2] - fix) @ course(fixes[t - 1]) - (before[2] - fix) @ course(
                            fixes[k]
                        )
                        move = self.move(before, state, per_metre, paths) + (too_far - progress) * per_metre
                        options.append((cost + skip + move, way))
                cost, way = min(options)
                error = anchor["weight"] * 6 * np.log1p(state[3] ** 2 / (12 * S.noise_m**2))
                layers[-1].append((cost + error, (*way, (t, *state[2])), state))
            off = (off[0] + anchor["weight"] * S.off_map_cost, off[1])
        return min([off, *(entry[:2] for entry in layers[-1])])


def decoded(network, track, seconds, settings):
    trips, model = trips_of([track], seconds), model_of(settings)
    anchors = choose_anchors(
        model, trips.lon.copy(), trips.lat.copy(), np.arange(len(track)) * float(seconds)
    )
    states, _, _ = decode(network.graph, model, anchors, *workspace(network.graph), 0)
    return anchors, states, min(anchors[-1]["on_cost"], anchors[-1]["off_cost"])


def town_network(nodes, edges):
    return network_of(dict(enumerate(nodes)), " ".join(f"{a}>{b}" for a, b in edges))


@pytest.mark.parametrize("seed", range(25))
def test_the_search_finds_what_a_plain_viterbi_finds(seed):
    nodes, edges, track, seconds = random_town(np.random.default_rng(seed))
    anchors, states, cost = decoded(town_network(nodes, edges), track, seconds, UNPRUNED)
    expected_cost, way = Reference(nodes, edges, seconds).solve(track, anchors[:-1])
    assert cost == pytest.approx(expected_cost, abs=0.05)
    assert states["anchor"].tolist() == [t for t, _, _ in way]
    places = trips_of([np.reshape(way, (-1, 3))[:, 1:]])
    assert states["lon"] == pytest.approx(places.lon, abs=1e-6)
    assert states["lat"] == pytest.approx(places.lat, abs=1e-6)


def test_pruning_seldom_costs_anything():
    excess = []
    for seed in range(100):
        nodes, edges, track, seconds = random_town(np.random.default_rng(seed))
        network = town_network(nodes, edges)
        excess.append(decoded(network, track, seconds, S)[2] - decoded(network, track, seconds, UNPRUNED)[2])
    assert min(excess) > -0.01
    assert np.mean(np.array(excess) < 0.01) >= 0.9
