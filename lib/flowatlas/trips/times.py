"""Times as files write them: epochs, timestamps and text."""

import contextlib
import datetime as dt
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowatlas.arrays import Array, Bools, Floats, Ints
from flowatlas.errors import UserError
from flowatlas.trips import cells
from flowatlas.trips.settings import ReadSettings

SECOND_US = 1_000_000
DAY_US = 86_400 * SECOND_US
NO_TIME = np.iinfo(np.int64).min
DATE_ORDER_ADVICE = "Say which with --set read.date_order=dmy, or mdy."

_UNIT_US = {"day": DAY_US, "s": SECOND_US, "ms": 1000}
# An epoch lies from 1980, when GPS time began, to 2100. That settles its unit.
_EPOCH_S = (315_532_800, 4_102_444_800)
_YEARS_US = (-2_208_988_800 * SECOND_US, _EPOCH_S[1] * SECOND_US)  # a date lies from 1900 to 2100
_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d):?(\d\d)"
_DATE_AND_TIME = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. 年]) ?(?P<b>\d\d?|[a-z]{3,9})[-/., 月]+(?P<c>\d{4}|\d\d?)日?"
    r"(?:[t ,_]+(?P<hour>\d\d?)[:.](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?)?"
    r" *(?P<half>[ap]m)? *(?P<utc>z|utc|gmt)? *(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)?$"
)


@dataclass
class Times:
    """A column of times. Those that are `local` still show a wall clock, counted as if it were UTC."""

    time_us: Ints  # NO_TIME where there is none
    local: Bools | bool = False
    undecided: Bools | bool = False  # read day first, although the month could be first
    orders: dict[str, str] = field(default_factory=dict)  # a value for `dmy`, `mdy` and `undecided`, if seen


def read_times(column: pa.Array, date: pa.Array | None, read: ReadSettings) -> Times:
    """Read a column of times, or of times of day with a column of dates."""
    column = cells.decoded(column)
    if date is not None:
        return _from_text(_joined(cells.decoded(date), column), read)
    if pa.types.is_timestamp(column.type):
        return _from_timestamps(column)
    if read.time_origin:
        return _from_origin(column, read)
    if cells.is_text(column):
        return _from_text(column, read)
    if pa.types.is_integer(column.type):
        whole = cells.to_numpy(column.cast(pa.int64(), safe=False), 0)
        return _from_text(column.cast(pa.string()), read) if _are_compact(whole) else Times(_epochs(whole))
    if pa.types.is_floating(column.type) and column.type != pa.float64():
        raise UserError("its times are 32-bit floats, which round an epoch to minutes. Export them again.")
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return Times(_epochs(cells.numbers(column)))
    return Times(np.full(len(column), NO_TIME))


def _from_timestamps(column: pa.Array) -> Times:
    exact = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
    time_us = cells.to_numpy(exact, NO_TIME)
    if len(time_us) and not _YEARS_US[0] <= time_us.min() <= time_us.max() < _YEARS_US[1]:
        time_us = np.where((time_us >= _YEARS_US[0]) & (time_us < _YEARS_US[1]), time_us, NO_TIME)
    return Times(time_us, local=column.type.tz is None)


def _are_compact(whole: Ints) -> bool:
    """Whether some numbers are written as 20260131235959, which is no epoch in any unit."""
    return bool(((whole > 19_800_000_000_000) & (whole < 21_000_000_000_000)).any())


def _epochs(values: Array) -> Ints:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, each told by its size."""
    time_us = np.full(len(values), NO_TIME)
    for per_second in (1, 10**3, 10**6, 10**9):
        inside = (values >= _EPOCH_S[0] * per_second) & (values < _EPOCH_S[1] * per_second)
        if inside.any():
            chosen = values[inside]
            scaled = chosen // 1000 if per_second > SECOND_US else chosen * (SECOND_US // per_second)
            time_us[inside] = np.round(scaled)
    return time_us


def _from_origin(column: pa.Array, read: ReadSettings) -> Times:
    """Times that count from `read.time_origin`: numbers, or times of day."""
    try:
        origin = dt.datetime.fromisoformat(read.time_origin or "")
    except ValueError:
        raise UserError(
            f"read.time_origin must be a date such as 2026-01-31, not {read.time_origin}."
        ) from None
    if pa.types.is_duration(column.type):
        elapsed_us = cells.numbers(column.cast(pa.duration("us"), safe=False).cast(pa.int64()))
    elif pa.types.is_time(column.type) or (cells.is_text(column) and cells.matches(column, ":").any()):
        clock = _from_text(_joined(pa.repeat("1970-01-01", len(column)), column), read).time_us
        elapsed_us = np.where(clock == NO_TIME, np.nan, clock)
    else:
        # A spreadsheet's fraction of a day is good to a millisecond at best.
        digits = -3 if read.time_unit == "day" else 0
        elapsed_us = np.round(cells.numbers(column) * _UNIT_US[read.time_unit], digits)
    origin_us = round(origin.replace(tzinfo=origin.tzinfo or dt.UTC).timestamp() * SECOND_US)
    known = (elapsed_us >= _YEARS_US[0] - origin_us) & (elapsed_us < _YEARS_US[1] - origin_us)
    time_us = np.where(known, elapsed_us, 0).astype(np.int64) + origin_us
    return Times(np.where(known, time_us, NO_TIME), local=origin.tzinfo is None)


def _joined(date: pa.Array, clock: pa.Array) -> pa.Array:
    if pa.types.is_duration(clock.type):
        clock = clock.cast(pa.duration("us"), safe=False).view(pa.time64("us"))
    day, clock = (pc.utf8_trim_whitespace(column.cast(pa.string())) for column in (date, clock))
    day = pc.replace_substring_regex(day, r"[T ]0?0:00(:00)?(\.0+)?Z?$", "")
    digits = cells.matches(clock, r"^\d{1,6}$")
    if digits.any():  # 93000 is 09:30:00
        if pc.max(pc.utf8_length(clock.filter(digits))).as_py() < 5 and digits.sum() > 60:
            raise UserError(f"its time of day {clock.filter(digits)[0]} is unclear. Write it as 09:30:00.")
        spaced = pc.replace_substring_regex(pc.utf8_lpad(clock, 6, "0"), r"(..)(..)(..)", r"\1:\2:\3")
        clock = pc.if_else(digits, spaced, clock)
    return pc.binary_join_element_wise(day, clock, " ")


def _from_text(text: pa.Array, read: ReadSettings) -> Times:
    # Arrow is slow to fail, so each quick way is first tried on a few rows.
    for kind in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            text[:100].cast(kind)
            typed = text.cast(kind)
            if pa.types.is_timestamp(kind):
                return _from_timestamps(typed)
            values = cells.to_numpy(typed, 0)
            if not _are_compact(values) and (kind == pa.int64() or not (values > 2**53).any()):
                _refuse_rounded(text)
                return Times(_epochs(values))
    encoded = text.fill_null("").dictionary_encode()
    times, codes = _from_any_text(encoded.dictionary, read), encoded.indices.to_numpy()
    local, undecided = (np.asarray(flags)[codes] for flags in (times.local, times.undecided))
    return Times(times.time_us[codes], local, undecided, times.orders)


def _refuse_rounded(text: pa.Array) -> None:
    first = text[:100]
    if len(first) and cells.matches(first, r"^\d([.,]\d{1,5})?E\+\d\d$").all():
        raise UserError(f"its times have been rounded, as in {first[0]}. Export them again with all digits.")


def _from_any_text(given: pa.Array, read: ReadSettings) -> Times:
    """The slow way, in which each value may have a form of its own."""
    _refuse_rounded(given)
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(given, "NFKC")))
    text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6")
    parts = pc.extract_regex(text, _DATE_AND_TIME)
    part = {
        member.name: values.fill_null("") for member, values in zip(parts.type, parts.flatten(), strict=True)
    }

    def number(name: str) -> Floats:
        return np.nan_to_num(cells.numbers(pc.if_else(pc.equal(part[name], ""), None, part[name])))

    def says(name: str, pattern: str = ".") -> Bools:
        return cells.matches(part[name], pattern)

    day, undecided, orders = _dates(part, given, read)
    hour = np.where(says("half"), number("hour") % 12 + 12 * says("half", "pm"), number("hour"))
    offset_s = np.where(says("sign", "-"), -1, 1) * (number("hours") * 3600 + number("minutes") * 60)
    seconds = day * 86_400 + hour * 3600 + number("minute") * 60 + number("second") - offset_s
    known = np.isfinite(seconds) & (hour <= 24) & (number("minute") < 60) & (number("second") <= 60)
    micros = pc.utf8_rpad(pc.utf8_slice_codeunits(part["fraction"], 0, 6), 6, "0").cast(pa.int64()).to_numpy()
    local = known & ~says("utc") & ~says("sign")
    if (unsettled := undecided & ~local & known).any() and len(orders) == 1:
        raise UserError(
            f"{given.filter(unsettled)[0]} may have its day or its month first. {DATE_ORDER_ADVICE}"
        )

    whole = (
        pc.if_else(cells.matches(text, r"^([0-8]\d{18}|\d{1,18})$"), text, "0").cast(pa.int64()).to_numpy()
    )
    epochs = np.where(whole > 0, _epochs(whole), _epochs(cells.numbers(text)))
    time_us = np.where(known, np.where(known, seconds, 0).astype(np.int64) * SECOND_US + micros, epochs)
    return Times(time_us, local, undecided & local & ("undecided" in orders), orders)


def _dates(
    part: dict[str, pa.Array], given: pa.Array, read: ReadSettings
) -> tuple[Floats, Bools, dict[str, str]]:
    """Days since 1970 (NaN for no date), which of them could be read both ways, and the orders seen."""
    (a, a_is_name), (b, b_is_name), (c, _) = (_date_field(part[name]) for name in "abc")
    long_year = cells.matches(part["c"], r"\d{4}")
    year_first = cells.matches(part["a"], r"\d{4}") | (~long_year & ~a_is_name & (read.date_order == "ymd"))
    open_order = ~(year_first | a_is_name | b_is_name) & np.isfinite(a)
    year = np.where(year_first, a, c)
    year = np.where(year < 100, year + np.where(year < 80, 2000, 1900), year)
    day_first, month_first = _days(year, b, np.where(year_first, c, a)), _days(year, a, b)

    orders: dict[str, str] = {}
    undecided = np.zeros(len(a), np.bool_)
    use_month = a_is_name | (open_order & (read.date_order == "mdy"))
    if read.date_order not in ("dmy", "mdy"):
        as_dmy, as_mdy = open_order & np.isfinite(day_first), open_order & np.isfinite(month_first)
        dotted = cells.matches(part["mark"], r"\.")  # no country writes the month first with dots
        if (unclear := as_dmy & ~as_mdy & ~long_year & ~dotted & (a != c)).any():
            raise UserError(
                f"{given.filter(unclear)[0]} may have its day or its year first. "
                "Say which with --set read.date_order=dmy, or ymd."
            )
        undecided = as_dmy & as_mdy & (a != b) & ~dotted
        seen = {"dmy": as_dmy & ~as_mdy, "mdy": as_mdy & ~as_dmy}
        orders = {order: given.filter(rows)[0].as_py() for order, rows in seen.items() if rows.any()}
        use_month |= seen["mdy"] | (undecided & ("mdy" in orders))
        if orders:
            undecided[:] = False
        elif undecided.any():
            orders["undecided"] = given.filter(undecided)[0].as_py()
    return np.where(use_month, month_first, day_first), undecided, orders


def _date_field(text: pa.Array) -> tuple[Floats, Bools]:
    """A part of a date as a number, and whether it is the name of a month."""
    month = cells.to_numpy(pc.index_in(pc.utf8_slice_codeunits(text, 0, 3), _MONTHS), -1) + 1
    digits = cells.numbers(pc.if_else(pc.utf8_is_digit(text), text, None))
    return np.where(month > 0, month, digits), month > 0


def _days(year: Floats, month: Floats, day: Floats) -> Floats:
    """Days since 1970, or NaN where the calendar has no such date."""
    known = (year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(known, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    first, following = (
        np.array([months, months + 1], "datetime64[M]").astype("datetime64[D]").astype(np.int64)
    )
    return np.where(known & (first + day <= following), first + day - 1, np.nan)


def with_month_first(time_us: Ints) -> Ints:
    """Wall-clock times with their day and month exchanged."""
    days = (time_us // DAY_US).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    day = (days - months).astype(np.int64)
    return _days(year + 1970, day + 1, month + 1).astype(np.int64) * DAY_US + time_us % DAY_US
