"""The calendar behind `--period`: local days, their parts, and the whole input as one."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from flowatlas import tables
from flowatlas.arrays import Ints
from flowatlas.errors import require
from flowatlas.period_settings import MINUTES, PeriodSettings

_QUARTER_HOUR_S = 900
_DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class Periods:
    """Every period of one name in a run, in order. They do not overlap; `end_us` is outside its period."""

    name: str
    start_us: Ints
    end_us: Ints
    dates: tuple[dt.date, ...]  # the local date that each is filed under
    last_date: dt.date

    def index_of(self, time_us: Ints) -> Ints:
        """The period of each instant, or -1 where it lies in none."""
        index = np.searchsorted(self.start_us, time_us, side="right") - 1
        return np.where(time_us < self.end_us[index], index, -1)

    def location(self, output: str, table: str, date: dt.date) -> str:
        """The one file of `table` that holds these periods for a date."""
        name = f"all_{date}_{self.last_date}" if self.name == "all" else self.name
        return tables.location(output, table, date, name)


def fixes_by_date(
    fixes_by_quarter_hour: Mapping[int, int], timezone: str, first: str | None, last: str | None
) -> dict[dt.date, int]:
    """The number of fixes on each local date that has any, from `first` to `last`, in order."""
    counts: Counter[dt.date] = Counter()
    for quarter, fixes in fixes_by_quarter_hour.items():
        counts[dt.datetime.fromtimestamp(quarter * _QUARTER_HOUR_S, ZoneInfo(timezone)).date()] += fixes
    start = dt.date.fromisoformat(first) if first else dt.date.min
    end = dt.date.fromisoformat(last) if last else dt.date.max
    chosen = {date: counts[date] for date in sorted(counts) if start <= date <= end}
    require(bool(chosen), f"The input has no fix from {first or 'its start'} to {last or 'its end'}.")
    return chosen


def calendar(
    settings: PeriodSettings, dates: Sequence[dt.date], timezone: str, skip: Collection[dt.date] = ()
) -> list[Periods]:
    """The periods of each name on these local dates. A day with a clock change has 23 or 25 hours.

    Dates in `skip` count towards `all` only.
    """
    result = []
    for name in dict.fromkeys(settings.names):
        own = [date for date in dates if name == "all" or date not in skip]
        filed, starts, ends = zip(*_spans(settings, name, own, ZoneInfo(timezone)), strict=True)
        result.append(Periods(name, np.array(starts) * 10**6, np.array(ends) * 10**6, filed, dates[-1]))
    return result


def _spans(
    settings: PeriodSettings, name: str, dates: Sequence[dt.date], zone: ZoneInfo
) -> Iterator[tuple[dt.date, int, int]]:
    def instant(date: dt.date, clock: dt.time = dt.time.min) -> int:
        return int(dt.datetime.combine(date, clock, zone).timestamp())

    if name == "all":
        yield dates[0], instant(dates[0]), instant(dates[-1] + _DAY)
        return
    for date in dates:
        if name in MINUTES:
            end, length = instant(date + _DAY), MINUTES[name] * 60
            yield from (
                (date, start, min(start + length, end)) for start in range(instant(date), end, length)
            )
        else:
            opens, closes = settings.clock_times(name)
            yield date, instant(date, opens), instant(date if closes > opens else date + _DAY, closes)
