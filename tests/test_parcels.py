import numpy as np
import pytest

from flowatlas.errors import UserError
from flowatlas.spark.packing import pack, unpack
from flowatlas.spark.parcels import Parcels, user_errors


def test_each_key_meets_all_its_values(spark):
    parcels = Parcels.spread(spark, [1, 10, 100], lambda n: [(key, np.full(3, n * key)) for key in range(5)])
    sums = parcels.map_groups(2, lambda key, values: [(key, int(np.sum(values)))])
    assert sorted(sums.collect()) == [0, 333, 666, 999, 1332]


def test_a_mistake_found_on_an_executor_keeps_its_message(spark):
    def refuse(name):
        raise UserError(f"{name} has\ntwo lines")

    with pytest.raises(UserError, match=r"^é\.csv has\ntwo lines$"), user_errors():
        Parcels.spread(spark, ["é.csv"], refuse).collect()


def test_packing_is_exact_and_shrinks_fixes():
    rng = np.random.default_rng(0)
    steps = np.where(
        rng.random(5000) < 0.01, rng.integers(-(10**6), 10**6, 5000), rng.integers(-300, 300, 5000)
    )
    lon, time_us = (-8.6 + np.cumsum(steps) / 1e6).round(6), (1_770_000_000 + np.cumsum(steps)) * 10**6
    odd = [lon + 1e-9, np.append(lon, np.nan), np.append(lon, np.inf), time_us + 1, time_us * 2000, lon[::-1]]
    for values in (lon, time_us, *odd, np.full(5000, -(2**63)), np.arange(5000) % 2 * -32768 * 10**6):
        np.testing.assert_array_equal(unpack(pack(values)), values, strict=True)
    assert len(pack([lon, time_us])) < 0.3 * (lon.nbytes + time_us.nbytes)
