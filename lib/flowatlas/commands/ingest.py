"""Read and clean raw GPS once, and store its trips by day for the other jobs."""

import argparse

from flowatlas.commands.flags import add_settings_flags, settings_from
from flowatlas.commands.input_flags import add_input_flags
from flowatlas.errors import require
lazy from flowatlas.spark.ingest import ingest
lazy from flowatlas.spark.session import spark_session
lazy from flowatlas.trips.sources import find_files

EXAMPLE = "flowatlas ingest --input 'gps/*.csv.gz' --output out/city"


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `ingest`."""
    add_input_flags(parser)
    parser.add_argument("--output", metavar="DIR", required=True, help="the folder that gets trips/")
    parser.add_argument(
        "--replace", action="store_true", help="discard the stored trips of the days from --from to --to"
    )
    add_settings_flags(parser)


def run(flags: argparse.Namespace) -> None:
    """Run the job."""
    settings = settings_from(flags)
    require(
        not flags.replace or bool(settings.read.from_date and settings.read.to_date),
        "--replace needs --from and --to, which name the days to replace.",
    )
    find_files(flags.input, settings.read.format)
    with spark_session("ingest") as spark:
        ingest(spark, flags.input, flags.output, settings, flags.replace)
