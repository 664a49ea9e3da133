"""The default training set: crops of street scenes, labelled by what their trips do.

A scene is a pattern whose roads run on, with side streets, other roads and strays. A crop that is off its
centre may show another pattern, or none. So each crop is labelled by the same rules that later judge real
windows, and the network learns to propose what the evidence will confirm.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from flowatlas.arrays import Array
from flowatlas.patterns import classes, records
from flowatlas.patterns.drawings import outlines_of
from flowatlas.patterns.evidence import by_window, judge
from flowatlas.patterns.flow_image import Grid, flow_image
from flowatlas.patterns.model import Drawings
from flowatlas.patterns.passes import PassFinder, smoothed
from flowatlas.patterns.settings import EvidenceSettings
from flowatlas.patterns.tracks import ALWAYS, Tracks
from flowatlas.patterns.training import skeletons
from flowatlas.patterns.training.driving import Recording, drive, rotated, wander
from flowatlas.patterns.training.skeletons import Skeleton, heading

_REACH = 1.5
_CROP_SPREADS = (0.05, 0.05, 0.1, 0.15, 0.25, 0.45)  # of each crop's centre from the scene's
_MAX_SHIFT = 0.7
_RING_IN_VIEW = 0.25
_WINDOWS_M = (250, 250, 250, 500, 1000, 2500)


def street_samples(drawings: Drawings, size: int, rng: Generator) -> Iterator[tuple[Array, int]]:
    """The crops of one random scene, and their labels."""
    pattern = int(rng.integers(-1, classes.BUILT_IN))
    if drawings and rng.random() < 0.25:
        pattern = classes.BUILT_IN + int(rng.integers(len(drawings)))
    skeleton = _skeleton(pattern, drawings, rng)
    tracks = rotated(drive(_traffic(skeleton, rng), _recording(rng), rng), rng.uniform(0, 360))
    # The origin is a corner of four cells, where real junctions need not lie.
    phase = complex(*rng.uniform(-0.5, 0.5, 2)) / size
    tracks = tracks._replace(x=tracks.x + phase.real, y=tracks.y + phase.imag)

    margin = round(_MAX_SHIFT * size)
    shifts = np.clip(np.round(rng.normal(0, _CROP_SPREADS, (2, len(_CROP_SPREADS))) * size), -margin, margin)
    windows = np.zeros(len(_CROP_SPREADS), records.WINDOW)
    windows["column"], windows["row"] = shifts - size // 2
    if pattern >= classes.BUILT_IN or pattern == classes.ZIGZAG:
        windows["pattern"] = pattern
    elif skeleton.ring_radius:
        ring = phase - (windows["column"] + 1j * windows["row"]) / size - (0.5 + 0.5j)
        in_view = np.maximum(abs(ring.real), abs(ring.imag)) <= _RING_IN_VIEW
        windows["ring_x"], windows["ring_y"] = ring.real, ring.imag
        windows["pattern"], windows["ring_radius"] = pattern * in_view, skeleton.ring_radius * in_view

    first, side = -margin - size // 2, size + 2 * margin
    image = flow_image(tracks, Grid(first / size, first / size, 1 / size, side, side))
    for window, label in zip(windows, _labels(tracks, windows, size, drawings), strict=True):
        row, column = window["row"] - first, window["column"] - first
        crop = image[:, row : row + size, column : column + size]
        if crop.any():
            yield crop, int(label)


def _labels(tracks: Tracks, windows: Array, size: int, drawings: Drawings) -> Array:
    vehicles = np.full(len(tracks.real_end), -1)
    passes, _ = PassFinder(windows, size, ALWAYS, outlines_of(drawings)).find(smoothed(tracks, 1.0), vehicles)
    order, offsets = by_window(passes["window"], len(windows))
    rules = EvidenceSettings()
    return judge(passes[order], offsets, windows["pattern"], rules.min_share, rules.min_branch_share, 0.0)[0][
        "found"
    ]


def _skeleton(pattern: int, drawings: Drawings, rng: Generator) -> Skeleton:
    if pattern == classes.OTHER:
        if rng.random() < 0.5:
            return _junction(rng)
        return Skeleton([wander(rng.uniform(1, 3), rng) for _ in range(40)], np.full(40, 1 / 40))
    if pattern >= classes.BUILT_IN:
        own = list(drawings.values())[pattern - classes.BUILT_IN]
        return Skeleton([_run_on(np.array(own[rng.integers(len(own))]) @ [1, 1j], rng)], np.ones(1))
    if pattern in (classes.CLOCKWISE, classes.COUNTER_CLOCKWISE):
        radius = rng.uniform(0.12, 0.48)
        ring = (
            skeletons.roundabout(radius, _REACH, rng) if rng.random() < 0.75 else skeletons.ring(radius, rng)
        )
        return skeletons.mirrored(ring) if pattern == classes.CLOCKWISE else ring
    skeleton = skeletons.skeleton_of(pattern, _REACH if rng.random() < 0.9 else rng.uniform(0.4, 0.7), rng)
    if pattern == classes.ZIGZAG and rng.random() < 0.25:
        return skeletons.two_way(skeleton.routes[0], rng)
    return skeleton


def _junction(rng: Generator) -> Skeleton:
    """Two to five arms, with any traffic between them."""
    arms = np.cumsum(rng.uniform(50, 130, rng.integers(2, 6)))
    ends = _REACH * heading(arms)
    routes = [skeletons.rounded(np.array([a, 0, b]), 0.05) for a in ends for b in ends if a != b]
    return Skeleton(routes, rng.dirichlet(np.full(len(routes), rng.uniform(0.2, 2))))


def _run_on(drawing: Array, rng: Generator) -> Array:
    """A drawing at a random size and stretch, with roads that lead to it and away."""
    drawing = drawing * heading(rng.uniform(0, 360))
    drawing = (drawing.real * rng.uniform(0.7, 1.2) + 1j * drawing.imag) * rng.uniform(0.3, 0.9)
    before, after = np.sign(drawing[0] - drawing[1]), np.sign(drawing[-1] - drawing[-2])
    run = _REACH if rng.random() < 0.8 else 0.01
    return np.concatenate([[drawing[0] + run * before], drawing, [drawing[-1] + run * after]])


def _traffic(skeleton: Skeleton, rng: Generator) -> list[Array]:
    """One route for each trip of a scene."""
    routes = list(skeleton.routes)
    weights = list(skeleton.weights * rng.uniform(0.5, 1.5, len(routes)) ** rng.uniform(0, 2))
    clutter = rng.choice([0, 0.04, 0.1, 0.3], p=[0.2, 0.3, 0.3, 0.2])
    for _ in range(rng.integers(1, 9)):
        route = _side_street(routes[rng.integers(len(routes))], rng)
        for way in (route, route[::-1])[: 1 + (rng.random() < 0.35)]:
            routes.append(way)
            weights.append(clutter * rng.exponential())
    trips = int(np.exp(rng.uniform(np.log(10), np.log(200))))
    chosen = rng.choice(len(routes), trips, p=np.array(weights) / sum(weights))
    strays = [
        wander(rng.uniform(0.8, 2.5), rng) for _ in range(min(rng.binomial(trips, rng.uniform(0, 0.18)), 15))
    ]
    return [routes[number] for number in chosen] + strays


def _side_street(route: Array, rng: Generator) -> Array:
    """A road that leaves `route`, joins it, or only passes by."""
    kind = rng.integers(3)
    if kind == 0:
        road = skeletons.bend(rng.normal(0, 35), _REACH, 0.1) * heading(rng.uniform(0, 360))
        return road + complex(*rng.uniform(-0.6, 0.6, 2))
    way = route if kind == 1 else route[::-1]
    along = np.concatenate([[0], np.cumsum(abs(np.diff(way)))])
    at = np.clip(along[-1] / 2 + rng.uniform(-0.7, 0.7), 0.05 * along[-1], 0.95 * along[-1])
    kept, corner = way[along < at], np.interp(at, along, way)
    away = np.sign(corner - kept[-1]) * heading(rng.choice([-1, 1]) * rng.uniform(20, 120))
    street = np.concatenate([kept, [corner, corner + _REACH * away]])
    return street if kind == 1 else street[::-1]


def _recording(rng: Generator) -> Recording:
    """Fixes 1 to 30 s apart at city speeds, seen at one of the usual scales."""
    window_m = rng.choice(_WINDOWS_M)
    step_m = np.exp(rng.uniform(0, np.log(30))) * rng.uniform(5, 13)
    return Recording(
        step=max(step_m / window_m, 0.02),
        noise=rng.uniform(1, 9) / window_m,
        spread=rng.uniform(0, 0.05) * rng.random(),
        waits=float(rng.choice([0, 0.5])),
        cut_short=rng.uniform(0, 0.25),
    )
