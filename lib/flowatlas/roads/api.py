"""Map matching from Python, with no Spark."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import pandas as pd
import pyarrow as pa

from flowatlas import periods
from flowatlas.period_settings import PeriodSettings
from flowatlas.roads import counts, days, routes
from flowatlas.roads.cautions import cautions
from flowatlas.roads.network import Network
from flowatlas.roads.reading import RoadSource, read_network
from flowatlas.settings import load_settings
from flowatlas.tables import to_frame
from flowatlas.trips.intake import Input, read_trips


class Matched(NamedTuple):
    """What `flowatlas match` stores, as frames."""

    routes: gpd.GeoDataFrame
    links: gpd.GeoDataFrame
    turns: pd.DataFrame
    snapped: pd.DataFrame | None
    faults: dict[str, int]  # of the network


def match(
    source: Input,
    roads: RoadSource | Network,
    *,
    snap: bool = False,
    period: str | Sequence[str] | None = None,
    crs: str | int | None = None,
    timezone: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Matched:
    """Match trips to roads.

    `source` is a pandas or GeoPandas frame of fixes, or the paths that `--input` takes. `roads` is a path, a
    frame of lines, or what `read_network` returned. `config` is a TOML file, and `settings` maps dotted keys
    to values, as `--set` does. The other keywords stand for the flags of their name.
    """
    own = {"period.names": period, "read.crs": crs, "read.timezone": timezone}
    chosen = load_settings(
        config, settings or {}, {key: value for key, value in own.items() if value is not None}
    )
    network = roads if isinstance(roads, Network) else read_network(roads, chosen.match)
    trips, summary = read_trips(source, chosen.read, chosen.clean, keep_empty=True)
    dates = list(days.fixes_by_date(summary, chosen.read))
    matched = routes.MatchedTrips.of(network, trips, chosen.match)

    [calendar_days] = periods.calendar(PeriodSettings(("day",)), dates, summary.timezone)
    is_filed = calendar_days.index_of(days.start_times(trips, calendar_days)) >= 0
    rows = routes.route_rows(matched).filter(is_filed).sort_by(routes.ORDER["routes"])
    for caution in cautions(network, Counter(rows["status"].to_pylist())):
        warnings.warn(caution, stacklevel=2)
    calendar = periods.calendar(chosen.period, dates, summary.timezone)
    links, turns = (
        pa.concat_tables(to_rows(tally(matched, each), network, each) for each in calendar)
        for tally, to_rows in counts.COUNTS.values()
    )
    snapped = None
    if snap:
        fixes = routes.snapped_rows(matched).filter(is_filed.repeat(trips.lengths))
        # Beside a null, pandas would otherwise round 64-bit ids to floats.
        snapped = fixes.sort_by(routes.ORDER["snapped"]).to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype()}.get
        )
    return Matched(to_frame(rows), to_frame(links), to_frame(turns), snapped, network.faults)
