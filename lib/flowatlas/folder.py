"""What an output folder remembers, so that one night's results line up with the next."""

import json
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


def remember(output: str, **choices: Any) -> None:
    """Record this run's choices beside the earlier ones."""
    facts = recall(output) | choices | {"format_version": tables.FORMAT_VERSION}
    files.write_bytes(f"{output}/{_NAME}", json.dumps(facts, indent=2).encode())
