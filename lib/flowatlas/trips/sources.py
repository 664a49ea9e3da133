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
_EXTENSIONS = {""} | {"csv", "tsv", "txt", "plt", "parquet", "geoparquet", "jsonl", "ndjson", "json", "gpx"}
_NOT_DATA = re.compile(r"(?i)(^|/)[._]|(^|/)(readme|licen[cs]e)[^/]*$")


def find_files(
    inputs: Sequence[str | Path], format: str | None = None, passed_over: set[str] | None = None
) -> dict[str, int]:
    """The location and size in bytes of each file to read, once each and in order.

    A file that is named is always read. Folders and globs leave out hidden and empty files, and folders
    other kinds of file too, which are added to `passed_over`. An output folder stands for its `trips` table.
    """
    require(len(inputs) > 0, "Give at least one input.")
    found: dict[str, int] = {}
    others = set() if passed_over is None else passed_over
    for given in inputs:
        try:
            found |= _files_at(_one_spelling(given), format, others)
        except OSError as error:
            raise UserError(f"Cannot read {given}: {error}") from error
    others.difference_update(found)
    filled = {path: size for path, size in sorted(found.items()) if size}
    require(bool(filled), f"The input is empty: {next(iter(found))} has no content.")
    return filled


def name_parts(path: str) -> tuple[str, str, str | None]:
    """The stem, the extension in lower case and the compression of a file."""
    name = Path(path)
    compression = COMPRESSIONS.get(name.suffix[1:].lower())
    name = name.with_suffix("") if compression else name
    return name.stem, name.suffix[1:].lower(), compression


def _files_at(location: str, format: str | None, passed_over: set[str]) -> dict[str, int]:
    info = files.info(location)
    if info.type == fs.FileType.File:
        return {location: info.size}
    named: dict[str, int] = {}
    if info.type == fs.FileType.Directory:
        is_output = files.exists(f"{location}/flowatlas.json") and files.exists(f"{location}/trips")
        in_folders = _visible(f"{location}/trips" if is_output else location)
        missing = f"{location} holds no {format or 'CSV, Parquet, JSON Lines or GPX'} files. "
        missing += "Name files of other extensions with a glob, as in 'DIR/*.dat'."
    else:
        require(glob.has_magic(location), f"No such file or folder: {location}")
        named, in_folders = _matches(location)
        missing = f"No file matches {location}"
    published = format_named(format).files
    found = {path: size for path, size in named.items() if re.search(published, path)}
    found |= {path: size for path, size in in_folders.items() if _is_data(path, published)}
    require(bool(found), missing)
    passed_over.update(() if published else in_folders)
    return found


def _matches(pattern: str) -> tuple[dict[str, int], dict[str, int]]:
    """The files that a glob names, and those in the folders that it names."""
    root = pattern.rpartition("/")[0]
    while glob.has_magic(root) and not files.exists(root):  # a real folder's brackets are not a pattern
        root = root.rpartition("/")[0]
    pattern, below = glob.escape(root) + pattern[len(root) :], _visible(root or "/")
    itself, inside = (
        re.compile(glob.translate(pattern + tail, recursive=True, include_hidden=True))
        for tail in ("", "/**")
    )
    return (
        {path: size for path, size in below.items() if itself.match(path)},
        {path: size for path, size in below.items() if inside.match(path)},
    )


def _one_spelling(given: str | Path) -> str:
    """An absolute location with no `..` in it, so that no file is read twice."""
    location = files.absolute(given)
    return str(Path(location).resolve()) if "://" not in location and "/../" in f"{location}/" else location


def _visible(root: str) -> dict[str, int]:
    return {path: size for path, size in files.walk(root).items() if not _NOT_DATA.search(path[len(root) :])}


def _is_data(path: str, published: str) -> bool:
    return bool(re.search(published, path)) if published else name_parts(path)[1] in _EXTENSIONS
