import datetime as dt

import numpy as np
import pandas as pd
import pytest
import shapely

from flowatlas.cli import main
from flowatlas.trips.city import fixes
from flowatlas.trips.city.api import simulate
from flowatlas.trips.city.streets import TIMEZONE, build_city
from flowatlas.trips.projection import Projection


@pytest.fixture(scope="module")
def city():
    return simulate(trips=1500, noise_m=0)


def metres(lon, lat):
    return Projection("EPSG:32630").to_metres(np.array(lon), np.array(lat))


def road_lines(city):
    return shapely.transform(shapely.from_wkt(city.roads.geometry), metres, interleaved=False)


@pytest.mark.parametrize("seed", range(1, 5))
def test_any_seed_builds_a_large_city_whose_landmarks_are_on_its_streets(seed):
    built = build_city(seed)
    assert (np.ptp(built.nodes, axis=0) > [8800, 7500]).all()
    streets = shapely.multilinestrings(built.lines)
    for mark in built.landmarks:
        expected = mark.radius_m if mark.kind == "counter_clockwise" else 0
        assert streets.distance(shapely.Point(mark.place)) == pytest.approx(expected, abs=40)


def test_true_routes_are_connected_and_end_at_the_destination(city):
    for edges in city.trips.edges:
        assert (city.roads.target.values[edges[:-1]] == city.roads.source.values[edges[1:]]).all()
    last = city.fixes.groupby("trip_id").last().loc[city.trips.trip_id]
    gap = np.subtract(
        metres(last.lon, last.lat), metres(city.trips.destination_lon, city.trips.destination_lat)
    )
    assert np.hypot(*gap).max() < 60


def test_fixes_follow_the_true_route_on_the_right(city):
    lines, sides = road_lines(city), []
    for trip in city.trips[:40].itertuples():
        own = city.fixes[city.fixes.trip_id == trip.trip_id]
        points = shapely.points(*metres(own.lon, own.lat))
        route = shapely.linestrings(shapely.get_coordinates(lines[trip.edges]))
        assert shapely.distance(points, route).max() < 4.2
        along = shapely.line_locate_point(route, points)
        here, ahead = (
            shapely.get_coordinates(shapely.line_interpolate_point(route, along + m)) for m in (0, 1)
        )
        (dx, dy), (ox, oy) = (ahead - here).T, (shapely.get_coordinates(points) - here).T
        sides.extend(dy * ox - dx * oy)
    assert np.median(sides) > 2


def test_every_landmark_kind_has_traffic(city):
    x, y = metres(city.fixes.lon, city.fixes.lat)
    busy = {
        mark.kind
        for mark, mx, my in zip(
            city.landmarks.itertuples(), *metres(city.landmarks.lon, city.landmarks.lat), strict=True
        )
        if city.fixes.trip_id[np.hypot(x - mx, y - my) < mark.radius_m + 10].nunique() >= 10
    }
    assert busy == {"cross", "diverge", "converge", "zigzag", "left", "right", "counter_clockwise"}


def test_a_day_has_rush_hours_and_no_vehicle_in_two_places(city):
    local = city.fixes.time.dt.tz_convert(TIMEZONE)
    assert set(local.dt.date) == {dt.date(2026, 3, 2)}
    assert (local.dt.hour == 8).sum() > 5 * (local.dt.hour == 3).sum()
    spans = city.fixes.groupby(["vehicle_id", "trip_id"]).time.agg(["min", "max"]).sort_values("min")
    assert not (spans["min"] <= spans.groupby("vehicle_id")["max"].shift()).any()


def test_batches_join_in_time_order(monkeypatch, city):
    monkeypatch.setattr(fixes, "_BATCH_TRIPS", 100)
    pd.testing.assert_frame_equal(simulate(trips=1500, noise_m=0).fixes, city.fixes)
    assert city.fixes.time.is_monotonic_increasing


def test_noise_has_the_size_asked_for(city):
    noisy = simulate(trips=1500, noise_m=6).fixes
    error = np.subtract(metres(noisy.lon, noisy.lat), metres(city.fixes.lon, city.fixes.lat))
    assert error.std() == pytest.approx(6, rel=0.03)


def test_the_command_writes_what_the_function_returns(tmp_path):
    command = ["simulate", "--output", str(tmp_path), "--trips", "20"]
    assert main([*command, "--days", "2", "--format", "csv"]) == 0
    assert main([*command, "--start", "2026-03-03"]) == 0
    assert sorted(path.name for path in (tmp_path / "fixes").iterdir()) == [
        "2026-03-02.csv",
        "2026-03-03.parquet",
    ]
    both = simulate(trips=20, days=2).fixes
    first = pd.read_csv(tmp_path / "fixes/2026-03-02.csv")
    assert first.lon.tolist() == both.lon[: len(first)].tolist()
    second = pd.read_parquet(tmp_path / "fixes/2026-03-03.parquet")
    pd.testing.assert_frame_equal(second, both[len(first) :].reset_index(drop=True))
    assert main([*command, "--seed", "1"]) == 2


def test_a_users_own_roads_are_not_overwritten(tmp_path):
    (tmp_path / "roads.csv").write_text("mine")
    assert main(["simulate", "--output", str(tmp_path)]) == 2
    assert (tmp_path / "roads.csv").read_text() == "mine"
