"""The `links` and `turns` tables: traffic on each edge, and from each edge to the next, by period.

Tallies hold positions and whole numbers, so those of any split of the trips add up to the same.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import shapely

from flowatlas.arrays import Bools
from flowatlas.periods import Periods
from flowatlas.roads.network import Network
from flowatlas.roads.routes import MatchedTrips, id_array, lines_of
from flowatlas.roads.tracing import LEG
from flowatlas.tables import TIMESTAMP

_SUMS = ("passes", "mm", "us")


def link_tally(matched: MatchedTrips, periods: Periods) -> pa.Table:
    """Each leg, in the period in which it began."""
    enter_us, leave_us = matched.leg_times_us
    columns = {"period": periods.index_of(enter_us), "edge": matched.matches.legs["edge"]}
    columns |= {"passes": np.ones_like(enter_us), "mm": matched.leg_mm, "us": leave_us - enter_us}
    return total([pa.table(columns).filter(_is_driven(matched) & (columns["period"] >= 0))])


def turn_tally(matched: MatchedTrips, periods: Periods) -> pa.Table:
    """Each step from one leg to the next, in the period in which it was made."""
    period, edge = periods.index_of(matched.leg_times_us[1]), matched.matches.legs["edge"]
    columns = {"period": period, "edge": edge, "next": np.roll(edge, -1), "at_node": matched.passes_node}
    rows = pa.table(columns | {"passes": np.ones_like(edge)})
    return total([rows.filter(_is_driven(matched) & matched.goes_on & (period >= 0))])


def total(tallies: Sequence[pa.Table]) -> pa.Table:
    """The sum of tallies of one kind, in order."""
    rows = pa.concat_tables(tallies)
    sums = [name for name in rows.column_names if name in _SUMS]
    keys = [name for name in rows.column_names if name not in _SUMS]
    summed = rows.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in sums])
    return summed.rename_columns(keys + sums).sort_by([(key, "ascending") for key in keys])


def link_rows(tally: pa.Table, network: Network, periods: Periods) -> pa.Table:
    """A row for each edge with traffic in a period."""
    edge, millimetres, microseconds = (tally[name].to_numpy() for name in ("edge", "mm", "us"))
    used, position = np.unique(edge, return_inverse=True)
    whole = np.zeros(len(used), LEG)
    whole["edge"], whole["to_m"] = used, network.graph.edges["length_m"][used]
    lines = shapely.to_wkb(lines_of(network, whole, np.arange(len(used) + 1)))
    return pa.table(
        _period_columns(tally, periods)
        | {
            "edge_id": id_array(network.edge_ids[edge]),
            "source": id_array(network.node_ids[network.source[edge]]),
            "target": id_array(network.node_ids[network.target[edge]]),
            "passes": tally["passes"],
            "speed_mps": pa.array(1000 * millimetres / np.maximum(microseconds, 1), mask=microseconds == 0),
            "geometry": pa.array(lines, pa.binary()).take(position),
        }
    )


def turn_rows(tally: pa.Table, network: Network, periods: Periods) -> pa.Table:
    """A row for each pair of edges that trips drove one after the other in a period."""
    edge, following, at_node = (tally[name].to_numpy() for name in ("edge", "next", "at_node"))
    return pa.table(
        _period_columns(tally, periods)
        | {
            "from_edge": id_array(network.edge_ids[edge]),
            "to_edge": id_array(network.edge_ids[following]),
            "from_node": id_array(network.node_ids[network.source[edge]]),
            "node": id_array(network.node_ids[network.target[edge]]),
            "to_node": id_array(network.node_ids[network.target[following]]),
            "is_junction": at_node & network.is_junction[network.target[edge]],
            "in_mid_edge": ~at_node,
            "passes": tally["passes"],
        }
    )


# For each table: how to tally some trips, and how to make rows of the total.
COUNTS = {"links": (link_tally, link_rows), "turns": (turn_tally, turn_rows)}


def _is_driven(matched: MatchedTrips) -> Bools:
    """Whether each leg is part of a piece that moves. One that stands still has no known direction."""
    piece_mm = np.add.reduceat(matched.leg_mm, matched.piece_legs[:-1])
    return np.repeat(piece_mm > 2000 * matched.settings.noise_m, np.diff(matched.piece_legs))


def _period_columns(tally: pa.Table, periods: Periods) -> dict[str, pa.Array]:
    period = tally["period"].to_numpy()
    return {
        "period": pa.repeat(periods.name, len(period)),
        "start": pa.array(periods.start_us[period], TIMESTAMP),
        "end": pa.array(periods.end_us[period], TIMESTAMP),
    }
