"""From the input's coordinate system to WGS84."""

import functools
import re
from collections.abc import Callable

import numpy as np
lazy import pyproj

from flowatlas.arrays import Floats
from flowatlas.errors import UserError, require

type Shift = Callable[[Floats, Floats], tuple[Floats, Floats]]

WGS84 = "WGS84"

# GCJ-02 is defined on the Krasovsky ellipsoid.
_AXIS_M = 6378245.0
_ECCENTRICITY_2 = 0.00669342162296594323
_BAIDU_WAVE = np.pi * 3000 / 180


def is_chinese(crs: str) -> bool:
    """Whether a system is one of the two that shift WGS84, and that no file format can state."""
    return name_of(crs) in ("GCJ-02", "BD-09")


@functools.cache
def name_of(crs: str | None) -> str:
    """One short name for each coordinate system, however it is spelled."""
    known = {"": WGS84, "WGS84": WGS84, "GCJ02": "GCJ-02", "BD09": "BD-09"}
    if name := known.get(re.sub(r"[\W_]", "", crs or "").upper()):
        return name
    system = _system(crs)
    name = ":".join(system.to_authority() or [system.name])
    return WGS84 if name in ("EPSG:4326", "OGC:CRS84") else name


def to_wgs84(x: Floats, y: Floats, crs: str | None) -> tuple[Floats, Floats]:
    """Longitudes and latitudes. Longitudes from 180 to 360 become negative."""
    name = name_of(crs)
    if name == WGS84:
        east = x > 180
        return (np.where(east & (x <= 360), x - 360, x) if east.any() else x), y
    if name == "BD-09":
        return _undo(_to_gcj02, *_undo(_gcj02_to_bd09, x, y))
    return _undo(_to_gcj02, x, y) if name == "GCJ-02" else _transformer(crs).transform(x, y)


def is_projected(crs: str | None) -> bool:
    """Whether coordinates in this system are lengths rather than degrees."""
    return name_of(crs) not in (WGS84, "GCJ-02", "BD-09") and _system(crs).is_projected


@functools.cache
def _system(crs: str) -> pyproj.CRS:
    try:
        system = pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        raise UserError(
            f"Unknown --crs {crs}. Give an EPSG code such as EPSG:32616, GCJ-02 or BD-09."
        ) from None
    require(system.is_projected or system.is_geographic, f"--crs {crs} does not describe places on a map.")
    return system


@functools.cache
def _transformer(crs: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(_system(crs), "EPSG:4326", always_xy=True)


def _undo(shift: Shift, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """Invert a shift that changes slowly from place to place. Each round gains two digits."""
    x, y = lon, lat
    with np.errstate(invalid="ignore", over="ignore"):
        for _ in range(3):
            shifted_x, shifted_y = shift(x, y)
            x, y = x + (lon - shifted_x), y + (lat - shifted_y)
    return x, y


def _to_gcj02(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """The offset that Chinese maps add. It applies only in a box around China."""
    x, y = lon - 105, lat - 35

    def waves(value: Floats, *terms: tuple[float, float]) -> Floats:
        return np.sum([size * 2 / 3 * np.sin(value * np.pi * rate) for size, rate in terms], axis=0)

    root, ripple = np.sqrt(np.abs(x)), waves(x, (20, 6), (20, 2))
    east_m = 300 + x + 2 * y + 0.1 * x * x + 0.1 * x * y + 0.1 * root + ripple
    east_m += waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * root + ripple
    north_m += waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    squash = 1 - _ECCENTRICITY_2 * np.sin(np.radians(lat)) ** 2
    east = np.degrees(east_m * np.sqrt(squash) / (_AXIS_M * np.cos(np.radians(lat))))
    north = np.degrees(north_m * squash**1.5 / (_AXIS_M * (1 - _ECCENTRICITY_2)))
    inside = (lon > 72.004) & (lon < 137.8347) & (lat > 0.8293) & (lat < 55.8271)
    return np.where(inside, lon + east, lon), np.where(inside, lat + north, lat)


def _gcj02_to_bd09(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    radius = np.hypot(lon, lat) + 0.00002 * np.sin(lat * _BAIDU_WAVE)
    angle = np.arctan2(lat, lon) + 0.000003 * np.cos(lon * _BAIDU_WAVE)
    return radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006
