"""A mean is zero to the precision of its own column."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import load_breast_cancer

import fastmeta as fm


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_a_standardised_table_has_no_variation(backend, dtype):
    X = load_breast_cancer().data
    narrow = X.astype("f8" if dtype == "f8" else "f4")
    for table in (X - X.mean(0)) / X.std(0), (narrow - narrow.mean(0)) / narrow.std(0):
        profile = fm.characterize(table.astype(dtype), measures="mean_variation")
        assert np.isnan(profile["mean_variation"])
        assert "a mean other than 0" in profile.notes["mean_variation"]


def test_each_column_has_its_own_precision(backend, tmp_path):
    import pyarrow.parquet as pq

    x = np.random.default_rng(0).normal(size=500)
    x = (x - x.mean()) / x.std(ddof=1)
    columns = {"a": x.astype("f4"), "b": (x + 1e-3).astype("f4"), "c": x + 1e-7}
    pq.write_table(pa.table(columns), path := tmp_path / "table.parquet")
    for table in columns, pa.table(columns), fm.read(path, stream=True):
        found = fm.characterize(table).attributes["variation"].to_pylist()
        assert found == [None, pytest.approx(1e3, rel=1e-4), pytest.approx(1e7, rel=1e-4)]
