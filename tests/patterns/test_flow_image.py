import math
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from flowatlas.patterns import tiles
from flowatlas.patterns.flow_image import END, Grid, as_rgb, fixed_grid, fixed_shape, flow_image, trace
from flowatlas.patterns.tracks import ALWAYS, Spans, tracks_of


def plain_counts(lines, cell_m):
    """Algorithm 1 as printed, with each line's cells found by exact rounding."""
    counts = Counter()
    for line in lines:
        corners = [(math.floor(x / cell_m), math.floor(y / cell_m)) for x, y in line]
        cells = corners[:1]
        for a, b in pairwise(corners):
            length = max(abs(b[0] - a[0]), abs(b[1] - a[1]))
            for k in range(1, length + 1):
                gone = [
                    math.floor(Fraction(k * abs(q - p), length) + Fraction(1, 2))
                    for p, q in zip(a, b, strict=True)
                ]
                cells.append(
                    tuple(p + int(math.copysign(d, q - p)) for p, q, d in zip(a, b, gone, strict=True))
                )
        for (i, j), (i2, j2) in pairwise([*cells, cells[-1]]):
            counts[i, j, 5 - (j2 - j) * 3 + (i2 - i) - 1] += 1
    return counts


def random_lines(rng):
    return [np.cumsum(rng.normal(0, 60, (rng.integers(1, 12), 2)), axis=0) for _ in range(8)]


def test_the_papers_worked_example():
    tracks = tracks_of([np.array([[0, 6], [3, 0]])])
    image = flow_image(tracks, fixed_grid(tracks, 1))
    assert image.shape == (9, 7, 4)
    assert image[:, 6, 0].tolist() == [0, 0, 0, 0, 0, 0, 0, 0, 1]
    assert image[:, 5, 1].tolist() == [0, 0, 0, 0, 0, 0, 0, 1, 0]
    assert image[:, 0, 3].tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0]
    assert image.sum() == 7


@pytest.mark.parametrize("seed", range(10))
def test_moves_match_the_plain_algorithm(seed):
    lines = random_lines(np.random.default_rng(seed))
    moves = trace(tracks_of(lines), ALWAYS, 0.0, 0.0, 25.0, math.inf)
    assert Counter(zip(*(field.tolist() for field in moves[1:4]), strict=True)) == plain_counts(lines, 25)


@pytest.mark.parametrize("seed", range(10))
def test_both_modes_hold_every_trip(seed):
    tracks = tracks_of(random_lines(np.random.default_rng(seed)))
    for grid in (fixed_grid(tracks, 37.0), fixed_shape(tracks, 10, 10), fixed_shape(tracks, 25, 12)):
        assert flow_image(tracks, grid).sum() == len(trace(tracks, ALWAYS, *grid[:3], math.inf).period)


def test_a_step_is_shared_between_the_periods_in_which_it_is_driven():
    tracks = tracks_of([np.array([[0.5, 0.5], [10.5, 0.5]])])._replace(time_us=np.array([0, 100]))
    moves = trace(tracks, Spans(np.array([0, 30]), np.array([30, 80])), 0.0, 0.0, 1.0, math.inf)
    assert moves.period.tolist() == [0] * 3 + [1] * 5
    assert END not in moves.channel


def test_long_steps_and_cut_trips_leave_no_mark():
    tracks = tracks_of([np.array([[0.5, 0.5], [1.5, 0.5], [90.5, 0.5]])])._replace(real_end=np.array([False]))
    assert trace(tracks, ALWAYS, 0.0, 0.0, 1.0, 50.0).column.tolist() == [0]


def test_pictures_show_north_in_green_at_the_top():
    pictures = as_rgb(flow_image(tracks_of([np.array([[0.5, 1.5], [0.5, 2.5]])]), Grid(0.0, 0.0, 1.0, 2, 3)))
    assert pictures.shape == (3, 3, 2, 3)
    assert np.argwhere(pictures == 255).tolist() == [[0, 1, 0, 1], [1, 0, 0, 1]]


@pytest.mark.parametrize("cells", [4, 7, 16, 128])
def test_each_tile_holds_its_cells_and_halo(cells):
    lines, tiling = random_lines(np.random.default_rng(cells)), tiles.Tiling(cells, 10)
    halves = [trace(tracks_of(half), ALWAYS, 0.0, 0.0, 25.0, math.inf) for half in (lines[:4], lines[4:])]
    found = {
        (across, up, column + across * cells, row + up * cells, channel): image[row, column, channel]
        for (_, across, up), image in tiles.images(
            [tiles.count_moves(half, tiling) for half in halves], tiling
        )
        for row, column, channel in np.argwhere(image)
    }
    assert found == {
        (across, up, i, j, channel): count
        for (i, j, channel), count in plain_counts(lines, 25).items()
        for across in range((i - 9) // cells, i // cells + 1)
        for up in range((j - 9) // cells, j // cells + 1)
    }
