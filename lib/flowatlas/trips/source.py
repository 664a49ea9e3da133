"""What every kind of input offers: a sample of its rows, and then the rows themselves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

BATCH_ROWS = 1 << 20
SAMPLE_ROWS = 1000


class Batch(NamedTuple):
    """Some rows, and the lines among them that are no rows."""

    rows: pa.Table
    broken: Sequence[str] = ()


class Source:
    """One file or frame."""

    path: str
    kind: str  # in words
    sample: pa.Table  # the first rows, with every column
    rows: float  # an estimate, at worst
    geometry: str | None = None  # the column that the source itself calls its geometry
    crs: str | None = None  # of that column
    in_utc = False  # whether its standard says that times with no offset are UTC

    def batches(self, columns: Sequence[str], start: int, end: int) -> Iterator[Batch]:
        """These columns of the rows that begin in a range of bytes. Ranges that tile a file miss no row."""
        raise NotImplementedError

    def last_part(self, size: int) -> int:
        """The byte from which about one batch is left."""
        return 0


def flattened(table: pa.Table) -> pa.Table:
    """A table whose nested objects are spread into columns such as `position.lat`."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table
