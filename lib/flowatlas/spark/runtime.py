"""What Spark needs outside Python: a Java that it supports, and the Sedona jar."""

import importlib.resources
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from flowatlas.errors import UserError, require

SEDONA_PACKAGE = "org.apache.sedona:sedona-spark-shaded-4.1_2.13:1.9.1"
DRIVER_MEMORY = "2g"
# On Java 25, Spark 4.1 starts, and then fails in Arrow UDFs and Parquet writes.
JAVA_VERSIONS = (17, 21)
JAVA_ADVICE = (
    "Spark 4.1 needs Java 17 or 21. Install one (apt-get install openjdk-17-jre-headless, or "
    "brew install openjdk@21), set JAVA_HOME to it if it lies somewhere unusual, and run flowatlas setup."
)

_JAVA_FOLDERS = (
    "usr/lib/jvm/*",
    "Library/Java/JavaVirtualMachines/*/Contents/Home",
    "opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "opt/java/*",
)


def find_java(root: Path = Path("/")) -> Path:
    """The home of a supported Java: JAVA_HOME's, the one on PATH, or one in a usual folder below `root`."""
    for home in _java_homes(root):
        release = home / "release"
        version = release.is_file() and re.search(r'JAVA_VERSION="(\d+)', release.read_text())
        if version and int(version[1]) in JAVA_VERSIONS and (home / "bin/java").exists():
            return home
    raise UserError(f"No suitable Java was found. {JAVA_ADVICE}")


def _java_homes(root: Path) -> Iterator[Path]:
    if home := os.environ.get("JAVA_HOME"):
        yield Path(home)
    if program := shutil.which("java"):
        yield Path(program).resolve().parents[1]
    for pattern in _JAVA_FOLDERS:
        yield from sorted(root.glob(pattern))


def _spark_home() -> Path:
    return Path(str(importlib.resources.files("pyspark")))


def has_sedona_jar() -> bool:
    """Whether the installed pyspark has Sedona on its classpath."""
    return (_spark_home() / "jars" / _jar_name()).exists()


def _jar_name() -> str:
    return "{1}-{2}.jar".format(*SEDONA_PACKAGE.split(":"))


def set_up() -> Path:
    """Make the installed pyspark's `spark-submit` work with no flag or variable. Returns the Java home."""
    java = find_java()
    conf = _spark_home() / "conf"
    conf.mkdir(exist_ok=True)
    _set_line(conf / "spark-env.sh", "export JAVA_HOME=", shlex.quote(str(java)))
    _set_line(conf / "spark-defaults.conf", "spark.driver.memory ", DRIVER_MEMORY, replace=False)
    if not (conf / "log4j2.properties").exists():
        shutil.copy(Path(__file__).with_name("log4j2.properties"), conf)
    if not has_sedona_jar():
        _fetch_sedona()
    return java


def _set_line(file: Path, start: str, value: str, replace: bool = True) -> None:
    """Give `file` a line that begins with `start`, and keep its other lines."""
    lines = file.read_text().splitlines() if file.exists() else []
    others = [line for line in lines if not line.startswith(start)]
    if replace or others == lines:
        file.write_text("\n".join([*others, start + value, ""]))


def _fetch_sedona() -> None:
    """Let Spark's own resolver download the jar, so that its mirror and proxy settings hold."""
    with tempfile.TemporaryDirectory() as scratch:
        nothing = Path(scratch, "nothing.py")
        nothing.touch()
        submit = [str(_spark_home() / "bin/spark-submit"), "--packages", SEDONA_PACKAGE]
        done = subprocess.run(
            [*submit, "--conf", f"spark.jars.ivy={scratch}", nothing],
            env=os.environ | {"SPARK_HOME": str(_spark_home()), "PYSPARK_PYTHON": sys.executable},
            capture_output=True,
            text=True,
        )
        target = _spark_home() / "jars" / _jar_name()
        jar = next(Path(scratch, "jars").glob(f"*{_jar_name()}"), None)
        require(
            jar is not None,
            f"Could not download {SEDONA_PACKAGE}. Fetch that jar by other means and save it as {target}. "
            f"Spark said: {done.stderr[-600:]}",
        )
        shutil.move(str(jar), target)
