"""From the paths that a user gives to the files that are read."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from pyarrow import fs

from flowatlas import files
from flowatlas.errors import UserError, require
from flowatlas.trips.formats import format_named

COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}

# Hadoop's part files and DiDi's days have no extension.
_EXTENSIONS = {
    "",
    "csv",
    "tsv",
    "txt",
    "parquet",
    "geoparquet",
    "pq",
    "jsonl",
    "ndjson",
    "json",
    "gpx",
    "plt",
}
_NOT_DATA = re.compile(r"(?i)(^|/)[._]|(^|/)(readme|licen[cs]e)[^/]*$")


def find_files(inputs: Sequence[str | Path], format: str | None = None) -> dict[str, int]:
    """The location and size in bytes of each file to read, once each and in order.

    A file that is named is always read. Folders and globs pass over hidden and empty files, and
    folders over other kinds of file too. An output folder stands for its `trips` table.
    """
    require(len(inputs) > 0, "Give at least one input.")
    found: dict[str, int] = {}
    for given in inputs:
        try:
            found |= _files_at(files.absolute(given), format)
        except OSError as error:
            raise UserError(f"Cannot read {given}: {error}") from error
    filled = {path: size for path, size in sorted(found.items()) if size}
    require(bool(filled), f"The input is empty: {next(iter(found))} has no content.")
    return filled


def name_parts(path: str) -> tuple[str, str, str | None]:
    """The stem, the extension in lower case and the compression of a file."""
    name = Path(path)
    compression = COMPRESSIONS.get(name.suffix[1:].lower())
    name = name.with_suffix("") if compression else name
    return name.stem, name.suffix[1:].lower(), compression


def _files_at(location: str, format: str | None) -> dict[str, int]:
    location = location if "://" in location else _normalised(location)
    info = files.info(location)
    if info.type == fs.FileType.File:
        return {location: info.size}
    if info.type == fs.FileType.Directory:
        is_output = files.exists(f"{location}/flowatlas.json") and files.exists(f"{location}/trips")
        root = f"{location}/trips" if is_output else location
        found = {path: size for path, size in _visible(root).items() if _is_data(path, format)}
        kinds = f"{format} files" if format_named(format).files else "CSV, Parquet, JSON Lines or GPX files"
        require(bool(found), f"{location} holds no {kinds}. Name other files with a glob, as in 'DIR/*.dat'.")
        return found
    magic = re.search(r"[*?\[]", location)
    if magic is None:
        raise UserError(f"No such file or folder: {location}")
    itself, inside = (
        re.compile(glob.translate(location + tail, recursive=True, include_hidden=True))
        for tail in ("", "/**")
    )
    found = {
        path: size
        for path, size in _visible(location[: magic.start()].rpartition("/")[0] or "/").items()
        if (itself.match(path) and re.search(format_named(format).files, path))
        or (inside.match(path) and _is_data(path, format))
    }
    require(bool(found), f"No file matches {location}")
    return found


def _normalised(location: str) -> str:
    """One spelling for each local file, so that none is read twice."""
    return str(Path(location).resolve()) if ".." in Path(location).parts else location


def _visible(root: str) -> dict[str, int]:
    return {path: size for path, size in files.walk(root).items() if not _NOT_DATA.search(path[len(root) :])}


def _is_data(path: str, format: str | None) -> bool:
    pattern = format_named(format).files
    return bool(re.search(pattern, path)) if pattern else name_parts(path)[1] in _EXTENSIONS
