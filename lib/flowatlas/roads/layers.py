"""Roads from a table of lines: a CSV file, a layer that GDAL reads, or a frame."""

import contextlib
import dataclasses
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj
import shapely

from flowatlas.arrays import Array, Bools, Floats, offsets_of
from flowatlas.errors import UserError, require
from flowatlas.roads import osm_tags
from flowatlas.roads.edges import Lines, Roads, cut_at_junctions, place_ids
from flowatlas.roads.settings import MatchSettings
from flowatlas.trips import cells
from flowatlas.trips.columns import plain

_EDGE_IDS = ("edgeid", "linkid", "id", "osmid", "gid", "fid", "objectid")
_NODE_IDS = (
    ("source", "target"),
    ("from", "to"),
    ("u", "v"),
    ("fromnode", "tonode"),
    ("fromnodeid", "tonodeid"),
)
_GEOMETRIES = ("geometry", "geom", "wkt", "thegeom", "wkbgeometry", "linestring")
# OpenStreetMap's words, then those of ArcGIS and of Geofabrik's shapefiles.
_ONE_WAY = osm_tags.ONE_WAY | {
    **dict.fromkeys(("y", "ft", "f"), (True, False)),
    **dict.fromkeys(("tf", "t"), (False, True)),
    **dict.fromkeys(("", "n", "b"), (True, True)),
}
_LONGEST_SEGMENT_DEG = 5
_APART_DEG = 0.0005  # about 50 m


@dataclass(frozen=True)
class Layer:
    """A table with a line in each row, as WKT or WKB."""

    rows: pa.Table
    geometry: str | None = None  # the column that the source itself calls its geometry
    crs: str | None = None


def roads_of(layer: Layer, settings: MatchSettings) -> Roads:
    """The roads of a layer.

    With node ids, each row is an edge from its source to its target. Without, each line is two-way, and
    lines are joined where they share a point. A `oneway` column decides the direction in both cases.
    """
    require(len(layer.rows) > 0, "it has no rows.")
    names = _column_names(layer, settings)
    column = {role: cells.decoded(layer.rows[name].combine_chunks()) for role, name in names.items()}
    parts, row = shapely.get_parts(_shapes(column["geometry"], names["geometry"]), return_index=True)
    is_line = (shapely.get_dimensions(parts) == 1) & ~shapely.is_empty(parts)
    parts, row = parts[is_line], row[is_line]
    require(len(parts) > 0, f"its column {names['geometry']} holds no lines.")
    faults = {"rows_without_a_line": len(layer.rows) - len(np.unique(row))}

    offsets = offsets_of(shapely.get_num_coordinates(parts))
    points = _in_degrees(shapely.get_coordinates(parts), settings.roads_crs or layer.crs)
    has_nodes = "source" in names
    if has_nodes:  # the parts of a row are one edge
        row, first = np.unique(row, return_index=True)
        offsets = np.append(offsets[first], len(points))
    _check_steps(points, offsets)

    ids = _ids([column["edge_id"].take(row)], names["edge_id"])[0] if "edge_id" in names else row
    flows = _directions(column["oneway"].take(row), names["oneway"]) if "oneway" in names else None
    forward, backward = flows or (np.ones(len(row), bool), np.full(len(row), not has_nodes))
    if not has_nodes:
        nodes = place_ids(points)
        lines = Lines(ids, nodes[offsets[:-1]], nodes[offsets[1:] - 1], offsets, points, forward, backward)
        return Roads(cut_at_junctions(lines, nodes), faults=faults)
    source, target = _ids(
        [column[role].take(row) for role in ("source", "target")], f"{names['source']} or {names['target']}"
    )
    lines, drawn = _from_source_to_target(Lines(ids, source, target, offsets, points, forward, backward))
    return Roads(lines, faults=faults | drawn)


def _column_names(layer: Layer, settings: MatchSettings) -> dict[str, str]:
    """The column for each role that has one. The user's choices come first."""
    known = {plain(name): name for name in reversed(layer.rows.column_names)}
    listing = f"Its columns are {', '.join(layer.rows.column_names)}."
    source, target = next((pair for pair in _NODE_IDS if known.keys() >= set(pair)), _NODE_IDS[0])
    usual = {"edge_id": _EDGE_IDS, "source": [source], "target": [target], "oneway": ["oneway"]}
    usual["geometry"] = [plain(layer.geometry)] if layer.geometry else _GEOMETRIES
    names = {role: known[key] for role, keys in usual.items() for key in reversed(keys) if key in known}
    if "target" not in names | settings.columns and layer.geometry:
        names.pop("source", None)  # in a GIS layer, this often says where the data came from
    for role, name in settings.columns.items():
        names.pop(role, None)
        if name:
            require(plain(name) in known, f"it has no column {name}. {listing}")
            names[role] = known[plain(name)]
    needed = ["geometry", *(("source", "target") if names.keys() & {"source", "target"} else ())]
    for role in needed:
        require(
            role in names, f"it has no {role} column. {listing} Name it with --set match.columns.{role}=NAME."
        )
    return names


def _shapes(column: pa.Array, name: str) -> Array:
    """Shapely geometries, and None for blank cells."""
    is_text = cells.is_text(column)
    require(
        is_text or pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type),
        f"its column {name} holds neither WKT nor WKB.",
    )
    if is_text:
        column = pc.replace_substring_regex(pc.utf8_normalize(column, "NFKC"), r"^\s*(SRID=4326;)?|\s+$", "")
    blank = cells.is_blank(column)
    values = np.where(blank, None, column.to_numpy(zero_copy_only=False))
    is_wkt = is_text and not cells.matches(column, "^[0-9A-Fa-f]+$").any()
    with np.errstate(invalid="ignore"):
        shapes = (shapely.from_wkt if is_wkt else shapely.from_wkb)(values, on_invalid="ignore")
    broken = values[shapely.is_missing(shapes) & ~blank]
    # A line of one point is no road. Any other text is damage, and would leave a hole in the map.
    if is_wkt and len(broken := [text for text in broken if "," in text or not text.endswith(")")]):
        raise UserError(f"its column {name} has a value that is not WKT: {broken[0][:120]}")
    return shapes


def _in_degrees(points: Floats, crs: str | None) -> Floats:
    if crs:
        try:
            to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        except pyproj.exceptions.ProjError:
            raise UserError(
                f"cannot convert from {crs[:80]}. Give an EPSG code with --set match.roads_crs."
            ) from None
        points = np.column_stack(to_degrees.transform(*points.T))
    require(
        bool((np.abs(points) <= [180, 90]).all()),
        "its coordinates are not longitude and latitude, in that order. "
        "If they are projected, say how, as in --set match.roads_crs=EPSG:32616.",
    )
    return points


def _check_steps(points: Floats, offsets: Array) -> None:
    """Refuse a line that leaps across the globe. The index would have to list every cell on its way."""
    step = np.abs(np.diff(points, axis=0))
    leaps = (np.minimum(step, 360 - step) > _LONGEST_SEGMENT_DEG).any(axis=1)
    leaps[offsets[1:-1] - 1] = False
    first = leaps.argmax()
    require(
        not leaps.any(),
        f"a line leaps from {points[first].tolist()} to {points[first + 1].tolist()}. Correct that point or, "
        "if these are not degrees, name their system with --set match.roads_crs.",
    )


def _ids(columns: list[pa.Array], name: str) -> Array:
    """A row of ids for each column: 64-bit integers, or text if any id would not come back the same."""
    if all(pa.types.is_signed_integer(column.type) and not column.null_count for column in columns):
        return np.array([column.to_numpy() for column in columns], np.int64)
    text = pa.concat_arrays(
        [words.take(codes) for codes, words in (cells.ids(column, name) for column in columns)]
    )
    blank = int(cells.is_blank(text).sum())
    require(not blank, f"{blank:,} ids in its column {name} are empty.")
    # A column that once held a blank comes out of pandas as 12.0.
    digits = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), r"\.0+$", "")
    with contextlib.suppress(pa.ArrowInvalid):
        if (whole := digits.cast(pa.int64())).cast(pa.string()).equals(digits):
            return np.array(whole).reshape(len(columns), -1)
    return np.array(text.to_pylist()).reshape(len(columns), -1)


def _directions(column: pa.Array, name: str) -> tuple[Bools, Bools]:
    words = pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string()))).fill_null("").dictionary_encode()
    used = words.dictionary.to_pylist()
    advice = "Use yes, no and -1, or leave the column out with --set match.columns.oneway=."
    for word in used:
        require(word in _ONE_WAY, f"its column {name} has the unknown value {word!r}. {advice}")
    require(
        "b" in used or {"t", "f"}.isdisjoint(used),
        f"T and F in its column {name} may mean true and false, or to and from. {advice}",
    )
    flows = np.array([_ONE_WAY[word] for word in used])[words.indices.to_numpy()]
    return flows[:, 0], flows[:, 1]


def _from_source_to_target(lines: Lines) -> tuple[Lines, dict[str, int]]:
    """Turn round the lines that were drawn from their target, as when two directions share one WKT.

    A node lies at the place where most of its lines have an end. Also counts those lines, and the lines
    whose ends do not meet their neighbours'.
    """
    node = np.unique([lines.source, lines.target], return_inverse=True)[1].reshape(2, -1)
    ends = lines.points[[lines.offsets[:-1], lines.offsets[1:] - 1]]
    place = np.unique(place_ids(ends.reshape(-1, 2)), return_inverse=True)[1].reshape(2, -1)
    _, pair, count = np.unique(
        node * place.size + [place, place[::-1]], return_inverse=True, return_counts=True
    )
    as_drawn, turned = count[pair.reshape(2, 2, -1)].sum(axis=1)
    flip = turned > as_drawn
    ends = np.where(flip[:, None], ends[::-1], ends)
    node_place = np.empty((node.max() + 1, 2))
    node_place[node] = ends
    apart = (np.abs((ends - node_place[node] + 180) % 360 - 180) > _APART_DEG).any(axis=(0, 2))
    require(
        int(apart.sum()) <= len(lines) / 4,
        f"{apart.sum():,} of its {len(lines):,} lines end far from others with the same node id, such as "
        f"{lines.ids[apart.argmax()]}. Check the node ids, or join the lines at their shared points with "
        "--set match.columns.source= match.columns.target=.",
    )
    faults = {"lines_drawn_backwards": int(flip.sum()), "lines_far_from_their_nodes": int(apart.sum())}
    return dataclasses.replace(lines, points=lines.take(np.arange(len(lines)), flip).points), faults
