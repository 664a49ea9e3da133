"""A recipe's labelled flow images, as Parquet files under `train/` and `test/`."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowatlas import feed, tables
from flowatlas.arrays import Array
from flowatlas.errors import require
from flowatlas.patterns.training.paper_set import paper_samples
from flowatlas.patterns.training.recipe import Recipe
from flowatlas.patterns.training.street_set import street_samples

_CELLS_PER_ROW_GROUP = 400_000
_CELLS_PER_SHUFFLE = 4_000_000


class Shard(NamedTuple):
    """The scenes of one file."""

    part: str
    scenes: tuple[int, ...]


def shards(recipe: Recipe) -> list[Shard]:
    """Split the scenes between training and test, before any is rotated or cropped."""
    tested = round(recipe.scenes * recipe.test_share)
    require(tested > 0, f"{recipe.scenes} scenes leave none for the test. Raise trnet.scenes.")
    parts = {"test": range(tested), "train": range(tested, recipe.scenes)}
    return [
        Shard(part, scenes)
        for part, numbers in parts.items()
        for scenes in batched(numbers, recipe.scenes_per_file, strict=False)
    ]


def write_shard(recipe: Recipe, shard: Shard, folder: str) -> int:
    """Draw and store one shard. Returns its number of samples."""
    size = recipe.architecture.size
    images, labels = [], []
    for scene in shard.scenes:
        rng = np.random.default_rng([recipe.seed, scene])
        paper = recipe.name == "paper"
        for image, label in (
            paper_samples(scene, size, rng) if paper else street_samples(recipe.drawings, size, rng)
        ):
            images.append(np.moveaxis(image, 0, -1).astype(np.uint16).tobytes())
            labels.append(label)
    rows = pa.table({"image": pa.array(images, pa.binary()), "label": pa.array(labels, pa.int64())})
    path = f"{folder}/{shard.part}/{shard.scenes[0]:07}.parquet"
    tables.write(path, rows, row_group_size=_CELLS_PER_ROW_GROUP // size**2, use_dictionary=False)
    return len(labels)


def epoch(folder: str, size: int, batch: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Each sample in `folder` once, in shuffled batches of images (n, 9, D, D) and labels."""
    rng = np.random.default_rng(seed)
    for groups in batched(
        feed.row_groups(folder, seed), _CELLS_PER_SHUFFLE // _CELLS_PER_ROW_GROUP, strict=False
    ):
        images, labels = (np.concatenate([group[name] for group in groups]) for name in ("image", "label"))
        for chosen in np.array_split(rng.permutation(len(labels)), -(-len(labels) // batch)):
            counts = np.frombuffer(b"".join(images[chosen]), np.uint16).reshape(-1, size, size, 9)
            yield np.moveaxis(counts.astype(np.float32), -1, 1), labels[chosen]
