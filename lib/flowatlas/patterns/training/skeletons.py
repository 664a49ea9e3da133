"""The bare routes of each pattern, drawn at random.

Lengths are in windows: a pattern sits at the origin, and its arms run out to `reach`.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from flowatlas.arrays import Array, Floats
from flowatlas.patterns import classes


class Skeleton(NamedTuple):
    """Routes as complex points, the share of traffic on each, and the radius of a ring at the origin."""

    routes: list[Array]
    weights: Floats
    ring_radius: float = 0.0


def heading(degrees: float | Array) -> Array:
    """Unit vectors, anticlockwise from east."""
    return np.exp(1j * np.radians(degrees))


def rounded(corners: Array, radius: float) -> Array:
    """A line through `corners`, with each corner cut by a curve that starts `radius` before it."""
    along = np.linspace(0, 1, 5)
    points = [corners[:1]]
    for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False):
        start, end = (
            corner + (far - corner) * min(radius / abs(far - corner), 0.49) for far in (before, after)
        )
        points.append((1 - along) ** 2 * start + 2 * along * (1 - along) * corner + along**2 * end)
    return np.concatenate([*points, corners[-1:]])


def reversed_in_time(skeleton: Skeleton) -> Skeleton:
    """The same routes, driven backwards."""
    return skeleton._replace(routes=[route[::-1] for route in skeleton.routes])


def mirrored(skeleton: Skeleton) -> Skeleton:
    """The routes as a mirror shows them."""
    return skeleton._replace(routes=[route.conj() for route in skeleton.routes])


def skeleton_of(pattern: int, reach: float, rng: Generator) -> Skeleton:
    """Routes that follow a built-in pattern."""
    match pattern:
        case classes.STRAIGHT:
            return Skeleton([bend(rng.uniform(-15, 15), reach, 0.4)], np.ones(1))
        case classes.LEFT:
            return Skeleton([bend(rng.uniform(60, 120), reach, rng.uniform(0.02, 0.35))], np.ones(1))
        case classes.DIVERGE:
            return _fork(reach, rng)
        case classes.CROSS:
            return _crossing(reach, rng)
        case classes.REVERSE:
            return two_way(bend(rng.uniform(-15, 15), reach, 0.4), rng)
        case classes.ZIGZAG:
            return _zigzag(reach, rng)
        case classes.COUNTER_CLOCKWISE:
            return ring(rng.uniform(0.36, 0.5), rng)
        case classes.CONVERGE:
            return reversed_in_time(skeleton_of(classes.DIVERGE, reach, rng))
        case _:
            return mirrored(skeleton_of(classes.MIRRORED[pattern], reach, rng))


def bend(turn_deg: float, reach: float, radius: float) -> Array:
    """A route that arrives from the west, and turns left by `turn_deg` at the origin."""
    return rounded(np.array([-reach, 0, reach * heading(turn_deg)]), radius)


def two_way(route: Array, rng: Generator) -> Skeleton:
    """A road with traffic in both directions, on either side."""
    aside = 1j * rng.uniform(-0.06, 0.06) * np.sign(route[-1] - route[0])
    share = rng.uniform(0.3, 0.7)
    return Skeleton([route + aside, route[::-1] - aside], np.array([share, 1 - share]))


def roundabout(radius: float, reach: float, rng: Generator) -> Skeleton:
    """An anticlockwise ring with three to six arms. No route goes all the way round."""
    count = rng.integers(3, 7)
    arms = (np.arange(count) + rng.uniform(-0.25, 0.25, count)) * 360 / count
    busy = rng.dirichlet(np.full(count, 4.0))
    routes, weights = [], []
    for first, start in enumerate(arms):
        for second, end in enumerate(arms):
            if first != second:
                arc = radius * heading(np.linspace(start + 4, start + (end - start) % 360 - 4, 16))
                routes.append(np.concatenate([[reach * heading(start + 1)], arc, [reach * heading(end - 1)]]))
                weights.append(busy[first] * busy[second] * rng.uniform(0.3, 1))
    return Skeleton(routes, np.array(weights) / sum(weights), radius)


def _fork(reach: float, rng: Generator) -> Skeleton:
    count = rng.choice([2, 3], p=[0.7, 0.3])
    turns = np.concatenate([[0], np.cumsum(rng.uniform(40, 200 / count, count - 1))])
    turns += rng.uniform(-1, 1) * min(45, 100 - turns[-1] / 2) - turns[-1] / 2
    radius = rng.uniform(0.02, 0.25)
    return Skeleton([bend(turn, reach, radius) for turn in turns], rng.dirichlet(np.full(count, 12.0)))


def _crossing(reach: float, rng: Generator) -> Skeleton:
    routes, weights = [], []
    share = rng.uniform(0.3, 0.7)
    for angle, weight in ((0, share), (rng.uniform(55, 125) * rng.choice([-1, 1]), 1 - share)):
        road = bend(rng.uniform(-8, 8), reach, 0.3) * heading(angle)
        axis = two_way(road, rng) if rng.random() < 0.5 else Skeleton([road], np.ones(1))
        routes += axis.routes
        weights.append(axis.weights * weight)
    return Skeleton(routes, np.concatenate(weights))


def _zigzag(reach: float, rng: Generator) -> Skeleton:
    leg = rng.uniform(0.16, 0.34)
    count = max(2, round(min(reach, rng.uniform(0.5, 1.5)) / leg))
    steps = np.arange(-count, count + 1)
    sway = (
        leg
        * rng.uniform(0.3, 0.7)
        * rng.choice([-1, 1])
        * (-1.0) ** steps
        * rng.uniform(0.85, 1.15, len(steps))
    )
    corners = (steps + rng.uniform(-0.1, 0.1, len(steps))) * leg + 1j * sway
    if reach > corners[-1].real + leg:
        corners = np.concatenate([[-reach], corners, [reach]])
    return Skeleton([rounded(corners, rng.uniform(0.01, 0.1))], np.ones(1))


def ring(radius: float, rng: Generator) -> Skeleton:
    """Anticlockwise laps of a ring with no arms."""
    starts = rng.uniform(0, 360) + np.arange(6) * 60 * rng.integers(2)
    arcs = [radius * heading(start + np.linspace(0, rng.uniform(300, 380), 32)) for start in starts]
    squash = rng.uniform(0.8, 1)
    return Skeleton([arc.real + 1j * squash * arc.imag for arc in arcs], np.full(6, 1 / 6), radius)
