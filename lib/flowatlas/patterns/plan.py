"""Settling a run before it starts, and explaining its result."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from flowatlas.errors import require
from flowatlas.patterns import regions
from flowatlas.patterns.detector import Detector, Probes
from flowatlas.patterns.model import Model
from flowatlas.patterns.settings import DetectSettings, EvidenceSettings
from flowatlas.periods import Periods
from flowatlas.trips.projection import Projection
from flowatlas.trips.summary import Summary

_AREA_STEP_DEG = 0.01  # an edge that is straight in degrees curves in metres
_SUGGESTED_REGIONS = 10

_MEANING = {
    regions.PUBLISHED: "lay beside one that was too close to call",
    regions.SPARSE_FIXES: "had fixes too far apart for the scale",
    regions.OTHER_PATTERN: "showed another pattern",
    regions.LOW_SHARE: "had no pattern that most passes follow",
    regions.AMBIGUOUS: "were too close to call",
    regions.FEW_PASSES: "had too few passes",
    regions.FEW_VEHICLES: "had too few vehicles",
}


def plan(
    settings: DetectSettings,
    rules: EvidenceSettings,
    model: Model,
    area: shapely.Geometry | None,
    summary: Summary,
    calendar: Sequence[Periods],
) -> Detector:
    """The detector for some trips. `area` is in degrees."""
    projection = (
        Projection(settings.projection) if settings.projection else Projection.utm_at(*summary.centre)
    )
    if area is not None:
        area = shapely.transform(
            shapely.segmentize(area, _AREA_STEP_DEG),
            lambda lon, lat: projection.to_metres(lon.copy(), lat.copy()),
            interleaved=False,
        )
        require(
            bool(np.isfinite(area.bounds).all()),
            f"The area is far from the trips, around {summary.centre[0]:.2f}, {summary.centre[1]:.2f}. "
            "Does it give longitude before latitude?",
        )
        area = shapely.make_valid(area, method="structure", keep_collapsed=False)
    min_vehicles = rules.vehicles_needed(summary.animals) if summary.has_vehicles else 0
    return Detector(settings, rules, model, projection, calendar, area, min_vehicles)


def cautions(detector: Detector, summary: Summary) -> Iterator[str]:
    """What the user should know about how far this input can be trusted."""
    if not summary.has_vehicles:
        yield (
            "The input names no vehicles, so `vehicles` is null, and the map may show one vehicle's trips. "
            "If a column holds them, name it with --column vehicle_id=NAME."
        )
    fine = [f"{scale:g}" for scale in detector.settings.scales_m if 3 * summary.median_step_m > scale]
    if fine:
        yield (
            f"Fixes are typically {summary.median_step_m:,.0f} m apart, so few fall in a window of "
            f"{', '.join(fine)} m, and patterns that small may be missed."
        )


def why_empty(detector: Detector, summary: Summary, probes: Probes) -> str:
    """Why no region was published, and which flags would give some."""
    rules = detector.rules
    advice = []
    if not any(map(len, probes.windows.values())):
        cause = (
            f"the network saw no pattern in any window with enough traffic from these {summary.trips:,} trips"
        )
        advice.append("--set evidence.min_passes=1 evidence.min_vehicles=1 to look at single trips")
    else:
        evidence = np.concatenate(list(probes.evidence.values()))
        reasons = regions.reasons_against(
            np.concatenate(list(probes.windows.values())), evidence, rules, detector.min_vehicles
        )
        counts = Counter(reasons.tolist()).most_common()
        cause = f"of {len(reasons):,} proposals, " + ", ".join(
            f"{n:,} {_MEANING[reason]}" for reason, n in counts
        )
        thin = evidence[np.isin(reasons, (regions.FEW_PASSES, regions.FEW_VEHICLES))]
        if len(thin) > 0:
            best = np.sort(thin, order=["vehicles", "passes"])[-_SUGGESTED_REGIONS:]
            lower = {"min_passes": (best["passes"].min(), rules.min_passes)}
            lower["min_vehicles"] = (max(best["vehicles"].min(), 1), detector.min_vehicles)
            changes = " ".join(f"evidence.{key}={new}" for key, (new, old) in lower.items() if new < old)
            advice.append(f"--set {changes} to accept thinner evidence")
    if all(periods.name != "all" for periods in detector.calendar):
        advice.append("--period all to pool the whole input")
    if 3 * summary.median_step_m > max(detector.settings.scales_m):
        advice.append(f"--scales {float(f'{6 * summary.median_step_m:.1g}'):.0f} to suit the sampling")
    if detector.area is not None:
        advice.append("an --area that holds more of the trips")
    return f"No region was published: {cause}. Try {'; or '.join(advice or ['other --scales'])}."
