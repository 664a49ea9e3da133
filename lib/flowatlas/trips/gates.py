"""Refusing an input that was most likely misread."""

import re

from flowatlas.errors import UserError, require
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.summary import REASONS, UNUSABLE, Tally

FAULTS = ("unreadable", "off_the_globe")

_MIXED_SHARE = 0.45  # two vehicles in one track lose half their fixes
_FEW_ROWS = 10  # one small, broken file among good ones does not stop a run


def check_files(tally: Tally) -> None:
    """Refuse a file that is mostly broken, and name the likely cause."""
    mostly_broken = 2 * sum(n for (_, what), n in tally.rows.items() if what in FAULTS) > tally.counts["rows"]
    for path in sorted({path for path, what in tally.rows if what in FAULTS}):
        read, counts = tally.rows[path, "read"], {fault: tally.rows[path, fault] for fault in FAULTS}
        broken, reason = sum(counts.values()), max(counts, key=counts.__getitem__)
        if 2 * broken > read and (broken >= _FEW_ROWS or mostly_broken):
            row = min((row for why, file, row in tally.examples if (why, file) == (reason, path)), default="")
            fault = "cannot be read" if reason == "unreadable" else "lie off the globe"
            advice = _unreadable_advice(row) if reason == "unreadable" else _position_advice(row)
            raise UserError(f"{path}: {broken:,} of {read:,} rows {fault}, such as: {row}\n{advice}")


def _position_advice(row: str) -> str:
    lon, lat = (abs(float(value)) for value in re.findall(r"(?:lon|lat)=(\S+?)(?:,|$)", row)[:2])
    if lon <= 90 < lat <= 180:
        return (
            "Latitudes past 90 suggest that longitude and latitude are swapped. "
            "Name them with --column lon=NAME --column lat=NAME."
        )
    return "They look like metres, not degrees. Give their system with --crs, as in --crs EPSG:32616."


def _unreadable_advice(row: str) -> str:
    if re.match(r"time=(-?\d{1,8}([.,]\d*)?|\d\d?:\d\d[\d:.]*)(, |$)", row):
        return (
            "These times have no date. Say what they count from, as in --set read.time_origin=2026-01-31, or "
            "for a spreadsheet's serial days --set read.time_origin=1899-12-30 read.time_unit=day."
        )
    return (
        "A row needs as many fields as the header, plain numbers as coordinates, and an epoch or a time like "
        "2026-01-31 23:59:59+01:00. If the wrong columns are read, name others with --column."
    )


def check_tracks(tally: Tally, read: ReadSettings) -> None:
    """Refuse an input whose fixes mostly fall apart in cleaning, because its ids are wrong or missing."""
    dropped, days = tally.dropped, read.from_date or read.to_date
    require(
        tally.counts["fixes_read"] + tally.counts["trips"] > 0,
        "The input has no trips on the days of --from and --to."
        if days
        else "The input is empty: it has no fixes.",
    )
    if tally.counts["trips"] == 0 and tally.counts["fixes_read"] == sum(dropped[why] for why in UNUSABLE):
        reason = max(UNUSABLE, key=dropped.__getitem__)
        raise UserError(
            f"No fix has both a position and a time: dropped {dropped[reason]:,} {REASONS[reason]}. "
            f"The columns were {'; '.join(tally.values('columns'))}. Name others with --column."
        )
    distinct = tally.counts["fixes_read"] - dropped["duplicate"]
    mixed = dropped["spike"] + tally.counts["far_at_one_instant"]
    require(
        distinct < 2 * _FEW_ROWS or mixed < _MIXED_SHARE * distinct,
        f"{mixed:,} of {distinct:,} fixes lie impossibly far from the fixes before and after them, as if "
        "several vehicles shared one track. Name the column that tells them apart with "
        "--column vehicle_id=NAME, or raise clean.max_speed_m_s.",
    )
    if distinct >= _FEW_ROWS and dropped["lone_fix"] > 0.9 * distinct:
        raise UserError(
            f"{dropped['lone_fix']:,} of {distinct:,} fixes have no other fix in their track, "
            f"as if an id numbered the rows. The columns were {'; '.join(tally.values('columns'))}. "
            "Name another with --column vehicle_id=NAME, or none with --column vehicle_id=."
        )
