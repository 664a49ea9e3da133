"""Moving arrays between tasks in bulk.

Spark's cost is by the row. So a row here is a *parcel*: an integer key, and a Python value that holds
whole arrays, pickled. Parcels live only inside one application, and are never stored.
"""

import contextlib
import functools
import gc
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from flowatlas.errors import UserError
from flowatlas.spark.packing import pack, unpack

SCHEMA = "key long, value binary"
_BATCH_BYTES = 8 << 20
_MARKED = re.compile(r"UserError: <<([0-9a-f]*)>>")


@dataclass(frozen=True)
class Parcels[T]:
    """A DataFrame of keyed values of type `T`.

    A step given to `map` or `map_groups` yields (key, value) pairs. Steps that follow each other with no
    shuffle or `persist` between them each hold a Python worker, so write those as one step.
    """

    frame: DataFrame

    @staticmethod
    def spread[S, U](
        spark: SparkSession, items: Sequence[S], step: Callable[[S], Iterable[tuple[int, U]]]
    ) -> Parcels[U]:
        """Run `step` on each item, in a task of its own."""
        shared = spark.sparkContext.broadcast(list(items))

        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            numbers = (number for batch in batches for number in batch["id"].to_pylist())
            return _batches(pair for number in numbers for pair in step(shared.value[number]))

        return Parcels(spark.range(len(items), numPartitions=max(len(items), 1)).mapInArrow(run, SCHEMA))

    def map[U](self, step: Callable[[Iterator[tuple[int, T]]], Iterable[tuple[int, U]]]) -> Parcels[U]:
        """Run `step` once on the (key, value) pairs of each partition."""

        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            def pairs() -> Iterator[tuple[int, U]]:
                yield from step(_pairs(batches))

            return _batches(pairs())

        return Parcels(self.frame.mapInArrow(run, SCHEMA))

    def map_in_pandas[U](
        self, step: Callable[[Iterator[tuple[int, T]]], Iterable[tuple[int, U]]]
    ) -> Parcels[U]:
        """As `map`, in a pandas UDF."""

        def run(frames: Iterable[Any]) -> Iterator[Any]:
            rows = (row for frame in frames for row in zip(frame["key"], frame["value"], strict=True))
            return (
                batch.to_pandas() for batch in _batches(step((key, unpack(value)) for key, value in rows))
            )

        return Parcels(self.frame.mapInPandas(run, SCHEMA))

    def shuffle(self, partitions: int) -> Parcels[T]:
        """Send each parcel to partition `key mod partitions`."""
        target = F.pmod("key", F.lit(partitions)).cast("int")
        return Parcels(self.frame.repartitionById(partitions, target))

    def union(self, other: Parcels[T]) -> Parcels[T]:
        """The parcels of both, whose tasks can then run side by side."""
        return Parcels(self.frame.union(other.frame))

    def sorted(self) -> Parcels[T]:
        """Order each partition by key."""
        return Parcels(self.frame.sortWithinPartitions("key"))

    def map_groups[U](
        self, partitions: int, step: Callable[[int, list[T]], Iterable[tuple[int, U]]]
    ) -> Parcels[U]:
        """Shuffle, and run `step` on each key with all its values, which come in no set order."""

        def run(pairs: Iterator[tuple[int, T]]) -> Iterator[tuple[int, U]]:
            for key, group in groupby(pairs, itemgetter(0)):
                yield from step(key, [value for _, value in group])

        return self.shuffle(partitions).sorted().map(run)

    def where(self, first_key: int, last_key: int | None = None) -> Parcels[Any]:
        """The parcels with one key, or with keys in a range that includes both ends."""
        return Parcels(
            self.frame.where(F.col("key").between(first_key, first_key if last_key is None else last_key))
        )

    def persist(self) -> Self:
        """Keep the parcels on the executors' disks once they are computed."""
        self.frame.persist(StorageLevel.DISK_ONLY)
        return self

    def unpersist(self) -> None:
        """Free what `persist` kept."""
        self.frame.unpersist()

    def collect(self) -> list[T]:
        """Bring the values to the driver. Only for values that do not grow with the number of fixes."""
        return [value for _, value in _pairs(self.frame.toArrow().to_batches())]


def _pairs(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, value in zip(batch["key"].to_pylist(), batch["value"], strict=True):
            yield key, unpack(value.as_buffer())


def _batches(pairs: Iterable[tuple[int, Any]]) -> Iterator[pa.RecordBatch]:
    keys: list[int] = []
    values: list[bytes] = []
    size = 0

    def batch() -> pa.RecordBatch:
        return pa.record_batch({"key": np.array(keys, np.int64), "value": pa.array(values, pa.binary())})

    try:
        for key, value in pairs:
            keys.append(key)
            values.append(pack(value))
            size += len(values[-1])
            if size >= _BATCH_BYTES:
                yield batch()
                keys, values, size = [], [], 0
    except UserError as error:
        # Spark hands the driver only a traceback as text, so the message travels in a form that survives it.
        raise UserError(f"<<{str(error).encode().hex()}>>") from error
    if keys:
        yield batch()
    _set_aside_imports(len(sys.modules))


@functools.cache
def _set_aside_imports(modules: int) -> None:
    """Spark collects garbage after each task. Keep what new imports made out of that walk."""
    gc.freeze()


@contextlib.contextmanager
def user_errors() -> Iterator[None]:
    """Raise again, on the driver, a `UserError` that a step raised on an executor."""
    try:
        yield
    except Exception as error:
        if marked := _MARKED.search(str(error)):
            raise UserError(bytes.fromhex(marked[1]).decode()) from None
        raise
