"""The sliding window detector (section 4.4 of the paper), on one tile."""

from collections.abc import Callable

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Ints
from flowatlas.patterns import classes, records
from flowatlas.patterns.decision import class_probabilities
from flowatlas.patterns.model import Model
from flowatlas.patterns.rings import fit_ring
from flowatlas.patterns.settings import DetectSettings
lazy from flowatlas.patterns import scripted

# Where the busiest cell in a window's middle has less than this share of its busiest cell's traffic,
# a neighbouring window sees the same thing better.
_MIN_CENTRAL_SHARE = 0.2


def find_windows(
    image: Array,
    origin: tuple[int, int],
    model: Model,
    settings: DetectSettings,
    min_moves: float,
    wanted: Callable[[Ints, Ints], Bools],
) -> Array:
    """The windows of a tile in which the network sees a pattern, with no period yet.

    `origin` is the tile's first column and row on the lattice. Windows start at multiples of the stride
    there, so tiles agree on them. Those with fewer than `min_moves`, or not `wanted`, are not looked at.
    """
    size = model.architecture.size
    stride = settings.stride(size)
    rows, columns, largest, centrality, centred = _survey(
        image, -origin[0] % stride, -origin[1] % stride, size, stride, min_moves
    )
    chosen = np.flatnonzero(wanted(columns + origin[0], rows + origin[1]))
    if len(chosen) == 0:
        return np.zeros(0, records.WINDOW)
    answers = scripted.classify_tile(model, image, rows[chosen], columns[chosen], largest[chosen])
    # Rounded, so that no choice between windows hangs on the last bits of a sum.
    probabilities = class_probabilities(*answers, settings.decision)[:, :-1].round(4)

    # A second guess is worth measuring for a junction, but a plain road shows better in another window.
    second_guess = probabilities < probabilities.max(axis=1, keepdims=True)
    plain = np.isin(np.arange(len(model.classes)), (classes.STRAIGHT, classes.REVERSE))
    accepted, patterns = np.nonzero((probabilities >= settings.min_probability) & ~(second_guess & plain))
    at = chosen[accepted]
    windows = np.zeros(len(at), records.WINDOW)
    windows["column"], windows["row"] = columns[at] + origin[0], rows[at] + origin[1]
    windows["pattern"], windows["probability"] = patterns, probabilities[accepted, patterns]
    windows["typicality"] = centrality[at] * (centred[at] | (patterns >= classes.BUILT_IN))
    for i in np.flatnonzero((patterns == classes.CLOCKWISE) | (patterns == classes.COUNTER_CLOCKWISE)):
        crop = image[rows[at[i]] : rows[at[i]] + size, columns[at[i]] : columns[at[i]] + size]
        centre, radius, strength = fit_ring(crop.copy(), -1 if patterns[i] == classes.CLOCKWISE else 1)
        windows[["ring_x", "ring_y", "ring_radius"]][i] = centre.real, centre.imag, radius
        windows["typicality"][i] = strength * (1 - 2 * abs(centre))
    windows["typicality"] *= windows["probability"]
    return windows


@numba.njit(cache=True)
def _survey(
    image: Array, first_column: int, first_row: int, size: int, stride: int, min_moves: float
) -> tuple[Ints, Ints, Ints, Ints, Bools]:
    """The windows with enough moves: row, column, largest count, central traffic, and whether it is centred.

    Central traffic weighs each cell by its nearness to the window's middle.
    """
    side = len(image)
    traffic, peak = np.zeros((side, side), np.int64), np.zeros((side, side), np.int64)
    summed = np.zeros((side + 1, side + 1), np.int64)
    for r in range(side):
        for c in range(side):
            for count in image[r, c]:
                traffic[r, c] += count
                peak[r, c] = max(peak[r, c], count)
            summed[r + 1, c + 1] = traffic[r, c] + summed[r, c + 1] + summed[r + 1, c] - summed[r, c]

    found = np.empty((5, (side // stride + 1) ** 2), np.int64)
    used, margin = 0, size / 2 - max(size / 5, stride)
    for row in range(first_row, side - size + 1, stride):
        for column in range(first_column, side - size + 1, stride):
            top, right = row + size, column + size
            if summed[top, right] - summed[row, right] - summed[top, column] + summed[row, column] < max(
                min_moves, 1
            ):
                continue
            largest = central = busiest = busiest_central = 0
            for r in range(size):
                for c in range(size):
                    here = traffic[row + r, column + c]
                    inward = min(r + 1, size - r), min(c + 1, size - c)
                    largest, busiest = max(largest, peak[row + r, column + c]), max(busiest, here)
                    central += here * inward[0] * inward[1]
                    busiest_central = max(busiest_central, here * (min(inward) > margin))
            found[:, used] = (
                row,
                column,
                largest,
                central,
                int(busiest_central >= _MIN_CENTRAL_SHARE * busiest),
            )
            used += 1
    return found[0, :used], found[1, :used], found[2, :used], found[3, :used], found[4, :used] > 0
