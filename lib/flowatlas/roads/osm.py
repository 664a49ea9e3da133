"""Roads from an OpenStreetMap file."""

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


def read_osm(path: str, settings: MatchSettings) -> Roads:
    """The ways that the vehicle may drive, cut at junctions. Each piece keeps the id of its way."""
    try:
        ways, nodes, restrictions = _read_ways(path, settings)
        points = _locate(path, nodes)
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


def _read_ways(path: str, settings: MatchSettings) -> tuple[Ints, Ints, list[Restriction]]:
    """A row for each way (id, number of nodes, forward, backward), all their nodes, and the restrictions."""
    ways, nodes, restrictions = array("q"), array("q"), list[Restriction]()
    wanted = [("highway", kind) for kind in osm_tags.HIGHWAYS] + [("type", "restriction")]
    wanted += [("type", f"restriction:{mode}") for mode in osm_tags.MODES[settings.vehicle]]
    entities = osmium.osm.WAY | osmium.osm.RELATION
    for found in osmium.FileProcessor(path, entities).with_filter(osmium.filter.TagFilter(*wanted)):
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


def _locate(path: str, nodes: Ints) -> Floats:
    """The longitude and latitude of these nodes, or NaN where the file lacks one.

    Nodes have a pass of their own, because downloads list them after the ways, and editors give them
    negative ids. Osmium's own store of locations takes neither.
    """
    wanted, position = np.unique(nodes, return_inverse=True)
    reader = osmium.FileProcessor(path, osmium.osm.NODE)
    if len(wanted) and wanted[0] >= 0:
        reader.with_filter(osmium.filter.IdFilter(wanted.tolist()))
    ids, degrees = array("q"), array("d")
    for node in reader:
        if isinstance(node, osmium.osm.Node) and (location := node.location).valid():
            ids.append(node.id)
            degrees.extend((location.lon, location.lat))
    points, is_wanted = np.full((len(wanted), 2), np.nan), np.isin(ids, wanted)
    points[np.searchsorted(wanted, np.array(ids)[is_wanted])] = np.reshape(degrees, (-1, 2))[is_wanted]
    return points[position]
