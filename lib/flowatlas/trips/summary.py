"""What the intake found: counts that add up over any split of the work, and the summary made of them."""

import dataclasses
import datetime as dt
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

lazy import tzfpy

from flowatlas.errors import UserError, require
from flowatlas.trips.formats import format_named
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.times import DATE_ORDER_ADVICE

REASONS = {
    "unreadable": "in a line that cannot be read",
    "no_position": "with no coordinates",
    "no_time": "with no time",
    "null_island": "at (0, 0)",
    "off_the_globe": "with impossible coordinates",
    "duplicate": "copies of another",
    "same_instant": "at a second place in one instant",
    "spike": "too far from their track",
    "standing": "standing still",
    "lone_fix": "alone, and so no trip",
    "other_days": "in trips outside --from and --to",
}
UNUSABLE = tuple(REASONS)[:5]  # found in reading; the others in cleaning
MAX_EXAMPLES = 5


@dataclass
class Tally:
    """Counts and examples. Adding tallies in any order gives the same."""

    counts: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)  # fixes, by reason
    rows: Counter[tuple[str, str]] = field(default_factory=Counter)  # by file: `read`, and by reason
    seen: set[tuple[str, str]] = field(default_factory=set)  # such as ("crs", "EPSG:2100")
    examples: set[tuple[str, str, str]] = field(default_factory=set)  # reason, file, line
    passed_over: set[str] = field(default_factory=set)  # files of other kinds in the input's folders
    raw_places: Counter[tuple[int, int]] = field(default_factory=Counter)  # see measures.places
    places: Counter[tuple[int, int]] = field(default_factory=Counter)
    quarter_hours: Counter[int] = field(default_factory=Counter)
    steps_s: Counter[float] = field(default_factory=Counter)
    steps_m: Counter[float] = field(default_factory=Counter)

    @staticmethod
    def total(parts: Iterable[Tally]) -> Tally:
        """The sum of some tallies."""
        total = Tally()
        for part in parts:
            for member in dataclasses.fields(total):
                getattr(total, member.name).update(getattr(part, member.name))
        return total

    def values(self, kind: str) -> list[str]:
        """What was seen of one kind, in order."""
        return sorted(value for seen, value in self.seen if seen == kind)

    def census(self) -> Tally:
        """The little that a task must know about the whole input before it can read its own clocks."""
        kinds = ("dmy", "mdy", "undecided", "stored_timezone")
        return Tally(seen={pair for pair in self.seen if pair[0] in kinds}, raw_places=self.raw_places)

    def timezone(self, read: ReadSettings) -> str:
        """The zone of days and periods: the user's, a stored table's, the format's, or the data's own."""
        known = [read.timezone, *self.values("stored_timezone"), format_named(read.format).timezone]
        return next(filter(None, known), None) or tzfpy.get_tz(*centre_of(self.raw_places)) or "UTC"

    def input_timezone(self, read: ReadSettings) -> str:
        """The zone of the times that still show a wall clock."""
        return read.input_timezone or format_named(read.format).input_timezone or self.timezone(read)

    def month_is_first(self) -> bool:
        """Whether some date shows that the month comes first in those that could be read both ways."""
        dmy, mdy, undecided = map(self.values, ("dmy", "mdy", "undecided"))
        if dmy and mdy:
            raise UserError(f"{dmy[0]} has its day first, but {mdy[0]} its month. {DATE_ORDER_ADVICE}")
        if undecided and not (dmy or mdy):
            raise UserError(
                f"{undecided[0]} may have its day or its month first, and no other date settles it. "
                + DATE_ORDER_ADVICE
            )
        return bool(mdy)


def centre_of(places: Counter[tuple[int, int]]) -> tuple[float, float]:
    """The mean position in the cell with the most fixes."""
    cells = [(count, cell) for (cell, what), count in places.items() if what == 0]
    if not cells:
        return 0.0, 0.0
    count, cell = max(cells)
    return round(places[cell, 1] / count / 1e6, 4), round(places[cell, 2] / count / 1e6, 4)


def _median(histogram: Counter[float]) -> float:
    left = histogram.total() / 2
    for value in sorted(histogram):
        left -= histogram[value]
        if left <= 0:
            return float(f"{value:.3g}")
    return 0.0


def _warnings(tally: Tally) -> Iterator[str]:
    if others := tally.passed_over:
        yield f"{len(others):,} files were not read because of their extension, such as {min(others)}."
    if 3 * tally.dropped["same_instant"] > tally.counts["fixes_read"]:
        yield "Many fixes share their time with another. A spreadsheet may have cut off the seconds."


@dataclass(frozen=True)
class Summary:
    """One input as a whole. `fixes_read` equals `fixes_kept` plus all of `dropped`."""

    timezone: str  # of days and periods
    centre: tuple[float, float]  # longitude and latitude of where most fixes lie
    fixes_by_quarter_hour: dict[int, int]  # kept fixes, by time_us // 900_000_000
    trips: int
    fixes_kept: int
    median_step_s: float
    median_step_m: float
    has_vehicles: bool
    animals: bool
    fixes_read: int
    dropped: dict[str, int]  # by the keys of REASONS
    examples: list[dict[str, str]]  # of rows that could not be used
    input_timezone: str | None  # of times that have no offset, where there are any
    columns: list[str]  # each choice of columns that was made
    crs: list[str]
    warnings: list[str]

    @staticmethod
    def of(tally: Tally, read: ReadSettings) -> Summary:
        """Sum up the whole input."""
        wall_clocks = [tally.input_timezone(read)] if tally.counts["local_times"] else []
        return Summary(
            timezone=tally.timezone(read),
            centre=centre_of(tally.places),
            fixes_by_quarter_hour=dict(sorted(tally.quarter_hours.items())),
            trips=tally.counts["trips"],
            fixes_kept=tally.quarter_hours.total(),
            median_step_s=_median(tally.steps_s),
            median_step_m=_median(tally.steps_m),
            has_vehicles=tally.counts["trips_with_vehicle"] > 0,
            animals=tally.counts["animal_fixes"] > 0 if read.animals is None else read.animals,
            fixes_read=tally.counts["fixes_read"],
            dropped={reason: tally.dropped[reason] for reason in REASONS if tally.dropped[reason]},
            examples=[
                dict(zip(("reason", "file", "row"), example, strict=True))
                for reason in REASONS
                for example in sorted(e for e in tally.examples if e[0] == reason)[:MAX_EXAMPLES]
            ],
            input_timezone=" and ".join(wall_clocks + tally.values("input_timezone")) or None,
            columns=tally.values("columns"),
            crs=tally.values("crs"),
            warnings=list(_warnings(tally)),
        )

    def facts(self) -> dict[str, Any]:
        """The summary for a run's report, with the span of time in place of its every quarter hour."""
        facts = dataclasses.asdict(self)
        del facts["warnings"]
        quarters = facts.pop("fixes_by_quarter_hour")
        for name, quarter in (("from", min(quarters, default=0)), ("until", max(quarters, default=-1) + 1)):
            facts[name] = dt.datetime.fromtimestamp(quarter * 900, dt.UTC).isoformat() if quarters else None
        return facts

    def zones(self) -> str:
        """Both time zones, in words."""
        clocks = f"are read as {self.input_timezone}" if self.input_timezone else "do not occur"
        return f"Days and periods are in {self.timezone}. Times without an offset {clocks}."

    def balance(self) -> str:
        """What was read, kept and dropped, in words."""
        lines = [f"Read {self.fixes_read:,} fixes, and kept {self.fixes_kept:,} in {self.trips:,} trips."]
        lines += [f"  dropped {count:,} {REASONS[reason]}" for reason, count in self.dropped.items()]
        return "\n".join(lines)

    def require_trips(self) -> None:
        """Refuse an input of which nothing is left."""
        require(self.trips > 0, f"No trip is left of the input. {self.balance()}")
