import numpy as np
import pandas as pd
import pytest

from flowatlas.errors import UserError
from flowatlas.trips import outliers
from flowatlas.trips.fixes import Fixes
from trips.drives import START_S, drive, fleet, read, rows, rows_of, saved, track


def with_wait(seconds, noise_m=4, every_s=3, speed=10, **columns):
    """Forty fixes of driving, a wait, and forty more."""
    steps = np.repeat([speed * every_s, 0, speed * every_s], [40, seconds // every_s, 40])
    noise = np.random.default_rng(seconds).normal(0, noise_m, (2, len(steps)))
    return track(np.cumsum(steps) + noise[0], noise[1], every_s, **columns)


def test_order_copies_and_files_play_no_part(tmp_path):
    messy = pd.concat([fleet(), fleet()]).sample(frac=1, random_state=0)
    for number in range(3):
        saved(tmp_path / f"{number}.csv", messy[number::3])
    trips, summary = read(tmp_path)
    assert rows(trips) == rows_of(fleet()[::-1]) == rows_of(fleet())
    assert summary.dropped == {"duplicate": 60}


@pytest.mark.parametrize("seed", range(5))
def test_sorting_agrees_with_numpy(seed):
    random = np.random.default_rng(seed)
    owner, time_us, lon, lat = np.sort(random.integers(0, 9, 300)), *random.integers(0, 4, (3, 300))
    values = time_us, lon * 1.0, lat * 1.0, random.integers(0, 3, 300).astype(np.uint8)
    expected = [array[np.lexsort((*values[::-1], owner))] for array in values]
    outliers.sort_in_time(Fixes(None, np.searchsorted(owner, np.arange(10)), *values))
    assert np.array_equal(values, expected)


@pytest.mark.parametrize("row", [0, 7, 19])
@pytest.mark.parametrize("east", [-0.002, 0.002, 3])
def test_of_two_places_at_one_instant_the_one_on_the_way_stays(row, east):
    truth = drive(trip_id="t")
    trips, summary = read(pd.concat([truth[row : row + 1].assign(lon=truth.lon[row] + east), truth]))
    assert rows(trips) == rows_of(truth)
    assert summary.dropped == {"same_instant": 1}


def test_each_unusable_fix_has_one_reason():
    frame = drive(trip_id="t").astype({"time": float})
    frame.loc[2, "lon"] = frame.loc[3, "time"] = np.nan
    frame.loc[5:8, ["lon", "lat"]] = 0
    frame.loc[10, "lat"] = 95
    trips, summary = read(frame)
    assert summary.dropped == {"no_position": 1, "no_time": 1, "null_island": 4, "off_the_globe": 1}
    assert rows(trips) == rows_of(frame.drop([2, 3, 5, 6, 7, 8, 10]))


@pytest.mark.parametrize(
    "bad", [[0], [0, 1, 2], [39], [10], [10, 12], [0, 2], [1], [38], range(10, 16)], ids=str
)
@pytest.mark.parametrize(("every_s", "off_m"), [(1, 300), (15, 1500), (15, 900_000)])
def test_only_false_fixes_go(bad, every_s, off_m):
    truth = drive(40, 10 * every_s, every_s=every_s, trip_id="t")
    spoiled = truth.assign(lat=truth.lat + truth.index.isin(bad) * off_m / 111_195)
    trips, summary = read(spoiled)
    assert rows(trips) == rows_of(truth.drop(bad))
    assert summary.dropped == {"spike": len(bad)}


@pytest.mark.parametrize("seed", range(20))
def test_random_spikes_leave_the_true_fixes(seed):
    random = np.random.default_rng(seed)
    truth = track(*np.cumsum(random.normal(15, 10, (2, 80)), axis=1), vehicle_id="v")
    bad = random.random(80) < 0.15
    spoiled = truth.assign(lon=truth.lon + bad * random.choice([-1, 1], 80) * random.uniform(0.05, 20, 80))
    assert rows_of(spoiled) == rows_of(truth[~bad])


def test_a_receiver_stuck_far_away_is_bridged():
    truth = drive(60, trip_id="t")
    spoiled = truth.copy()
    spoiled.loc[20:44, ["lon", "lat"]] = 2.35, 48.85
    assert rows_of(spoiled) == rows_of(truth.drop(range(20, 45)))


def test_a_lasting_jump_cuts_the_trip_and_loses_nothing():
    trips, summary = read(track(30 * np.arange(40), 5000 * (np.arange(40) >= 25), trip_id="4716"))
    assert (trips.trip_id.to_pylist(), trips.lengths.tolist()) == (["4716/1", "4716/2"], [25, 15])
    assert (trips.real_end.tolist(), summary.dropped) == ([False, True], {})


@pytest.mark.parametrize("ids", [{"vehicle_id": "v"}, {"trip_id": "t"}])
@pytest.mark.parametrize(("every_s", "noise_m"), [(1, 7), (3, 15), (30, 10), (180, 10)])
def test_a_parked_vehicle_does_not_move(ids, every_s, noise_m):
    trips, summary = read(
        track(*np.random.default_rng(1).normal(0, noise_m, (2, 3600 // every_s)), every_s, **ids)
    )
    assert len(trips) == 0
    assert list(summary.dropped) == ["standing"]


@pytest.mark.parametrize(("seconds", "count"), [(60, 1), (270, 1), (306, 2), (3600, 2)])
def test_stops_of_five_minutes_end_a_trip(seconds, count):
    frame = with_wait(seconds, vehicle_id="v")
    trips, summary = read(frame)
    assert trips.real_end.tolist() == [True] * (count - 1) + [False]
    assert trips.trip_id.to_pylist() == ["v/1", "v/2"][:count]
    assert summary.fixes_kept == (len(frame) if count == 1 else pytest.approx(81, abs=2))


def test_a_named_trip_goes_on_after_a_stop():
    trips, _ = read(with_wait(900, trip_id="t"))
    assert trips.trip_id.to_pylist() == ["t"]
    assert len(trips.lon) == pytest.approx(81, abs=2)


@pytest.mark.parametrize(
    ("silent_s", "moved_m", "ends"), [(600, 4000, [0, 0]), (600, 5, [1, 0]), (240, 5, [0])]
)
def test_a_silence_is_a_gap_a_stop_or_a_red_light(silent_s, moved_m, ends):
    later = track(570 + moved_m + 30 * np.arange(20), start_s=START_S + 57 + silent_s, vehicle_id="v")
    trips, summary = read(pd.concat([drive(vehicle_id="v"), later]))
    assert (trips.real_end.tolist(), summary.dropped) == (ends, {})


def test_occupancy_cuts_trips():
    trips, _ = read(drive(30, vehicle_id="v", occupied=np.repeat([0, 1, 0], 10)))
    assert trips.occupied.to_pylist() == [False, True, False]
    assert (trips.lengths.tolist(), trips.real_end.tolist()) == ([10] * 3, [True, True, False])


def test_ids_that_are_used_again_or_empty_make_separate_trips():
    frames = [
        drive(vehicle_id="v", trip_id="1"),
        drive(vehicle_id="w", trip_id="1", north_m=50),
        drive(vehicle_id="v", trip_id="1", start_s=START_S + 86_400),
        drive(vehicle_id="x", trip_id="", north_m=100),
        drive(vehicle_id="y", trip_id=None, north_m=150),
    ]
    trips, _ = read(pd.concat(frames))
    assert trips.trip_id.to_pylist() == ["1/1", "1/2", "1", "x/1", "y/1"]
    assert (trips.lengths.tolist(), trips.real_end.tolist()) == ([20] * 5, [True] * 3 + [False] * 2)


def test_one_trip_across_midnight_and_the_180th_meridian():
    frame = drive(40, at=(179.995, -16.8), start_s=1_769_428_740, trip_id="t")  # from 23:59 in Fiji
    trips, summary = read(frame)
    assert frame.lon.min() < 0 < frame.lon.max()
    assert (trips.lengths.tolist(), summary.timezone) == ([40], "Pacific/Fiji")
    assert summary.median_step_m == pytest.approx(30, rel=0.01)
    assert list(summary.fixes_by_quarter_hour.values()) == [20, 20]
    for day in ("2026-01-26", "2026-01-27"):
        assert rows_of(frame, from_date=day, to_date=day) == rows(trips)
    assert read(frame, from_date="2026-01-28")[1].dropped == {"other_days": 40}


def _whole_tracks():
    random, ticks = np.random.default_rng(0), np.arange(900)
    noise = random.normal(0, 7, (2, 900))
    hourly = np.cumsum(random.standard_t(2, (2, 200)) * random.choice([5, 400], 200), axis=1)
    return {
        "walker": track(0.8 * ticks + noise[0], noise[1], 1),
        "roundabout": track(30 * np.cos(ticks / 4) + noise[0], 30 * np.sin(ticks / 4) + noise[1], 1),
        "two fixes": drive(2, 5),
        "ship": drive(100, 2500, every_s=360),
        "tortoise": drive(100, 8, every_s=3600),
        "stork": track(*hourly, 3600),
        "train": drive(100, 85 * 30, every_s=30),
        "plane": drive(50, 250 * 10, every_s=10),
    }


@pytest.mark.parametrize("name", _whole_tracks())
def test_clean_tracks_come_through_whole_among_taxis(name):
    own = _whole_tracks()[name].assign(vehicle_id="own")
    trips, summary = read(pd.concat([own, drive(2000, vehicle_id="taxi")]))
    assert (trips.lengths.tolist(), summary.dropped) == ([len(own), 2000], {})


def test_keep_empty_gives_every_named_trip_a_row():
    parked = track(np.zeros(200), trip_id="parked")
    frame = pd.concat(
        [drive(trip_id="good"), drive(1, trip_id="one"), drive(3, trip_id="void").assign(lat=None), parked]
    )
    assert read(frame)[0].trip_id.to_pylist() == ["good"]
    trips, _ = read(frame, keep_empty=True)
    sizes = dict(zip(trips.trip_id.to_pylist(), trips.lengths, strict=True))
    assert sizes == {"good": 20, "one": 1, "void": 0, "parked": 200}


@pytest.mark.parametrize("stagger_s", [0, 1])
def test_vehicles_that_share_a_track_are_refused(stagger_s):
    frame = pd.concat([drive(north_m=3000 * i, start_s=START_S + stagger_s * i, unit=i) for i in range(3)])
    with pytest.raises(UserError, match="--column vehicle_id=NAME"):
        read(frame)
    assert len(read(frame, columns={"vehicle_id": "unit"})[0]) == 3


def test_the_centre_ignores_strays():
    strays = [
        drive(5, at=(100, 10), vehicle_id="far"),
        drive(100, vehicle_id="zero").assign(lon=0.0, lat=0.0),
    ]
    summary = read(pd.concat([fleet(), *strays]))[1]
    assert summary.centre == read(fleet())[1].centre == pytest.approx((-8.6066, 41.1545), abs=1e-4)
    assert (summary.timezone, summary.median_step_s, summary.has_vehicles) == ("Europe/Lisbon", 3, True)
