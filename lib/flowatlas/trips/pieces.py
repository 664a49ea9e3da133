"""Cutting the input into ranges of bytes, and reading them."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pyarrow as pa

from flowatlas.errors import UserError
from flowatlas.trips import gates, measures, stored
from flowatlas.trips.clocks import day_start_us
from flowatlas.trips.fixes import Fixes
from flowatlas.trips.layout import layout_of
from flowatlas.trips.readers import open_source
from flowatlas.trips.rows import fixes_of
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.source import BATCH_ROWS, Source
from flowatlas.trips.sources import name_parts
from flowatlas.trips.summary import Tally
from flowatlas.trips.trips import Trips

_HOPELESS_ROWS = 50_000  # a file is refused at once after this many rows, if none can be read
_OPENING_FIXES = 3000  # opening a file takes about as long as reading this many fixes


class Piece(NamedTuple):
    """The rows of a file that begin from byte `start` up to `end`."""

    path: str
    size: int
    start: int
    end: int


def whole_files(found: Mapping[str, int]) -> list[Piece]:
    """One piece for each file."""
    return [Piece(path, size, 0, size) for path, size in found.items()]


def span_us(read: ReadSettings, timezone: str) -> tuple[int, int]:
    """From the start of `--from` to the end of `--to`."""
    first, last = read.days
    following = last.fromordinal(last.toordinal() + 1)
    return day_start_us(first, timezone), day_start_us(following, timezone)


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Name the file in whatever goes wrong with its content."""
    try:
        yield
    except UserError as error:
        if path in str(error) or str(error).startswith(("Unknown --crs", "--crs", "read.")):
            raise
        raise UserError(f"Cannot read {path}: {error}") from error
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError, OSError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def estimate_fixes(found: Mapping[str, int], read: ReadSettings) -> dict[str, float]:
    """About how many fixes each file gives, judged by the largest of its kind. Stored days are counted."""
    fixes: dict[str, float] = {}
    per_byte: dict[tuple[str, str | None], float] = {}
    for path in sorted(found, key=found.__getitem__, reverse=True):
        kind = name_parts(path)[1:]
        with reading(path):
            if name_parts(path)[0] == stored.TABLE and (facts := stored.facts_of(path)):
                fixes[path] = stored.fixes_within(path, *span_us(read, read.timezone or facts["timezone"]))
                continue
            if kind not in per_byte:
                source = open_source(path, found[path], read)
                layout = layout_of(source, read)
                positions = source.sample[layout.roles.get("geometry") or layout.roles["lon"]]
                in_a_row = positions.nbytes / max(len(positions), 1) / 12 if layout.lines else 1
                per_byte[kind] = source.rows * in_a_row / found[path]
        fixes[path] = per_byte[kind] * found[path] + 1
    return fixes


def plan_tasks(found: Mapping[str, int], fixes: Mapping[str, float], tasks: int) -> list[list[Piece]]:
    """Deal the files out to tasks: large ones in ranges, and small ones together.

    A task may get none. It still starts its worker, which the next stage would otherwise wait for.
    """
    work = {path: fixes[path] + _OPENING_FIXES for path in found if fixes[path]}
    share = sum(work.values()) / tasks
    planned: list[list[Piece]] = [[] for _ in range(tasks)]
    done = 0.0
    for path, own in work.items():
        size, count = found[path], 1 if name_parts(path)[2] else math.ceil(own / share - 1e-6)
        for i in range(count):
            piece = Piece(path, size, size * i // count, size * (i + 1) // count)
            planned[int((done + own * (i + 0.5) / count) / share)].append(piece)
        done += own
    return planned


def read_pieces(
    pieces: Iterable[Piece], read: ReadSettings, tally: Tally, min_fixes: int = BATCH_ROWS // 2
) -> Iterator[Fixes | Trips]:
    """Stored trips, and raw fixes in batches of `min_fixes` or more, however small the files are."""
    waiting: list[Fixes] = []
    size = 0
    for piece in pieces:
        with reading(piece.path):
            if facts := stored.facts_of(piece.path):
                yield from _read_stored(
                    piece, read.timezone or facts["timezone"], facts["animals"], read, tally
                )
                continue
            for fixes in read_source(open_source(piece.path, piece.size, read), piece, read, tally):
                waiting.append(fixes)
                size += len(fixes)
                if size >= min_fixes:
                    yield _placed(Fixes.concat(waiting), read, tally)
                    waiting, size = [], 0
    if waiting:
        yield _placed(Fixes.concat(waiting), read, tally)


def read_source(source: Source, piece: Piece, read: ReadSettings, tally: Tally) -> Iterator[Fixes]:
    """The fixes in one piece of a source."""
    layout = layout_of(source, read)
    for batch in source.batches(layout.stored_columns, piece.start, piece.end):
        yield fixes_of(batch, layout, read, tally)
        rows = tally.rows[source.path, "read"]
        if rows >= _HOPELESS_ROWS and rows == sum(tally.rows[source.path, fault] for fault in gates.FAULTS):
            gates.check_files(tally)


def read_frame(frame: Source, read: ReadSettings, tally: Tally) -> Iterator[Fixes | Trips]:
    """The fixes of a source that is held in memory."""
    with reading(frame.path):
        for fixes in read_source(frame, Piece(frame.path, 1, 0, 1), read, tally):
            yield _placed(fixes, read, tally)


def _placed(fixes: Fixes, read: ReadSettings, tally: Tally) -> Fixes:
    if read.timezone is None:
        tally.raw_places.update(measures.places(fixes.lon, fixes.lat))
    return fixes


def _read_stored(
    piece: Piece, timezone: str, animals: bool, read: ReadSettings, tally: Tally
) -> Iterator[Trips]:
    tally.seen.add(("stored_timezone", timezone))
    for trips in stored.read_day(piece.path, piece.start, piece.end, *span_us(read, timezone)):
        tally.counts.update(fixes_read=len(trips.lon), animal_fixes=animals * len(trips.lon))
        yield trips
