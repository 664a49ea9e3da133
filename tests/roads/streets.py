"""Small networks and drives, written in metres, for the tests of matching."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import shapely

from flowatlas.arrays import offsets_of
from flowatlas.roads.reading import read_network
from flowatlas.roads.routes import MatchedTrips, route_rows
from flowatlas.roads.settings import MatchSettings
from flowatlas.trips.trips import Trips

HOME = (11.0, 48.0)
START_US = 1_772_445_600_000_000  # 2026-03-02 10:00 UTC


def degrees(points, home=HOME):
    plane = pyproj.Proj(proj="aeqd", lon_0=home[0], lat_0=home[1], ellps="WGS84")
    return np.column_stack(plane(*np.array(points, float).reshape(-1, 2).T, inverse=True))


def edge_frame(nodes, streets, home=HOME):
    """`streets` such as "1-2 2>3": two-way and one-way. The edge from 1 to 2 has the id 1002."""
    pairs = []
    for street in streets.split():
        a, b = map(int, street.replace(">", "-").split("-"))
        pairs += [(a, b)] if ">" in street else [(a, b), (b, a)]
    places = dict(zip(nodes, degrees(list(nodes.values()), home), strict=True))
    rows = [(1000 * a + b, a, b, shapely.LineString([places[a], places[b]]).wkt) for a, b in pairs]
    return pd.DataFrame(rows, columns=["edge_id", "source", "target", "geometry"])


def grid(size=5, block_m=200, without=""):
    """Two-way streets between nodes numbered 11, 12, ...: the column, then the row."""
    nodes = {10 * (i + 1) + j + 1: (i * block_m, j * block_m) for i in range(size) for j in range(size)}
    streets = [f"{a}-{b}" for a in nodes for b in (a + 1, a + 10) if b in nodes]
    return nodes, " ".join(street for street in streets if street not in without.split())


def drive(*corners, step_m=30, noise_m=0, seed=0):
    """Fixes along a line, with both its ends."""
    line = shapely.LineString(corners)
    along = np.append(np.arange(0, line.length, step_m), line.length)
    points = shapely.get_coordinates(shapely.line_interpolate_point(line, along))
    return points + np.random.default_rng(seed).normal(0, noise_m, points.shape)


def trips_of(tracks, seconds=3, home=HOME):
    """`seconds` is the interval, or the times of a single track."""
    times = [np.arange(len(track)) * seconds if np.isscalar(seconds) else seconds for track in tracks]
    lon, lat = np.concatenate([degrees(track, home) for track in tracks]).T
    ids = pa.array([str(i) for i in range(len(tracks))])
    time_us = START_US + (np.concatenate(times) * 1e6).astype(np.int64)
    offsets = offsets_of([len(track) for track in tracks])
    return Trips(
        ids, ids, pa.nulls(len(ids), pa.bool_()), np.ones(len(ids), bool), offsets, time_us, lon, lat
    )


def route(network, track, seconds=3, home=HOME, **settings):
    """The row of `routes` for one track."""
    matched = MatchedTrips.of(network, trips_of([track], seconds, home), MatchSettings(**settings))
    return route_rows(matched).to_pylist()[0]


def network_of(nodes, streets, home=HOME):
    return read_network(edge_frame(nodes, streets, home))
