"""The synthetic set of the paper's section 4.2, with seeds drawn by program."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from flowatlas.arrays import Array
from flowatlas.patterns import classes
from flowatlas.patterns.flow_image import Grid, fixed_shape, flow_image
from flowatlas.patterns.tracks import Tracks
from flowatlas.patterns.training.driving import Recording, drive, rotated, wander
from flowatlas.patterns.training.skeletons import bend, heading, skeleton_of

_ROTATION_DEG = 30
_NOISE_SEEDS_PER_SEED = 44 / 34
_CLIP_IOU = 0.3
_ENLARGE_IOU = 0.2


def paper_samples(number: int, size: int, rng: Generator) -> Iterator[tuple[Array, int]]:
    """The images and labels that come from seed `number` of every class.

    Each seed is rotated twelve times. Each rotation of a regular seed also gives one background: clipped at
    a margin, clipped at a corner, or enlarged, in turn. Thirty-four seeds give the counts of Table 1.
    """
    for pattern in range(classes.BUILT_IN):
        routes, weights, _ = skeleton_of(pattern, 0.5, rng)
        # Every route is drawn at least once, or a fork could lose a branch.
        counts = np.maximum(1, np.round(weights * rng.uniform(4, 24))).astype(int)
        drawn = [route for route, count in zip(routes, counts, strict=True) for _ in range(count)]
        for turn, tracks in enumerate(_rotations(drawn, rng)):
            grid = fixed_shape(tracks, size, size)
            yield flow_image(tracks, grid), pattern
            yield flow_image(tracks, _background(grid, turn % 3, rng)), classes.OTHER
    for _ in range(round((number + 1) * _NOISE_SEEDS_PER_SEED) - round(number * _NOISE_SEEDS_PER_SEED)):
        for tracks in _rotations(_noise(rng), rng):
            yield flow_image(tracks, fixed_shape(tracks, size, size)), classes.OTHER


def _rotations(routes: list[Array], rng: Generator) -> Iterator[Tracks]:
    tracks = drive(
        routes, Recording(rng.uniform(0.03, 0.1), rng.uniform(0.002, 0.012), rng.uniform(0.01, 0.04)), rng
    )
    start = rng.uniform(0, 360)
    return (rotated(tracks, start + turn) for turn in range(0, 360, _ROTATION_DEG))


def _background(grid: Grid, kind: int, rng: Generator) -> Grid:
    """A window whose IoU with `grid` is the paper's gamma (Figure 6)."""
    side = grid.cell_m * grid.columns
    overlap = 2 * _CLIP_IOU / (1 + _CLIP_IOU)  # the share of either window that both hold
    if kind == 2:
        growth = 1 / math.sqrt(_ENLARGE_IOU)
        margin = side * (growth - 1) / 2
        return grid._replace(
            x_min=grid.x_min - margin, y_min=grid.y_min - margin, cell_m=grid.cell_m * growth
        )
    shift = (
        side
        * (1 - overlap if kind == 0 else (1 - math.sqrt(overlap)) * (1 + 1j))
        * 1j ** int(rng.integers(4))
    )
    return grid._replace(x_min=grid.x_min + shift.real, y_min=grid.y_min + shift.imag)


def _noise(rng: Generator) -> list[Array]:
    """Movement that is none of the ten classes: a T, a star, or scribbles."""
    count = int(rng.integers(6, 20))
    match rng.integers(3):
        case 0:
            # The stem runs towards the bar. An image shows no starts, so the other way would be a fork.
            return [np.array([-0.9j, -0.1j]), bend(0, 0.5, 0.1)] * (count // 2)
        case 1:
            way = rng.choice([-1, 1])
            return [(np.array([0.05, 0.5]) * heading(turn))[::way] for turn in np.arange(count) * 360 / count]
        case _:
            return [wander(rng.uniform(0.6, 1.5), rng) for _ in range(count)]
