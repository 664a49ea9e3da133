"""The flags of every verb that reads GPS."""

import argparse
from typing import Any

from flowatlas.commands.flags import pair
from flowatlas.trips.formats import FORMATS
from flowatlas.trips.settings import ROLES


class _Columns(argparse.Action):
    """Gathers `ROLE=NAME` pairs in a mapping."""

    def __call__(
        self, parser: Any, flags: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        setattr(flags, self.dest, (getattr(flags, self.dest) or {}) | dict(values))


def add_input_flags(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """Add `--input`, and the flags that say how to read it."""
    add = parser.add_argument_group("input").add_argument
    add(
        "--input",
        metavar="PATH",
        nargs="+",
        action="extend",
        required=required,
        help="files, folders, globs or a trips table",
    )
    add(
        "--format",
        dest="read.format",
        metavar="NAME",
        type=str.lower,
        help=f"a published layout: {', '.join(FORMATS)}",
    )
    add(
        "--column",
        dest="read.columns",
        metavar="ROLE=NAME",
        type=pair,
        nargs="+",
        action=_Columns,
        help=f"a column with an unusual name; the roles are {', '.join(ROLES)}",
    )
    add("--crs", dest="read.crs", metavar="CRS", help="of the input: an EPSG code, GCJ-02 or BD-09")
    add(
        "--timezone",
        dest="read.timezone",
        metavar="ZONE",
        help="of days and periods (default: where the data lies)",
    )
    add(
        "--input-timezone",
        dest="read.input_timezone",
        metavar="ZONE",
        help="of times that have no offset (default: the format's own, else --timezone)",
    )
    add("--from", dest="read.from_date", metavar="DATE", help="the first local day")
    add("--to", dest="read.to_date", metavar="DATE", help="the last local day")
