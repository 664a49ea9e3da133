"""How one source is read: its columns, its coordinate system and its clock."""

import re
import zlib
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa

from flowatlas.errors import require
from flowatlas.trips import columns, datums
from flowatlas.trips.formats import FORMATS, format_named
from flowatlas.trips.settings import ReadSettings
from flowatlas.trips.source import Source
from flowatlas.trips.sources import name_parts


@dataclass(frozen=True)
class Layout:
    """All that turning a source's rows into fixes needs to know."""

    path: str
    name: str  # of a track that has no id
    fingerprint: int  # of its name and first row, which tell it from other files wherever it is moved
    roles: dict[str, str]  # the column of each role
    constants: dict[str, str]  # columns whose one value stands in the path
    lines: bool  # whether each row is a whole trip
    crs: str | None
    in_utc: bool  # whether times with no offset are UTC
    interval_s: float | None

    @property
    def stored_columns(self) -> list[str]:
        """The columns to ask the source for."""
        return [name for name in dict.fromkeys(self.roles.values()) if name not in self.constants]

    def described(self) -> str:
        """The roles, in words."""
        return ", ".join(f"{role}={name}" for role, name in self.roles.items() if role != "part")


def layout_of(source: Source, read: ReadSettings) -> Layout:
    """Work out a source's layout from its first rows, its path and the settings."""
    published, sample = format_named(read.format), source.sample
    # Spark's `partitionBy` keeps a column in the names of the folders.
    constants = {key: unquote(value) for key, value in re.findall(r"/([^/=]+)=([^/]+)(?=/)", source.path)}
    if published.files and (vehicle := re.search(published.files, source.path)):
        constants["vehicle_id"] = vehicle[1] or ""
    constants = {key: value for key, value in constants.items() if key not in sample.column_names}
    for key, value in constants.items():
        sample = sample.append_column(key, pa.repeat(value, len(sample)))

    chosen = read.columns
    if source.geometry and f"{source.geometry}.x" in sample.column_names:  # GeoArrow's points
        chosen = {"lon": f"{source.geometry}.x", "lat": f"{source.geometry}.y"} | chosen
    roles = columns.choose_columns(sample, chosen, source.geometry, source.path)
    if "part of file" in sample.column_names:
        roles["part"] = "part of file"
    lines = columns.holds_lines(sample, roles)
    is_porto = columns.plain(roles.get("geometry", "")) == "polyline" and "CALLTYPE" in (
        columns.plain(name).upper() for name in sample.column_names
    )
    own_crs = source.crs if (roles.get("geometry") or roles["lon"]).startswith(str(source.geometry)) else None
    if read.crs and own_crs and not datums.is_chinese(read.crs):
        require(
            datums.name_of(read.crs) == datums.name_of(own_crs),
            f"{source.path} says that it is in {datums.name_of(own_crs)}, not {read.crs}. Leave out --crs.",
        )
    name = name_parts(source.path)[0].removeprefix("the ")
    return Layout(
        path=source.path,
        name=name,
        fingerprint=zlib.crc32(
            f"{name}{[sample[column][:1].to_pylist() for column in roles.values()]}".encode()
        ),
        roles=roles,
        constants=constants,
        lines=lines,
        crs=read.crs or own_crs or published.crs,
        in_utc=not read.input_timezone and (source.in_utc or columns.are_in_utc(roles)),
        interval_s=read.interval_s or (FORMATS["porto"] if is_porto else published).interval_s,
    )
