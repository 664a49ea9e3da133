import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import flowatlas
import planted
from flowatlas.patterns import classes, records
from flowatlas.patterns.drawings import outlines_of
from flowatlas.patterns.passes import PassFinder
from flowatlas.patterns.tracks import ALWAYS, tracks_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CENTRE = np.array([450_025.0, 5_400_025.0])  # of a window
OPTIONS = {"crs": planted.CRS, "scales": [250], "period": "all"}


def drive(road, trips, step_m=25):
    return [
        np.column_stack([fixes := road[i % step_m :: step_m], 600 * i + 3 * np.arange(len(fixes))])
        for i in range(trips)
    ]


def at_centre(regions):
    return regions[regions.to_crs(planted.CRS).contains(shapely.Point(CENTRE))]


def frame(*trips):
    return planted.plant([[trip for group in trips for trip in group]], [CENTRE])


NORTH, LEFT = planted.corner(0, 1), planted.corner(-90, 10)


@pytest.mark.parametrize("seed", range(5))
def test_passes_match_a_plain_walk(seed):
    rng = np.random.default_rng(seed)
    lines = [np.cumsum(rng.normal(0, 0.4, (40, 2)), axis=0) for _ in range(20)]
    windows = np.zeros(30, records.WINDOW)
    windows["column"], windows["row"] = rng.integers(-25, 15, (2, 30))
    passes, owners = PassFinder(windows, 10, ALWAYS, outlines_of({})).find(
        tracks_of(lines), np.arange(20) // 4
    )

    expected = []
    for w, (column, row) in enumerate(windows[["column", "row"]].tolist()):
        box = shapely.box(column / 10, row / 10, column / 10 + 1, row / 10 + 1)
        for track, line in enumerate(lines):
            inside = np.flatnonzero(shapely.contains_xy(box, *line.T))
            for run in filter(len, np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1)):
                ends = [line[i : i + 2] for i in (run[0] - 1, run[-1]) if 0 <= i < len(line) - 1]
                edge = [shapely.LineString(step).intersection(box.boundary).coords[0] for step in ends]
                points = np.array([*edge[: min(run[0], 1)], *line[run], *edge[min(run[0], 1) :]])
                if np.hypot(*(points - points[0]).T).max() >= 0.45:
                    expected.append((w, track))
    assert len(expected) > 50
    assert sorted(zip(passes["window"].tolist(), owners.tolist(), strict=True)) == sorted(expected)
    seen = passes["flags"] != records.BLIND
    assert np.count_nonzero(passes["flags"] & records.NEW_VEHICLE) == len(
        {*zip(passes["window"][seen], owners[seen] // 4, strict=True)}
    )


def test_evidence_counts_the_trips_themselves():
    fixes = frame(drive(LEFT, 45), drive(planted.spin(NORTH, 135), 5))
    region = at_centre(flowatlas.detect(fixes.assign(vehicle_id=fixes.trip_id % 7), **OPTIONS)).squeeze()
    assert (region.pattern, region.trips, region.vehicles, region.share) == ("left", 50, 7, 0.9)
    # The grid's north lies half a degree west of true north here.
    assert abs((region.heading_deg + 0.5 + 180) % 360 - 180) < 2


def test_followers_are_the_trips_behind_the_share():
    fixes = frame(drive(LEFT, 45), drive(planted.spin(NORTH, 135), 5))
    region = at_centre(flowatlas.detect(fixes, **OPTIONS)).squeeze()
    followers = flowatlas.followers(fixes, region.pattern_id, **OPTIONS)
    assert set(followers.pattern_id) == {region.pattern_id}
    assert sorted(followers.trip_id.astype(int)) == list(range(45))
    with pytest.raises(flowatlas.UserError, match="no region nowhere"):
        flowatlas.followers(fixes, "nowhere", **OPTIONS)


def test_a_crossing_is_told_from_two_turns_that_touch():
    crossing = frame(drive(NORTH, 30), drive(planted.spin(NORTH, 90), 30))
    touching = frame(drive(planted.corner(90, 2), 30), drive(planted.spin(planted.corner(-90, 2), 90), 30))
    assert at_centre(flowatlas.detect(crossing, **OPTIONS)).pattern.tolist() == ["cross"]
    patterns, candidates, _ = flowatlas.detect_tables(touching, **OPTIONS)
    assert "cross" not in set(patterns.pattern)
    assert ("cross", "low_share") in set(zip(candidates.pattern, candidates.reason, strict=True))


@pytest.mark.parametrize(("trips", "vehicles", "reason"), [(9, 9, "few_passes"), (30, 4, "few_vehicles")])
def test_thin_evidence_is_rejected_and_the_advice_works(trips, vehicles, reason):
    fixes = frame(drive(LEFT, trips)).eval(f"vehicle_id = trip_id % {vehicles}")
    with pytest.warns(UserWarning, match="No region was published") as caught:
        patterns, candidates, _ = flowatlas.detect_tables(fixes, **OPTIONS)
    assert patterns.empty
    assert reason in set(at_centre(candidates).query("pattern == 'left'").reason)
    advice = dict(re.findall(r"(evidence\.\w+)=(\d+)", str(caught[-1].message)))
    assert at_centre(flowatlas.detect(fixes, **OPTIONS, settings=advice)).pattern.tolist() == ["left"]


def test_one_animal_is_enough():
    fixes = frame(drive(LEFT, 12)).assign(vehicle_id="stork")
    movebank = fixes.rename(columns={"vehicle_id": "individual-local-identifier"})
    assert at_centre(flowatlas.detect(movebank, **OPTIONS)).vehicles.tolist() == [1]
    assert flowatlas.detect(fixes, **OPTIONS).empty


def test_without_vehicles_their_rule_is_waived_aloud():
    with pytest.warns(UserWarning, match="names no vehicles"):
        regions = flowatlas.detect(frame(drive(LEFT, 12)).drop(columns="vehicle_id"), **OPTIONS)
    assert len(regions) > 0
    assert regions.vehicles.isna().all()


def test_a_line_between_distant_fixes_is_no_evidence():
    road = planted.lay(0, -3000, 0, (6000, 0))
    trips = [np.column_stack([fixes := road[20 * i :: 600], 30 * np.arange(len(fixes))]) for i in range(30)]
    patterns, candidates, _ = flowatlas.detect_tables(frame(trips), **OPTIONS)
    assert patterns.empty
    assert "sparse_fixes" in set(candidates.reason)


def test_planted_scenes():
    table, false = planted.score(per_class=12, seed=3)
    assert table.loc["overall"].min() >= 0.95
    assert false == 0


def test_regions_of_one_scale_never_overlap():
    rng = np.random.default_rng(4)
    scenes = [planted.scene(kind, rng) for kind in planted.CLASSES * 2]
    regions = flowatlas.detect(
        planted.plant(scenes, CENTRE + rng.uniform(0, 2500, (20, 2))), **OPTIONS
    ).to_crs(planted.CRS)
    assert regions.pattern.nunique() >= 7
    assert regions.area.sum() == pytest.approx(regions.union_all().area, rel=1e-4)


def mirror(trip):
    return trip * [-1, 1, 1]


def rewind(trip):
    return (trip * [1, 1, -1] + [0, 0, 5000])[::-1]


def rotate(degrees):
    return lambda trip: np.column_stack([planted.spin(trip[:, :2], degrees), trip[:, 2]])


MIRRORED = dict(zip(classes.PATTERNS, np.take(classes.PATTERNS, classes.MIRRORED), strict=True))
REWOUND = MIRRORED | {"converge": "diverge", "diverge": "converge"}


@pytest.mark.parametrize(
    ("change", "becomes"),
    [(rotate(0), {}), (rotate(37), {}), (rotate(200), {}), (mirror, MIRRORED), (rewind, REWOUND)],
)
def test_symmetries(change, becomes):
    rng = np.random.default_rng(8)
    scenes = [[change(trip) for trip in planted.scene(kind, rng)] for kind in planted.CLASSES]
    found, _ = planted.answers(scenes, planted.places(10, rng))
    assert found == [[becomes.get(kind, kind)] for kind in planted.CLASSES]


@pytest.mark.parametrize("kind", planted.CLASSES)
def test_one_group_of_trips_gets_its_class(kind):
    trips = planted.scene(kind, np.random.default_rng(2), interval_s=2)
    near = [trip[abs(trip[:, :2]).max(axis=1) < 125] for trip in trips]
    probabilities = flowatlas.classify(frame([trip for trip in near if len(trip) > 1]), crs=planted.CRS)
    assert isinstance(probabilities, pd.Series)
    assert probabilities.sum() == pytest.approx(1)
    assert probabilities.idxmax() == kind


def test_a_broken_feature_or_a_huge_image_is_refused(tmp_path):
    fixes, area = frame(drive(LEFT, 12)), tmp_path / "area.geojson"
    gpd.GeoSeries([shapely.box(2, 48, 3, 49), None], crs=4326).to_file(area)
    with pytest.raises(flowatlas.UserError, match=r"Feature 2 of .* has no valid geometry"):
        flowatlas.detect(fixes, area=area, **OPTIONS)
    with pytest.raises(flowatlas.UserError, match="The limit is"):
        flowatlas.flow_image(fixes, cell_m=0.01, crs=planted.CRS)
