"""Merging the windows of one period and scale: the paper's clustering, or non-maximum suppression.

On a lattice, the windows within a distance of another lie at fixed offsets from it: a stencil.
"""

import numba
import numpy as np

from flowatlas.arrays import Array, Bools, Ints
from flowatlas.patterns.settings import DetectSettings

NOISE = -1


def in_order(windows: Array) -> Array:
    """Windows by pattern, row and column. The functions here take them so, which settles every tie."""
    return windows[np.lexsort((windows["column"], windows["row"], windows["pattern"]))]


def merge(windows: Array, size: int, settings: DetectSettings) -> Ints:
    """The region of each window, or NOISE."""
    across, up, iou = _offsets(size, settings.stride(size))
    if settings.merge == "nms":
        near = iou > settings.nms_iou
        kept = _suppress(_neighbours(windows, across[near], up[near]), _descending(windows, "probability"))
        return np.where(kept, np.arange(len(windows)), NOISE)
    near = 1 - iou <= settings.epsilon + 1e-12  # equation 13
    return _dbscan(_neighbours(windows, across[near], up[near]), settings.min_points)


def cores(windows: Array, regions: Ints) -> Ints:
    """The most typical window of each region, in the order of the regions."""
    order = _descending(windows, "typicality")
    return order[np.unique(regions[order], return_index=True)[1]]


def probes(windows: Array, size: int, stride: int) -> Bools:
    """Typical windows, spread along each pattern so that none holds the centre of another."""
    across, up, _ = _offsets(size, stride)
    near = 2 * np.maximum(abs(across), abs(up)) <= size
    order = _descending(windows, "typicality")
    return _suppress(_neighbours(windows, across[near], up[near]), order[windows["typicality"][order] > 0])


def _descending(windows: Array, field: str) -> Ints:
    return np.argsort(-windows[field], kind="stable")


def _offsets(size: int, stride: int) -> tuple[Ints, Ints, Array]:
    """The offsets at which two windows overlap, and their IoU there (equation 10)."""
    steps = np.arange(-((size - 1) // stride), (size - 1) // stride + 1) * stride
    across, up = (axis.ravel() for axis in np.meshgrid(steps, steps))
    shared = (size - abs(across)) * (size - abs(up))
    return across, up, shared / (2 * size**2 - shared)


def _neighbours(windows: Array, across: Ints, up: Ints) -> tuple[Ints, Ints]:
    """Each window as one sorted number, and the stencil as differences between such numbers."""
    places = (
        (windows["pattern"].astype(np.int64) << 54)
        + (windows["row"].astype(np.int64) << 27)
        + windows["column"]
    )
    return places, (up << 27) + across


@numba.njit(cache=True)
def _around(lattice: tuple[Ints, Ints], window: int, found: Ints) -> int:
    """Put a window's neighbours, itself too, in `found`, and return their number."""
    places, stencil = lattice
    count = at = 0
    for offset in stencil:
        goal = places[window] + offset
        if at + 1 < len(places) and places[at + 1] == goal:
            at += 1
        else:
            at = min(np.searchsorted(places, goal), len(places) - 1)
        found[count] = at
        count += places[at] == goal
    return count


@numba.njit(cache=True)
def _dbscan(lattice: tuple[Ints, Ints], min_points: int) -> Ints:
    """DBSCAN. A border window joins the first cluster that reaches it."""
    total = len(lattice[0])
    labels, found = np.full(total, NOISE), np.empty(len(lattice[1]), np.int64)
    waiting, cluster = np.empty(total, np.int64), 0
    for seed in range(total):
        if labels[seed] != NOISE or _around(lattice, seed, found) < min_points:
            continue
        labels[seed], waiting[0], top = cluster, seed, 1
        while top:
            top -= 1
            count = _around(lattice, waiting[top], found)
            for other in found[: count if count >= min_points else 0]:
                if labels[other] == NOISE:
                    labels[other], waiting[top], top = cluster, other, top + 1
        cluster += 1
    return labels


@numba.njit(cache=True)
def _suppress(lattice: tuple[Ints, Ints], order: Ints) -> Bools:
    """Keep each window in turn, unless it is the neighbour of one already kept."""
    kept, covered = np.zeros(len(lattice[0]), np.bool_), np.zeros(len(lattice[0]), np.bool_)
    found = np.empty(len(lattice[1]), np.int64)
    for window in order:
        if not covered[window]:
            kept[window] = True
            covered[found[: _around(lattice, window, found)]] = True
    return kept
