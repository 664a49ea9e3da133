"""Match trips to roads: their edges and junctions, and counts of links and turns."""

import argparse

from flowatlas.commands.flags import add_period_flag, add_settings_flags, settings_from
from flowatlas.commands.input_flags import add_input_flags
lazy from flowatlas import files
lazy from flowatlas.spark import match
lazy from flowatlas.trips.sources import find_files

EXAMPLE = "flowatlas match --input 'gps/*.csv' --roads city.osm.pbf --output out/city"


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add this verb's flags."""
    add_input_flags(parser)
    add = parser.add_argument
    add(
        "--roads",
        metavar="FILE",
        required=True,
        help="OpenStreetMap, a line layer, or a CSV of directed edges",
    )
    add("--output", metavar="DIR", required=True, help="gets routes/, links/, turns/ and a report")
    add_period_flag(parser)
    add("--snap", action="store_true", help="also store each fix's place on the road, in snapped/")
    add(
        "--force", action="store_true", help="replace stored routes even with far fewer fixes, or few matches"
    )
    add_settings_flags(parser)


def run(flags: argparse.Namespace) -> None:
    """Run the job, and print where its routes are."""
    settings, output = settings_from(flags), files.absolute(flags.output)
    find_files(flags.input, settings.read.format)
    match.run(flags.input, flags.roads, output, settings, flags.snap, flags.force)
    print(f"Routes: {output}/routes")
