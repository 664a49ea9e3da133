"""What each recipe means: its architecture, its amount of data and its schedule."""

import dataclasses
from dataclasses import dataclass

from flowatlas.patterns.drawings import read_drawings
from flowatlas.patterns.model import Architecture, Drawings, Model, load_model
from flowatlas.patterns.settings import TrnetSettings


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a trained model."""

    name: str
    seed: int
    architecture: Architecture
    scenes: int
    test_share: float  # of the scenes; all that comes from one scene lies on one side
    scenes_per_file: int
    epochs: int
    batch: int
    drawings: Drawings = dataclasses.field(default_factory=dict)
    start: Model | None = None  # weights to start from


def recipe_for(settings: TrnetSettings) -> Recipe:
    """The recipe that the settings name, with their changes."""
    size, seed = settings.size, settings.seed
    if settings.recipe == "paper":
        recipe = Recipe("paper", seed, Architecture(size), 34, 0.3, 2, 100 if size <= 10 else 30, 64)
    else:
        recipe = Recipe(
            "streets", seed, Architecture(size, (32, 128), (128,), 0.5), 40_000, 0.05, 500, 14, 256
        )
    if settings.classes:
        recipe = dataclasses.replace(recipe, drawings=read_drawings(settings.classes))
        shipped = load_model("streets")
        if shipped.architecture == recipe.architecture:
            recipe = dataclasses.replace(recipe, start=shipped, scenes=12_000, epochs=6)
    return dataclasses.replace(
        recipe, scenes=settings.scenes or recipe.scenes, epochs=settings.epochs or recipe.epochs
    )
