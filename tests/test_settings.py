import pytest

from flowatlas.errors import UserError
from flowatlas.settings import load_settings


def test_later_layers_win(tmp_path):
    config = tmp_path / "a.toml"
    config.write_text("[detect]\ntile_cells = 32\n[spark]\npartitions = 3\n")
    settings = load_settings(config, {"detect.tile_cells": "64"})
    assert (settings.detect.tile_cells, settings.spark.partitions) == (64, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"detect.tile_cels": 1}, r"Did you mean detect\.tile_cells"),
        ({"tile_cells": 1}, r"Did you mean detect\.tile_cells"),
        ({"detect.tile_cells": "many"}, "must be a whole number"),
        ({"detect.tile_cells": 1.5}, "must be a whole number"),
        ({"spark.partitions": -1}, "cannot be negative"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        load_settings(None, changes)
