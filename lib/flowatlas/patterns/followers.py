"""Choosing the regions whose trips are listed. This is the only step whose output holds ids."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from flowatlas.arrays import Array
from flowatlas.errors import require
from flowatlas.patterns.detector import Detector, Probes, Sheet
from flowatlas.patterns.rows import pattern_ids

ORDER = [("pattern_id", "ascending"), ("trip_id", "ascending"), ("vehicle_id", "ascending")]


class Followed(NamedTuple):
    """The cores of the chosen regions, and their ids, by layer."""

    cores: dict[int, Array]
    ids: dict[int, pa.Array]


def choose(detector: Detector, published: Iterable[tuple[Sheet, Array]], wanted: Sequence[str]) -> Followed:
    """The regions with these ids, from each sheet's published cores. With no ids, all of them."""
    cores: dict[Sheet, Array] = {}
    ids: dict[int, list[str]] = {}
    for sheet, own in sorted(published, key=lambda pair: pair[0]):
        names = np.array(pattern_ids(detector, sheet, own), object)
        chosen = np.isin(names, wanted) if wanted else np.ones(len(own), np.bool_)
        cores[sheet] = own[chosen]
        ids.setdefault(sheet.layer, []).extend(names[chosen])
    missing = sorted(set(wanted).difference(*ids.values()))
    require(
        not missing,
        f"This run has no region {', '.join(missing[:3])}. Take ids from the pattern_id column, "
        "and give the same input and settings as the run that found them.",
    )
    return Followed(Probes(cores).windows, {layer: pa.array(own, pa.string()) for layer, own in ids.items()})
