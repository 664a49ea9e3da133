"""Which local days a run covers, and which of them each trip is filed under."""

import datetime as dt

import numpy as np

from flowatlas import periods
from flowatlas.arrays import Ints
from flowatlas.errors import require
from flowatlas.periods import Periods
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.summary import Summary
from flowatlas.trips.trips import Trips


def fixes_by_date(summary: Summary, read: ReadSettings) -> dict[dt.date, int]:
    """The local dates of a run, with their numbers of fixes."""
    require(summary.fixes_kept > 0, f"No trip with a fix is left of the input. {summary.balance()}")
    return periods.fixes_by_date(
        summary.fixes_by_quarter_hour, summary.timezone, read.from_date, read.to_date
    )


def start_times(trips: Trips, days: Periods) -> Ints:
    """When each trip starts. One with no fix has no day of its own, and counts as starting with the first."""
    return np.where(trips.lengths > 0, np.append(trips.time_us, 0)[trips.offsets[:-1]], days.start_us[0])
