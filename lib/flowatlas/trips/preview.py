"""What `inspect` shows: the real intake, run on all of a small input or on samples of a large one."""

import datetime as dt
import itertools
from collections.abc import Iterator, Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from flowatlas.trips import gates, pieces, stored
from flowatlas.trips.fixes import Fixes
from flowatlas.trips.intake import assemble, summarise
from flowatlas.trips.layout import layout_of
from flowatlas.trips.readers import open_source
from flowatlas.trips.settings import CleanSettings, ReadSettings
from flowatlas.trips.sources import find_files
from flowatlas.trips.summary import Summary, Tally
from flowatlas.trips.trips import Trips

_WHOLE_FIXES, _WHOLE_FILES = 2_000_000, 200  # an input up to this size is read whole
_SAMPLED_FILES = 20
_SAMPLED_FIXES = 1_000_000


def preview(inputs: Sequence[str], read: ReadSettings, clean: CleanSettings) -> Iterator[tuple[str, str]]:
    """Labelled findings about an input."""
    tally = Tally()
    found = find_files(inputs, read.format, tally.passed_over)
    largest = max(found, key=found.__getitem__)
    yield "Files", f"{len(found):,}, of {sum(found.values()) / 1e6:,.1f} MB; the largest is {largest}"
    with pieces.reading(largest):
        if stored.facts_of(largest):
            yield "Kind", "stored trips"
        else:
            source = open_source(largest, found[largest], read)
            yield "Kind", source.kind
            layout = layout_of(source, read)
            yield "Rows", f"one {'trip' if layout.lines else 'fix'} each"
            yield "Columns", layout.described()
            unused = [name for name in source.sample.column_names if name not in layout.roles.values()]
            yield "Not used", ", ".join(unused) or "none"

    fixes = sum(pieces.estimate_fixes(found, read).values())
    whole = fixes <= _WHOLE_FIXES and len(found) <= _WHOLE_FILES
    parts = list(
        pieces.read_pieces(pieces.whole_files(found), read, tally) if whole else _sample(found, read, tally)
    )
    if not whole:
        yield (
            "Sample",
            f"{tally.counts['fixes_read']:,} of about {fixes:,.0f} fixes; what follows is of these",
        )
    gates.check_files(tally)
    trips = assemble(parts, tally, read, clean, False, tally)
    # A sample tears tracks apart, so it cannot show whether their ids are right.
    yield from _findings(trips, summarise(tally, read) if whole else Summary.of(tally, read))


def _sample(found: Mapping[str, int], read: ReadSettings, tally: Tally) -> Iterator[Fixes | Trips]:
    """The two ends of the input, and then the starts of some files between them."""
    files = pieces.whole_files(found)
    last = files[-1]
    with pieces.reading(last.path):
        tail = last._replace(start=open_source(last.path, last.size, read).last_part(last.size))
    between = np.unique(np.linspace(0, len(files) - 1, _SAMPLED_FILES, dtype=int))[1:-1]
    for number, piece in enumerate(dict.fromkeys([files[0], tail, *(files[i] for i in between)])):
        if number < 2 or tally.counts["fixes_read"] < _SAMPLED_FIXES:
            yield from itertools.islice(pieces.read_pieces([piece], read, tally, min_fixes=1), 1)


def _findings(trips: Trips, summary: Summary) -> Iterator[tuple[str, str]]:
    if summary.crs:
        yield "System", ", ".join(summary.crs)
    yield "Zones", summary.zones()
    if summary.fixes_kept:
        first, last = (
            dt.datetime.fromtimestamp(time_us // 1_000_000, ZoneInfo(summary.timezone))
            for time_us in (int(trips.time_us.min()), int(trips.time_us.max()))
        )
        yield "Time", f"{first} to {last}"
        # Measured from the centre, so that an extent across the 180th meridian stays narrow.
        around = (trips.lon - summary.centre[0] + 180) % 360
        west, east = trips.lon[around.argmin()], trips.lon[around.argmax()]
        yield (
            "Extent",
            f"longitude {west:.5f} to {east:.5f}, latitude {trips.lat.min():.5f} to {trips.lat.max():.5f}",
        )
        yield "Sampling", f"a fix every {summary.median_step_s:g} s and {summary.median_step_m:g} m (medians)"
        vehicles = len(trips.vehicle_id.drop_null().unique())
        yield "Animals" if summary.animals else "Vehicles", f"{vehicles:,}" if vehicles else "not named"
    yield "Fixes", summary.balance()
    for warning in summary.warnings:
        yield "Warning", warning
    for example in summary.examples:
        yield "Example", "{reason} in {file}: {row}".format(**example)
