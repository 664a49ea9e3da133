import json
import tarfile
import uuid
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from flowatlas.errors import UserError
from flowatlas.trips.datums import to_wgs84
from trips.drives import START_S, drive, fleet, read, rows, rows_of, saved, wall_clock

BEIJING = (116.39, 39.9)


def as_points(frame):
    return gpd.GeoDataFrame(
        frame.drop(columns=["lon", "lat"]), geometry=gpd.points_from_xy(frame.lon, frame.lat), crs=4326
    )


def as_lists(frame):
    return frame.groupby(["vehicle_id", "trip_id"], as_index=False).agg(list)


def assert_close(trips, frame):
    expected = read(frame)[0]
    assert np.array_equal(trips.time_us, expected.time_us)
    assert np.allclose([trips.lon, trips.lat], [expected.lon, expected.lat], rtol=0, atol=1e-7)


@pytest.mark.parametrize("int96", [False, True])
def test_parquet_with_instants(tmp_path, int96):
    truth = fleet(at=BEIJING)
    table = pa.table(truth.assign(time=pd.to_datetime(truth.time, unit="s", utc=True)))
    options = {"use_deprecated_int96_timestamps": int96, "store_schema": False}
    pq.write_table(table, tmp_path / "part-0", row_group_size=7, **options)
    assert rows_of(tmp_path) == rows_of(truth)


def test_ids_of_other_types(tmp_path):
    for one in (uuid.UUID(int=5), np.uint64(2**63 + 5)):
        pq.write_table(pa.table(drive()).append_column("taxi", [[one] * 20]), tmp_path / "a.parquet")
        assert read(tmp_path)[0].vehicle_id.to_pylist() == [str(one)]


def test_ids_in_the_names_of_folders(tmp_path):
    fleet().to_parquet(tmp_path, partition_cols=["vehicle_id"])
    assert rows_of(tmp_path) == rows_of(fleet())


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_geoparquet_and_geodataframes_bring_their_own_crs(tmp_path, encoding):
    projected = as_points(fleet()).to_crs(32629)
    projected.to_parquet(tmp_path / "a.parquet", geometry_encoding=encoding)
    assert_close(read(tmp_path)[0], fleet())
    assert_close(read(projected)[0], fleet())
    with pytest.raises(UserError, match="says that it is in EPSG:32629"):
        read(tmp_path, crs="EPSG:3763")


def test_points_as_wkt_and_wkb(tmp_path):
    points = as_points(fleet())
    for frame in (points.to_wkt(), points.to_wkb(hex=True)):
        assert rows_of(saved(tmp_path / "a.csv", frame)) == rows_of(fleet())


def test_frames_with_odd_types():
    truth = fleet().replace({"007": "7"})
    frame = truth.assign(vehicle_id=truth.vehicle_id.astype(float), trip_id=truth.trip_id.astype("category"))
    frame = frame.set_index(pd.to_datetime(frame.pop("time").to_numpy(), unit="s")).assign(
        note=[1, "a", None] * 20
    )
    assert rows_of(frame) == rows_of(truth)


def test_json_lines(tmp_path):
    truth = fleet().replace({"007": "18446744073709551617"})
    lines = [
        json.dumps(
            {"vehicleId": int(vehicle), "trip": trip, "ts": time, "position": {"lat": lat, "lng": lon}}
        )
        for vehicle, trip, time, lon, lat in truth.itertuples(index=False)
    ]
    trips, summary = read(
        saved(tmp_path / "a.jsonl", "\r\n".join([*lines[:9], '{"ts": 1, }', "", "{", *lines[9:]]))
    )
    assert (rows(trips), summary.dropped) == (rows_of(truth), {"unreadable": 2})


def test_gpx_tracks(tmp_path):
    truth = [drive(at=BEIJING), drive(at=BEIJING, north_m=900)]
    point = '<trkpt lat="{0.lat}" lon="{0.lon}"><ele>3</ele><time>{0.time}</time></trkpt>'.format
    tracks = ("".join(map(point, wall_clock(one, form="%Y-%m-%dT%H:%M:%SZ").itertuples())) for one in truth)
    body = "".join(f"<trk><trkseg>{points}</trkseg></trk>" for points in tracks)
    content = f'<?xml version="1.0"?><gpx version="1.1"><wpt lat="1" lon="2"/>{body}</gpx>'
    trips, _ = read(saved(tmp_path / "walk.gpx", content))
    assert sorted(row[4:] for row in rows(trips)) == [rows_of(one)[0][4:] for one in truth]
    assert trips.trip_id.to_pylist() == ["walk/1", "walk-2/1"]
    with pytest.raises(UserError, match="not valid GPX"):
        read(saved(tmp_path / "cut.gpx", content[:-400]))


def test_one_trip_a_row(tmp_path):
    lists = as_lists(fleet())
    lists.to_parquet(tmp_path / "a.parquet")
    lists.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    lines = [shapely.LineString(zip(row.lon, row.lat, strict=True)) for row in lists.itertuples()]
    geo = gpd.GeoDataFrame(lists.drop(columns=["lon", "lat"]), geometry=lines, crs=4326)
    for source in (tmp_path / "a.parquet", tmp_path / "a.jsonl", saved(tmp_path / "a.csv", lists), geo):
        assert rows_of(source) == rows_of(fleet())
    started = saved(tmp_path / "b.csv", geo.to_wkt().assign(time=START_S))
    assert rows_of(started, interval_s=3) == rows_of(fleet())
    with pytest.raises(UserError, match=r"read\.interval_s"):
        read(started)


def test_each_polyline_row_is_a_trip_of_its_own(tmp_path):
    line, other = "[[-8.61,41.15],[-8.611,41.15],[-8.612,41.15]]", "[[-8.62, 41.15], [-8.621, 41.15]]"
    given = [("1", line), ("1", other), ("", line), ("", other), ("2", "[]"), ("3", line[:25]), ("1", line)]
    frame = pd.DataFrame(given, columns=["TRIP_ID", "POLYLINE"]).assign(CALL_TYPE="A", TIMESTAMP=START_S)
    trips, summary = read(saved(tmp_path / "a.csv", frame))
    assert (sorted(trips.lengths), summary.median_step_s) == ([2, 2, 3, 3], 15)
    assert (len(trips.trip_id.unique()), summary.dropped) == (3, {"unreadable": 1, "duplicate": 3})
    assert {"2", "3"} < set(read(tmp_path, keep_empty=True)[0].trip_id.to_pylist())


@pytest.mark.parametrize(
    ("names", "animals"),
    [
        (["individual-local-identifier", "timestamp", "location-long", "location-lat"], True),
        (["MMSI", "BaseDateTime", "LON", "LAT"], False),
    ],
)
def test_movebank_and_ais_are_in_utc(names, animals):
    truth = drive(at=BEIJING, vehicle_id="v")
    trips, summary = read(wall_clock(truth).set_axis(names, axis=1))
    assert rows(trips) == rows_of(truth)
    assert (summary.animals, summary.timezone, summary.input_timezone) == (animals, "Asia/Shanghai", "UTC")
    assert read(truth, animals=True)[1].animals


def test_a_bare_id_is_a_vehicle_unless_it_numbers_the_rows():
    assert read(drive(id=5))[0].vehicle_id.to_pylist() == ["5"]
    assert read(drive(id=np.arange(20)))[0].vehicle_id.to_pylist() == [None]
    with pytest.raises(UserError, match="as if an id numbered the rows"):
        read(drive(id=np.arange(20)).sample(frac=1, random_state=0))


def test_chinese_datums_against_published_values():
    # The usual check values of both shifts, for (116.404, 39.915).
    start = np.array([116.404]), np.array([39.915])
    gcj02 = np.array([116.41024449916938]), np.array([39.91640428150164])
    assert np.allclose(to_wgs84(*gcj02, "GCJ-02"), start, rtol=0, atol=1e-7)
    bd09 = np.array([116.41036949371029]), np.array([39.92133699351021])
    assert np.allclose(to_wgs84(*bd09, "bd09"), to_wgs84(*start, "GCJ-02"), rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("crs", "message"), [("EPSG:99999", "Unknown --crs"), ("32629", "look like degrees")]
)
def test_a_wrong_crs(crs, message):
    with pytest.raises(UserError, match=message):
        read(fleet(), crs=crs)


def test_didi_in_both_layouts(tmp_path):
    truth = fleet(at=(104.06, 30.66))
    lists = as_lists(truth)
    lines = [
        "[" + ", ".join(map("{} {} {}".format, row.lon, row.lat, row.time, strict=True)) + "]"
        for row in lists.itertuples()
    ]
    for frame in (truth, lists[["trip_id", "vehicle_id"]].assign(line=lines)):
        trips, summary = read(
            saved(tmp_path / "gps_20161101", frame.to_csv(index=False, header=False)), format="didi"
        )
        assert rows(trips) == rows_of(truth, crs="GCJ-02") != rows_of(truth)
        assert summary.timezone == "Asia/Shanghai"


def test_tdrive(tmp_path):
    truth = drive(at=BEIJING, every_s=300, step_m=900, vehicle_id="39")
    saved(
        tmp_path / "39.txt",
        wall_clock(truth, "Asia/Shanghai").assign(empty="").to_csv(index=False, header=False),
    )
    assert rows_of(tmp_path, format="tdrive", timezone="UTC") == rows_of(truth)


def test_geolife(tmp_path):
    truth = drive(at=BEIJING, vehicle_id="010")
    head = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n"
    timed = wall_clock(truth, form="%Y-%m-%d,%H:%M:%S").itertuples()
    saved(
        tmp_path / "010/Trajectory/1.plt",
        head + "".join(f"{f.lat},{f.lon},0,492,46048.6,{f.time}\r\n" for f in timed),
    )
    saved(tmp_path / "010/labels.txt", "Start Time\tEnd Time\tTransportation Mode\n")
    assert rows_of(tmp_path, format="geolife") == rows_of(truth)


def test_cabspotting(tmp_path):
    truth = drive(at=(-122.4, 37.75), vehicle_id="abboip", occupied=np.repeat([1, 0], 10))
    newest_first = truth[["lat", "lon", "occupied", "time"]][::-1]
    saved(tmp_path / "new_abboip.txt", newest_first.to_csv(index=False, header=False, sep=" "))
    saved(tmp_path / "_cabs.txt", '<cab id="abboip" updates="20"/>')
    assert rows_of(tmp_path, format="cabspotting") == rows_of(truth)


@pytest.mark.parametrize(
    ("name", "fixes", "timezone"),
    [
        ("porto/train_head.csv.gz", 374_144, "Europe/Lisbon"),
        ("porto/train_random_sample.csv.gz", 73_199, "Europe/Lisbon"),
        ("porto/train_year_sample.csv.gz", 265_001, "Europe/Lisbon"),
        ("porto/test.csv", 14_438, "Europe/Lisbon"),
        ("chicago/fixes.csv.gz", 118_360, "America/Chicago"),
        ("samples/liverpool_bus.csv", 1_533, "Europe/London"),
        ("samples/ais_new_york.csv.gz", 8_689, "America/New_York"),
    ],
)
def test_public_files_need_no_setting_but_their_crs(shared_data, name, fixes, timezone):
    summary = read(shared_data / name, crs="EPSG:32616" if "chicago" in name else None)[1]
    assert (summary.fixes_read, summary.timezone) == (fixes, timezone)
    assert summary.fixes_kept + summary.dropped.get("standing", 0) > 0.99 * fixes


def test_public_files_with_no_header_and_no_dates(shared_data, tmp_path):
    with zipfile.ZipFile(shared_data / "athens/tracks_athens_large.zip") as archive:
        archive.extractall(tmp_path)
    with tarfile.open(shared_data / "kubicka/tracks.tar.gz") as archive:
        archive.extract(
            next(member for member in archive if member.name.endswith(".track")), tmp_path, filter="data"
        )
    for source, crs in ((tmp_path / "athens_large", "EPSG:2100"), (tmp_path / "**/*.track", None)):
        with pytest.raises(UserError, match=r"read\.header"):
            read(source, crs=crs)
        with pytest.raises(UserError, match=r"read\.time_origin"):
            read(source, crs=crs, header=("x", "y", "time"))
        summary = read(source, crs=crs, header=("x", "y", "time"), time_origin="2011-01-10")[1]
        assert summary.fixes_kept > 0.8 * summary.fixes_read
