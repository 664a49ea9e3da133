"""All file access: local paths, HDFS and object stores, through `pyarrow.fs`."""

import contextlib
import posixpath
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from flowatlas.errors import UserError


def absolute(location: str | Path) -> str:
    """A spelling of `location` that means the same on every executor."""
    text = str(location)
    return text.rstrip("/") if "://" in text else str(Path(text).expanduser().absolute())


def resolve(location: str | Path) -> tuple[fs.FileSystem, str]:
    """The file system of `location`, and its path there."""
    text = absolute(location)
    if "://" not in text:
        return fs.LocalFileSystem(), text
    scheme, _, rest = text.partition("://")
    authority, slash, path = rest.partition("/")
    try:
        # The path is kept out of the URI, where spaces and `?` would need escaping.
        system, root = fs.FileSystem.from_uri(f"{re.sub('^s3[an]$', 's3', scheme)}://{authority}/")
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"Cannot open {text}: {error}") from error
    return system, root.rstrip("/") + slash + path


def info(location: str | Path) -> fs.FileInfo:
    """The type and size of `location`."""
    system, path = resolve(location)
    return system.get_file_info(path)


def exists(location: str | Path) -> bool:
    """Whether a file or folder lies at `location`."""
    return info(location).type != fs.FileType.NotFound


def walk(folder: str | Path) -> dict[str, int]:
    """The location and size in bytes of each file below `folder`, in order. None if it is missing."""
    system, path = resolve(folder)
    found = system.get_file_info(fs.FileSelector(path, recursive=True, allow_not_found=True))
    base = absolute(folder).rstrip("/")
    return dict(sorted((f"{base}/{posixpath.relpath(f.path, path)}", f.size) for f in found if f.is_file))


def open_input(location: str | Path) -> pa.NativeFile:
    """Open a file for random access."""
    system, path = resolve(location)
    try:
        return system.open_input_file(path)
    except FileNotFoundError:
        raise UserError(f"No such file: {location}") from None
    except OSError as error:
        raise UserError(f"Cannot read {location}: {error}") from error


def read_bytes(location: str | Path) -> bytes:
    """The whole content of a file."""
    with open_input(location) as stream:
        return stream.read()


def make_folder(location: str | Path) -> None:
    """Create a folder and its parents, where they are missing."""
    system, path = resolve(location)
    try:
        system.create_dir(path)
    except OSError as error:
        raise UserError(f"Cannot write to {location}: {error}") from error


@contextlib.contextmanager
def replacing(location: str | Path) -> Iterator[pa.NativeFile]:
    """Write a file that takes the place of `location` whole, or not at all.

    The content goes to a hidden file beside it, which Parquet readers skip, and is then renamed.
    """
    folder, _, name = absolute(location).rpartition("/")
    make_folder(folder)
    system, path = resolve(location)
    hidden = posixpath.join(posixpath.dirname(path), f".{name}.{uuid.uuid4().hex}.tmp")
    try:
        with system.open_output_stream(hidden, compression=None) as stream:
            yield stream
        system.move(hidden, path)
    except BaseException:
        with contextlib.suppress(OSError):
            system.delete_file(hidden)
        raise


def write_bytes(location: str | Path, content: bytes) -> None:
    """Replace a file with `content`."""
    with replacing(location) as stream:
        stream.write(content)


def move(source: str | Path, target: str | Path) -> None:
    """Rename a file within one file system, replacing `target`."""
    make_folder(absolute(target).rpartition("/")[0])
    system, path = resolve(source)
    system.move(path, resolve(target)[1])


def remove(location: str | Path) -> None:
    """Delete a file, or a folder with all that it holds, if it exists."""
    system, path = resolve(location)
    kind = system.get_file_info(path).type
    if kind == fs.FileType.File:
        system.delete_file(path)
    elif kind == fs.FileType.Directory:
        system.delete_dir(path)
