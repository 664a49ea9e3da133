"""Train TRNet on synthetic scenes, with your own classes if you draw some."""

import argparse

from flowatlas.commands.flags import add_settings_flags, settings_from
lazy from flowatlas import files
lazy from flowatlas.spark import train_trnet

EXAMPLE = "flowatlas train-trnet --classes conf/u_turn.geojson --output out/u-turn-model"


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add this verb's flags."""
    parser.add_argument("--output", metavar="DIR", required=True, help="the model's folder")
    parser.add_argument(
        "--classes",
        "--input",
        dest="trnet.classes",
        metavar="FILE",
        help='GeoJSON lines, drawn in the direction of travel, each with its class in a "pattern" property',
    )
    parser.add_argument("--recipe", dest="trnet.recipe", metavar="NAME", help="streets (default) or paper")
    parser.add_argument(
        "--size", dest="trnet.size", metavar="D", help="cells along a window's side (default: 10)"
    )
    parser.add_argument(
        "--seed", dest="trnet.seed", metavar="N", help="decides the scenes and weights (default: 0)"
    )
    add_settings_flags(parser)


def run(flags: argparse.Namespace) -> None:
    """Train, and print the scores on the held-out scenes."""
    settings, output = settings_from(flags), files.absolute(flags.output)
    record = train_trnet.run(output, settings).record
    scores = ", ".join(f"{name} {value:.2%}" for name, value in record["accuracy"].items())
    print(f"Accuracy on {record['test_samples']:,} held-out samples: {scores}\nModel: {output}")
