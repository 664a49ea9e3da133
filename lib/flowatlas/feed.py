"""Reading training samples through Petastorm: the only module that knows it.

Petastorm predates pyarrow 15 and NumPy 2. This module supplies the little that `make_batch_reader` needs of
their old interfaces, inside Petastorm's own modules, and leaves pyarrow's working modules as they are.
"""

import functools
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from flowatlas import files
from flowatlas.arrays import Array


def row_groups(folder: str, seed: int) -> Iterator[dict[str, Array]]:
    """One epoch: each row group of the Parquet files in `folder` once, as columns, in a seeded order."""
    # Petastorm's thread pool sometimes ends an epoch early, and is no faster than none.
    options = {"reader_pool_type": "dummy", "seed": seed, "filesystem": _Folder(folder)}
    with _make_batch_reader()("file:///samples", **options) as reader:
        for group in reader:
            yield group._asdict()


@dataclass(frozen=True)
class _Folder:
    """Stands for a file system. It carries the folder too, since Petastorm's URLs cannot name every store."""

    location: str
    open = staticmethod(files.open_input)


@dataclass(frozen=True)
class _Piece:
    path: str
    open_file_func: Any = None
    row_group: int = 0
    partition_keys: Any = None

    def get_metadata(self) -> pq.FileMetaData:
        with files.open_input(self.path) as stream:
            return pq.read_metadata(stream)

    def read(self, columns: Iterable[str], partitions: None) -> pa.Table:
        with files.open_input(self.path) as stream:
            return pq.ParquetFile(stream).read_row_group(self.row_group, sorted(columns), use_threads=False)


class _Dataset:
    metadata = common_metadata = partitions = None

    def __init__(self, path: str, filesystem: _Folder, **unused: Any) -> None:
        self.fs = filesystem
        self.pieces = [_Piece(file) for file in files.walk(filesystem.location) if file.endswith(".parquet")]


@functools.cache
def _make_batch_reader() -> Callable[..., Any]:
    for name, missing in (("pyarrow.filesystem", "LocalFileSystem"), ("pyarrow.hdfs", "HadoopFileSystem")):
        setattr(sys.modules.setdefault(name, types.ModuleType(name)), missing, type(missing, (), {}))
    from petastorm import arrow_reader_worker, reader, unischema
    from petastorm.etl import dataset_metadata

    class QueueAll(reader.ConcurrentVentilator):  # type: ignore[misc]
        """Queues a whole epoch at once. The original's thread races with the reader, and can hang it."""

        def start(self) -> None:
            self._max_ventilation_queue_size = sys.maxsize
            self._ventilate()

    old_parquet = types.SimpleNamespace(ParquetDataset=_Dataset, ParquetDatasetPiece=_Piece)
    reader.pq = arrow_reader_worker.pq = dataset_metadata.pq = old_parquet
    reader.ConcurrentVentilator = QueueAll
    unischema._numpy_and_codec_from_arrow_type = lambda kind: kind.to_pandas_dtype()
    return reader.make_batch_reader
