"""Circles: where a flow image suggests a ring, and how one pass drives along it."""

import math

import numba
import numpy as np

from flowatlas.arrays import Array
from flowatlas.patterns.flow_image import END
from flowatlas.patterns.shapes import angle, norm

SECTORS = 16
_FIT_SECTORS = 8
_PITCH = 0.05  # of the centres and radii that are tried, in windows
_CENTRES = 5  # pitches to either side of the window's centre
_RADII = (2, 10)  # in pitches
_MIN_SWEEP = math.radians(35)
_MIN_CURVE = math.radians(35)
_MIN_CURVE_SWEEP = math.radians(110)
_PIECE = 0.25  # of the radius: steps are followed in pieces this long


@numba.njit(cache=True)
def _sector(radians: float, sectors: int) -> int:
    return math.floor(radians * (sectors / (2 * math.pi))) % sectors


@numba.njit(cache=True)
def fit_ring(image: Array, sense: int) -> tuple[complex, float, float]:
    """The centre, radius and strength of the ring with most flow all the way round.

    `image` is one window, with channels last. `sense` is 1 for anticlockwise and -1 for clockwise.
    The strength is the geometric mean, over the ring's sectors, of the net flow along it.
    """
    size = len(image)
    rows, columns, channels = np.nonzero(image)
    steps = (channels % 3 - 1) + 1j * (1 - channels // 3)
    middles = (columns + 1j * rows + (0.5 + 0.5j) + steps / 2) / size - (0.5 + 0.5j)
    flows = np.empty((_RADII[1] + 2, _FIT_SECTORS))
    best = (0j, _RADII[1] * _PITCH, 0.0)
    for down in range(-_CENTRES, _CENTRES + 1):
        for across in range(-_CENTRES, _CENTRES + 1):
            centre = complex(across, down) * _PITCH
            flows[:] = 0
            for i in range(len(steps)):
                spoke = middles[i] - centre
                radius = norm(spoke)
                ring = int(radius / _PITCH + 0.5)
                if channels[i] != END and 0 < ring < len(flows):
                    along = sense * (spoke.conjugate() * steps[i]).imag / radius
                    flows[ring, _sector(angle(spoke), _FIT_SECTORS)] += (
                        along * image[rows[i], columns[i], channels[i]]
                    )
            for ring in range(_RADII[0], _RADII[1] + 1):
                product = 1.0
                for sector in range(_FIT_SECTORS):
                    near = flows[ring, sector] + 0.5 * (flows[ring - 1, sector] + flows[ring + 1, sector])
                    product *= max(near, 0.01) / ring
                if product > best[2]:
                    best = (centre, ring * _PITCH, product)
    return best[0], best[1], best[2] ** (1 / _FIT_SECTORS)


@numba.njit(cache=True)
def band(radius: float) -> tuple[float, float]:
    """The inner and outer radius within which a fix counts as on a ring."""
    return radius - max(0.35 * radius, 0.06), radius + max(0.3 * radius, 0.08)


@numba.njit(cache=True)
def along_ring(points: Array, centre: complex, radius: float, sense: int) -> tuple[int, bool]:
    """The sectors that a pass drives along, as bits, and whether it curves with the ring.

    A pass has no sectors if it has a fix in the ring's middle, or hardly goes round in the ring's sense.
    """
    inner, outer = band(radius)
    sweep = curve = bend = 0.0
    sectors = 0
    for i in range(len(points)):
        spoke = points[i] - centre
        if norm(spoke) < inner:
            return 0, False
        step = points[i] - points[max(i - 1, 0)]
        pieces = math.ceil(norm(step) / (_PIECE * radius))
        for piece in range(pieces):
            middle = spoke - step * ((piece + 0.5) / pieces)
            if inner / 2 <= norm(middle) <= outer:
                swept = sense * (middle.conjugate() * step).imag / (pieces * norm(middle) ** 2)
                sweep += swept
                # Only where it runs more along the ring than across it.
                sectors |= (swept * norm(middle) >= 0.6 * norm(step) / pieces) << _sector(
                    angle(middle), SECTORS
                )
        if 0 < i < len(points) - 1 and norm(spoke) <= outer:
            # Turning onto the ring and off it goes the other way, so the best stretch counts.
            bend = max(bend + sense * angle((points[i + 1] - points[i]) * step.conjugate()), 0.0)
            curve = max(curve, bend)
    return (sectors, curve >= _MIN_CURVE and sweep >= _MIN_CURVE_SWEEP) if sweep >= _MIN_SWEEP else (0, False)
