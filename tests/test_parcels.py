import numpy as np
import pytest

from flowatlas.errors import UserError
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
