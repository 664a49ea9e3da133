import datetime as dt

import numpy as np
import pandas as pd
import pytest

from flowatlas.errors import UserError
from flowatlas.trips.clocks import local_days
from trips.drives import START_S, drive, fleet, read, rows, rows_of, saved, track, wall_clock

AUTUMN_S = 1_792_890_000  # 2026-10-25 01:00 UTC, when Lisbon's clocks go from 02:00 back to 01:00
SPRING_S = 1_774_746_000  # 2026-03-29 01:00 UTC, when they go from 01:00 to 02:00


@pytest.mark.parametrize("per_second", [1, 1.0, 10**3, 10**6, 10**9])
def test_epochs_in_any_unit(tmp_path, per_second):
    scaled = fleet().assign(time=lambda frame: frame.time * per_second)
    assert rows_of(scaled) == rows_of(saved(tmp_path / "a.csv", scaled)) == rows_of(fleet())


@pytest.mark.parametrize(
    ("zone", "form"),
    [
        ("UTC", "%Y-%m-%dT%H:%M:%SZ"),
        ("UTC", "%Y-%m-%d %H:%M:%S.000000000 UTC"),
        ("Europe/Paris", "%Y-%m-%d %H:%M:%S+01"),
        ("Asia/Kolkata", "%Y-%m-%dT%H:%M:%S+05:30"),
        ("America/St_Johns", "%a, %d %b %Y %H:%M:%S %z"),
        ("Europe/Lisbon", "%d/%m/%Y %H:%M:%S"),
        ("Europe/Lisbon", "%-m/%d/%y %-I:%M:%S %p"),
        ("Europe/Lisbon", "%d.%m.%y %H:%M:%S"),
        ("Europe/Lisbon", "%Y/%m/%d %H:%M:%S"),
        ("Europe/Lisbon", "%B %d, %Y %H:%M:%S"),
        ("Europe/Lisbon", "%Y%m%d%H%M%S"),
    ],
)
def test_times_as_text(tmp_path, zone, form):
    assert rows_of(saved(tmp_path / "a.csv", wall_clock(fleet(), zone, form))) == rows_of(fleet())


def test_mixed_offsets_and_fractions(tmp_path):
    times = ["2026-01-26T15:30:00.25Z", "2026-01-26 21:00:01,5+05:30", "2026-01-26 10:30:02", "1769441403"]
    trips, _ = read(
        saved(tmp_path / "a.csv", drive(4, 5).assign(time=times)), input_timezone="America/New_York"
    )
    assert (trips.time_us - START_S * 10**6).tolist() == [250_000, 1_500_000, 2_000_000, 3_000_000]


@pytest.mark.parametrize("forms", [("%Y-%m-%d", "%H:%M:%S"), ("%Y%m%d", "%H%M%S"), ("%d.%m.%Y", "%H:%M:%S")])
def test_date_and_time_in_two_columns(tmp_path, forms):
    date, time = (wall_clock(fleet(), form=form).time for form in forms)
    assert rows_of(saved(tmp_path / "a.csv", fleet().assign(Date=date, time=time))) == rows_of(fleet())


def test_day_and_month_that_nothing_settles(tmp_path):
    april = fleet(start_s=1_775_217_600)
    path = saved(tmp_path / "a.csv", wall_clock(april, form="%d/%m/%Y %H:%M:%S"))
    with pytest.raises(UserError, match=r"03/04/2026.*read\.date_order"):
        read(path)
    assert rows_of(path, date_order="dmy", timezone="UTC") == rows_of(april)
    assert str(local_days(read(path, date_order="mdy")[0].time_us, "UTC")[0]) == "2026-03-04"


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"])
def test_another_file_settles_day_and_month(tmp_path, form):
    days = [fleet(start_s=1_775_217_600), fleet()]
    for number, frame in enumerate(days):
        saved(tmp_path / f"{number}.csv", wall_clock(frame, form=form))
    assert rows_of(tmp_path, timezone="UTC") == rows_of(pd.concat(days))


def test_dates_in_both_orders_are_refused(tmp_path):
    for number, form in enumerate(["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S"]):
        saved(tmp_path / f"{number}.csv", wall_clock(fleet(), form=form))
    with pytest.raises(UserError, match=r"read\.date_order"):
        read(tmp_path)


def test_times_with_no_date_need_an_origin(tmp_path):
    of_day = saved(tmp_path / "a.csv", fleet().assign(time=lambda frame: frame.time % 86_400))
    serial = saved(tmp_path / "b.csv", fleet().assign(time=lambda frame: frame.time / 86_400 + 25_569))
    clock = saved(tmp_path / "c.csv", wall_clock(fleet(), form="%H:%M:%S"))
    for path in (of_day, serial, clock):
        with pytest.raises(UserError, match=r"no date.*read\.time_origin"):
            read(path)
    assert (
        rows_of(of_day, time_origin="2026-01-26")
        == rows_of(clock, time_origin="2026-01-26")
        == rows_of(fleet())
    )
    assert rows_of(serial, time_origin="1899-12-30", time_unit="day") == rows_of(fleet())


def test_wall_clocks_are_in_the_zone_of_the_data_unless_told():
    truth = fleet(at=(-87.65, 41.87))
    trips, summary = read(wall_clock(truth, "America/Chicago"))
    assert rows(trips) == rows_of(truth)
    assert summary.timezone == summary.input_timezone == "America/Chicago"
    assert rows_of(wall_clock(truth, "Asia/Tokyo"), timezone="Asia/Tokyo") == rows_of(truth)
    assert rows_of(wall_clock(truth), timezone="Asia/Tokyo", input_timezone="UTC") == rows_of(truth)
    assert rows_of(wall_clock(truth).rename(columns={"time": "Time (UTC)"})) == rows_of(truth)


@pytest.mark.parametrize(("change_s", "hours"), [(SPRING_S, 23), (AUTUMN_S, 25)])
def test_a_whole_day_through_a_clock_change(change_s, hours):
    angle = np.arange(30 * 60) / 23
    truth = track(9000 * np.cos(angle), 9000 * np.sin(angle), 60, change_s - 3 * 3600, vehicle_id="v")
    trips, _ = read(wall_clock(truth, "Europe/Lisbon").sample(frac=1, random_state=0))
    assert rows(trips) == rows_of(truth)
    day = np.datetime64(dt.datetime.fromtimestamp(change_s, dt.UTC).date())
    assert np.sum(local_days(trips.time_us, "Europe/Lisbon") == day) == hours * 60


@pytest.mark.parametrize(
    ("start_min", "minutes"), [(-10, 20), (-70, 30), (40, 30), (-50, 100), (-70, 90), (-20, 100), (-40, 10)]
)
@pytest.mark.parametrize("every_s", [7, 15])
def test_trips_in_the_repeated_hour(start_min, minutes, every_s):
    truth = drive(
        minutes * 60 // every_s, 60, every_s=every_s, start_s=AUTUMN_S + 60 * start_min, trip_id="t"
    )
    doubled = pd.concat([wall_clock(truth, "Europe/Lisbon")] * 2).sample(frac=1, random_state=1)
    assert rows_of(doubled) == rows_of(truth)
