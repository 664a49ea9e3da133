"""The user's own classes: reading their drawings, and matching a pass with one."""

import math
from typing import NamedTuple

import numba
import numpy as np
lazy import shapely

from flowatlas.arrays import Array, Floats, Ints
from flowatlas.errors import require
from flowatlas.patterns import classes
from flowatlas.patterns.model import Drawings
from flowatlas.patterns.shapes import angle, norm, wrapped
from flowatlas.trips.projection import Projection
lazy from flowatlas.patterns.vectors import read_features

_LEGS = 12
_MAX_ERROR = math.radians(20)
_MAX_DRAWINGS = 200
_NAME_PROPERTIES = ("pattern", "class", "name", "label")


class Outlines(NamedTuple):
    """Drawings in the form that matching needs."""

    pattern: Ints
    headings: Floats  # (drawings, legs)
    width: Floats


def read_drawings(path: str) -> Drawings:
    """The lines in a GeoJSON file, by class, each centred and scaled to span one unit."""
    features = read_features(path)
    columns = {str(column).lower(): column for column in features.columns}
    column = next((columns[name] for name in _NAME_PROPERTIES if name in columns), None)
    require(
        column is not None and features[column].notna().all(),
        f'Each drawing in {path} needs its class in a property, as in "pattern": "u_turn".',
    )
    drawings: Drawings = {}
    for label, geometry in zip(features[column], features.geometry, strict=True):
        name = str(label).strip()
        require(
            name.lower() not in (*classes.PATTERNS, "other", ""), f"{path}: {name!r} cannot name a new class."
        )
        for line in shapely.get_parts(geometry):
            require(
                line.geom_type == "LineString" and line.length > 0, f"{path}: each {name} must be a line."
            )
            lon, lat = shapely.get_coordinates(shapely.remove_repeated_points(line)).T.copy()
            points = np.column_stack(Projection.utm_at(lon[0], lat[0]).to_metres(lon, lat))
            points -= (points.min(axis=0) + points.max(axis=0)) / 2
            drawings.setdefault(name, []).append((points / np.ptp(points, axis=0).max()).round(4).tolist())
    require(sum(map(len, drawings.values())) <= _MAX_DRAWINGS, f"{path} has over {_MAX_DRAWINGS} drawings.")
    return drawings


def outlines_of(drawings: Drawings) -> Outlines:
    """The outlines of a model's drawings."""
    lines = [(number, line) for number, own in enumerate(drawings.values(), classes.BUILT_IN) for line in own]
    headings, width = np.zeros((len(lines), _LEGS)), np.zeros(len(lines))
    for i, (_, line) in enumerate(lines):
        headings[i], width[i] = _outline(np.array(line) @ [1, 1j])
    return Outlines(np.array([number for number, _ in lines], np.int64), headings, width)


@numba.njit(cache=True)
def matches_drawing(points: Array, pattern: int, outlines: Outlines) -> bool:
    """Whether a pass has the shape of one of a class's drawings, at any rotation and size.

    Both are cut into equal legs, whose headings are compared by dynamic time warping, so the parts of a shape
    may be longer or shorter than drawn. A pass must also fit the drawing clearly better than a straight line,
    and must not plainly go round the other way.
    """
    headings, width = _outline(points)
    limit = min(_MAX_ERROR, 0.6 * _warped_error(headings, np.zeros(_LEGS)))
    for i in range(len(outlines.pattern)):
        other_way = width * outlines.width[i] < 0 and min(abs(width), abs(outlines.width[i])) > 0.04
        if (
            outlines.pattern[i] == pattern
            and not other_way
            and _warped_error(headings, outlines.headings[i]) < limit
        ):
            return True
    return False


@numba.njit(cache=True)
def _outline(points: Array) -> tuple[Floats, float]:
    """The headings of a line's equal legs, and its width: twice its signed area, over its length squared."""
    along, area = np.zeros(len(points)), 0.0
    for i in range(1, len(points)):
        along[i] = along[i - 1] + norm(points[i] - points[i - 1])
        area += ((points[i - 1] - points[0]).conjugate() * (points[i] - points[0])).imag
    headings, previous, i = np.empty(_LEGS), points[0], 1
    for leg in range(_LEGS):
        goal = along[-1] * (leg + 1) / _LEGS
        while i < len(points) - 1 and along[i] < goal:
            i += 1
        place = points[i] - (points[i] - points[i - 1]) * (
            (along[i] - goal) / max(along[i] - along[i - 1], 1e-12)
        )
        headings[leg], previous = angle(place - previous), place
    return headings, area / along[-1] ** 2


@numba.njit(cache=True)
def _warped_error(first: Floats, second: Floats) -> float:
    """The mean difference in heading along the best alignment, once the lines' ends point the same way."""
    at_start = first[0] - second[0]
    rotation = at_start + wrapped(first[-1] - second[-1] - at_start) / 2
    cost = np.full((_LEGS + 1, _LEGS + 1), np.inf)
    cost[0, 0] = 0
    for i in range(_LEGS):
        for j in range(_LEGS):
            error = abs(wrapped(first[i] - second[j] - rotation))
            cost[i + 1, j + 1] = error + min(cost[i, j] + error, cost[i + 1, j], cost[i, j + 1])
    return cost[-1, -1] / (2 * _LEGS)
