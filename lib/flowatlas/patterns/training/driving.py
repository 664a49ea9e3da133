"""From routes to tracks: what a receiver records of trips along them."""

import math
from typing import NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from flowatlas.arrays import Array, Floats, Ints, offsets_of
from flowatlas.patterns.tracks import Tracks
from flowatlas.patterns.training.skeletons import heading


class Recording(NamedTuple):
    """How a scene is driven and recorded. Lengths are in windows."""

    step: float  # between fixes, on average
    noise: float  # of each fix
    spread: float  # of each whole trip, from its route
    waits: float = 0.0  # the share of trips that stand still for a while near the origin
    cut_short: float = 0.0  # the share of trips that start or end on the way


def drive(routes: list[Array], recording: Recording, rng: Generator) -> Tracks:
    """One track along each route."""
    offsets = offsets_of(np.array([len(route) for route in routes]))
    fixes, fix_offsets = _record(np.concatenate(routes), offsets, recording, rng)
    ends = np.ones(len(routes), np.bool_)
    return Tracks(fixes.real.copy(), fixes.imag.copy(), np.zeros(len(fixes), np.int64), fix_offsets, ends)


def rotated(tracks: Tracks, degrees: float) -> Tracks:
    """Tracks turned anticlockwise about the origin."""
    points = (tracks.x + 1j * tracks.y) * heading(degrees)
    return tracks._replace(x=points.real.copy(), y=points.imag.copy())


def wander(length: float, rng: Generator) -> Array:
    """An aimless route through the middle of a scene."""
    steps = heading(rng.uniform(0, 360) + np.cumsum(rng.normal(0, rng.uniform(10, 55), 14))) * length / 14
    route = np.cumsum(steps)
    return route - route[7] + complex(*rng.normal(0, 0.25, 2))


@numba.njit(cache=True)
def _record(points: Array, offsets: Ints, recording: Recording, rng: Generator) -> tuple[Array, Ints]:
    fixes = [0j for _ in range(0)]
    fix_offsets = np.zeros(len(offsets), np.int64)
    for trip in range(len(offsets) - 1):
        route = points[offsets[trip] : offsets[trip + 1]]
        along: Floats = np.zeros(len(route))
        along[1:] = np.cumsum(np.abs(route[1:] - route[:-1]))
        step = recording.step * rng.uniform(0.7, 1.3)
        shift = complex(rng.normal(), rng.normal()) * recording.spread
        position, end = rng.random() * min(step, along[-1]), along[-1]
        if rng.random() < recording.cut_short:
            cut = rng.uniform(0.2, 0.8) * end
            position, end = (cut, end) if rng.random() < 0.5 else (min(position, cut), cut)
        wait_at = along[-1] * rng.uniform(0.42, 0.5) if rng.random() < recording.waits else math.inf
        leg = 0
        while position <= end:
            while along[leg + 1] < position:
                leg += 1
            share = (position - along[leg]) / max(along[leg + 1] - along[leg], 1e-12)
            place = route[leg] + (route[leg + 1] - route[leg]) * share + shift
            repeats = 1
            if position >= wait_at:
                repeats, wait_at = 1 + int(rng.random() * min(0.8 / step, 30.0)), math.inf
            for _ in range(repeats):
                fixes.append(place + complex(rng.normal(), rng.normal()) * recording.noise)
            position += step * rng.uniform(0.8, 1.2)
        fix_offsets[trip + 1] = len(fixes)
    return np.array(fixes), fix_offsets
