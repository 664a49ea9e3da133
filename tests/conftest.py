from pathlib import Path

import pytest

from flowatlas.spark.session import spark_session

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def spark():
    """One real local session. Jobs run through `flowatlas.cli.main` use it and leave it running."""
    with spark_session("tests") as session:
        yield session


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA
