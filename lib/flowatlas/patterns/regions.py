"""From windows and their evidence to regions, for one period and scale. All of it is on the lattice."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from flowatlas.arrays import Array, Bools, Floats, Ints, offsets_of
from flowatlas.patterns import classes, merging
from flowatlas.patterns.settings import DetectSettings, EvidenceSettings

# Why a proposal is rejected, in the order of the checks. The first entry stands for "it is not".
REASONS = (
    None,
    "sparse_fixes",
    "other_pattern",
    "low_share",
    "ambiguous",
    "few_passes",
    "few_vehicles",
    "covered",
)
PUBLISHED, SPARSE_FIXES, OTHER_PATTERN, LOW_SHARE, AMBIGUOUS, FEW_PASSES, FEW_VEHICLES, COVERED = range(
    len(REASONS)
)

_CELL = numba.types.UniTuple(numba.int64, 2)
# The radius of a claim, in windows. A window's corners often hold another road, so they are claimed last.
_FULL_REACH = 0.5
_DOUBTFUL_REACH = 0.3
_SAME_HEADING = math.radians(40)


class Proposal(NamedTuple):
    """What the network proposes. Evidence is measured in the `probes`.

    With evidence required, those are spread along each cluster. Otherwise they are the cores of the regions
    that `windows` make up.
    """

    probes: Array
    windows: Array
    region_of_window: Ints


@dataclass(frozen=True)
class Regions:
    """Published and rejected regions. Region `i` is the union of `boxes[offsets[i]:offsets[i + 1]]`."""

    cores: Array
    evidence: Array  # in each core
    reasons: Ints
    offsets: Ints
    boxes: Ints  # rows of west, south, east and north, in cells


def propose(windows: Array, size: int, detect: DetectSettings, evidence_required: bool) -> Proposal:
    """Merge the accepted windows, and choose where to measure the evidence."""
    windows = merging.in_order(windows)
    regions = merging.merge(windows, size, detect)
    windows, regions = windows[regions != merging.NOISE], regions[regions != merging.NOISE]
    if evidence_required:
        return Proposal(windows[merging.probes(windows, size, detect.stride(size))], windows[:0], regions[:0])
    return Proposal(
        windows[merging.cores(windows, regions)], windows, np.unique(regions, return_inverse=True)[1]
    )


def decide(
    proposal: Proposal,
    evidence: Array,
    size: int,
    detect: DetectSettings,
    rules: EvidenceSettings,
    min_vehicles: int,
) -> Regions:
    """Let the trips decide what is published.

    1. A probe is confirmed when enough passes by enough vehicles follow its pattern, and no richer one.
    2. Confirmed probes claim their cells, richest pattern first. One whose centre is taken is only a part
       of something else.
    3. Claims that touch, with one pattern and heading, are one region. Its most typical probe is its core.
    4. A probe that may show a pattern, but is not confirmed, claims its middle too, for no region. A plain
       road there may be only a part of it.
    5. Each other probe is a candidate, unless a region of its own pattern covers it.
    """
    probes = proposal.probes
    if not rules.required:
        reasons = np.full(len(probes), PUBLISHED)
        return _regions(
            probes, evidence, reasons, _squares(proposal.windows, size), proposal.region_of_window
        )

    reasons = reasons_against(probes, evidence, rules, min_vehicles)
    rival = evidence["rival"]
    doubtful = (reasons != PUBLISHED) & (rival != classes.OTHER) & (evidence["passes"] >= rules.min_passes)
    richness = np.take(classes.RICHNESS, np.where(doubtful, rival, probes["pattern"]), mode="clip")
    richness[doubtful] = np.minimum(richness[doubtful], classes.RICHNESS[classes.LEFT])
    order = np.lexsort((-probes["typicality"], doubtful, -richness))
    probes, evidence, reasons, confirmed = (
        probes[order],
        evidence[order],
        reasons[order],
        reasons[order] == PUBLISHED,
    )
    unit = math.gcd(size, detect.stride(size))
    columns, rows = (probes[axis].astype(np.int64) // unit for axis in ("column", "row"))
    reach = _FULL_REACH * confirmed + _DOUBTFUL_REACH * doubtful[order]
    owner, touching, boxes, probe_of_box = _claim(columns, rows, size // unit, reach)
    claims = confirmed & (owner == np.arange(len(probes)))
    reasons[confirmed & ~claims] = COVERED
    listed = claims | (owner < 0) | ~claims[owner] | (probes["pattern"][owner] != probes["pattern"])
    touching = touching[claims[touching].all(axis=1)]

    joined = touching[_alike(probes, evidence, *touching.T)] if detect.merge == "clusters" else touching[:0]
    graph = coo_array((np.ones(len(joined)), joined.T), shape=(len(probes), len(probes)))
    component = connected_components(graph, directed=False)[1]
    cores = np.flatnonzero(listed)[np.unique(component[listed], return_index=True)[1]]
    candidates = np.flatnonzero(listed & ~claims)
    region_of_box = np.searchsorted(component[cores], component[np.concatenate([probe_of_box, candidates])])
    boxes = np.concatenate([boxes * unit, _squares(probes[candidates], size)])
    return _regions(probes[cores], evidence[cores], reasons[cores], boxes, region_of_box)


def _regions(cores: Array, evidence: Array, reasons: Ints, boxes: Ints, region_of_box: Ints) -> Regions:
    offsets = offsets_of(np.bincount(region_of_box, minlength=len(cores)))
    return Regions(cores, evidence, reasons, offsets, boxes[np.argsort(region_of_box, kind="stable")])


def _squares(windows: Array, size: int) -> Ints:
    corners = np.column_stack([windows["column"], windows["row"]]).astype(np.int64)
    return np.hstack([corners, corners + size])


def reasons_against(probes: Array, evidence: Array, rules: EvidenceSettings, min_vehicles: int) -> Ints:
    """The first check that each probe fails, or PUBLISHED."""
    passes = evidence["passes"]
    sure_majority = np.minimum(passes, (passes + rules.doubt * np.sqrt(passes)) / 2)
    checks = {
        SPARSE_FIXES: evidence["blind"] > passes,
        OTHER_PATTERN: (evidence["found"] != probes["pattern"]) & (evidence["found"] != classes.OTHER),
        LOW_SHARE: evidence["found"] != probes["pattern"],
        AMBIGUOUS: (evidence["rival"] != probes["pattern"]) | (evidence["followers"] < sure_majority),
        FEW_PASSES: passes < rules.min_passes,
        FEW_VEHICLES: evidence["vehicles"] < min_vehicles,
    }
    return np.select(list(checks.values()), list(checks), PUBLISHED)


def _alike(probes: Array, evidence: Array, first: Ints, second: Ints) -> Bools:
    pattern = probes["pattern"][first]
    # Which way is the busier may change along a two-way road, and which axis along a row of crossings.
    turn = 2 * np.pi / np.select([pattern == classes.CROSS, pattern == classes.REVERSE], [4, 2], 1)
    apart = abs((evidence["heading"][first] - evidence["heading"][second] + turn / 2) % turn - turn / 2)
    return (pattern == probes["pattern"][second]) & ~(apart > _SAME_HEADING)


@numba.njit(cache=True)
def _claim(columns: Array, rows: Array, side: int, reach: Floats) -> tuple[Ints, Ints, Ints, Ints]:
    """Share out the cells of square windows, each of which claims a disc of radius `reach`, or nothing.

    A cell goes to the first disc that holds it, unless that window's centre is taken. Windows that claim a
    full disc then take what is left of their corners. Returns the owner of each window's centre or -1, the
    pairs of windows whose cells touch, and the cells that each window won, as boxes and their windows.
    """
    owners = numba.typed.Dict.empty(_CELL, numba.int64)
    centre_owner, middle = np.full(len(columns), -1), (side - 1) / 2
    for claiming in (True, False):
        for w in range(len(columns)):
            if (reach[w] > 0) != claiming:
                continue
            for up in range((side - 1) // 2, side // 2 + 1):
                for across in range((side - 1) // 2, side // 2 + 1):
                    centre_owner[w] = max(centre_owner[w], _owner(owners, columns[w] + across, rows[w] + up))
            if claiming and centre_owner[w] < 0:
                centre_owner[w] = w
                for up in range(side):
                    for across in range(side):
                        if math.hypot(across - middle, up - middle) <= max(reach[w] * side, 0.75):
                            owners.setdefault((columns[w] + across, rows[w] + up), w)

    touching, boxes = [(-1, -1)], [(0, 0, 0, 0, -1)]  # first entries that only give the lists a type
    for w in range(len(columns)):
        if centre_owner[w] != w or reach[w] < _FULL_REACH:
            continue
        for row in range(rows[w], rows[w] + side):
            first = columns[w]
            for column in range(columns[w], columns[w] + side + 1):
                if column < columns[w] + side and owners.setdefault((column, row), w) == w:
                    for across, up in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                        other = _owner(owners, column + across, row + up)
                        if other not in (w, -1) and touching[-1] != (w, other):
                            touching.append((w, other))
                    continue
                if boxes[-1] == (first, boxes[-1][1], column, row, w):
                    boxes[-1] = (first, boxes[-1][1], column, row + 1, w)
                elif first < column:
                    boxes.append((first, row, column, row + 1, w))
                first = column + 1
    won = np.array(boxes)[1:]
    return centre_owner, np.array(touching)[1:], won[:, :4], won[:, 4]


@numba.njit(cache=True)
def _owner(owners: dict[tuple[int, int], int], column: int, row: int) -> int:
    return owners[column, row] if (column, row) in owners else -1  # noqa: SIM401 (Numba's get() is optional)
