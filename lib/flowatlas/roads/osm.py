"""Roads from an OpenStreetMap file."""

import contextlib
from array import array
from collections.abc import Iterator
from itertools import product

import numpy as np
import osmium

from flowatlas.arrays import Floats, Ints, run_offsets
from flowatlas.errors import UserError, require
from flowatlas.roads import osm_tags
from flowatlas.roads.edges import Lines, Restriction, Roads, cut_at_junctions
from flowatlas.roads.settings import MatchSettings


def read_osm(location: str, form: str, settings: MatchSettings) -> Roads:
    """The ways that the vehicle may drive, cut at junctions. Each piece keeps the id of its way.

    `form` is the file's ending, such as `osm.gz`.
    """
    file = osmium.io.File(location, form)
    try:
        ways, nodes, restrictions = _read_ways(file, settings)
        points = _locate(file, nodes)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise UserError(f"it is not OpenStreetMap data ({error}).") from error

    # An extract may lack nodes beyond its edge. A way ends before each, and starts again after it.
    way, known = np.repeat(np.arange(len(ways)), ways[:, 1]), ~np.isnan(points[:, 0])
    run = (way + np.cumsum(~known))[known]
    sizes = np.diff(run_offsets(run))
    kept = np.flatnonzero(known)[np.repeat(sizes > 1, sizes)]
    require(len(kept) > 0, f"it holds no road that a {settings.vehicle} may drive.")
    offsets = run_offsets(run[np.repeat(sizes > 1, sizes)])
    ids, _, forward, backward = ways[way[kept[offsets[:-1]]]].T
    nodes = nodes[kept]
    lines = Lines(
        ids, nodes[offsets[:-1]], nodes[offsets[1:] - 1], offsets, points[kept], forward > 0, backward > 0
    )
    return Roads(
        cut_at_junctions(lines, nodes), restrictions, {"ways_with_missing_nodes": len(np.unique(way[~known]))}
    )


def _read_ways(file: osmium.io.File, settings: MatchSettings) -> tuple[Ints, Ints, list[Restriction]]:
    """A row for each way (id, number of nodes, forward, backward), all their nodes, and the restrictions."""
    ways, nodes, restrictions = array("q"), array("q"), list[Restriction]()
    wanted = [("highway", kind) for kind in osm_tags.HIGHWAYS] + [("type", "restriction")]
    wanted += [("type", f"restriction:{mode}") for mode in osm_tags.MODES[settings.vehicle]]
    entities = osmium.osm.WAY | osmium.osm.RELATION
    for found in osmium.FileProcessor(file, entities).with_filter(osmium.filter.TagFilter(*wanted)):
        tags = dict(found.tags)
        if isinstance(found, osmium.osm.Relation):
            if settings.turn_restrictions:
                restrictions.extend(_restrictions(found, tags, settings.vehicle))
        elif isinstance(found, osmium.osm.Way) and any(flow := osm_tags.directions(tags, settings.vehicle)):
            ways.extend((found.id, len(found.nodes), *flow))
            nodes.extend(node.ref for node in found.nodes)
    return np.array(ways, np.int64).reshape(-1, 4), np.array(nodes, np.int64), restrictions


def _restrictions(relation: osmium.osm.Relation, tags: osm_tags.Tags, vehicle: str) -> Iterator[Restriction]:
    def members(role: str, kind: str) -> tuple[int, ...]:
        return tuple(member.ref for member in relation.members if (member.role, member.type) == (role, kind))

    kind = osm_tags.restriction_kind(tags, vehicle)
    via_node, via_ways = next(iter(members("via", "n")), None), members("via", "w")
    if kind and (via_node is not None or via_ways):
        for first, last in product(members("from", "w"), members("to", "w")):
            yield Restriction(kind.startswith("only_"), first, via_node, via_ways, last)


def _locate(file: osmium.io.File, nodes: Ints) -> Floats:
    """The longitude and latitude of these nodes, or NaN where the file lacks one.

    Nodes have a pass of their own, because downloads list them after the ways.
    """
    wanted, position = np.unique(nodes, return_inverse=True)
    # An editor gives negative ids to what it has not uploaded, and Osmium's store takes none of those.
    drawn = {}
    if len(wanted) and wanted[0] < 0:
        for node in osmium.FileProcessor(file, osmium.osm.NODE):
            if isinstance(node, osmium.osm.Node) and node.id < 0:
                drawn[node.id] = node.location
    store = osmium.index.create_map("flex_mem")
    keeper = osmium.NodeLocationsForWays(store)
    keeper.ignore_errors()
    # Meeting a way makes the keeper sort its nodes, which a look-up relies on.
    for source in (file, osmium.io.FileBuffer(b"w1 Nn1\n", "opl")):
        with osmium.io.Reader(source, osmium.osm.NODE if source is file else osmium.osm.WAY) as reader:
            osmium.apply(reader, keeper)

    points = np.full((len(wanted), 2), np.nan)
    for i, node_id in enumerate(wanted.tolist()):
        with contextlib.suppress(KeyError):
            location = drawn[node_id] if node_id < 0 else store.get(node_id)
            points[i] = location.lon, location.lat
    return points[position]
