"""Show, without Spark, how GPS files will be read and what would be dropped."""

import argparse

from flowatlas.commands.flags import add_settings_flags, settings_from
from flowatlas.commands.input_flags import add_input_flags
lazy from flowatlas.trips.preview import preview

EXAMPLE = "flowatlas inspect --input fixes.csv.gz --crs EPSG:32616"


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `inspect`."""
    add_input_flags(parser)
    add_settings_flags(parser)


def run(flags: argparse.Namespace) -> None:
    """Print each finding as it is made, so that those before a refusal help to explain it."""
    settings = settings_from(flags)
    for label, text in preview(flags.input, settings.read, settings.clean):
        print(f"{label:<10}", text.replace("\n", "\n" + " " * 11), flush=True)
