"""The town plan: arterials, landmarks and side streets, as lines in metres from the city's centre."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import shapely
from shapely import LineString, affinity

from flowatlas.arrays import Floats

type Hub = tuple[int, int]

# Arterials join the hubs of a lattice, which is then bent out of shape.
_COLUMNS, _ROWS = 8, 7
_HALF_SIZE_M = np.array([4900.0, 4250.0])
_AVENUES = [((1, 0), (2, 1)), ((2, 1), (3, 2)), ((5, 4), (6, 5)), ((6, 5), (7, 6)), ((5, 2), (6, 1))]
_AVENUES += [((6, 1), (7, 0)), ((0, 6), (1, 5)), ((1, 5), (2, 4))]
_ROUNDABOUTS = {(3, 3): 100.0, (5, 2): 80.0, (2, 4): 60.0, (4, 5): 40.0, (6, 3): 70.0}
_CROSSINGS = [(4, 3), (3, 4), (4, 2), (2, 2)]
# These links are one-way, from the first hub to the second.
_SHAPED = {
    ((1, 3), (2, 3)): "fork",
    ((5, 4), (4, 4)): "fork",
    ((4, 1), (3, 1)): "fork",
    ((3, 5), (2, 5)): "zigzag",
    ((5, 1), (5, 0)): "zigzag",
    ((6, 3), (6, 4)): "right",
    ((1, 2), (1, 1)): "left",
}

ARTERIAL_MPS, SIDE_STREET_MPS, ROUNDABOUT_MPS = 13.0, 7.0, 8.0


@dataclass(frozen=True)
class Street:
    """A line that traffic follows. A one-way street runs from its first point to its last."""

    line: LineString
    one_way: bool
    speed_mps: float
    appeal: float = 1.0  # drivers count its time as divided by this


@dataclass(frozen=True)
class Landmark:
    """A place built to show one movement pattern."""

    kind: str
    place: Floats  # x and y
    radius_m: float


@dataclass
class Plan:
    """Streets that may still cross each other anywhere, and the landmarks among them."""

    streets: list[Street] = field(default_factory=list)
    landmarks: list[Landmark] = field(default_factory=list)


def draw_plan(random: np.random.Generator) -> Plan:
    """Lay out the arterials, rebuild some as landmarks, and fill the districts between them."""
    links = _links(random)
    hubs = {
        hub: np.array(line.coords[end])
        for link, line in links.items()
        for hub, end in zip(link, (0, -1), strict=True)
    }
    plan = Plan(landmarks=[Landmark("cross", hubs[hub], 100) for hub in _CROSSINGS])
    for link, line in links.items():
        if link in _SHAPED:
            _add_shaped(plan, _SHAPED[link], line)
        else:
            plan.streets.append(Street(line, False, ARTERIAL_MPS))
    for hub, radius_m in _ROUNDABOUTS.items():
        _add_roundabout(plan, shapely.Point(hubs[hub]), radius_m)

    clear = [shapely.Point(mark.place).buffer(mark.radius_m + 70) for mark in plan.landmarks]
    clear += [street.line.buffer(70) for street in plan.streets if street.one_way]
    districts = shapely.polygonize(shapely.get_parts(shapely.union_all(list(links.values()), grid_size=0.01)))
    kept_clear = shapely.union_all(clear)
    for district in districts.geoms:
        # Streets reach a little past their district, so that they are sure to cross its arterials.
        plan.streets.extend(_side_streets(district.buffer(1).difference(kept_clear), random))
    return plan


def _links(random: np.random.Generator) -> dict[tuple[Hub, Hub], LineString]:
    waves, phases = random.normal(0, 3.5, (2, 8)), random.uniform(0, 2 * np.pi, 8)
    heights = random.choice([-1, 1], (8, 2)) * random.uniform(30, 75, (8, 2))

    def place(lattice: Floats) -> Floats:
        square = 2 * lattice / [_COLUMNS - 1, _ROWS - 1] - 1
        rounded = square * np.sqrt(1 - 0.3 * square[:, ::-1] ** 2)
        return (rounded * _HALF_SIZE_M + np.sin(square @ waves + phases) @ heights).round(2)

    hubs = [(column, row) for column in range(_COLUMNS) for row in range(_ROWS)]
    pairs = [(a, b) for a in hubs for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if b in hubs] + _AVENUES
    pairs = [(b, a) if (b, a) in _SHAPED else (a, b) for a, b in pairs]
    return {(a, b): LineString(place(np.linspace(a, b, 13))) for a, b in pairs}


def _add_shaped(plan: Plan, kind: str, link: LineString) -> None:
    """Rebuild a link. Its shape is given as metres ahead of its middle, and to the left."""
    start, end = np.array(link.coords)[[0, -1]]
    ahead = (end - start) / np.hypot(*(end - start))

    def place(*points: tuple[float, float]) -> Floats:
        return (start + end) / 2 + np.array(points) @ [ahead, [-ahead[1], ahead[0]]]

    if kind == "fork":
        split, join = place((-330, 0), (330, 0))
        branches = [
            [split, *place((-110, s), (-40, 1.15 * s), (40, 1.15 * s), (110, s)), join] for s in (130, -130)
        ]
        lines = [[start, split], *branches, [join, end]]
        plan.landmarks += [Landmark("diverge", split, 120), Landmark("converge", join, 120)]
    elif kind == "zigzag":
        corners = [(along, 45 * (-1) ** i) for i, along in enumerate(range(-315, 316, 90))]
        lines = [[start, *place((-360, 0), *corners, (360, 0)), end]]
        plan.landmarks.append(Landmark(kind, (start + end) / 2, 250))
    else:
        side = 1 if kind == "right" else -1
        bend = place((-30, 330 * side), (0, 345 * side), (30, 330 * side))
        lines = [
            [start, *place((-440, 0), (-350, 30 * side)), *bend, *place((350, 30 * side), (440, 0)), end]
        ]
        plan.landmarks.append(Landmark(kind, bend[1], 120))
    plan.streets += [Street(LineString(line), True, ARTERIAL_MPS, appeal=1.4) for line in lines]


def _add_roundabout(plan: Plan, centre: shapely.Point, radius_m: float) -> None:
    """End the streets at a ring, which runs counter-clockwise."""
    island, middle = centre.buffer(radius_m, quad_segs=32), np.array(centre.coords[0])
    arms = []
    for i, street in enumerate(plan.streets):
        if street.line.intersects(island):
            line = street.line.difference(island)
            plan.streets[i] = Street(line, street.one_way, street.speed_mps, street.appeal)
            arms.append(min(np.array(line.coords)[[0, -1]], key=lambda end: np.hypot(*(end - middle))))
    turns = sorted((np.arctan2(*(arm - middle)[::-1]), tuple(arm)) for arm in arms)
    for (first, entry), (last, leaving) in pairwise([*turns, (turns[0][0] + 2 * np.pi, turns[0][1])]):
        angles = np.linspace(first, last, 10)[1:-1]
        arc = middle + radius_m * np.column_stack([np.cos(angles), np.sin(angles)])
        plan.streets.append(Street(LineString([entry, *arc, leaving]), True, ROUNDABOUT_MPS, appeal=3.0))
    plan.landmarks.append(Landmark("counter_clockwise", middle, radius_m))


def _side_streets(district: shapely.Geometry, random: np.random.Generator) -> Iterator[Street]:
    """A grid with its own angle. Blocks grow and streets wind more towards the city's edge."""
    if district.area < 1e5 or random.random() < 0.06:  # a park
        return
    centre = district.centroid
    remoteness = np.hypot(*(np.array(centre.coords[0]) / _HALF_SIZE_M))
    angle, alternating = random.uniform(0, 90), random.random() > remoteness
    along = np.arange(-1200.0, 1201, 60)
    sway = remoteness * random.uniform(0, 45) * np.sin(along / random.uniform(130, 260))
    for quarter in (0, 90):
        block_m = (150 + 130 * remoteness) * random.uniform(0.85, 1.35)
        for i, across in enumerate(np.arange(-1200, 1200, block_m)):
            points = np.column_stack([along, across + random.normal(0, 12) + sway])
            if random.random() < 0.3:  # ends in mid-district
                points = points[: random.integers(17, 25)]
            line = affinity.rotate(LineString(points[:: 1 if i % 2 else -1]), angle + quarter, (0, 0))
            inside = affinity.translate(line.simplify(1), centre.x, centre.y).intersection(district)
            for part in shapely.get_parts(inside):
                if part.length > 120:
                    yield Street(part, alternating, SIDE_STREET_MPS)
