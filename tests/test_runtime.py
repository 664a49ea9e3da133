import subprocess
import sys

import numpy as np
import pyproj
import pytest

from flowatlas import files
from flowatlas.errors import UserError
from flowatlas.spark.runtime import find_java
from flowatlas.trips.projection import Projection


def install_java(home, version):
    (home / "bin").mkdir(parents=True)
    (home / "bin/java").touch()
    (home / "release").write_text(f'JAVA_VERSION="{version}"\n')
    return home


def test_a_supported_java_is_found_or_the_fix_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("JAVA_HOME", str(install_java(tmp_path / "new", "25.0.3")))
    with pytest.raises(UserError, match=r"needs Java 17 or 21\. Install one"):
        find_java(tmp_path)
    supported = install_java(tmp_path / "usr/lib/jvm/older", "21.0.1")
    assert find_java(tmp_path) == supported


def test_a_mistake_in_the_flags_loads_nothing_heavy():
    status = "main(['detect', '--input', 'x', '--output', 'y', '--period', 'week'])"
    check = f"print({status}, {{'numpy', 'pyspark'}} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; from flowatlas.cli import main; {check}"],
        capture_output=True,
        text=True,
    )
    assert done.stdout == "2 set()\n"
    assert done.stderr.startswith("flowatlas: Unknown period week")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    files.write_bytes(tmp_path / "a", b"old")
    with pytest.raises(RuntimeError), files.replacing(tmp_path / "a") as stream:
        stream.write(b"new")
        raise RuntimeError
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"a": b"old"}


@pytest.mark.parametrize(
    ("lon", "lat", "code"), [(-8.6, 41.2, 32629), (151.2, -33.9, 32756), (179.9, 66, 32660)]
)
def test_projection_is_within_a_centimetre_of_proj(lon, lat, code):
    projection = Projection.utm_at(lon, lat)
    lons, lats = np.random.default_rng(0).normal([[lon], [lat]], 0.2, (2, 500))
    lons = (lons + 180) % 360 - 180
    exact = pyproj.Transformer.from_crs(4326, code, always_xy=True).transform(lons, lats)
    np.testing.assert_allclose(projection.to_metres(lons, lats), exact, atol=0.01, rtol=0)
