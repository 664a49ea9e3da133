"""The record of one run: what it tells the user as it goes, and the JSON that it leaves behind."""

import contextlib
import dataclasses
import datetime as dt
import json
import platform
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from flowatlas import files, tables
from flowatlas.settings import Settings

_LIBRARIES = ("flowatlas", "pyspark", "apache-sedona", "torch", "numba", "pyarrow")


def say(message: str) -> None:
    """Tell the user something, on standard error, which leaves standard output to results."""
    print(message, file=sys.stderr, flush=True)


class Report:
    """Collects a run's facts, warnings and seconds by stage."""

    def __init__(self, job: str, settings: Settings) -> None:
        self.job = job
        self.started = dt.datetime.now(dt.UTC)
        self.facts: dict[str, Any] = {"settings": dataclasses.asdict(settings)}
        self.seconds: dict[str, float] = {}
        self.warnings: list[str] = []

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Announce and time one stage."""
        say(f"{name.capitalize()} ...")
        start = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0.0) + time.perf_counter() - start, 2)

    def warn(self, message: str) -> None:
        """Print a warning, and keep it for the report."""
        self.warnings.append(message)
        say(f"Warning: {message}")

    def write(self, output: str) -> str:
        """Store the report under `reports/`, and return its location."""
        content = {
            "format_version": tables.FORMAT_VERSION,
            "job": self.job,
            "started": self.started.isoformat(),
            "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
            **self.facts,
            "warnings": self.warnings,
            "seconds": self.seconds,
        }
        path = f"{output}/reports/{self.job}-{self.started:%Y%m%dT%H%M%S.%f}Z.json"
        files.write_bytes(path, json.dumps(content, indent=2, default=str).encode())
        return path
