"""One day's journeys: who drives where, by which edges, and when."""

import datetime as dt
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numba
import numpy as np
import pyarrow as pa
import shapely
from scipy import sparse
from scipy.sparse import csgraph

from flowatlas.arrays import Array, Floats, Ints, offsets_of, ranges
from flowatlas.trips.city.plan import ARTERIAL_MPS
from flowatlas.trips.city.settings import Simulation
from flowatlas.trips.city.streets import TIMEZONE, City

# The share of trips that start in each local hour, up to a factor.
_HOURLY = np.array(
    [12, 7, 5, 4, 5, 12, 35, 80, 100, 70, 48, 48, 52, 52, 50, 55, 72, 98, 92, 62, 45, 36, 28, 18]
)
_POPULAR_PLACES = 14
_POPULAR_SHARE = 0.6
_TASTES = 4  # groups of drivers, each with its own idea of the quickest way
_NEAREST_TRIP_M = 1000.0
_TRIP_DECAY_M = 6000.0
_TRIPS_PER_VEHICLE = 12
_REST_S = 600


@dataclass(frozen=True)
class Journeys:
    """Trips in order of departure. Trip `i` drives the legs `offsets[i]:offsets[i + 1]`, one an edge."""

    trip_id: pa.Array
    vehicle_id: pa.Array
    start_s: Ints  # since 1970
    duration_s: Floats
    offsets: Ints
    edge: Ints
    from_m: Floats  # along the edge: a trip begins and ends in mid-edge
    to_m: Floats
    drive_s: Floats
    wait_s: Floats  # at a light at the leg's end


def plan_day(city: City, simulation: Simulation, date: dt.date, random: np.random.Generator) -> Journeys:
    """Draw the trips of one local day. All of them end before midnight."""
    count = simulation.trips
    midnight, next_midnight = (
        int(dt.datetime.combine(day, dt.time(), ZoneInfo(TIMEZONE)).timestamp())
        for day in (date, date + dt.timedelta(1))
    )
    hour = random.choice(24, count, p=_HOURLY / _HOURLY.sum())
    offsets, edge = _routes(city, simulation.seed, *_demand(city, simulation.seed, count, random), random)
    legs = np.diff(offsets)

    from_m, to_m = np.zeros(len(edge)), shapely.length(city.lines)[edge]
    from_m[offsets[:-1]] = to_m[offsets[:-1]] * random.uniform(0.1, 0.45, count)
    to_m[offsets[1:] - 1] *= random.uniform(0.55, 0.9, count)
    pace = random.lognormal(0, 0.08, count) * (1.05 - 0.25 * _HOURLY[hour] / _HOURLY.max())
    drive_s = (to_m - from_m) / (
        city.speed_mps[edge] * np.repeat(pace, legs) * random.uniform(0.9, 1.1, len(edge))
    )
    wait_s = _has_light(city)[edge] * np.maximum(random.uniform(-40, 40, len(edge)), 0)
    wait_s[offsets[1:] - 1] = 0
    duration_s = np.add.reduceat(drive_s + wait_s, offsets[:-1])

    hour_starts = [dt.datetime.combine(date, dt.time(h), ZoneInfo(TIMEZONE)).timestamp() for h in range(24)]
    start_s = np.array(hour_starts)[hour] + random.uniform(0, 3600, count)
    late = start_s + duration_s >= next_midnight - 1
    start_s[late] -= np.minimum(duration_s[late] + 2, start_s[late] - midnight)
    order = np.argsort(start_s)
    start_s, duration_s, leg = (
        start_s[order].astype(np.int64),
        duration_s[order],
        ranges(offsets[order], legs[order]),
    )
    return Journeys(
        _hex_ids(count, random),
        _vehicles(start_s, duration_s, simulation.seed),
        start_s,
        duration_s,
        offsets_of(legs[order]),
        edge[leg],
        *(values[leg] for values in (from_m, to_m, drive_s, wait_s)),
    )


def _demand(city: City, seed: int, count: int, random: np.random.Generator) -> tuple[Ints, Ints]:
    """The first and last node of each trip. The popular places are the same on every day."""
    density = np.exp(-np.hypot(*city.nodes.T) / 5000)
    density /= density.sum()
    popular = np.random.default_rng([seed, 1]).choice(len(density), _POPULAR_PLACES, replace=False, p=density)
    fame = 1 / np.arange(3, _POPULAR_PLACES + 3)
    pull = (1 - _POPULAR_SHARE) * density
    pull[popular] += _POPULAR_SHARE * fame / fame.sum()
    destination = random.choice(len(pull), count, p=pull)
    origin = np.empty(count, np.int64)
    waiting = np.arange(count)
    while len(waiting):
        origin[waiting] = random.choice(len(density), len(waiting), p=density)
        distance = np.hypot(*(city.nodes[origin[waiting]] - city.nodes[destination[waiting]]).T)
        chance = (distance > _NEAREST_TRIP_M) * np.exp(-distance / _TRIP_DECAY_M)
        waiting = waiting[random.random(len(waiting)) >= chance]
    return origin, destination


def _routes(
    city: City, seed: int, origin: Ints, destination: Ints, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """The offsets and the edges of each trip's quickest way, by its driver's taste."""
    shape = (len(city.nodes),) * 2
    seconds = shapely.length(city.lines) / city.speed_mps / city.appeal
    # Tastes come in opposite pairs, so that two equal ways each get half of the traffic.
    bias = np.random.default_rng([seed, 2]).normal(0, 0.2, (_TASTES // 2, len(seconds)))
    taste = random.integers(_TASTES, size=len(origin))
    tree, trees = np.empty(len(origin), np.int64), list[Array]()
    for i, factor in enumerate(np.exp([*bias, *-bias])):
        goals, goal = np.unique(destination[taste == i], return_inverse=True)
        tree[taste == i] = sum(map(len, trees)) + goal
        backward = sparse.csr_array((seconds * factor, (city.target, city.source)), shape)
        trees.append(csgraph.dijkstra(backward, indices=goals, return_predecessors=True)[1])
    legs, source, target = _follow(np.concatenate(trees), tree, origin)
    edge_between = sparse.csr_array((np.arange(len(seconds)), (city.source, city.target)), shape)
    return offsets_of(legs), edge_between[source, target]


@numba.njit(cache=True)
def _follow(next_node: Array, tree: Ints, origin: Ints) -> tuple[Ints, Ints, Ints]:
    """Walk from each origin to the root of its tree. Returns the steps of each walk, and their two nodes."""
    legs, source, target = np.zeros(len(origin), np.int64), [], []
    for trip, node in enumerate(origin):
        while next_node[tree[trip], node] >= 0:
            source.append(node)
            node = np.int64(next_node[tree[trip], node])
            target.append(node)
            legs[trip] += 1
    return legs, np.array(source), np.array(target)


def _has_light(city: City) -> Array:
    """Whether each edge ends where arterials cross."""
    arterials = np.bincount(city.target, city.speed_mps == ARTERIAL_MPS, len(city.nodes))
    return arterials[city.target] >= 3


def _vehicles(start_s: Ints, duration_s: Floats, seed: int) -> pa.Array:
    """Hand out trips in turn, to a fleet so large that each vehicle has rested before its next turn."""
    turn = np.arange(len(start_s))
    needed = np.max(np.searchsorted(start_s, start_s + duration_s + _REST_S) - turn)
    fleet = max(int(needed), len(turn) // _TRIPS_PER_VEHICLE)
    return _hex_ids(fleet, np.random.default_rng([seed, 3])).take(turn % fleet)


def _hex_ids(count: int, random: np.random.Generator) -> pa.Array:
    return pa.array(np.frombuffer(random.bytes(16 * count).hex().encode(), "S32")).cast(pa.string())
