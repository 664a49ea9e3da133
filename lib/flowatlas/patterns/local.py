"""Detection in one process, through the steps that the executors run."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

import pyarrow as pa
import shapely

from flowatlas.arrays import Array
from flowatlas.patterns import followers, rows
from flowatlas.patterns.detector import Detector, Flows, Probes, Sheet
from flowatlas.patterns.regions import PUBLISHED, Regions
from flowatlas.patterns.tracks import Tracks
from flowatlas.trips.trips import Trips


def detect_locally(
    detector: Detector, all_trips: Trips, with_flows: bool, follow: Sequence[str] | None
) -> tuple[dict[str, pa.Table], Probes]:
    """The tables of a run by name, and its probes. `follow` is as in `followers.choose`, or None for none."""
    trips, tracks = detector.project(all_trips)
    detector.check_reach(len(all_trips.lon) - len(trips.lon), len(all_trips.lon))

    flows: dict[Sheet, list[Flows]] = defaultdict(list)
    windows: dict[Sheet, list[Array]] = defaultdict(list)
    for layer, counts in groupby(detector.count(trips, tracks), lambda pair: pair[0]):
        for sheet, cells, accepted in detector.look(layer, [part for _, part in counts]):
            flows[sheet].append(cells)
            if len(accepted) > 0:
                windows[sheet].append(accepted)

    proposals = {sheet: detector.propose(windows[sheet]) for sheet in sorted(windows)}
    probes = Probes({sheet: proposal.probes for sheet, proposal in proposals.items()})
    for layer, passes, _ in detector.passes(trips, tracks, detector.finders(probes.windows)):
        probes.evidence[layer] = detector.judge(probes.windows[layer], passes)[0]

    decided = {
        sheet: detector.decide(proposal, probes.evidence_of(sheet)) for sheet, proposal in proposals.items()
    }
    found = [
        rows.region_rows(detector, sheet, own, _polygons(detector, sheet, own))
        for sheet, own in decided.items()
    ]
    tables = {name: rows.stack(name, [part[name] for part in found]) for name in ("patterns", "candidates")}
    if with_flows:
        tables["flows"] = rows.stack(
            "flows", [rows.flow_rows(detector, sheet, flows[sheet]) for sheet in sorted(flows)]
        )
    if follow is not None:
        published = ((sheet, own.cores[own.reasons == PUBLISHED]) for sheet, own in decided.items())
        tables["followers"] = _followers(
            detector, trips, tracks, followers.choose(detector, published, follow)
        )
    return tables, probes


def _polygons(detector: Detector, sheet: Sheet, regions: Regions) -> Array:
    boxes = shapely.box(*(regions.boxes.T * detector.layers[sheet.layer].cell_m))
    polygons = boxes[regions.offsets[:-1]]
    for i, (start, end) in enumerate(pairwise(regions.offsets)):
        if end - start > 1:
            polygons[i] = shapely.union_all(boxes[start:end])
    return (
        polygons
        if detector.area is None
        else shapely.buffer(shapely.intersection(polygons, detector.area), 0)
    )


def _followers(detector: Detector, trips: Trips, tracks: Tracks, chosen: followers.Followed) -> pa.Table:
    parts = []
    for layer, passes, owners in detector.passes(trips, tracks, detector.finders(chosen.cores)):
        follows = detector.judge(chosen.cores[layer], passes)[1]
        parts.append(rows.follower_rows(chosen.ids[layer], passes, rows.travellers(trips, owners), follows))
    return rows.stack("followers", parts).sort_by(followers.ORDER)
