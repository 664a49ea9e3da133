"""Short distances anywhere on Earth. A network may span continents, so no one projection would serve."""

import math

import numba

type Viewpoint = tuple[float, float, float, float]

_RADIUS_M = 6_378_137.0  # WGS84
_ECCENTRICITY_SQUARED = 0.00669437999014


@numba.njit(cache=True, inline="always")
def metres_per_degree(lat: float) -> tuple[float, float]:
    """The length of a degree of longitude, and of latitude."""
    cos = math.cos(math.radians(lat))
    w = 1 - _ECCENTRICITY_SQUARED * (1 - cos * cos)
    across = math.radians(_RADIUS_M) / math.sqrt(w)
    return across * cos, across * (1 - _ECCENTRICITY_SQUARED) / w


@numba.njit(cache=True, inline="always")
def wrapped(degrees: float) -> float:
    """A longitude, or a difference of two, brought back across the 180th meridian."""
    return degrees - 360 if degrees > 180 else degrees + 360 if degrees < -180 else degrees


@numba.njit(cache=True, inline="always")
def seen_from(here: Viewpoint, lon: float, lat: float) -> tuple[float, float]:
    """Metres east and north of a `viewpoint`."""
    return wrapped(lon - here[0]) * here[2], (lat - here[1]) * here[3]


@numba.njit(cache=True, inline="always")
def viewpoint(lon: float, lat: float) -> Viewpoint:
    """A place with its `metres_per_degree`, from which to measure many others."""
    east, north = metres_per_degree(lat)
    return lon, lat, east, north


@numba.njit(cache=True, inline="always")
def distance_from(here: Viewpoint, lon: float, lat: float) -> float:
    """Metres from a `viewpoint`."""
    x, y = seen_from(here, lon, lat)
    return math.sqrt(x * x + y * y)


@numba.njit(cache=True, inline="always")
def nearest_on_segment(ax: float, ay: float, bx: float, by: float) -> tuple[float, float]:
    """How far from a to b, as a fraction, the origin is nearest; and the square of its distance there."""
    dx, dy = bx - ax, by - ay
    share = min(max(-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
    return share, (ax + share * dx) ** 2 + (ay + share * dy) ** 2
