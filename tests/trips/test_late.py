import numpy as np
import pandas as pd
import pytest

from flowatlas.trips.late import merge
from flowatlas.trips.settings import CleanSettings
from trips.drives import START_S, drive, fleet, read, rows, rows_of, saved


def merged(*frames):
    trips, changed_us = read(frames[0])[0], None
    for frame in frames[1:]:
        trips, changed_us = merge(trips, read(frame)[0], CleanSettings())
    return trips, changed_us


def shift():
    """A taxi's three trips, which a change of occupancy and a gap part, beside named trips."""
    first = drive(60, vehicle_id="taxi", occupied=np.repeat([0, 1], 30))
    return pd.concat([first, drive(30, vehicle_id="taxi", occupied=0, start_s=START_S + 3600), fleet()])


@pytest.mark.parametrize("after_s", [6, 30, 90, 120, 1000, 3630])
def test_a_record_cut_at_any_time_is_joined_again(after_s):
    early = shift().time < START_S + after_s
    assert rows(merged(shift()[early], shift()[~early])[0]) == rows_of(shift())
    backwards = merged(shift()[~early], shift()[early])[0]
    assert sorted(repr(row[2:]) for row in rows(backwards)) == sorted(
        repr(row[2:]) for row in rows_of(shift())
    )
    assert len(backwards.trip_id.unique()) == len(backwards)


@pytest.mark.parametrize("seed", range(5))
def test_late_rows_fill_in_their_trips(seed):
    late = np.random.default_rng(seed).random(60) < 0.4
    trips, changed_us = merged(fleet()[~late], fleet()[late])
    assert rows(trips) == rows_of(fleet())
    assert START_S * 10**6 in changed_us


def test_the_same_rows_again_change_nothing():
    early = shift().time < START_S + 30
    for again in (shift(), shift()[early], shift()[~early]):
        trips, changed_us = merged(shift()[early], shift()[~early], again)
        assert (rows(trips), len(changed_us)) == (rows_of(shift()), 0)


@pytest.mark.parametrize("later_s", [0, 1])
def test_conflicting_rows_never_move_a_stored_fix(later_s):
    other = drive(19, north_m=9000, start_s=START_S + later_s, trip_id="t")
    assert rows(merged(drive(trip_id="t"), other)[0]) == rows_of(drive(trip_id="t"))


def test_a_file_with_no_ids_is_known_again_after_a_move(tmp_path):
    here, there = (saved(tmp_path / folder / "walk.csv", drive()) for folder in "ab")
    other = saved(tmp_path / "c/walk.csv", drive(north_m=40))
    assert len(merged(here, there)[0]) == 1
    assert merged(here, other)[0].lengths.tolist() == [20, 20]


def test_a_few_late_rows_do_not_bridge_a_stored_gap():
    frame = pd.concat([drive(vehicle_id="v"), drive(vehicle_id="v", north_m=3000, start_s=START_S + 900)])
    late = np.isin(np.arange(40), [5, 25])
    assert rows(merged(frame[~late], frame[late])[0]) == rows_of(frame)
