"""From GPS files or a frame to clean trips."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
lazy import pandas as pd

from flowatlas.errors import require
from flowatlas.trips import clocks, gates, measures, pieces
from flowatlas.trips.cleaning import clean_tracks
from flowatlas.trips.fixes import LOCAL, UNDECIDED, Fixes
from flowatlas.trips.late import merge
from flowatlas.trips.outliers import sort_in_time
from flowatlas.trips.readers import Frame
from flowatlas.trips.settings import CleanSettings, ReadSettings
from flowatlas.trips.sources import find_files
from flowatlas.trips.summary import Summary, Tally
from flowatlas.trips.times import with_month_first
from flowatlas.trips.trips import Trips

type Input = str | Path | Sequence[str | Path] | pd.DataFrame


def read_trips(
    source: Input,
    read: ReadSettings | None = None,
    clean: CleanSettings | None = None,
    *,
    keep_empty: bool = False,
) -> tuple[Trips, Summary]:
    """Read, clean and cut files, folders, globs, a stored `trips` table, or a pandas or GeoPandas frame.

    With `keep_empty`, each trip that the input names has a row, however few fixes it has or keeps.
    """
    read, tally = read or ReadSettings(), Tally()
    if isinstance(source, str | Path | Sequence):
        found = find_files(
            [source] if isinstance(source, str | Path) else source, read.format, tally.passed_over
        )
        parts = list(pieces.read_pieces(pieces.whole_files(found), read, tally))
    else:
        require(
            isinstance(source, pd.DataFrame),
            f"Give paths, or a pandas or GeoPandas frame, not a {type(source).__name__}.",
        )
        parts = list(pieces.read_frame(Frame(source), read, tally))
    gates.check_files(tally)
    trips = assemble(parts, tally, read, clean or CleanSettings(), keep_empty, tally)
    return trips, summarise(tally, read)


def assemble(
    parts: list[Fixes | Trips],
    census: Tally,
    read: ReadSettings,
    clean: CleanSettings,
    keep_empty: bool,
    tally: Tally,
) -> Trips:
    """The trips of some vehicles, from their raw fixes and stored trips. Empties `parts`, to save memory.

    1. Gather each track, and put its times in UTC by what the `census` says of the whole input.
    2. Clean the tracks, and cut them into trips.
    3. Keep the trips that touch the days asked for, and measure them.
    """
    month_is_first = census.month_is_first()
    trips = Trips.concat([Trips.empty(), *(part for part in parts if isinstance(part, Trips))])
    parts[:] = [part for part in parts if isinstance(part, Fixes)]
    if parts:
        fixes = Fixes.concat(parts)  # type: ignore[arg-type]
        parts.clear()
        fixes = fixes.by_track()
        if month_is_first:
            undecided = (fixes.marks & UNDECIDED) != 0
            fixes.time_us[undecided] = with_month_first(fixes.time_us[undecided])
        if (fixes.marks & LOCAL).any():
            fixes = clocks.to_utc(fixes, census.input_timezone(read))
        sort_in_time(fixes)
        cleaned = clean_tracks(fixes, clean, keep_empty, tally)
        size = len(trips.time_us) + len(cleaned.time_us)
        trips = merge(trips, cleaned, clean).trips
        tally.dropped["duplicate"] += size - len(trips.time_us)
    if read.from_date or read.to_date:
        trips = _within(trips, *pieces.span_us(read, census.timezone(read)), tally)
    measures.measure(trips, tally)
    return trips


def _within(trips: Trips, first_us: int, end_us: int, tally: Tally) -> Trips:
    """The trips that touch a span of time. One with no fix has no day, and stays."""
    wanted = trips.lengths == 0
    filled = np.flatnonzero(~wanted)
    start_us, last_us = trips.time_us[trips.offsets[filled]], trips.time_us[trips.offsets[filled + 1] - 1]
    wanted[filled] = (start_us < end_us) & (last_us >= first_us)
    tally.dropped["other_days"] += int(trips.lengths[~wanted].sum())
    return trips if wanted.all() else trips.take(np.flatnonzero(wanted))


def summarise(tally: Tally, read: ReadSettings) -> Summary:
    """The summary of a whole input, unless its counts show that it was misread."""
    gates.check_files(tally)
    gates.check_tracks(tally, read)
    return Summary.of(tally, read)
