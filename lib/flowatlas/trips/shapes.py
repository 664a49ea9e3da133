"""Positions from geometry columns: a point in each row, or a line that is a whole trip."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import shapely

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of
from flowatlas.trips import cells

_TO_SPACES = bytes.maketrans(b"[](),", b"     ")


class Lines(NamedTuple):
    """The points of all rows, end to end."""

    sizes: Ints
    x: Floats
    y: Floats
    third: Floats  # a measure or a third coordinate, or NaN
    broken: Bools  # by row; these have no points


def read_lines(column: pa.Array) -> Lines:
    """Lines or points from WKT, WKB, lists, or text such as `[[x, y], ...]` and `[x y t, ...]`."""
    column = cells.decoded(column.storage if isinstance(column, pa.ExtensionArray) else column)
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    if pa.types.is_nested(column.type):
        return _from_lists(column)
    if (
        cells.is_text(column)
        and 2 * cells.matches(column, r"^\s*\[").sum() >= len(column) - column.null_count
    ):
        return _from_brackets(column)
    return _from_geometry(column)


def read_list(column: pa.Array) -> tuple[Ints, pa.Array]:
    """The number of values in each row, and all the values, from lists or from text such as `[1, 2]`."""
    column = cells.decoded(column)
    if cells.is_text(column):
        inner = pc.utf8_trim(column, "[] ")
        column = pc.split_pattern(pc.if_else(pc.equal(inner, ""), None, inner), ",")
        return _sizes(column), pc.utf8_trim(column.flatten(), "\"' ")
    return _sizes(column), column.flatten()


def _sizes(lists: pa.Array) -> Ints:
    return cells.to_numpy(pc.list_value_length(lists), 0).astype(np.int64)


def _from_lists(column: pa.Array) -> Lines:
    sizes, points = read_list(column)
    if not pa.types.is_nested(points.type):  # each row is one point
        return _lines(
            (sizes > 0).astype(np.int64), sizes, cells.numbers(points), np.zeros(len(column), np.bool_)
        )
    if pa.types.is_struct(points.type):
        axes = [cells.numbers(axis) for axis in points.flatten()] + [np.full(len(points), np.nan)]
        return Lines(sizes, axes[0], axes[1], axes[2], np.zeros(len(column), np.bool_))
    values = np.diff(offsets_of(_sizes(points))[offsets_of(sizes)])
    return _lines(sizes, values, cells.numbers(points.flatten()), np.zeros(len(column), np.bool_))


def _from_brackets(column: pa.Array) -> Lines:
    blank = cells.is_blank(column)
    text = pc.utf8_trim_whitespace(pc.if_else(blank, "[]", column))
    validity, offsets, content = text.buffers()
    spaced = pa.Array.from_buffers(
        text.type, len(text), [validity, offsets, pa.py_buffer(content.to_pybytes().translate(_TO_SPACES))]
    )
    spaced = pc.ascii_trim_whitespace(spaced)
    words = pc.ascii_split_whitespace(pc.if_else(pc.equal(spaced, ""), None, spaced))
    values = _sizes(words)
    opened, closed, commas = (pc.count_substring(text, mark).to_numpy() for mark in "[],")
    # [[x, y], [x, y]] has a bracket a point, [x y t, x y t] a comma between two, and [x, y] is one point.
    sizes = np.where(opened > 1, opened - 1, np.where(values > commas + 1, commas + 1, values > 0))
    return _lines(sizes, values, cells.numbers(words.flatten()), (opened != closed) | (opened == 0))


def _lines(sizes: Ints, values: Ints, numbers: Floats, broken: Bools) -> Lines:
    """Deal each row's numbers out to its points, where all of them get the same two to four."""
    width = values // np.maximum(sizes, 1)
    broken = broken | (values != sizes * width) | ((sizes > 0) & ((width < 2) | (width > 4)))
    sizes = np.where(broken, 0, sizes)
    row, offsets = np.repeat(np.arange(len(sizes)), sizes), offsets_of(sizes)
    first = offsets_of(values)[row] + (np.arange(len(row)) - offsets[row]) * width[row]
    third = np.where(width[row] > 2, numbers[first + width[row] - 1], np.nan)
    return Lines(sizes, numbers[first], numbers[first + 1], third, broken)


def _from_geometry(column: pa.Array) -> Lines:
    blank = cells.is_blank(column)
    with np.errstate(invalid="ignore"):
        if cells.is_text(column):
            text = pc.replace_substring_regex(column, r"(?i)^\s*(srid=\d+;)?", "")
            is_hex = cells.matches(text, r"^0[01][0-9A-Fa-f]+$")
            shapes = shapely.from_wkt(_objects(pc.if_else(is_hex, None, text)), on_invalid="ignore")
            shapes[is_hex] = shapely.from_wkb(_objects(text.filter(is_hex)), on_invalid="ignore")
        else:
            shapes = shapely.from_wkb(_objects(column), on_invalid="ignore")
    usable = np.isin(
        shapely.get_type_id(shapes), (shapely.GeometryType.POINT, shapely.GeometryType.LINESTRING)
    )
    shapes[~usable] = None
    x, y, z, measure = shapely.get_coordinates(shapes, include_z=True, include_m=True).T
    sizes = shapely.get_num_coordinates(shapes).astype(np.int64)
    return Lines(sizes, x, y, np.where(np.isnan(measure), z, measure), ~usable & ~blank)


def _objects(column: pa.Array) -> Array:
    return column.to_numpy(zero_copy_only=False)
