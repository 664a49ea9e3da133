import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

import flowatlas
import planted
from flowatlas.cli import main
from flowatlas.patterns.model import load_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROOT = Path(__file__).parents[2]
CRS = f"EPSG:{planted.CRS}"
# A corner of four tiles at 250 m, for tiles of 16, 32 or 128 cells. Scenes lie on such corners and on edges.
CORNER = np.array([451_200, 5_401_600])
CENTRES = CORNER + 3200 * np.array([divmod(i, 4) for i in range(10)]) + np.outer(np.arange(10) % 2, [0, 333])


@pytest.fixture(scope="module")
def fixes():
    rng = np.random.default_rng(1)
    frame = planted.plant([planted.scene(kind, rng) for kind in planted.CLASSES], CENTRES)
    frame["time"] += frame.trip_id % 2 * 2400
    return frame.assign(
        trip_id="trip-" + frame.trip_id.astype(str), vehicle_id="car-" + (frame.trip_id % 40).astype(str)
    )


@pytest.fixture(scope="module")
def expected(fixes):
    return flowatlas.detect_tables(fixes, crs=CRS)


def detect(fixes, folder, *flags):
    fixes.to_parquet(folder / "fixes.parquet")
    return main(
        [
            "detect",
            "--input",
            f"{folder}/fixes.parquet",
            "--crs",
            CRS,
            "--output",
            f"{folder}/out",
            *map(str, flags),
        ]
    )


def assert_same(found, expected):
    keys = ["pattern_id"] if "pattern_id" in expected else ["period", "start", "scale_m", "row", "column"]
    found, expected = (
        frame.drop(columns="date", errors="ignore").sort_values(keys, ignore_index=True)
        for frame in (found, expected)
    )
    if "geometry" in expected:
        assert_geodataframe_equal(found, expected, check_less_precise=True, check_crs=False)
        assert found.geom_equals_exact(expected.set_crs(found.crs, allow_override=True), 1e-9).all()
    else:
        pd.testing.assert_frame_equal(found, expected)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_patterns_across_tile_edges_and_corners_are_found(expected):
    day = expected.patterns.query("period == 'day' and scale_m == 250").to_crs(CRS)
    assert [day[day.contains(shapely.Point(centre))].pattern.tolist() for centre in CENTRES] == [
        [k] for k in planted.CLASSES
    ]


@pytest.mark.parametrize("tile_cells", [16, 37, 512])
def test_python_gives_the_same_for_any_tile_size_and_row_order(fixes, expected, tile_cells):
    shuffled = fixes.sample(frac=1, random_state=tile_cells)
    found = flowatlas.detect_tables(shuffled, crs=CRS, settings={"detect.tile_cells": tile_cells})
    for table, same in zip(found, expected, strict=True):
        assert_same(table, same)


@pytest.mark.parametrize(("tile_cells", "partitions"), [(128, 1), (32, 5)])
def test_spark_gives_the_same_as_python(spark, fixes, expected, tmp_path, tile_cells, partitions):
    settings = f"detect.tile_cells={tile_cells}", f"spark.partitions={partitions}"
    assert (
        detect(fixes.sample(frac=1, random_state=partitions), tmp_path, "--followers", "--set", *settings)
        == 0
    )
    out = tmp_path / "out"
    assert_same(gpd.read_parquet(out / "patterns"), expected.patterns)
    assert_same(gpd.read_parquet(out / "candidates"), expected.candidates)
    assert_same(pd.read_parquet(out / "flows"), expected.flows)
    followed = pd.read_parquet(out / "followers").groupby("pattern_id").passes.sum()
    regions = expected.patterns.set_index("pattern_id")
    assert followed.to_dict() == (regions.trips * regions.share).round().to_dict()
    report = json.loads(next(out.glob("reports/*.json")).read_text())
    assert (report["input"]["fixes_read"], report["rows_out"]["patterns"]) == (len(fixes), len(regions))


@pytest.mark.parametrize("merge", ["clusters", "nms"])
def test_spark_runs_the_papers_method_as_python_does(spark, fixes, tmp_path, merge):
    config = ROOT / "conf/paper.toml"
    assert (
        detect(fixes, tmp_path, "--config", config, "--period", "all", "--set", f"detect.merge={merge}") == 0
    )
    same = flowatlas.detect(fixes, crs=CRS, config=config, period="all", settings={"detect.merge": merge})
    assert len(same) > 10
    assert_same(gpd.read_parquet(tmp_path / "out/patterns"), same)


def test_a_day_is_the_sum_of_its_hours(expected):
    counts = expected.flows.drop(columns=["start", "end", "cell_m", "lon", "lat", "vehicles"])
    sums = counts.groupby(["period", "scale_m", "column", "row"]).sum()
    assert expected.flows.query("period == '1h'").start.nunique() > 1
    pd.testing.assert_frame_equal(sums.loc["day"], sums.loc["1h"])


def test_an_area_limits_the_run(spark, fixes, tmp_path):
    area = gpd.GeoSeries([shapely.Point(CENTRES[5]).buffer(300)], crs=CRS)
    area.to_file(tmp_path / "area.gpkg")
    assert detect(fixes, tmp_path, "--area", tmp_path / "area.gpkg", "--period", "day") == 0
    found = gpd.read_parquet(tmp_path / "out/patterns").to_crs(CRS).sort_values("pattern_id")
    same = (
        flowatlas.detect(fixes, crs=CRS, area=tmp_path / "area.gpkg", period="day")
        .to_crs(CRS)
        .sort_values("pattern_id")
    )
    assert "cross" in set(found.pattern)
    assert found.within(area[0].buffer(0.1)).all()
    assert found.pattern_id.tolist() == same.pattern_id.tolist()
    np.testing.assert_allclose(found.area, same.area, rtol=1e-6)


def test_reruns_replace_only_what_they_compute(spark, fixes, tmp_path, capsys):
    out = tmp_path / "out"
    assert detect(fixes, tmp_path, "--scales", 250) == 0
    before = contents(out)
    assert not any(b"trip-1" in content or b"car-1" in content for content in before.values())

    few = fixes[fixes.trip_id.isin(["trip-20", "trip-21"])]
    mistakes = {
        "--force": (few,),
        "time": (fixes.drop(columns="time"),),
        "empty|no fix|No trip|no rows": (fixes.head(0),),
        "Did you mean detect.tile_cells": (fixes, "--set", "detect.tile_cell=3"),
        "No such|No file|not exist": (fixes, "--input", tmp_path / "missing.csv"),
        "timezone Europe/Paris": (fixes, "--timezone", "Asia/Tokyo"),
        "no region nowhere": (fixes, "--scales", 250, "--followers", "nowhere"),
    }
    for message, (rows, *flags) in mistakes.items():
        capsys.readouterr()
        assert detect(rows, tmp_path, *flags) == 2
        said = capsys.readouterr().err.partition("flowatlas: ")[2]
        assert any(part.lower() in said.lower() for part in message.split("|")), said
        assert contents(out) == before

    assert detect(few, tmp_path, "--force", "--period", "1h") == 0
    assert "No region was published" in capsys.readouterr().err
    assert set(gpd.read_parquet(out / "patterns").period) == {"day"}


def test_a_nights_tail_leaves_the_next_day_alone(spark, fixes, tmp_path):
    flags = "--scales", 250, "--period", "day"
    assert detect(fixes, tmp_path, *flags) == 0
    stored = contents(tmp_path / "out/patterns")
    earlier = fixes.assign(time=fixes.time - 86_400 * (fixes.trip_id != "trip-20"))
    assert detect(earlier, tmp_path, *flags) == 0
    assert contents(tmp_path / "out/patterns").items() > stored.items()


def test_a_class_of_the_users_own(spark, tmp_path):
    model, drawings = tmp_path / "model", ROOT / "conf/u_turn.geojson"
    quick = "--set", "trnet.scenes=2000", "trnet.epochs=5"
    assert main(["train-trnet", "--classes", str(drawings), "--output", str(model), *quick]) == 0
    rng = np.random.default_rng(6)
    kinds = ["u_turn"] * 4 + planted.CLASSES
    found, _ = planted.answers(
        [planted.scene(kind, rng) for kind in kinds], planted.places(14, rng), model=model
    )
    assert found == [[kind] for kind in kinds]


def test_porto_through_spark_submit(shared_data, tmp_path):
    tools = Path(sys.executable).parent
    flags = "--input", shared_data / "porto/train_head.csv.gz", "--period", "all", "--output", tmp_path
    done = subprocess.run(
        [tools / "spark-submit", ROOT / "jobs/detect_rdmp.py", *flags],
        env={"PATH": f"{tools}:{os.environ['PATH']}", "HOME": os.environ["HOME"]},
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith(f"Map: {tmp_path}/map.html\n"), done.stdout + done.stderr
    regions = gpd.read_parquet(tmp_path / "patterns")
    assert len(regions) > 300
    assert (regions.trips.min() >= 10, regions.vehicles.min() >= 5, regions.share.min() > 0.5) == (True,) * 3
    boavista = regions[regions.contains(shapely.Point(-8.6291, 41.1579)) & (regions.scale_m <= 500)]
    assert set(boavista.pattern) == {"counter_clockwise"}


def test_the_map_hides_one_vehicles_way_and_keeps_text_as_text(spark, tmp_path):
    road = planted.corner(0, 1)
    trips = [np.column_stack([own := road[i::25], 600 * i + 3 * np.arange(len(own))]) for i in range(20)]
    fixes = planted.plant([trips, trips], [CORNER + 10, CORNER + 5010])
    fixes["vehicle_id"] = np.where(fixes.trip_id < 20, fixes.trip_id % 6, 99)
    assert detect(fixes, tmp_path, "--period", "day") == 0
    flows = pd.read_parquet(tmp_path / "out/flows").query("scale_m == 250")
    assert flows.groupby("column").vehicles.max().tolist() == [6, 1]

    def page_data():
        return json.loads(
            (tmp_path / "out/map.html").read_text().split('id="data">')[1].split("</script>")[0]
        )

    east_steps = page_data()["traffic"]["cells"][3::3]
    assert len(east_steps) > 20
    assert max(map(abs, east_steps)) < 100  # all on the shared road

    model = load_model("streets")
    name = "</script><img src=x>{{page.js}}"
    (tmp_path / "named").write_bytes(
        dataclasses.replace(model, classes=(name, *model.classes[1:])).to_bytes()
    )
    assert detect(fixes, tmp_path, "--period", "day", "--model", tmp_path / "named") == 0
    assert page_data()["patterns"][0] == name
