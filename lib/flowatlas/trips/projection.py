"""From longitude and latitude to metres and back."""

import functools
import math
from dataclasses import dataclass

import numba
import numpy as np
import pyproj

from flowatlas.arrays import Floats, Ints, run_offsets
from flowatlas.errors import UserError, require

# PROJ is asked only for the corners of a mesh this fine, and fixes are interpolated between them.
# That is some twenty times faster, and within 1 cm of the exact answer.
_MESH_PER_DEGREE = 256
_MESH_COLUMNS = 360 * _MESH_PER_DEGREE + 1


@dataclass(frozen=True)
class Projection:
    """A projected coordinate system in metres, such as `EPSG:32629`."""

    crs: str

    def __post_init__(self) -> None:
        try:
            system = pyproj.CRS(self.crs)
        except pyproj.exceptions.CRSError:
            raise UserError(
                f"Unknown projection {self.crs}. Give an EPSG code, such as EPSG:32629."
            ) from None
        in_metres = system.is_projected and system.axis_info[0].unit_name == "metre"
        require(in_metres, f"The projection {self.crs} is not in metres.")

    @staticmethod
    def utm_at(lon: float, lat: float) -> Projection:
        """The UTM zone of a place."""
        return Projection(f"EPSG:{(32600 if lat >= 0 else 32700) + int((lon + 180) // 6) % 60 + 1}")

    def to_metres(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        """Project fixes. Each answer depends on its own fix alone."""
        squares = _mesh_squares(lon, lat)
        runs = run_offsets(squares)
        used, square_of_run = np.unique(squares[runs[:-1]], return_inverse=True)
        rows, columns = np.divmod(used[:, None] + [0, 1, _MESH_COLUMNS, _MESH_COLUMNS + 1], _MESH_COLUMNS)
        corners = _transformer(self.crs).transform(
            columns / _MESH_PER_DEGREE - 180, rows / _MESH_PER_DEGREE - 90
        )
        return _interpolate(lon, lat, runs, square_of_run, *corners)

    def to_degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The longitude and latitude of projected points."""
        return _transformer(self.crs).transform(x, y, direction="INVERSE")

    def true_heading(self, x: Floats, y: Floats, grid_heading_deg: Floats) -> Floats:
        """Turn headings from the grid's north, at these points, into headings from true north."""
        angle = np.radians(grid_heading_deg)
        ahead = self.to_degrees(x + 10 * np.sin(angle), y + 10 * np.cos(angle))
        return pyproj.Geod(ellps="WGS84").inv(*self.to_degrees(x, y), *ahead)[0] % 360

    def distortion(self, lon: Floats, lat: Floats) -> Floats:
        """How far a projected length at each place is from the true one, as a fraction."""
        factors = pyproj.Proj(self.crs).get_factors(lon, lat)
        error = np.maximum(np.abs(factors.meridional_scale - 1), np.abs(factors.parallel_scale - 1))
        return np.nan_to_num(error, nan=np.inf)


@functools.cache
def _transformer(crs: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)


@numba.njit(cache=True, inline="always")
def _on_mesh(lon: float, lat: float) -> tuple[int, int, float, float]:
    """The mesh square of a fix, and how far across it the fix lies."""
    u, v = (lon + 180) * _MESH_PER_DEGREE, (lat + 90) * _MESH_PER_DEGREE
    column = min(math.floor(u), 360 * _MESH_PER_DEGREE - 1)
    row = min(math.floor(v), 180 * _MESH_PER_DEGREE - 1)
    return column, row, u - column, v - row


@numba.njit(cache=True)
def _mesh_squares(lon: Floats, lat: Floats) -> Ints:
    squares = np.empty(len(lon), np.int64)
    for i in range(len(lon)):
        column, row, _, _ = _on_mesh(lon[i], lat[i])
        squares[i] = row * _MESH_COLUMNS + column
    return squares


@numba.njit(cache=True)
def _interpolate(
    lon: Floats, lat: Floats, runs: Ints, square_of_run: Ints, corner_x: Floats, corner_y: Floats
) -> tuple[Floats, Floats]:
    x, y = np.empty(len(lon)), np.empty(len(lon))
    for run, s in enumerate(square_of_run):
        for i in range(runs[run], runs[run + 1]):
            _, _, u, v = _on_mesh(lon[i], lat[i])
            a, b, c, d = (1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v
            x[i] = a * corner_x[s, 0] + b * corner_x[s, 1] + c * corner_x[s, 2] + d * corner_x[s, 3]
            y[i] = a * corner_y[s, 0] + b * corner_y[s, 1] + c * corner_y[s, 2] + d * corner_y[s, 3]
    return x, y
