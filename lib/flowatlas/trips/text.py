"""Text files as blocks of whole lines, from any range of bytes."""

import contextlib
import io
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from flowatlas import files
from flowatlas.errors import UserError, require
from flowatlas.trips.source import Source
from flowatlas.trips.sources import name_parts

MAX_LINE_BYTES = 64 << 20
MAX_RECORD_LINES = 20  # a quoted value may hold line ends, but not without end

_BLOCK_BYTES = 16 << 20
_HEAD_BYTES = 128 << 10
_HEAD_LINES = 40


def count_byte(block: bytes, byte: bytes) -> int:
    """As `bytes.count`, and several times faster on a large block."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))


class Text:
    """A text file. One that is compressed, or not in UTF-8, can only be read from its start."""

    def __init__(self, path: str, size: int, encoding: str) -> None:
        self.path, self._encoding, self._compression = path, encoding, name_parts(path)[2]
        self.can_split = self._compression is None and encoding.lower().replace("-", "") == "utf8"
        with self.open() as stream:
            self.head = stream.read(_HEAD_BYTES)
            while self.head.count(b"\n") < _HEAD_LINES and len(self.head) < 16 * _HEAD_BYTES:
                if not (more := stream.read(_HEAD_BYTES)):
                    break
                self.head += more
            self.head += stream.readline(_HEAD_BYTES)
        squeeze = len(self.head) / len(pa.compress(self.head + b" ", "gzip")) if self._compression else 1
        self.bytes = size * squeeze  # an estimate, if it is compressed

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The content, as UTF-8."""
        with files.open_input(self.path) as file:
            stream = pa.CompressedInputStream(file, self._compression) if self._compression else file
            try:
                yield io.BufferedReader(pa.transcoding_input_stream(stream, self._encoding, "utf-8"))
            except UnicodeError as error:
                raise UserError(f"it is not in {self._encoding}. Set read.encoding. ({error})") from error

    def blocks(self, start: int, end: int, skip: int = 0, delimiter: bytes = b"") -> Iterator[bytes]:
        """The records that begin in a range, but not in the first `skip` bytes of the content.

        With a `delimiter`, line ends between quotes belong to their record.
        """
        with self.open() as stream:
            if self.can_split:
                start, end = (self._record_start(stream, at, skip, delimiter) for at in (start, end))
                stream.seek(start)
                left = end - start
            else:
                stream.read(skip)
                left = 0 if start else 1 << 62
            while left > 0 and (block := stream.read(min(left, _BLOCK_BYTES))):
                if len(block) < left:
                    block += self._line(stream)
                    block += self._rest_of_record(stream, block, delimiter, left - len(block))
                left -= len(block)
                yield block

    def _line(self, stream: BinaryIO) -> bytes:
        line = stream.readline(MAX_LINE_BYTES)
        require(
            len(line) < MAX_LINE_BYTES,
            f"it has a line of over {MAX_LINE_BYTES >> 20} MB, which is the limit.",
        )
        return line

    def _rest_of_record(self, stream: BinaryIO, block: bytes, delimiter: bytes, most: int) -> bytes:
        rest, quotes = b"", count_byte(block, b'"') if delimiter else 0
        for _ in range(MAX_RECORD_LINES):
            if (quotes + rest.count(b'"')) % 2 and len(rest) < most:
                rest += self._line(stream)
        return rest

    def _record_start(self, stream: BinaryIO, at: int, skip: int, delimiter: bytes) -> int:
        """The start of a line soon after byte `at` that is a whole record, with all its quotes closed."""
        if at <= skip or at >= self.bytes:
            return skip if at <= skip else int(self.bytes)
        stream.seek(at - 1)
        at += len(self._line(stream)) - 1
        for _ in range(MAX_RECORD_LINES):
            line = self._line(stream)
            if not delimiter or (line.count(b'"') % 2 == 0 and line.count(delimiter) >= 2):
                break
            at += len(line)
        return at


class TextSource(Source):
    """A source that is a text file."""

    _text: Text

    def last_part(self, size: int) -> int:
        return size - _BLOCK_BYTES // 2 if self._text.can_split and size > 2 * _BLOCK_BYTES else 0
