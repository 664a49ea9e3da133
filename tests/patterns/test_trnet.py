import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import safetensors.numpy
import torch
from numpy.lib.stride_tricks import sliding_window_view

from flowatlas import feed, tables
from flowatlas.errors import UserError
from flowatlas.patterns import classes, scripted
from flowatlas.patterns.decision import class_probabilities
from flowatlas.patterns.flow_image import Grid, flow_image
from flowatlas.patterns.model import load_model
from flowatlas.patterns.settings import TrnetSettings
from flowatlas.patterns.tracks import tracks_of
from flowatlas.patterns.training import fit, samples
from flowatlas.patterns.training.paper_set import paper_samples
from flowatlas.patterns.training.recipe import recipe_for


def random_tile(side):
    rng = np.random.default_rng(side)
    return (rng.integers(1, 40, (side, side, 9)) * (rng.random((side, side, 9)) < 0.05)).astype(np.int32)


def every_window(tile, size, stride):
    rows, columns = (
        axis.ravel() for axis in np.mgrid[: len(tile) - size + 1 : stride, : len(tile) - size + 1 : stride]
    )
    windows = sliding_window_view(tile, (size, size), (0, 1))[rows, columns]
    return rows, columns, windows


@pytest.mark.parametrize(
    ("name", "stride"), [("streets", 2), ("paper-10", 3), ("paper-25", 5), ("paper-50", 7)]
)
def test_torchscript_on_a_tile_matches_eager_torch_on_each_window(name, stride):
    model = load_model(name)
    tile = random_tile(model.architecture.size + 22)
    rows, columns, windows = every_window(tile, model.architecture.size, stride)
    whole = scripted.classify_tile(model, tile, rows, columns, windows.max(axis=(1, 2, 3)))
    for found, expected in zip(whole, scripted.eager(model)(torch.tensor(windows).float()), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_windows_answer_does_not_depend_on_what_is_classified_with_it():
    model, tile = load_model("streets"), random_tile(140)
    rows, columns, windows = every_window(tile, 10, 2)
    largest = windows.max(axis=(1, 2, 3))
    together = np.hstack(scripted.classify_tile(model, tile, rows, columns, largest))
    for own in (slice(0, 1), slice(500, 503), slice(2000, 2900)):
        alone = np.hstack(scripted.classify_tile(model, tile, rows[own], columns[own], largest[own]))
        np.testing.assert_allclose(alone, together[own], rtol=0, atol=1e-12)


def test_algorithm_2():
    binary = np.array([[0.1, 0.9], [0.3, 0.7], [0.8, 0.2]])
    regular = np.array([[0.8, 0.2], [0.2, 0.8], [0.6, 0.4]])
    assert class_probabilities(binary, regular, "algorithm_2").tolist() == [
        [0, 0, 0.9],
        [0, 0.8, 0],
        [0.6, 0, 0],
    ]
    np.testing.assert_allclose(class_probabilities(binary, regular, "joint")[1], [0.06, 0.24, 0.7])


def test_the_papers_set_has_the_counts_of_table_1():
    labels = Counter(label for n in range(34) for _, label in paper_samples(n, 10, np.random.default_rng(n)))
    assert labels == dict.fromkeys(range(10), 408) | {classes.OTHER: 528 + 4080}


def test_no_seed_is_in_both_training_and_test():
    shards = samples.shards(recipe_for(TrnetSettings(recipe="paper")))
    train, test = (
        {n for shard in shards if shard.part == part for n in shard.scenes} for part in ("train", "test")
    )
    assert (len(train), len(test), train & test) == (24, 10, set())


@pytest.mark.parametrize(
    ("name", "floor"), [("paper-10", 0.9665), ("paper-25", 0.9449), ("paper-50", 0.9273)]
)
def test_shipped_paper_models_beat_table_2_on_new_seeds(name, floor):
    model = load_model(name)
    drawn = (paper_samples(n, model.architecture.size, np.random.default_rng([99, n])) for n in range(3))
    images, labels = map(np.array, zip(*(sample for seed in drawn for sample in seed), strict=True))
    found = class_probabilities(*scripted.classify_images(model, images), "joint").argmax(axis=1)
    assert np.mean(found == labels % 11) > floor


def test_turning_an_image_is_the_same_as_turning_its_trips():
    points = np.array([-3.5 - 2.5j, 1.5 - 2.5j, 3.5 - 0.5j, 3.5 + 4.5j])

    def image(line):
        return flow_image(tracks_of([np.column_stack([line.real, line.imag])]), Grid(-5.0, -5.0, 1.0, 10, 10))

    expected = {(image(points * 1j**k).tobytes(), classes.LEFT) for k in range(4)}
    expected |= {(image(points.conj() * 1j**k).tobytes(), classes.RIGHT) for k in range(4)}
    torch.manual_seed(0)
    turned = (
        fit._turned(torch.tensor(image(points))[None], torch.tensor([classes.LEFT]), 10) for _ in range(100)
    )
    assert {(images[0].numpy().tobytes(), int(labels)) for images, labels in turned} == expected


def test_petastorm_gives_each_row_once_an_epoch_in_a_seeded_order(tmp_path):
    for first in (0, 100, 200):
        tables.write(
            f"{tmp_path}/a #1/{first}.parquet", pa.table({"n": np.arange(100) + first}), row_group_size=30
        )
    epochs = [
        np.concatenate([group["n"] for group in feed.row_groups(f"{tmp_path}/a #1", seed)]).tolist()
        for seed in [0, *range(25)]
    ]
    assert all(sorted(rows) == list(range(300)) for rows in epochs)
    assert epochs[0] == epochs[1] != epochs[2]


def test_one_seed_gives_one_model(tmp_path):
    recipe = recipe_for(TrnetSettings(recipe="paper", scenes=2, epochs=2))
    digests = set()
    for folder in (f"{tmp_path}/a", f"{tmp_path}/b"):
        counts = {shard.part: samples.write_shard(recipe, shard, folder) for shard in samples.shards(recipe)}
        digests.add(fit.fit(recipe, folder, counts["train"], print).digest)
    assert len(digests) == 1


def test_a_model_that_cannot_be_used_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"No model at .* paper-10"):
        load_model(tmp_path)
    file = tmp_path / "trnet.safetensors"
    file.write_bytes(b"not a model")
    with pytest.raises(UserError, match="not a TRNet model"):
        load_model(tmp_path)
    safetensors.numpy.save_file(
        {"description": np.frombuffer(json.dumps({"format_version": 99}).encode(), "u1")}, file
    )
    with pytest.raises(UserError, match="format version 99"):
        load_model(tmp_path)
