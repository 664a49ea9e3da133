"""The whole job, on Spark and from Python, on a simulated city."""

import json
from collections import Counter
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from flowatlas.cli import main
from flowatlas.roads.api import match
from flowatlas.trips.city.api import simulate
from roads.streets import edge_frame, grid


@pytest.fixture(scope="module")
def city():
    city = simulate(trips=80, days=2, interval_s=5)
    # Some trips run past midnight.
    city.fixes["time"] += pd.Timedelta(hours=6, minutes=15)
    return city


@pytest.fixture(scope="module")
def found(city):
    return match(city.fixes, city.roads, snap=True)


def run(folder, fixes, roads, *flags):
    fixes.to_parquet(folder / "fixes.parquet")
    roads.to_csv(folder / "roads.csv", index=False)
    paths = ["--input", folder / "fixes.parquet", "--roads", folder / "roads.csv", "--output", folder / "out"]
    return main(["match", *map(str, paths), *flags])


def stored(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.glob("*/date=*/*")}


def test_routes_are_the_true_ones(city, found):
    routes = found.routes.set_index("trip_id").loc[city.trips.trip_id]
    assert set(routes.status) == {"matched"}
    wrong = sum(len(set(own) ^ set(true)) for own, true in zip(routes.edges, city.trips.edges, strict=True))
    assert wrong < 0.02 * city.trips.edges.map(len).sum()
    for row in routes.itertuples():
        assert (row.sources[1:] == row.targets[:-1]).all()
        assert (np.diff(row.edge_times) >= np.timedelta64(0, "s")).all()


@pytest.mark.parametrize("period", ["day", "1h"])
def test_counts_are_those_of_the_routes(found, period):
    def start(time):
        local = pd.Timestamp(time, tz="UTC").tz_convert("Europe/Madrid")
        return local.floor("h") if period == "1h" else local.normalize()

    legs = [
        list(zip(row.edges, map(start, row.edge_times), strict=True)) for row in found.routes.itertuples()
    ]
    links, turns = (table[table.period == period] for table in (found.links, found.turns))
    assert links.set_index(["edge_id", "start"]).passes.to_dict() == Counter(
        leg for own in legs for leg in own
    )
    expected = Counter((edge, *after) for own in legs for (edge, _), after in pairwise(own))
    assert turns.groupby(["from_edge", "to_edge", "start"]).passes.sum().to_dict() == expected
    assert 5 < links.speed_mps.median() < 14


def test_spark_stores_what_python_returns(spark, city, found, tmp_path):
    shuffled = city.fixes.sample(frac=1, random_state=0)
    assert run(tmp_path, shuffled, city.roads, "--snap", "--set", "spark.partitions=3") == 0
    for table, order in {
        "routes": ["trip_id"],
        "snapped": ["trip_id", "time"],
        "links": ["period", "start", "edge_id"],
        "turns": ["period", "start", "from_edge", "to_edge"],
    }.items():
        expected = getattr(found, table).sort_values(order, ignore_index=True)
        rows = (gpd if "geometry" in expected else pd).read_parquet(tmp_path / "out" / table)
        pd.testing.assert_frame_equal(
            rows.sort_values(order, ignore_index=True).drop(columns="date"),
            expected,
            check_dtype=table != "snapped",
        )
    report = json.loads(next((tmp_path / "out/reports").iterdir()).read_text())
    assert report["statuses"]["matched"] == report["rows_out"]["routes"] == 160


def test_a_small_or_mistaken_run_destroys_nothing(spark, city, tmp_path):
    assert run(tmp_path, city.fixes, city.roads) == 0
    before = stored(tmp_path / "out")
    few = city.fixes[city.fixes.trip_id == city.trips.trip_id[0]]
    assert run(tmp_path, few, city.roads) == 2
    assert run(tmp_path, city.fixes, edge_frame(*grid())) == 2
    assert stored(tmp_path / "out") == before

    assert run(tmp_path, few, city.roads, "--force") == 0
    changed = {path for path, content in stored(tmp_path / "out").items() if content != before[path]}
    assert {path.split("/")[1] for path in changed} == {"date=2026-03-02"}
    assert len(pd.read_parquet(tmp_path / "out/routes/date=2026-03-02")) == 1


def test_every_trip_of_a_real_file_has_a_row(shared_data):
    source = shared_data / "porto/train_head.csv.gz"
    routes = match(source, shared_data / "porto/roads.osm.pbf", period="all").routes
    assert set(routes.trip_id.str.partition("/")[0]) == set(pd.read_csv(source, dtype=str).TRIP_ID)
    assert (routes.status == "empty").sum() == 32
    assert (routes.status == "unmatched").mean() < 0.02


def test_a_range_of_days_keeps_its_own_trips_and_all_its_traffic(spark, city, found, tmp_path):
    assert (
        run(tmp_path, city.fixes, city.roads, "--from", "2026-03-03", "--to", "2026-03-03", "--period", "day")
        == 0
    )
    assert {path.split("/")[1] for path in stored(tmp_path / "out")} == {"date=2026-03-03"}
    for table, rows in {"routes": found.routes, "links": found.links[found.links.period == "day"]}.items():
        own = rows[rows.start.dt.tz_convert("Europe/Madrid").dt.day == 3]
        column = "trip_id" if table == "routes" else "passes"
        assert pd.read_parquet(tmp_path / "out" / table)[column].tolist() == own[column].tolist()


def test_roads_listed_in_one_direction_are_pointed_out(city):
    once = city.roads[city.roads.source < city.roads.target]
    fixes = city.fixes[:500]
    with pytest.warns(UserWarning, match="two_way"):
        one_way = match(fixes, once).routes
    two_way = match(fixes, once, settings={"match.two_way": True}).routes
    assert two_way.matched_fixes.sum() > 1.5 * one_way.matched_fixes.sum()
