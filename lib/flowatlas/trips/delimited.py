"""CSV and its kin, as people and spreadsheets save them."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from flowatlas.errors import UserError
from flowatlas.trips import cells
from flowatlas.trips.columns import has_position, match_roles
from flowatlas.trips.formats import FORMATS, format_named
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.source import SAMPLE_ROWS, Batch
from flowatlas.trips.text import MAX_RECORD_LINES, Text, TextSource, count_byte

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_TITLE_LINES = 40  # the header is among the first this many lines
_BOM = b"\xef\xbb\xbf"


class Delimited(TextSource):
    """A table in text. Its header is a line near the top that names a position."""

    def __init__(self, text: Text, read: ReadSettings) -> None:
        self.path, self._text = text.path, text
        if text.head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise UserError("it is in UTF-16. Save it as UTF-8, or add --set read.encoding=utf-16.")
        lines = text.head.removeprefix(_BOM).splitlines(keepends=True)
        top = [line.decode(errors="replace").strip("\r\n") for line in lines[:_TITLE_LINES]]
        published = format_named(read.format)
        headers = (read.header,) if read.header else published.headers
        found = None if read.header else _find_header(top, read)
        if found is None and headers:
            found = _fit_header(top, headers, published.skip_lines)
        first, self._delimiter, self._names = found or _guess_header(top)
        if self._delimiter != " ":
            self._names += [""] * _trailing_delimiters(top[first:], self._delimiter, len(self._names))
        widths = [len(_fields(line, self._delimiter)) for line in top[first:] if self._delimiter in line]
        # Some writers leave off empty fields at the end of a row. A rare short row is broken instead.
        self._ragged = 3 * sum(width < len(self._names) for width in widths) > max(len(widths), 6)
        self._names = _distinct(self._names)
        self._skip = sum(map(len, lines[:first])) + len(_BOM) * text.head.startswith(_BOM)
        self._spaced_quotes = f'{self._delimiter} "'.encode() in text.head
        self.kind = f"text, separated by {_DELIMITERS[self._delimiter]}"
        body = b"".join(lines[first : first + SAMPLE_ROWS])
        self.sample = self._parse(body, self._names).rows
        self.rows = text.bytes / max(len(body), 1) * len(self.sample)

    def batches(self, columns: Sequence[str], start: int, end: int) -> Iterator[Batch]:
        for block in self._text.blocks(start, end, self._skip, self._delimiter.encode()):
            yield self._parse(block, columns)

    def _parse(self, block: bytes, columns: Sequence[str]) -> Batch:
        if not block.isascii():
            # Only the columns that are used must be UTF-8. They show their faults as U+FFFD.
            block = block.decode(errors="replace").encode()
        if self._delimiter == " ":
            block = re.sub(rb"(?m)^ | (?=\r?$)", b"", re.sub(rb"[ \t]{2,}|\t", b" ", block))
        elif self._spaced_quotes:
            block = re.sub(rb'([%b]) +"' % self._delimiter.encode(), rb'\1"', block)
        rows, broken = self._table(block, columns)
        if b'"' in block and (len(rows) + len(broken) != _count_lines(block) or not _ends_closed(block)):
            block, unclosed = self._without_unclosed(block)
            rows, broken = self._table(block, columns)
            broken += unclosed
        filler = f' \t\r\n"`\x1a\0{self._delimiter}'
        return Batch(_without_blank_rows(rows), [line for line in broken if line.strip(filler)])

    def _table(self, block: bytes, columns: Sequence[str]) -> tuple[pa.Table, list[str]]:
        broken: list[str] = []

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            broken.append(row.text)
            return "skip"

        rows = pyarrow.csv.read_csv(
            pa.BufferReader(block or b"\n"),
            pyarrow.csv.ReadOptions(column_names=self._names, block_size=len(block) + 2, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter, invalid_row_handler=skip, pad_short_rows=self._ragged
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                default_column_type=pa.string(),
                include_columns=columns,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return rows, broken

    def _without_unclosed(self, block: bytes) -> tuple[bytes, list[str]]:
        """Take out each line that opens a quote which no later line closes, lest it swallow good rows."""
        lines = list(map(bytes.decode, block.splitlines(keepends=True)))
        mark, inside = re.escape(self._delimiter), '(?:[^"]|"")*'
        opens = cells.matches(
            pa.array(lines), rf'^(?:(?:"{inside}" *|[^"{mark}][^{mark}]*|){mark})*"{inside}$'
        )
        unclosed, used_until = [], 0
        for first in np.flatnonzero(opens).tolist():
            if first >= used_until:
                reader = csv.reader(
                    lines[first : first + MAX_RECORD_LINES], delimiter=self._delimiter, strict=True
                )
                with contextlib.suppress(csv.Error):
                    if len(next(reader)) == len(self._names):
                        used_until = first + reader.line_num
                        continue
                unclosed.append(lines[first].rstrip())
                lines[first] = ""
        return "".join(lines).encode(), unclosed


def _count_lines(block: bytes) -> int:
    return count_byte(block, b"\n") + (not block.endswith(b"\n"))


def _ends_closed(block: bytes) -> bool:
    return block[block.rfind(b"\n", 0, -1) + 1 :].count(b'"') % 2 == 0


def _without_blank_rows(rows: pa.Table) -> pa.Table:
    if not all(column.null_count for column in rows.columns):
        return rows
    return rows.filter(pc.coalesce(*rows.columns).is_valid())


def _fields(line: str, delimiter: str) -> list[str]:
    line = re.sub(r'"[^"]{200,}"', '"long"', line)[:100_000].replace("\0", "")
    line = " ".join(line.split()) if delimiter == " " else line
    return [field.strip() for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _find_header(top: list[str], read: ReadSettings) -> tuple[int, str, list[str]] | None:
    """The number of the line after the header, the delimiter and the names.

    A title may mention a position too. The header fits the rows below it, and names the most roles.
    """
    found: list[tuple[int, str, list[str]]] = []
    for (number, line), delimiter in itertools.product(enumerate(top), _DELIMITERS):
        if delimiter in line and sum(map(str.isdigit, line[:200])) < sum(map(str.isalpha, line[:200])):
            names = _fields(line, delimiter)
            if has_position(match_roles(names, read.columns)):
                found.append((number + 1, delimiter, names))
    below = [line for line in top[found[0][0] :] if line.strip()][-5:] if found else []

    def fit(header: tuple[int, str, list[str]]) -> tuple[bool, int]:
        _, delimiter, names = header
        widths = {len(_fields(line, delimiter)) - len(names) for line in below}
        return bool(widths & {0, 1}), len(match_roles(names, read.columns))

    return max(found, key=fit, default=None)


def _shapes(top: list[str]) -> Counter[tuple[str, int]]:
    """How many lines have each number of fields with each delimiter."""
    shapes = (
        (delimiter, len(_fields(line.removesuffix(delimiter), delimiter)))
        for delimiter in _DELIMITERS
        for line in top
    )
    return Counter(shape for shape in shapes if shape[1] > 1)


def _fit_header(top: list[str], headers: Sequence[Sequence[str]], skip: int) -> tuple[int, str, list[str]]:
    shapes = _shapes(top[skip:])
    delimiter, names = max(
        itertools.product(_DELIMITERS, headers), key=lambda fit: shapes[fit[0], len(fit[1])]
    )
    if shapes and not shapes[delimiter, len(names)]:
        layouts = " or ".join(",".join(header) for header in headers)
        raise UserError(f"its lines do not have the columns {layouts}. The first is: {top[skip][:200]}")
    return skip, delimiter, list(names)


def _guess_header(top: list[str]) -> tuple[int, str, list[str]]:
    """The likeliest header of a table with no known names, so that the message can list its columns."""
    shapes = _shapes(top)
    if not shapes or "\0" in top[0]:
        raise UserError("it is not a table of GPS fixes in CSV, Parquet, JSON Lines or GPX.")
    delimiter, width = max(shapes, key=lambda shape: shapes[shape] * (0.5 if shape[0] == " " else 1))
    rows = (_fields(line.removesuffix(delimiter), delimiter) for line in top)
    number, names = next((number, row) for number, row in enumerate(rows) if len(row) == width)
    if sum(bool(re.fullmatch(r"[-+\d.,:/ T]+", name)) for name in names) >= 2:
        raise UserError(
            f"it has no header row; it begins with: {top[number][:200]}\n"
            "Name its columns in order, as in --set read.header=lon,lat,time, or give "
            f"--format {', '.join(name for name, known in FORMATS.items() if known.headers)}."
        )
    return number + 1, delimiter, names


def _trailing_delimiters(body: list[str], delimiter: str, width: int) -> int:
    """How many empty fields most rows have beyond the header's."""
    rows = (_fields(line, delimiter) for line in body[:10] if line)
    extra = Counter(len(row) - width for row in rows if len(row) >= width and not any(row[width:]))
    return extra.most_common(1)[0][0] if extra else 0


def _distinct(names: list[str]) -> list[str]:
    return [name if name and name not in names[:i] else f"column {i + 1}" for i, name in enumerate(names)]
