"""The steps of detection. Spark and the Python API differ only in how they move the results."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from flowatlas.arrays import Array, Bools, Floats, Ints
from flowatlas.errors import require
from flowatlas.patterns import classes, records, regions, tiles
from flowatlas.patterns.drawings import outlines_of
from flowatlas.patterns.evidence import by_window, judge
from flowatlas.patterns.flow_image import trace
from flowatlas.patterns.model import Model
from flowatlas.patterns.passes import PassFinder, smoothed
from flowatlas.patterns.settings import DetectSettings, EvidenceSettings
from flowatlas.patterns.tracks import Spans, Tracks
from flowatlas.patterns.windows import find_windows
from flowatlas.periods import Periods
from flowatlas.trips.projection import Projection
from flowatlas.trips.trips import Trips

_MAX_DISTORTION = 0.15
_MAX_METRES = 3e7
# A pass makes at least this many moves for each cell along a window's side.
_MOVES_PER_PASS = 0.3


class Layer(NamedTuple):
    """One scale of the pyramid, in the periods of one name."""

    periods: Periods
    scale_m: float
    cell_m: float

    @property
    def spans(self) -> Spans:
        """The periods, as the kernels take them."""
        return Spans(self.periods.start_us, self.periods.end_us)


class Sheet(NamedTuple):
    """One layer in one period. Regions never reach from one sheet into another."""

    layer: int
    period: int


class Flows(NamedTuple):
    """The cells with traffic in one tile, and their nine counts followed by that of vehicles."""

    columns: Array
    rows: Array
    counts: Array


@dataclass(frozen=True)
class Detector:
    """All that a run has settled, and the steps that depend on it."""

    settings: DetectSettings
    rules: EvidenceSettings
    model: Model
    projection: Projection
    calendar: Sequence[Periods]
    area: shapely.Geometry | None  # in metres
    min_vehicles: int  # 0 where the input names none

    @property
    def size(self) -> int:
        """The cells along a window's side."""
        return self.model.architecture.size

    @functools.cached_property
    def layers(self) -> list[Layer]:
        """Each scale, for each name of period."""
        scales = sorted(set(self.settings.scales_m))
        return [Layer(periods, scale, scale / self.size) for periods in self.calendar for scale in scales]

    @functools.cached_property
    def backdrop(self) -> Layer:
        """The layer that the map draws as traffic: the finest scale, in the longest periods."""
        return max(
            self.layers, key=lambda own: (own.periods.end_us[0] - own.periods.start_us[0], -own.scale_m)
        )

    def counts_vehicles(self, layer: int) -> bool:
        """Whether a layer's cells count their vehicles. The map needs that to hide one person's way."""
        return self.min_vehicles > 0 and self.layers[layer] is self.backdrop

    @property
    def _tiling(self) -> tiles.Tiling:
        return tiles.Tiling(self.settings.tile_cells, self.size)

    def project(self, trips: Trips) -> tuple[Trips, Tracks]:
        """The trips that the projection can show, and their tracks in metres."""
        if len(trips) > 0:
            ends = np.stack([trips.offsets[:-1], trips.offsets[1:] - 1])
            near = (self.projection.distortion(trips.lon[ends], trips.lat[ends]) <= _MAX_DISTORTION).all(
                axis=0
            )
            x, y = self.projection.to_metres(trips.lon, trips.lat)
            near &= np.logical_and.reduceat((abs(x) < _MAX_METRES) & (abs(y) < _MAX_METRES), ends[0])
            if not near.all():
                return self.project(trips.take(np.flatnonzero(near)))
        else:
            x = y = np.zeros(0)
        # Numba would compile its kernels again for read-only arrays.
        time_us, offsets = (np.require(own, requirements="W") for own in (trips.time_us, trips.offsets))
        return trips, Tracks(x, y, time_us, offsets, trips.real_end.copy())

    def check_reach(self, fixes_beyond: int, fixes: int) -> None:
        """Refuse a run in which `project` left out more than a few stray trips."""
        require(
            fixes_beyond <= 0.05 * fixes,
            f"{fixes_beyond:,} of {fixes:,} fixes lie too far from {self.projection.crs} to be "
            "mapped. Give each city its own run and --output, or name a wider projection with "
            "--set detect.projection=...",
        )

    def count(self, trips: Trips, tracks: Tracks) -> Iterator[tuple[int, tiles.TileCounts]]:
        """Some trips' counts in each layer. They add up, if each vehicle's trips come in one call."""
        for number, layer in enumerate(self.layers):
            max_step_m = layer.scale_m * self.settings.max_step_windows
            moves = trace(tracks, layer.spans, 0.0, 0.0, layer.cell_m, max_step_m)
            visits = [tiles.visits(moves, _vehicles(trips))] if self.counts_vehicles(number) else []
            for own in (moves, *visits):
                if len(own.period) > 0:
                    yield number, tiles.count_moves(own, self._tiling)

    def look(self, layer: int, parts: Sequence[tiles.TileCounts]) -> Iterator[tuple[Sheet, Flows, Array]]:
        """The flows and accepted windows of each tile, from all the counts of some tiles."""
        cells, cell_m = self.settings.tile_cells, self.layers[layer].cell_m
        min_moves = self.rules.required * self.rules.min_passes * _MOVES_PER_PASS * self.size

        def wanted(columns: Ints, rows: Ints) -> Bools:
            return self._in_area((columns + self.size / 2) * cell_m, (rows + self.size / 2) * cell_m)

        for (period, across, up), image in tiles.images(parts, self._tiling):
            windows = find_windows(
                image[..., : tiles.VEHICLES],
                (across * cells, up * cells),
                self.model,
                self.settings,
                min_moves,
                wanted,
            )
            windows["period"] = period
            rows, columns = tiles.occupied(image, cells)
            inside = self._in_area(
                (columns + across * cells + 0.5) * cell_m, (rows + up * cells + 0.5) * cell_m
            )
            rows, columns = rows[inside], columns[inside]
            flows = Flows(
                columns + np.int32(across * cells), rows + np.int32(up * cells), image[rows, columns]
            )
            yield Sheet(layer, int(period)), flows, windows

    def _in_area(self, x: Floats, y: Floats) -> Bools:
        if self.area is None:
            return np.ones(len(x), np.bool_)
        shapely.prepare(self.area)
        return shapely.contains_xy(self.area, x, y)

    def propose(self, windows: Sequence[Array]) -> regions.Proposal:
        """Merge all the accepted windows of one sheet."""
        return regions.propose(np.concatenate(windows), self.size, self.settings, self.rules.required)

    def finders(self, probes: dict[int, Array]) -> dict[int, PassFinder]:
        """Index each layer's probes."""
        outlines = outlines_of(self.model.drawings)
        return {n: PassFinder(own, self.size, self.layers[n].spans, outlines) for n, own in probes.items()}

    def passes(
        self, trips: Trips, tracks: Tracks, finders: dict[int, PassFinder]
    ) -> Iterator[tuple[int, Array, Array]]:
        """Each layer's passes, and the trip of each. A vehicle's trips must all come in one call."""
        vehicles = _vehicles(trips)
        for scale_m in sorted({self.layers[number].scale_m for number in finders}):
            smooth = smoothed(tracks, scale_m)
            for number, finder in finders.items():
                if self.layers[number].scale_m == scale_m:
                    yield number, *finder.find(smooth, vehicles)

    def judge(self, probes: Array, passes: Array) -> tuple[Array, Bools]:
        """The evidence in each probe, from all its passes, and which passes follow its pattern."""
        order, offsets = by_window(passes["window"], len(probes))
        shares = self.rules.min_share, self.rules.min_branch_share, self.rules.doubt
        evidence, in_order = judge(passes.take(order), offsets, probes["pattern"], *shares)
        follows = np.empty_like(in_order)
        follows[order] = in_order
        return evidence, follows

    def decide(self, proposal: regions.Proposal, evidence: Array) -> regions.Regions:
        """The published and rejected regions of one sheet."""
        return regions.decide(proposal, evidence, self.size, self.settings, self.rules, self.min_vehicles)


def _vehicles(trips: Trips) -> Ints:
    return trips.vehicle_id.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)


class Probes:
    """A run's probes by layer, with a place for the evidence in each."""

    def __init__(self, by_sheet: dict[Sheet, Array]) -> None:
        self._places: dict[Sheet, slice] = {}
        parts: dict[int, list[Array]] = {}
        used: dict[int, int] = {}
        for sheet in sorted(by_sheet):
            start = used.get(sheet.layer, 0)
            used[sheet.layer] = start + len(by_sheet[sheet])
            self._places[sheet] = slice(start, used[sheet.layer])
            parts.setdefault(sheet.layer, []).append(by_sheet[sheet])
        self.windows = {layer: np.concatenate(own) for layer, own in parts.items()}
        self.evidence = {layer: np.zeros(count, records.EVIDENCE) for layer, count in used.items()}
        for evidence in self.evidence.values():
            evidence[["found", "rival", "heading"]] = classes.OTHER, classes.OTHER, math.nan

    def evidence_of(self, sheet: Sheet) -> Array:
        """The evidence in one sheet's probes."""
        return self.evidence[sheet.layer][self._places[sheet]]
