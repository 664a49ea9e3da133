"""From the town plan to a network in which every place can be reached from every other."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of
from flowatlas.trips.city.plan import Landmark, draw_plan
from flowatlas.trips.projection import Projection

# The city stands in open country in La Mancha.
TIMEZONE = "Europe/Madrid"
_PROJECTION = "EPSG:32630"
_CENTRE_M = (512_000.0, 4_340_000.0)

_SAME_JUNCTION_M = 18.0


@dataclass(frozen=True)
class City:
    """Directed edges, whose ids are their positions. A two-way street is two edges on one centre line."""

    source: Ints
    target: Ints
    lines: Array  # Shapely lines in metres from the centre
    two_way: Bools
    speed_mps: Floats
    appeal: Floats
    nodes: Floats  # x and y
    landmarks: list[Landmark]

    def roads_table(self) -> pa.Table:
        """The edges as `--roads` takes them."""
        lines = shapely.transform(self.lines, to_degrees, interleaved=False)
        return pa.table(
            {
                "edge_id": np.arange(len(lines)),
                "source": self.source,
                "target": self.target,
                "geometry": shapely.to_wkt(lines, rounding_precision=7),
            }
        )

    def landmarks_table(self) -> pa.Table:
        """The kind, place and size of each landmark."""
        lon, lat = to_degrees(*np.array([mark.place for mark in self.landmarks]).T)
        kinds, radii = [mark.kind for mark in self.landmarks], [mark.radius_m for mark in self.landmarks]
        return pa.table({"kind": kinds, "lon": lon, "lat": lat, "radius_m": np.array(radii, float)})


def to_degrees(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The longitude and latitude of places given in metres from the centre."""
    return Projection(_PROJECTION).to_degrees(x + _CENTRE_M[0], y + _CENTRE_M[1])


def build_city(seed: int) -> City:
    """Draw a plan, cut its streets where they cross, and keep the largest part that traffic can tour."""
    plan = draw_plan(np.random.default_rng(seed))
    pieces, street = _cut_at_crossings(np.array([street.line for street in plan.streets]))
    pieces, ends, nodes = _join_ends(pieces)
    one_way, speed_mps, appeal = np.array([(s.one_way, s.speed_mps, s.appeal) for s in plan.streets])[
        street
    ].T

    piece = np.concatenate([np.arange(len(pieces)), np.flatnonzero(one_way == 0)])
    backward = np.arange(len(piece)) >= len(pieces)
    source, target = ends[piece, backward.astype(int)], ends[piece, 1 - backward]
    lines = np.where(backward, shapely.reverse(pieces[piece]), pieces[piece])

    part = _components(source, target, len(nodes), "strong")
    main = part == np.bincount(part).argmax()
    # One edge for each pair of nodes, so that a path of nodes names its edges.
    _, kept = np.unique(source * len(nodes) + target, return_index=True)
    kept = kept[main[source[kept]] & main[target[kept]] & (source[kept] != target[kept])]
    number, piece = np.cumsum(main) - 1, piece[kept]
    return City(
        number[source[kept]],
        number[target[kept]],
        lines[kept],
        one_way[piece] == 0,
        speed_mps[piece],
        appeal[piece],
        nodes[main],
        plan.landmarks,
    )


def _cut_at_crossings(lines: Array) -> tuple[Array, Ints]:
    """The pieces of the lines, each in its line's direction, and the line that each came from."""
    pieces = shapely.get_parts(shapely.union_all(lines, grid_size=0.01))
    before, after = (shapely.line_interpolate_point(pieces, at, normalized=True) for at in (0.4, 0.6))
    parent = shapely.STRtree(lines).nearest(before)
    turned = shapely.line_locate_point(lines[parent], before) > shapely.line_locate_point(
        lines[parent], after
    )
    pieces = np.where(turned, shapely.reverse(pieces), pieces)

    # The two branches of a fork share both their ends. A node in each tells them apart.
    ends = np.hstack([shapely.get_coordinates(shapely.get_point(pieces, end)) for end in (0, -1)])
    _, pair, count = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
    twins = np.flatnonzero((count[pair] > 1) & (shapely.get_num_points(pieces) > 2))
    later = []
    for twin in twins:
        points = pieces[twin].coords
        pieces[twin] = shapely.LineString(points[: len(points) // 2 + 1])
        later.append(shapely.LineString(points[len(points) // 2 :]))
    return np.append(pieces, later), np.append(parent, parent[twins])


def _join_ends(pieces: Array) -> tuple[Array, Ints, Floats]:
    """Move ends that lie close together to one node. Returns the pieces, their two nodes, and the nodes."""
    points, owner = shapely.get_coordinates(pieces, return_index=True)
    offsets = offsets_of(np.bincount(owner))
    end_points = np.column_stack([offsets[:-1], offsets[1:] - 1]).ravel()
    close = KDTree(points[end_points]).query_pairs(_SAME_JUNCTION_M, output_type="ndarray")
    node = _components(close[:, 0], close[:, 1], len(end_points), "weak")
    nodes = np.column_stack([np.bincount(node, axis) / np.bincount(node) for axis in points[end_points].T])
    points[end_points] = nodes[node]
    # A point just beside a moved end would leave a hook.
    kept = (
        np.hypot(*(points[:, None] - nodes[node.reshape(-1, 2)[owner]]).T).min(axis=0) > _SAME_JUNCTION_M / 2
    )
    kept[end_points] = True
    return shapely.linestrings(points[kept], indices=owner[kept]), node.reshape(-1, 2), nodes


def _components(source: Ints, target: Ints, count: int, connection: str) -> Ints:
    graph = sparse.csr_array((np.ones(len(source)), (source, target)), (count, count))
    return csgraph.connected_components(graph, connection=connection)[1].astype(np.int64)
