"""The `routes` and `snapped` tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from flowatlas.arrays import Array, Bools, Ints, offsets_of
from flowatlas.roads import tracing
from flowatlas.roads.matcher import Matches, match_fixes
from flowatlas.roads.network import Network
from flowatlas.roads.settings import MatchSettings
from flowatlas.tables import TIMESTAMP
from flowatlas.trips.trips import Trips

STATUSES = ("matched", "partial", "unmatched", "empty")
ORDER = {
    "routes": [(name, "ascending") for name in ("start", "trip_id", "vehicle_id")],
    "snapped": [(name, "ascending") for name in ("trip_id", "vehicle_id", "time")],
}


@dataclass(frozen=True)
class MatchedTrips:
    """Trips with their matches, and what the tables need to know of each leg."""

    network: Network
    trips: Trips
    matches: Matches
    settings: MatchSettings

    @staticmethod
    def of(network: Network, trips: Trips, settings: MatchSettings) -> MatchedTrips:
        """Match `trips`."""
        matches = match_fixes(network.graph, trips.offsets, trips.time_us, trips.lon, trips.lat, settings)
        return MatchedTrips(network, trips, matches, settings)

    @cached_property
    def piece_legs(self) -> Ints:
        """The offsets of each piece's legs."""
        return np.append(self.matches.pieces["first_leg"], len(self.matches.legs))

    @cached_property
    def trip_pieces(self) -> Ints:
        """The offsets of each trip's pieces."""
        return np.searchsorted(self.matches.pieces["trip"], np.arange(len(self.trips) + 1))

    @cached_property
    def leg_times_us(self) -> tuple[Ints, Ints]:
        """When each leg began and ended."""
        start_us = self.trips.time_us[self.trips.offsets[self.matches.pieces["trip"]]]
        start_us, legs = np.repeat(start_us, np.diff(self.piece_legs)), self.matches.legs
        enter_us, leave_us = (np.rint(legs[name] * 1e6).astype(np.int64) for name in ("enter_s", "leave_s"))
        return start_us + enter_us, start_us + leave_us

    @cached_property
    def leg_mm(self) -> Ints:
        """The length of each leg. Whole numbers add up to the same in any order."""
        return np.rint((self.matches.legs["to_m"] - self.matches.legs["from_m"]) * 1000).astype(np.int64)

    @cached_property
    def goes_on(self) -> Bools:
        """Whether another leg follows each leg without a break."""
        goes_on = np.ones(len(self.matches.legs), bool)
        goes_on[self.piece_legs[1:] - 1] = False
        return goes_on

    @cached_property
    def passes_node(self) -> Bools:
        """Whether each leg goes on through its edge's target, rather than end or turn round before it."""
        legs = self.matches.legs
        return self.goes_on & (legs["to_m"] >= self.network.graph.edges["length_m"][legs["edge"]])


def route_rows(matched: MatchedTrips) -> pa.Table:
    """A row for each trip."""
    network, trips, matches = matched.network, matched.trips, matched.matches
    edge, (enter_us, leave_us) = matches.legs["edge"], matched.leg_times_us
    trip_legs = matched.piece_legs[matched.trip_pieces]
    is_junction = matched.passes_node & network.is_junction[network.target[edge]]
    trip_junctions = offsets_of(is_junction)[trip_legs]
    trip_breaks, breaks = _breaks(matched, trip_legs, offsets_of(is_junction))

    is_empty, time_us = trips.lengths == 0, np.append(trips.time_us, 0)
    status = np.select([is_empty, np.diff(trip_legs) == 0, np.diff(trip_breaks) > 0], [3, 2, 1], 0)
    return pa.table(
        {
            "trip_id": trips.trip_id,
            "vehicle_id": trips.vehicle_id,
            "status": pa.array(STATUSES).take(status),
            "start": pa.array(time_us[trips.offsets[:-1]], TIMESTAMP, mask=is_empty),
            "end": pa.array(time_us[trips.offsets[1:] - 1], TIMESTAMP, mask=is_empty),
            "fixes": trips.lengths,
            "matched_fixes": np.diff(offsets_of(matches.leg_of_fix >= 0)[trips.offsets]),
            "length_m": np.diff(offsets_of(matched.leg_mm)[trip_legs]) / 1000,
            "confidence": matches.confidence,
            "edges": _lists(trip_legs, id_array(network.edge_ids[edge])),
            "sources": _lists(trip_legs, id_array(network.node_ids[network.source[edge]])),
            "targets": _lists(trip_legs, id_array(network.node_ids[network.target[edge]])),
            "edge_times": _lists(trip_legs, pa.array(enter_us, TIMESTAMP)),
            "junctions": _lists(
                trip_junctions, id_array(network.node_ids[network.target[edge[is_junction]]])
            ),
            "junction_times": _lists(trip_junctions, pa.array(leave_us[is_junction], TIMESTAMP)),
            "breaks": _lists(trip_breaks, breaks),
            "geometry": _geometry(matched),
        }
    )


def snapped_rows(matched: MatchedTrips) -> pa.Table:
    """A row for each fix. Where it was not matched, all but its own time and place is null."""
    trips, matches = matched.trips, matched.matches
    found = matches.leg_of_fix >= 0
    edge, along_m = matches.legs["edge"][matches.leg_of_fix[found]], matches.along_m[found]
    lon, lat = tracing.places_on(matched.network.graph, edge, along_m).T
    on_road = {
        "edge_id": id_array(matched.network.edge_ids[edge]),
        "along_m": along_m,
        "snapped_lon": lon,
        "snapped_lat": lat,
        "distance_m": np.array(
            pyproj.Geod(ellps="WGS84").inv(lon, lat, trips.lon[found], trips.lat[found])[2]
        ),
    }
    row = pa.array(np.cumsum(found) - 1, mask=~found)
    trip = np.repeat(np.arange(len(trips)), trips.lengths)
    own = {"trip_id": trips.trip_id.take(trip), "vehicle_id": trips.vehicle_id.take(trip)}
    own |= {"time": pa.array(trips.time_us, TIMESTAMP), "lon": trips.lon, "lat": trips.lat}
    return pa.table(own | {name: pa.array(values).take(row) for name, values in on_road.items()})


def id_array(ids: Array) -> pa.Array:
    """The network's own ids, as integers or text."""
    return pa.array(ids, pa.int64() if ids.dtype.kind == "i" else pa.string())


def lines_of(network: Network, legs: Array, first_leg: Ints) -> Array:
    """A Shapely line for each run of legs."""
    points, offsets = tracing.draw(network.graph, legs, first_leg)
    return shapely.from_ragged_array(shapely.GeometryType.LINESTRING, points, (offsets,))


def _lists(offsets: Ints, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)


def _geometry(matched: MatchedTrips) -> pa.Array:
    """A line for a trip in one piece, several for one in more, and null for one in none."""
    lines, trip = (
        lines_of(matched.network, matched.matches.legs, matched.piece_legs),
        matched.matches.pieces["trip"],
    )
    shapes, several = np.full(len(matched.trips), None), np.diff(matched.trip_pieces)[trip] > 1
    shapes[trip] = lines
    if several.any():
        shapely.multilinestrings(lines[several], indices=trip[several], out=shapes)
    return pa.array(shapely.to_wkb(shapes), pa.binary())


def _breaks(matched: MatchedTrips, trip_legs: Ints, leg_junctions: Ints) -> tuple[Ints, pa.Array]:
    """The offsets of each trip's breaks, and the breaks: before, between and after its pieces."""
    trips, pieces = matched.trips, matched.matches.pieces
    trip = pieces["trip"]
    first_fix, end_fix = trips.offsets[trip], trips.offsets[trip + 1]
    is_first, is_last = np.diff(trip, prepend=-1) != 0, np.diff(trip, append=-1) != 0
    # Two chances of a break for each piece: from its trip's start up to it, and from it to whatever is next.
    exists = np.column_stack(
        [is_first & (pieces["first_fix"] > first_fix), ~is_last | (pieces["end_fix"] < end_fix)]
    )

    def chosen(before: Array, after: Array) -> Array:
        return np.column_stack([before, after])[exists]

    start = chosen(first_fix, pieces["end_fix"] - 1)
    end = chosen(pieces["first_fix"], np.where(is_last, end_fix - 1, np.roll(pieces["first_fix"], -1)))
    leg, trip = chosen(matched.piece_legs[:-1], matched.piece_legs[1:]), chosen(trip, trip)
    is_between = chosen(np.zeros_like(is_last), ~is_last) & (end == start + 1)
    is_gap = trips.time_us[end] - trips.time_us[start] > matched.settings.max_gap_s * 1e6
    fields = {
        "reason": pa.array(
            np.select([is_between & is_gap, is_between], ["gap", "no_route"], "off_map"), pa.string()
        ),
        "edges_before": leg - trip_legs[trip],
        "junctions_before": leg_junctions[leg] - leg_junctions[trip_legs[trip]],
        "start": pa.array(trips.time_us[start], TIMESTAMP),
        "end": pa.array(trips.time_us[end], TIMESTAMP),
        "lon": trips.lon[start],
        "lat": trips.lat[start],
    }
    offsets = np.searchsorted(trip, np.arange(len(trips) + 1))
    return offsets, pa.StructArray.from_arrays(list(fields.values()), list(fields))
