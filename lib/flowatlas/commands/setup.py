"""Prepare this environment's spark-submit: find Java, fetch the Sedona jar, set local defaults."""

import argparse

lazy from flowatlas.spark import runtime

EXAMPLE = "flowatlas setup"


def add_flags(parser: argparse.ArgumentParser) -> None:
    """This verb has no flags."""


def run(flags: argparse.Namespace) -> None:
    """Set up the installed pyspark."""
    print(f"Spark is ready, with the Java in {runtime.set_up()}")
