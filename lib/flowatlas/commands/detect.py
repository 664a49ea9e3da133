"""Map the regions where a movement pattern dominates."""

import argparse

from flowatlas.commands.flags import add_period_flag, add_settings_flags, settings_from
from flowatlas.commands.input_flags import add_input_flags
lazy from flowatlas import files
lazy from flowatlas.spark import detect
lazy from flowatlas.trips.sources import find_files

EXAMPLE = "flowatlas detect --input 'gps/*.csv' --output out/city --period day 1h"


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add this verb's flags."""
    add_input_flags(parser)
    parser.add_argument("--output", metavar="DIR", required=True, help="where tables, reports and the map go")
    add_period_flag(parser)
    parser.add_argument(
        "--scales",
        dest="detect.scales_m",
        metavar="M",
        nargs="+",
        action="extend",
        help="window sizes in metres (default: 250 500 1000 2500)",
    )
    parser.add_argument(
        "--model", dest="detect.model", metavar="DIR", help="a model from train-trnet, or a built-in one"
    )
    parser.add_argument("--area", dest="detect.area", metavar="FILE", help="limit the run to these polygons")
    parser.add_argument(
        "--followers",
        metavar="PATTERN_ID",
        nargs="*",
        help="also list the trips that follow these regions, or every region if none is named",
    )
    parser.add_argument("--force", action="store_true", help="replace a stored day even with far fewer fixes")
    add_settings_flags(parser)


def run(flags: argparse.Namespace) -> None:
    """Run the job, and print where its map is."""
    settings = settings_from(flags)
    find_files(flags.input)
    page = detect.run(flags.input, files.absolute(flags.output), settings, flags.followers, flags.force)
    print(f"Map: {page}")
