"""Drives small enough to check on paper."""

import numpy as np
import pyproj
import pytest
import shapely

from flowatlas.roads.matcher import match_fixes
from flowatlas.roads.network import Network
from flowatlas.roads.routes import MatchedTrips, route_rows, snapped_rows
from flowatlas.roads.settings import MatchSettings
from roads.streets import START_US, degrees, drive, grid, network_of, route, trips_of

CORNER = [(50, 0), (400, 0), (400, 350)]
CORNER_EDGES = [11021, 21031, 31032, 32033]


@pytest.fixture(scope="module")
def town():
    return network_of(*grid())


def seconds_of(times):
    return [time.timestamp() - START_US / 1e6 for time in times]


def test_a_route_has_its_edges_junctions_and_times(town):
    row = route(town, drive(*CORNER))  # 10 m/s
    assert (row["status"], row["edges"], row["breaks"]) == ("matched", CORNER_EDGES, [])
    assert (row["sources"], row["targets"]) == ([11, 21, 31, 32], [21, 31, 32, 33])
    assert row["junctions"] == [21, 31, 32]
    assert seconds_of(row["junction_times"]) == pytest.approx([15, 35, 55], abs=0.01)
    assert seconds_of(row["edge_times"]) == pytest.approx([0, 15, 35, 55], abs=0.01)
    assert row["length_m"] == pytest.approx(700, abs=0.1)
    assert shapely.from_wkb(row["geometry"]).hausdorff_distance(shapely.LineString(degrees(CORNER))) < 1e-6


def test_a_bend_with_two_neighbours_is_no_junction(town):
    assert route(town, drive((0, 150), (0, 0), (300, 0)))["junctions"] == [21]


@pytest.mark.parametrize("home", [(179.999, -17), (-58.4, -34.6), (15.6, 78.2), (-0.001, -0.001)])
def test_any_place_on_earth_gives_the_same(home):
    row = route(network_of(*grid(), home), drive(*CORNER, noise_m=3), home=home)
    assert row["edges"] == CORNER_EDGES
    assert row["length_m"] == pytest.approx(700, abs=10)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("step_m", "seconds"), [(10, 1), (50, 5), (150, 15)])
def test_noise_adds_nothing(town, step_m, seconds, seed):
    assert route(town, drive(*CORNER, step_m=step_m, noise_m=8, seed=seed), seconds)["edges"] == CORNER_EDGES


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "streets", [grid()[1], "11>21 21>31 31>41 21>22 22>12 12>11"], ids=["two-way", "one-way"]
)
def test_standing_at_a_junction_adds_no_loop(streets, seed):
    jitter = np.random.default_rng(seed).normal([195, 0], 8, (200, 2))
    row = route(
        network_of(grid()[0], streets), [*drive((50, 0), (180, 0)), *jitter, *drive((220, 0), (550, 0))]
    )
    assert (row["status"], row["edges"]) == ("matched", [11021, 21031, 31041])
    assert row["length_m"] == pytest.approx(500, abs=1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("noise_m", [10, 15])
def test_standing_in_mid_edge_adds_no_u_turn(town, noise_m, seed):
    jitter = np.random.default_rng(seed).normal([300, 0], noise_m, (240, 2))
    row = route(
        town, [*drive((50, 0), (285, 0), step_m=10), *jitter, *drive((320, 0), (550, 0), step_m=10)], 1
    )
    assert (row["status"], row["edges"]) == ("matched", [11021, 21031, 31041])


def test_a_wait_at_a_light_belongs_before_the_junction(town):
    jitter = np.random.default_rng(0).normal([185, 0], 4, (40, 2))
    row = route(town, [(125, 0), (155, 0), *jitter, (215, 0), (245, 0)])
    assert 41 * 3 < seconds_of(row["junction_times"])[0] < 42 * 3


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("shift", [(0, -300), (0, 200), (0, 90), (5000, 0)])
def test_outliers_are_skipped(town, shift, count):
    track = drive((20, 0), (780, 0))
    track[10 : 10 + count] += shift
    row = route(town, track)
    assert (row["status"], row["edges"]) == ("matched", [11021, 21031, 31041, 41051])
    assert row["matched_fixes"] <= len(track) - 1


@pytest.mark.parametrize(("turn_m", "edges"), [(320, [11021, 21031, 31021, 21011]), (200, [11021, 21011])])
def test_a_u_turn(town, turn_m, edges):
    row = route(town, drive((20, 0), (turn_m, 0), (20, 0)))
    assert (row["edges"], row["junctions"]) == (edges, [21] * (len(edges) // 2))
    assert row["length_m"] == pytest.approx(2 * (turn_m - 20), abs=1)


def test_a_loop_that_was_driven_stays(town):
    row = route(town, drive((50, 0), (400, 0), (400, 200), (200, 200), (200, 0), (550, 0), noise_m=5))
    assert row["junctions"] == [21, 31, 32, 22, 21, 31]


def test_a_one_way_street_is_not_driven_backwards():
    nodes = {1: (0, 0), 2: (900, 0), 3: (0, 25), 4: (900, 25)}
    assert route(network_of(nodes, "2>1 3>4"), drive((50, 5), (850, 5)))["edges"] == [3004]


def test_the_wrong_way_down_a_long_street_is_not_taken_for_jitter():
    row = route(network_of({1: (0, 0), 2: (900, 0)}, "2>1"), drive((50, 0), (850, 0), step_m=10), 1)
    assert (row["status"], row["edges"]) == ("unmatched", [])


def test_a_map_of_tiny_edges_gives_the_same_line():
    nodes = {i: (i / 2, 0) for i in range(800)} | {800 + i: (i / 2, -30) for i in range(199)}
    network = network_of(nodes, " ".join(f"{i}-{i + 1}" for i in range(998) if i != 799))
    row = route(network, drive((20, 2), (380, 2)), thorough=True)
    assert (row["status"], row["length_m"]) == ("matched", pytest.approx(360, abs=12))
    assert row["sources"] == list(range(row["sources"][0], row["targets"][-1]))


def test_a_silence_is_bridged_unless_it_is_long():
    network, track = network_of(*grid(block_m=1000)), [(500, 0), (600, 0), (3400, 0), (3500, 0)]
    assert route(network, track, np.array([0, 10, 300, 310]))["edges"] == [11021, 21031, 31041, 41051]
    row = route(network, track, np.array([0, 10, 3000, 3010]))
    assert (row["status"], row["edges"], row["breaks"][0]["reason"]) == ("partial", [11021, 41051], "gap")


def test_a_long_stop_is_no_gap(town):
    row = route(town, [(50, 0), (150, 0), (160, 5), (260, 0)], np.array([0, 10, 4000, 4010]))
    assert (row["status"], row["edges"]) == ("matched", [11021, 21031])


@pytest.mark.parametrize(("step_m", "seconds"), [(10, 1), (150, 15)])
def test_leaving_the_map_and_coming_back(step_m, seconds):
    network = network_of(*grid(block_m=600, without="21-31"))
    row = route(network, drive((100, 0), (1700, 0), step_m=step_m), seconds)
    assert (row["status"], row["edges"]) == ("partial", [11021, 31041])
    [hole] = row["breaks"]
    assert (hole["reason"], hole["edges_before"], hole["junctions_before"]) == ("off_map", 1, 0)
    assert seconds_of([hole["start"], hole["end"]]) == pytest.approx([50, 110], abs=11)
    assert len(shapely.from_wkb(row["geometry"]).geoms) == 2


def test_no_way_round_is_invented_for_a_missing_bridge():
    nodes = {1: (0, 0), 2: (600, 0), 3: (660, 0), 4: (1300, 0), 5: (600, 900), 6: (660, 900)}
    row = route(network_of(nodes, "1-2 2-5 5-6 6-3 3-4"), drive((50, 0), (1250, 0), step_m=150), 15)
    assert (row["edges"], row["breaks"][0]["reason"]) == ([1002, 3004], "no_route")


def test_ends_that_are_off_the_map(town):
    row = route(town, drive((-300, 0), (1100, 0)))
    assert row["edges"] == [11021, 21031, 31041, 41051]
    assert [(hole["reason"], hole["edges_before"]) for hole in row["breaks"]] == [
        ("off_map", 0),
        ("off_map", 4),
    ]


def test_every_trip_has_a_row_and_depends_on_itself_alone(town):
    tracks = [[], drive(*CORNER), [(100, 3)], drive((5000, 0), (6000, 0)), drive((-300, 0), (700, 0)), []]
    rows = route_rows(MatchedTrips.of(town, trips_of(tracks), MatchSettings())).to_pylist()
    assert [row["status"] for row in rows] == ["empty", "matched", "matched", "unmatched", "partial", "empty"]
    for row, track in zip(rows, tracks, strict=True):
        assert row | {"trip_id": "0", "vehicle_id": "0"} == route(town, track)


def test_confidence_falls_with_the_fit(town):
    tracks = [drive(*CORNER, step_m=100, noise_m=noise_m) for noise_m in (0, 10, 25)]
    clean, noisy, worst = (route(town, track, 10)["confidence"] for track in tracks)
    assert 1 > clean > noisy > worst > 0


def test_snapped_fixes_lie_on_the_route(town):
    track = drive((20, 6), (380, 6), step_m=8)
    track[20] += (0, 3000)
    rows = snapped_rows(MatchedTrips.of(town, trips_of([track], 1), MatchSettings())).to_pandas()
    assert rows.edge_id.isna().tolist() == [i == 20 for i in range(len(track))]
    rows, track = rows.dropna(), np.delete(track, 20, axis=0)
    error = pyproj.Geod(ellps="WGS84").inv(rows.snapped_lon, rows.snapped_lat, *degrees(track * [1, 0]).T)[2]
    assert max(error) < 0.05
    assert rows.distance_m.tolist() == pytest.approx([6] * len(rows), abs=0.05)
    assert rows.edge_id.tolist() == np.where(track[:, 0] < 200, 11021, 21031).tolist()
    assert rows.along_m.tolist() == pytest.approx(track[:, 0] % 200, abs=0.05)


def test_a_network_is_stored_without_pickling(town, tmp_path):
    np.savez(tmp_path / "roads.npz", allow_pickle=False, **town.to_arrays())
    again, trips = Network.from_arrays(dict(np.load(tmp_path / "roads.npz"))), trips_of([drive(*CORNER)])
    matches = match_fixes(again.graph, trips.offsets, trips.time_us, trips.lon, trips.lat, MatchSettings())
    assert again.edge_ids[matches.legs["edge"]].tolist() == CORNER_EDGES
