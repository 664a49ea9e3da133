"""What the vehicles' receivers record."""

from collections.abc import Iterator

import numba
import numpy as np
import pyarrow as pa
import shapely

from flowatlas.arrays import Floats, Ints, offsets_of
from flowatlas.tables import TIMESTAMP
from flowatlas.trips.city.settings import Simulation
from flowatlas.trips.city.streets import City, to_degrees
from flowatlas.trips.city.traffic import Journeys

SCHEMA = pa.schema(
    {
        "trip_id": pa.string(),
        "vehicle_id": pa.string(),
        "time": TIMESTAMP,
        "lon": pa.float64(),
        "lat": pa.float64(),
    }
)

_BATCH_TRIPS = 5000
_LANE_S = 0.3  # a two-way street's lanes lie this many seconds of driving to the right of its centre line
_NOISE_MEMORY_S = 10.0  # a receiver's error drifts, rather than jumps
_STOP_LINE_M = 12.0


def record(
    city: City, journeys: Journeys, simulation: Simulation, random: np.random.Generator
) -> Iterator[pa.Table]:
    """The day's fixes in time order, a batch at a time."""
    points, owner = shapely.get_coordinates(city.lines, return_index=True)
    roads = (offsets_of(np.bincount(owner)), points, city.two_way * city.speed_mps * _LANE_S)
    legs = (journeys.edge, journeys.from_m, journeys.to_m, journeys.drive_s, journeys.wait_s)
    counts = (journeys.duration_s // simulation.interval_s).astype(np.int64) + 1
    held = SCHEMA.empty_table()
    for first in range(0, len(counts), _BATCH_TRIPS):
        batch = slice(first, first + _BATCH_TRIPS)
        offsets = offsets_of(counts[batch])
        trip = np.repeat(np.arange(len(counts))[batch], counts[batch])
        second = (
            journeys.start_s[trip] + (np.arange(len(trip)) - offsets[trip - first]) * simulation.interval_s
        )
        places = _drive(roads, legs, journeys.offsets[first:], offsets, simulation.interval_s)
        noise = random.normal(0, simulation.noise_m, places.shape)
        _add_drift(places, noise, offsets, np.exp(-simulation.interval_s / _NOISE_MEMORY_S))
        lon, lat = to_degrees(*places)
        columns = [journeys.trip_id.take(trip), journeys.vehicle_id.take(trip), second * 1_000_000]
        held = pa.concat_tables([held, pa.table([*columns, lon.round(6), lat.round(6)], SCHEMA)])

        # Fixes later than the next departure wait for the next batch.
        time_us = held["time"].cast(pa.int64()).to_numpy()
        order = np.argsort(time_us, kind="stable")
        ready = (
            np.sum(time_us < journeys.start_s[batch.stop] * 1_000_000)
            if batch.stop < len(counts)
            else len(order)
        )
        yield held.take(order[:ready])
        held = held.take(order[ready:])


@numba.njit(cache=True)
def _drive(
    roads: tuple[Ints, Floats, Floats],
    legs: tuple[Ints, Floats, Floats, Floats, Floats],
    first_leg: Ints,
    offsets: Ints,
    interval_s: int,
) -> Floats:
    """The true x and y at each fix."""
    first_point, points, lane_m = roads
    edge, from_m, to_m, drive_s, wait_s = legs
    places = np.empty((2, offsets[-1]))
    for trip in range(len(offsets) - 1):
        leg, clock = first_leg[trip], 0.0
        for fix in range(offsets[trip], offsets[trip + 1]):
            while clock > drive_s[leg] + wait_s[leg] and leg + 1 < first_leg[trip + 1]:
                clock -= drive_s[leg] + wait_s[leg]
                leg += 1
            speed = (to_m[leg] - from_m[leg]) / drive_s[leg]
            stop_m = max(to_m[leg] - _STOP_LINE_M, from_m[leg])
            free_m = from_m[leg] + speed * clock
            along = max(min(free_m, stop_m), free_m - speed * wait_s[leg])
            for point in range(first_point[edge[leg]], first_point[edge[leg] + 1] - 1):
                dx, dy = points[point + 1, 0] - points[point, 0], points[point + 1, 1] - points[point, 1]
                length = np.sqrt(dx * dx + dy * dy)
                places[0, fix] = points[point, 0] + (along * dx + lane_m[edge[leg]] * dy) / length
                places[1, fix] = points[point, 1] + (along * dy - lane_m[edge[leg]] * dx) / length
                along -= length
                if along <= 0:
                    break
            clock += interval_s
    return places


@numba.njit(cache=True)
def _add_drift(places: Floats, noise: Floats, offsets: Ints, memory: float) -> None:
    """Add `noise`, smoothed along each trip in a way that keeps its variance."""
    for axis in range(2):
        for trip in range(len(offsets) - 1):
            error = noise[axis, offsets[trip]]
            for fix in range(offsets[trip], offsets[trip + 1]):
                if fix > offsets[trip]:
                    error = memory * error + np.sqrt(1 - memory**2) * noise[axis, fix]
                places[axis, fix] += error
