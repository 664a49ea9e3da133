"""What an output folder remembers, so that one night's results line up with the next."""

import datetime as dt
import json
from collections.abc import Callable, Sequence
from typing import Any

from flowatlas import files, tables
from flowatlas.errors import require

_NAME = "flowatlas.json"


def recall(output: str) -> dict[str, Any]:
    """The choices that earlier runs made in this folder, such as `timezone` and `projection`."""
    path = f"{output}/{_NAME}"
    return tables.check_version(json.loads(files.read_bytes(path)), path) if files.exists(path) else {}


def settle(output: str, name: str, asked: Any) -> Any:
    """The remembered choice called `name`, else the one `asked` for, else None. A clash is refused."""
    known = recall(output).get(name)
    require(
        known is None or asked is None or known == asked,
        f"{output} holds results with {name} {known}, and this run asks for {asked}. "
        f"Use another --output, or the same {name}.",
    )
    return asked if known is None else known


def fuller_days(
    output: str, table: str, names: Sequence[str], fixes: dict[dt.date, int], warn: Callable[[str], None]
) -> list[dt.date]:
    """The dates whose stored files of these names rest on over twice the fixes that this run has.

    Such a date is usually the tail of another night's trips, or a file that came late. It is left alone.
    """
    fuller = []
    for date, count in fixes.items():
        paths = filter(files.exists, (tables.location(output, table, date, name) for name in names))
        stored = max(((tables.stamp(path) or {}).get("fixes", 0) for path in paths), default=0)
        if stored > 2 * count:
            fuller.append(date)
            message = f"{date} stays as stored: it rests on {stored:,} fixes, and this input has {count:,}."
            require(
                len(fuller) < len(fixes), f"{message} Give the whole day's files, or --force to replace it."
            )
            warn(f"{message} --force replaces it.")
        elif stored > count:
            warn(f"The stored {date} rested on {stored:,} fixes. This run replaces it with {count:,}.")
    return fuller


def remember(output: str, **choices: Any) -> None:
    """Record this run's choices beside the earlier ones."""
    facts = recall(output) | choices | {"format_version": tables.FORMAT_VERSION}
    files.write_bytes(f"{output}/{_NAME}", json.dumps(facts, indent=2).encode())
