"""Which column plays which role."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from flowatlas.errors import UserError

# In lower case with only letters and digits, the surest name first.
_USUAL = {
    "trip_id": "tripid tripno trajectoryid trajid trackid trackfid orderid journeyid rideid trip tid",
    "vehicle_id": (
        "vehicleid taxiid mmsi individuallocalidentifier individualid taglocalidentifier driverid cabid "
        "carid busid truckid bikeid vesselid shipid animalid deviceid userid unitid trackerid tagid "
        "vehicleref vehiclenum vehiclenumber vehicleno taxino imei icao24 vehicle taxi driver cab car bus "
        "vessel individual animal device user uid plate licenseplate"
    ),
    "time": (
        "timestamp basedatetime datetime time timestamps times gpstime gpstimestamp gpsdatetime fixtime "
        "recordedat recordedattime trackedat eventtime positiontime unixtime unixtimestamp unixseconds "
        "epoch epochtime timeofday ts t stime starttime start date"
    ),
    "date": "date gpsdate day",
    "lon": "lon longitude lng long locationlong gpslongitude gpslon gpslng positionlongitude x easting",
    "lat": "lat latitude locationlat gpslatitude gpslat positionlatitude y northing",
    "geometry": "geometry geom polyline wkt wkb thegeom coordinates point linestring location position",
    "north_south": "ns",  # some loggers write degrees with no sign, and the hemisphere beside them
    "east_west": "ew",
    "occupied": "occupied isoccupied occupancy occupancystatus openstatus haspassenger hired",
}
# Words that may stand beside a name without changing its role, as in `timestamp_ms` or `Latitude (deg)`.
_UNITS = re.compile(r"\(.*\)|\[.*\]|\b(utc|gmt|local|deg|degrees|dd|wgs84|s|ms|us|ns|sec|seconds|millis|m)\b")
_BARE_IDS = ("id", "objectid")  # of a vehicle, or only of a row
_VAGUE = ("location", "position", "point")
_DATE_ALONE = r"^\s*\w{1,4}[-/.]\w{1,3}[-/.]\d{1,4}\s*$"
_ANIMALS = {
    "individuallocalidentifier",
    "individualid",
    "taglocalidentifier",
    "animalid",
    "individual",
    "animal",
}
_IN_UTC = {"locationlong", "individuallocalidentifier", "mmsi", "basedatetime"}  # Movebank and AIS


def plain(name: str) -> str:
    """A column's name without case, spacing or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def _bare(name: str) -> str:
    return plain(_UNITS.sub("", re.sub(r"[_-]", " ", name.lower())))


def _innermost(name: str) -> str:
    """The last part of a nested name such as `position.lat`."""
    return plain(name.rpartition(".")[2])


def match_roles(names: Iterable[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """The column for each role that has one, by name alone. The user's choices come first."""
    names = list(names)
    roles: dict[str, str] = {}
    for role, wanted in chosen.items():
        same = [name for name in names if name == wanted] or [n for n in names if plain(n) == plain(wanted)]
        if wanted and same:
            roles[role] = same[0]
    free: dict[str, str] = {}
    for spelling in (plain, _bare, _innermost):
        for name in names:
            if name not in roles.values():
                free.setdefault(spelling(name), name)
    for role, usual in _USUAL.items():
        found = [free[key] for key in usual.split() if key in free and free[key] not in roles.values()]
        if found and role not in chosen:
            roles[role] = found[0]
    return roles


def has_position(roles: Mapping[str, str]) -> bool:
    """Whether these roles can place a fix."""
    return "geometry" in roles or {"lon", "lat"} <= roles.keys()


def choose_columns(
    sample: pa.Table, chosen: Mapping[str, str], geometry: str | None, source: str
) -> dict[str, str]:
    """The column for each role, given the first rows and the column that the file calls its geometry."""
    if geometry and not chosen.keys() & {"lon", "lat", "geometry"}:
        chosen = {**chosen, "geometry": geometry}
    roles = match_roles(sample.column_names, chosen)
    by_geometry = "geometry" in roles and (bool(chosen.get("geometry")) or not {"lon", "lat"} <= roles.keys())
    for role in ("lon", "lat") if by_geometry else ("geometry",):
        roles.pop(role, None)
    if "time" not in roles or not _is_time_of_day(sample[roles["time"]]):
        roles.pop("date", None)
    if fault := _fault(sample, roles, chosen):
        raise UserError(
            f"{source} has {fault[0]}. Its columns are {', '.join(sample.column_names)}. {fault[1]}"
        )

    free = (name for name in sample.column_names if name not in roles.values())
    bare_id = next((name for name in free if plain(name.removeprefix("properties.")) in _BARE_IDS), None)
    role = "trip_id" if holds_lines(sample, roles) else "vehicle_id"
    is_open = role not in roles and role not in chosen
    if bare_id and is_open and (role == "trip_id" or not _numbers_rows(sample, bare_id, roles)):
        roles[role] = bare_id
    return roles


def _fault(sample: pa.Table, roles: Mapping[str, str], chosen: Mapping[str, str]) -> tuple[str, str] | None:
    """What keeps these columns from giving fixes, and how to put it right."""
    for role, wanted in chosen.items():
        if wanted and plain(wanted) not in map(plain, sample.column_names):
            return f"no column {wanted} for {role}", "Name one of them."
    if not has_position(roles):
        missing = [role for role in ("lon", "lat") if role not in roles]
        flags = " ".join(f"--column {role}=NAME" for role in missing)
        return f"no column for {' or '.join(missing)}", f"Name it with {flags}."
    name = roles.get("geometry", "")
    is_vague = "geometry" not in chosen and plain(name) in _VAGUE
    if is_vague and (pa.types.is_nested(sample[name].type) or _all_match(sample[name], r"^\s*\[")):
        advice = f"If it is the longitude, add --column geometry={name}."
        return f"pairs in column {name} that may have either coordinate first", advice
    if "time" not in roles:
        has_own_times = bool(name) and holds_lines(sample, roles)
        return None if has_own_times else ("no column for time", "Name it with --column time=NAME.")
    if "date" not in roles and _all_match(sample[roles["time"]], _DATE_ALONE):
        ids = [other for other in sample.column_names if other in roles.values() or plain(other) in _BARE_IDS]
        keys = [other for other in ids if other not in (name, roles.get("lon"), roles.get("lat"))]
        if 2 * len(sample.group_by(keys).aggregate([])) <= len(sample):  # one fix a day is fine
            advice = "Name both with --column date=NAME time=NAME."
            return f"dates but no time of day in column {roles['time']}", advice
    return None


def holds_lines(sample: pa.Table, roles: Mapping[str, str]) -> bool:
    """Whether each row is a whole trip."""
    column = sample[roles.get("geometry") or roles["lon"]]
    values = column.drop_null()[:20].to_pylist()
    return any(_is_line(value, "geometry" in roles) for value in values)


def _is_line(value: object, is_geometry: bool) -> bool:
    if isinstance(value, list):
        return not is_geometry or not value or isinstance(value[0], list | dict)
    if isinstance(value, str) and re.fullmatch(r"0[01][0-9A-Fa-f]{16,}", value):
        value = bytes.fromhex(value[:10])
    if isinstance(value, bytes) and len(value) >= 5:  # WKB: the byte order, then the type with its flags
        return int.from_bytes(value[1:5], "little" if value[0] else "big") % 0x10000 % 1000 == 2
    pattern = r"(?i)\s*(\[\s*[\[\]]|\[\s*[^\s,]+ +[^\s,]|.*linestring)" if is_geometry else r"\s*\["
    return isinstance(value, str) and bool(re.match(pattern, value))


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    """Whether nearly all of a column, as text, matches. A few broken rows do not decide."""
    if pa.types.is_nested(column.type):
        return False
    return (pc.mean(pc.match_substring_regex(column.cast(pa.string()), pattern)).as_py() or 0) > 0.5


def _is_time_of_day(column: pa.ChunkedArray) -> bool:
    return pa.types.is_duration(column.type) or _all_match(column, r"^\s*(\d\d?:\d\d|\d{1,6}\s*$)")


def _numbers_rows(sample: pa.Table, name: str, roles: Mapping[str, str]) -> bool:
    """Whether a column called `id` tells rows apart, rather than vehicles."""
    ids = sample[name].to_pylist()
    if len(set(ids)) < len(ids):
        return False
    # The first rows of a large fleet all differ too, but then many share a time.
    in_order = ids == sorted(ids, key=lambda value: (len(str(value)), str(value)))
    return "trip_id" in roles or (in_order and 2 * len(sample[roles["time"]].unique()) > len(ids))


def are_animals(roles: Mapping[str, str]) -> bool:
    """Whether the ids are those of animals."""
    return plain(roles.get("vehicle_id", "")) in _ANIMALS


def are_in_utc(roles: Mapping[str, str]) -> bool:
    """Whether the columns' names say that times with no offset are UTC."""
    time = plain(roles.get("time", ""))
    published = any(plain(name) in _IN_UTC for name in roles.values()) and "local" not in time
    return published or "utc" in time or "gmt" in time
