"""What OpenStreetMap's tags allow a vehicle to do."""

from collections.abc import Mapping

type Tags = Mapping[str, str]

_MAIN_ROADS = ("motorway", "trunk", "primary", "secondary", "tertiary")
_OPEN = {*_MAIN_ROADS, *(f"{kind}_link" for kind in _MAIN_ROADS)}
_OPEN |= {"unclassified", "residential", "living_street", "service", "road"}
# These are driven only where a tag lets the vehicle in.
_CLOSED = {"pedestrian", "track", "busway", "bus_guideway"}
HIGHWAYS = _OPEN | _CLOSED

# From the most specific name for each vehicle to the least.
MODES = {
    "car": ("motorcar", "motor_vehicle", "vehicle"),
    "taxi": ("taxi", "psv", "motorcar", "motor_vehicle", "vehicle"),
    "bus": ("bus", "psv", "motor_vehicle", "vehicle"),
}
_BARRED = {"no", "private", "agricultural", "forestry", "emergency", "military", "psv", "bus", "taxi"}

# Whether traffic may go with the line, and against it. Road layers exported from OSM use the same words.
ONE_WAY = {
    **dict.fromkeys(("yes", "true", "1"), (True, False)),
    **dict.fromkeys(("-1", "reverse"), (False, True)),
    **dict.fromkeys(("no", "false", "0", "reversible", "alternating"), (True, True)),
}


def directions(tags: Tags, vehicle: str) -> tuple[bool, bool]:
    """Whether `vehicle` may drive a way forward, and backward. The most specific tag decides.

    What is allowed only at some times counts as allowed: the trip itself shows what was driven.
    """
    modes = MODES[vehicle]
    if tags.get("highway") not in HIGHWAYS:
        return False, False
    if tags.get("area") == "yes" or (tags.get("service") == "emergency_access" and "access" not in tags):
        return False, False
    ring = tags.get("junction") in ("roundabout", "circular")
    implied = "yes" if ring or tags["highway"] == "motorway" else "no"
    one_way = _first(
        tags, [*(key for mode in modes for key in (f"oneway:{mode}", f"{mode}:oneway")), "oneway"]
    )
    flow = ONE_WAY.get(one_way or implied, ONE_WAY[implied])
    contraflow = vehicle == "bus" and any(tags.get(key) == "opposite_lane" for key in _BUS_LANES)
    if "oneway:conditional" in tags or contraflow:
        flow = True, True
    return _may_drive(tags, modes, "forward", flow[0]), _may_drive(tags, modes, "backward", flow[1])


_BUS_LANES = ("busway", "busway:left", "busway:right")


def _may_drive(tags: Tags, modes: tuple[str, ...], direction: str, with_flow: bool) -> bool:
    open_by_default = tags["highway"] in _OPEN
    for mode in (*modes, "access"):
        if value := tags.get(f"{mode}:{direction}"):
            return _admits(value, modes) and (with_flow or mode != "access")
        if value := tags.get(mode):
            at_times = tags.get(f"{mode}:conditional", "no").partition("@")[0]
            admitted = _admits(value, modes) or _admits(at_times, modes)
            return with_flow and admitted and (open_by_default or mode != "access")
    return with_flow and (open_by_default or ("bus" in modes and tags["highway"].startswith("bus")))


def _admits(value: str, modes: tuple[str, ...]) -> bool:
    return any(word in modes or word not in _BARRED for word in value.replace(" ", "").split(";"))


def restriction_kind(tags: Tags, vehicle: str) -> str | None:
    """The value of a turn restriction, such as `no_left_turn`, if it binds `vehicle` at all times."""
    modes = MODES[vehicle]
    exempt = not set(modes).isdisjoint(tags.get("except", "").replace(" ", "").split(";"))
    timed = any(key in tags for key in ("restriction:conditional", "hour_on", "day_on", "time"))
    other_vehicle = tags.get("type", "").partition(":")[2] not in ("", *modes)
    kind = _first(tags, [*(f"restriction:{mode}" for mode in modes), "restriction"])
    return (
        kind
        if kind and kind.startswith(("no_", "only_")) and not (exempt or timed or other_vehicle)
        else None
    )


def _first(tags: Tags, keys: list[str]) -> str | None:
    return next((tags[key] for key in keys if key in tags), None)
