"""Simulate a city: GPS fixes, roads, and the truth behind them."""

import argparse
import dataclasses
import datetime as dt

from flowatlas.trips.city.settings import Simulation
lazy from flowatlas import files
lazy from flowatlas.trips.city.api import write_city

EXAMPLE = "flowatlas simulate --output out/city --trips 5000 --days 7"


def date(text: str) -> dt.date:
    """Read YYYY-MM-DD. The parser names this function when the text is not a date."""
    return dt.date.fromisoformat(text)


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the output, and a flag for each field of `Simulation`."""
    parser.add_argument("--output", metavar="DIR", required=True, help="gets fixes/, roads.csv and truth/")
    for flag, field, kind, metavar, meaning in (
        ("--trips", "trips", int, "N", "trips on each day"),
        ("--days", "days", int, "N", "days to simulate"),
        ("--start", "start", date, "YYYY-MM-DD", "the first day"),
        ("--seed", "seed", int, "N", "decides the streets and the traffic"),
        ("--interval", "interval_s", int, "S", "seconds between fixes"),
        ("--noise", "noise_m", float, "M", "GPS error along each axis, in metres"),
    ):
        default = getattr(Simulation, field)
        parser.add_argument(
            flag,
            dest=field,
            type=kind,
            metavar=metavar,
            default=default,
            help=f"{meaning} (default: {default})",
        )
    parser.add_argument(
        "--format", choices=["parquet", "csv"], default="parquet", help="of the fixes (default: %(default)s)"
    )


def run(flags: argparse.Namespace) -> None:
    """Write the city."""
    simulation = Simulation(
        **{field.name: getattr(flags, field.name) for field in dataclasses.fields(Simulation)}
    )
    output = files.absolute(flags.output)
    count = write_city(output, simulation, flags.format)
    print(f"Wrote {count:,} fixes of {simulation.trips * simulation.days:,} trips to {output}/fixes")
