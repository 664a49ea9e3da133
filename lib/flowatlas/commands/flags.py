"""Flags that several verbs share."""

import argparse
from typing import Any

from flowatlas.settings import Settings, load_settings


def pair(text: str) -> tuple[str, str]:
    """Read `KEY=VALUE`."""
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return key.strip(), value.strip()


def add_settings_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--config` and `--set`."""
    parser.add_argument("--config", metavar="FILE", help="settings in TOML")
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=pair,
        nargs="+",
        action="extend",
        default=[],
        help="change one setting, such as detect.tile_cells=64",
    )


def add_period_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--period`."""
    parser.add_argument(
        "--period",
        dest="period.names",
        metavar="P",
        nargs="+",
        action="extend",
        help="5min, 30min, 1h, day, all, or a name from the settings (default: day 1h)",
    )


def settings_from(flags: argparse.Namespace) -> Settings:
    """The settings of a run: the file, then `--set`, then each flag whose `dest` is a dotted key."""
    own: dict[str, Any] = {
        key: value for key, value in vars(flags).items() if "." in key and value is not None
    }
    return load_settings(flags.config, dict(flags.set), own)
