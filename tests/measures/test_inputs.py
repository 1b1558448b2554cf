"""Every kind of table gives the numbers of the plain array, and a wrong one gets a clear error."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastmeta as fm
from fastmeta.engine import fold
from tests.measures import reference
from tests.measures.tables import gaussian, limited, same


def named(X):
    return {f"x{k}": column.copy() for k, column in enumerate(X.T)}


def unaligned(X):
    return np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def in_chunks(X):
    table = pa.table(named(X))
    return pa.concat_tables([table[:7], table[7:7], table[7:]])


FORMS = {
    "column-major": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned and read-only": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "integers": lambda X: np.ma.array(np.nan_to_num(X).astype(int), mask=np.isnan(X)),
    "objects": lambda X: np.where(np.isnan(X), None, X),
    "lists": lambda X: X.tolist(),
    "records": lambda X: np.rec.fromarrays(X.T),
    "dict": named,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "arrow": in_chunks,
    "arrow batch": lambda X: pa.record_batch(named(X)),
    "pandas": lambda X: pytest.importorskip("pandas").DataFrame(X),
    "pandas nullable": lambda X: pytest.importorskip("pandas").DataFrame(X).astype("Int16"),
    "polars": lambda X: pytest.importorskip("polars").DataFrame(named(X)).fill_nan(None),
    "polars lazy": lambda X: pytest.importorskip("polars").LazyFrame(named(X)),
}


@pytest.mark.parametrize("block_rows", [61, 1000])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_forms_of_one_matrix(form, block_rows):
    X, y = gaussian(150, 7)
    X = (X * 10).round().clip(15) - 15
    X[::9, 2] = np.nan
    expected = fm.characterize(X, y)
    with limited({(fold, "MAX_BLOCK_ROWS"): block_rows}):
        assert dict(fm.characterize(form(X), y)) == same(expected)


DAYS = [1, 9, None, 4, 30, 2]
MIXED = {
    "number": [1.5, None, 2.0, 8.0, 3.0, 3.0],
    "word": ["a", "b", None, "a", "c", "a"],
    "flag": [True, False, True, None, False, False],
    "day": [day and datetime.datetime(1970, 1, 1 + day) for day in DAYS],
    "code": [1, 2, 2, 3, 1, 1],
    "id": list(range(6)),
    "class": ["p", "q", "p", "q", "q", None],
}


def as_file(suffix):
    def write(table, folder):
        from fastmeta.data.files import write_table

        write_table(pa.table(table), path := folder / f"table{suffix}")
        return path

    return write


TABLES = {
    "dict": lambda table, _: table,
    "arrow": lambda table, _: pa.table(table),
    "pandas": lambda table, _: pytest.importorskip("pandas").DataFrame(table),
    "pandas categories": lambda table, _: (
        pytest.importorskip("pandas").DataFrame(table).astype({"word": "category"})
    ),
    "polars": lambda table, _: pytest.importorskip("polars").DataFrame(table),
    **{suffix: as_file(suffix) for suffix in (".csv", ".tsv", ".parquet")},
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_a_mixed_table(make, tmp_path):
    profile = fm.characterize(make(MIXED, tmp_path), "class", categorical="code", ignore=["id"])
    seconds = [day and day * 86400.0 for day in DAYS]
    words = [MIXED[name] for name in ("word", "flag", "code")]
    assert dict(profile) == same(
        reference.measures([MIXED["number"], seconds], words, MIXED["class"])
    )
    assert profile.notes["data"] == "Rows without a label were dropped: 1."
    assert profile.attributes["name"].to_pylist() == ["number", "word", "flag", "day", "code"]
    assert profile.attributes["missing"].to_pylist() == [1, 1, 1, 1, 0]


def test_columns_by_position_and_by_mask():
    X, y = gaussian()
    expected = fm.characterize(X[:, 1:], y, categorical=[0])
    mask = [False, True, False, False, False]
    assert fm.characterize(np.c_[X, y], -1, ignore=0, categorical=mask) == expected


@pytest.mark.parametrize("n_rows", [300, 12_000])
def test_the_input_is_not_changed(backend, n_rows):
    X, y = gaussian(n_rows)
    X[3, 1] = np.inf
    X = np.asfortranarray(X)
    before = X.copy(), y.copy()
    fm.characterize(X, y), fm.ops.correlation(X), fm.ops.box_count(X)
    assert_array_equal(X, before[0])
    assert_array_equal(y, before[1])


TABLE = {"height": [1.0, 2.0], "class": ["a", "b"]}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"X": []}, ValueError, "no rows"),
        ({"X": np.empty((0, 3)), "y": []}, ValueError, "no rows"),
        ({"X": np.empty((3, 0))}, ValueError, "no columns"),
        ({"X": [[1, 2], [3]]}, ValueError, "row 1 has 1 values, but row 0 has 2"),
        ({"X": {"a": [1, 2], "b": [3]}}, ValueError, "'b' has 1 rows, but the first has 2"),
        ({"X": np.ones(3)}, ValueError, r"reshape\(-1, 1\)"),
        ({"X": np.ones((2, 2, 2))}, ValueError, r"shape \(2, 2, 2\)"),
        ({"X": np.ones((2, 2), complex)}, TypeError, "complex"),
        ({"X": None}, TypeError, "got NoneType"),
        ({"X": "no such file.csv"}, OSError, "no such file.csv"),
        ({"y": [1, 2, 3]}, ValueError, "X has 2 rows, but y has 3"),
        ({"y": [None, None]}, ValueError, "Every label is missing"),
        ({"y": "Class"}, ValueError, "Did you mean 'class'"),
        ({"y": 2}, ValueError, "there is no column 2"),
        ({"y": "class", "ignore": "height"}, ValueError, "no columns left"),
        ({"y": "class", "task": "regression"}, ValueError, "needs a numeric target"),
        ({"categorical": ["hieght"]}, ValueError, "Did you mean 'height'"),
        ({"measures": "mean_kurtosys"}, ValueError, "Did you mean 'mean_kurtosis'"),
        ({"measures": []}, ValueError, "measures is empty"),
        ({"task": "classify"}, ValueError, "Did you mean 'classification'"),
        ({"bins": 1}, ValueError, "bins must be a whole number from 2"),
        ({"backend": "cdua"}, ValueError, "Did you mean 'cuda'"),
        ({"X": fm.prepare(TABLE), "y": "class"}, ValueError, r"give it to prepare\(\)"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        fm.characterize(**{"X": TABLE, **arguments})


def test_bad_input_to_the_primitives():
    with pytest.raises(ValueError, match="column 'class' is qualitative"):
        fm.ops.correlation(TABLE)
    with pytest.raises(ValueError, match="threshold must be a number from 0 to 1"):
        fm.ops.correlated_pairs(TABLE, 80)
    with pytest.raises(ValueError, match="looks continuous"):
        fm.ops.overlap_volume([[1], [2]], [0.5, 1.5])
    with pytest.raises(ValueError, match="levels must be"):
        fm.ops.box_count(TABLE, levels=(3, 1))
