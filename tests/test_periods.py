import datetime as dt

import numpy as np
import pandas as pd
import pytest

from flowatlas.errors import UserError
from flowatlas.period_settings import PeriodSettings
from flowatlas.periods import calendar, fixes_by_date


def local(us, zone="Europe/Lisbon"):
    return pd.to_datetime(us, unit="us", utc=True).tz_convert(zone).strftime("%m-%d %H:%M").tolist()


@pytest.mark.parametrize(("date", "hours"), [("2026-03-29", 23), ("2026-07-01", 24), ("2026-10-25", 25)])
def test_days_follow_the_local_clock(date, hours):
    names = PeriodSettings(("day", "1h", "30min", "5min"))
    day, *parts = calendar(names, [dt.date.fromisoformat(date)], "Europe/Lisbon")
    assert (day.end_us - day.start_us).tolist() == [hours * 3600 * 10**6]
    assert [len(own.start_us) for own in parts] == [hours, 2 * hours, 12 * hours]


def test_named_periods_and_all():
    settings = PeriodSettings(("night", "all"), {"night": "22:00-2:30"})
    night, whole = calendar(settings, [dt.date(2026, 7, 1), dt.date(2026, 7, 3)], "Europe/Lisbon")
    assert (local(night.start_us), local(night.end_us)) == (
        ["07-01 22:00", "07-03 22:00"],
        ["07-02 02:30", "07-04 02:30"],
    )
    assert night.index_of(np.array([0, night.start_us[1], night.end_us[0]])).tolist() == [-1, 1, -1]
    assert whole.location("o", "t", whole.dates[0]) == "o/t/date=2026-07-01/all_2026-07-01_2026-07-03.parquet"


def test_dates_are_local_and_limited():
    quarters = {73: 5, 74: 7}  # 18:15 and 18:30 UTC: either side of midnight in India
    assert list(fixes_by_date(quarters, "Asia/Kolkata", None, None).values()) == [5, 7]
    assert fixes_by_date(quarters, "Asia/Kolkata", "1970-01-02", None) == {dt.date(1970, 1, 2): 7}
    with pytest.raises(UserError, match="no fix from 1971"):
        fixes_by_date(quarters, "Asia/Kolkata", "1971-01-01", None)


@pytest.mark.parametrize(
    ("names", "named", "message"),
    [
        (("2h",), {}, "Unknown period 2h"),
        (("a",), {"a": "7-9"}, "must look like"),
        (("day",), {"../x": "07:00-09:00"}, "cannot name"),
    ],
)
def test_bad_periods_are_refused(names, named, message):
    with pytest.raises(UserError, match=message):
        PeriodSettings(names, named)
