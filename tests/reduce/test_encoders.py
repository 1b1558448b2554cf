import datetime
import tracemalloc
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import preprocessing as theirs
from sklearn.feature_extraction.text import CountVectorizer

import fastmeta as fm
from fastmeta.preprocessing import BagOfWords, DateFeatures, OneHotEncoder
from tests.cuda_harness import on_device, to_device


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 3)), min_size=1), st.booleans())
def test_one_hot_equals_scikit_learn(rows, as_sparse):
    table, peer = np.array(rows, object), theirs.OneHotEncoder(sparse_output=False)
    encoder = OneHotEncoder(categorical=[1], sparse_output=as_sparse)
    encoded = encoder.fit_transform(table)
    assert sparse.issparse(encoded) == as_sparse
    assert_array_equal(encoded.toarray() if as_sparse else encoded, peer.fit_transform(table))
    assert as_sparse or encoded.flags.c_contiguous
    assert_array_equal(encoder.get_feature_names_out(), peer.get_feature_names_out())
    assert_array_equal(encoder.inverse_transform(encoded), table)


@given(
    st.lists(st.sampled_from([*"aaabbcde", None]), min_size=1),
    st.sampled_from([None, 1, 3, 0.2]),
    st.sampled_from([None, 1, 2, 4]),
    st.sampled_from(["ignore", "infrequent_if_exist"]),
)
def test_rare_levels_are_grouped_as_in_scikit_learn(cells, min_frequency, max_categories, unknown):
    options = {"min_frequency": min_frequency, "max_categories": max_categories}
    table, later = (np.array(own, object)[:, None] for own in (["a", *cells], [*cells, "new"]))
    ours = OneHotEncoder(handle_unknown=unknown, **options).fit(table)
    peer = theirs.OneHotEncoder(handle_unknown=unknown, sparse_output=False, **options).fit(table)
    assert_array_equal(encoded := ours.transform(later), peer.transform(later))
    assert_array_equal(ours.inverse_transform(encoded), peer.inverse_transform(encoded))
    names = [name.replace("None", "nan") for name in peer.get_feature_names_out()]
    assert list(ours.get_feature_names_out()) == names
    assert_array_equal(ours.categories_[0], peer.categories_[0])
    assert_array_equal(ours.infrequent_categories_, getattr(peer, "infrequent_categories_", [None]))


@pytest.mark.parametrize("option", [{"min_frequency": 2.5}, {"max_categories": 0}])
def test_bad_limits_for_rare_levels(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        OneHotEncoder(**option).fit([["a"]])


def test_levels_that_turn_from_text_into_numbers_are_pointed_out():
    for encoder in OneHotEncoder(handle_unknown="ignore"), fm.preprocessing.TargetEncoder():
        encoder.fit({"code": ["020", "120"]}, [0, 1])
        with pytest.warns(UserWarning, match="'code' has levels such as 120, but fit saw"):
            encoder.transform({"code": [120]})


def test_a_later_column_of_numbers_may_be_empty_text():
    seen, later = {"n": [1, 2]}, pa.table({"n": pa.nulls(1, pa.string())})
    for step in OneHotEncoder(), fm.preprocessing.Standardizer():
        assert_array_equal(step.fit(seen).transform(later), [[np.nan]])


def test_declared_levels_keep_their_order_and_count_even_if_unused(tmp_path):
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    levels, values = ["low", "mid", "high"], ["high", "low"]
    (path := tmp_path / "t.arff").write_text(
        "@relation t\n@attribute a {low,mid,high}\n@data\nhigh\nlow\n"
    )
    enum = pl.DataFrame({"a": pl.Series(values, dtype=pl.Enum(levels))})
    for table in pd.DataFrame({"a": pd.Categorical(values, levels)}), enum, path:
        assert OneHotEncoder().fit_transform(table).tolist() == [[0, 0, 1], [1, 0, 0]]


def test_all_kinds_of_missing_are_one():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"a": pd.Series(["nan", None, np.nan, pd.NA], dtype=object)})
    encoder = OneHotEncoder().fit(table)
    assert encoder.transform(table).tolist() == [[1, 0], [0, 1], [0, 1], [0, 1]]
    assert list(encoder.get_feature_names_out()) == ["a_nan", "a_nan_"]
    assert OneHotEncoder(handle_missing="ignore").fit_transform(table).T.tolist() == [[1, 0, 0, 0]]
    assert OneHotEncoder().fit(table[:1]).transform(table).T.tolist() == [[1, 0, 0, 0]]
    with pytest.raises(ValueError, match="'a' has a missing value in row 1"):
        OneHotEncoder(handle_missing="error").fit(table[:1]).transform(table)


def test_an_unseen_level():
    seen, new = {"a": ["u", "v"], "n": [1, 2]}, {"a": ["v", "w"], "n": [np.nan, 3]}
    with pytest.raises(ValueError, match="'a' has 'w' in row 1, a level that fit did not see"):
        OneHotEncoder().fit(seen).transform(new)
    encoded = OneHotEncoder(handle_unknown="ignore").fit(seen).transform(new)
    assert_array_equal(encoded, [[0, 1, np.nan], [0, 0, 3]])


def test_many_levels_need_sparse_output():
    table = {"id": [f"u{k}" for k in range(5000)]}
    with fm.config_context(memory="10MB"):
        assert OneHotEncoder(sparse_output=True).fit_transform(table).nnz == 5000
        with pytest.raises(fm.MemoryBudgetError, match="sparse_output=True"):
            OneHotEncoder().fit_transform(table)


@pytest.mark.parametrize("n_numeric", [0, 60])
def test_a_sparse_result_is_built_within_the_budget(n_numeric):
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=(20_000, 10 if n_numeric == 0 else 2))
    numbers = (rng.random((20_000, n_numeric)) < 0.01) * 2.5
    X = np.c_[codes, numbers]
    encoder = OneHotEncoder(categorical=[*range(codes.shape[1])], sparse_output=True).fit(X)
    with fm.config_context(memory="4MB"):
        tracemalloc.start()
        encoded, peak = encoder.transform(X), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4e6
    assert_array_equal(encoded.toarray(), np.c_[np.eye(5)[codes].reshape(len(X), -1), numbers])
    with fm.config_context(memory="1MB"), pytest.raises(fm.MemoryBudgetError, match="fewer rows"):
        encoder.transform(X)


def test_one_hot_gives_device_input_back_there(gpu):
    encoded = OneHotEncoder(categorical=[0]).fit_transform(to_device(np.array([[3, 0.5], [1, 2]])))
    assert on_device(encoded)
    assert encoded.get().tolist() == [[0, 1, 0.5], [1, 0, 2]]
    encoder = OneHotEncoder(categorical=[0], min_frequency=2)
    encoded = encoder.fit_transform(to_device(np.array([[3.0], [1], [3], [2]])))
    assert encoded.get().T.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1]]


def fields_of(moment):
    _, week, weekday = moment.isocalendar()
    day = [moment.year, (moment.month + 2) // 3, moment.month, week, moment.timetuple().tm_yday]
    return [*day, moment.day, weekday, moment.hour, moment.minute, moment.second]


@given(st.lists(st.datetimes(datetime.datetime(1700, 1, 1)), min_size=1, max_size=5))
def test_date_fields_equal_pythons(moments):
    expected = [*map(fields_of, moments), [np.nan] * 10]
    for column in (
        [*moments, None],
        np.array([*moments, None], "M8[us]"),
        pa.array([*moments, None]),
    ):
        assert_array_equal(DateFeatures().fit_transform(column), expected)


def test_dates_are_read_in_their_own_time_zone():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    moments = [
        datetime.datetime(2024, m, 1, 0, 30, tzinfo=ZoneInfo("Europe/Paris")) for m in (1, 7)
    ]
    for make in dict, pa.table, pd.DataFrame, pl.DataFrame:
        found = DateFeatures().fit_transform(make({"t": moments}))
        assert found.tolist() == [*map(fields_of, moments)]


def test_other_columns_stay_beside_the_date_fields():
    table = pa.table({"who": ["a"], "day": [datetime.date(2020, 2, 29)], "day_hour": [7]})
    found = DateFeatures(["day_of_year", "hour"]).fit_transform(table).to_pydict()
    assert found == {"who": ["a"], "day_day_of_year": [60], "day_hour_": [0], "day_hour": [7]}
    with pytest.raises(ValueError, match="'day' held dates in fit"):
        DateFeatures().fit(table).transform(table.set_column(1, "day", [["soon"]]))
    with pytest.raises(ValueError, match="Did you mean 'month'"):
        DateFeatures(["months"]).fit(table)
    with pytest.warns(UserWarning, match="no column of dates"):
        DateFeatures().fit({"day": ["2020-02-29"]})


def test_words_equal_scikit_learn():
    documents = ["The cat sat; the cat slept.", "", "Ünïcode CAT 42"]
    peer = CountVectorizer(token_pattern=r"\w+").fit(documents)
    for column in documents, pa.array(documents), pa.table({"a": documents}), np.array(documents):
        counts = BagOfWords(peer.vocabulary_).transform(column)
        assert_array_equal(counts.toarray(), peer.transform(documents).toarray())


@given(st.lists(st.lists(st.sampled_from([1, "a", (2, 3), 4.5]), min_size=1), min_size=1))
def test_the_most_frequent_of_any_objects(documents):
    bag = BagOfWords(max_features=2)
    counts = bag.fit_transform(iter(documents))
    common = [word for word, _ in Counter(w for d in documents for w in d).most_common(2)]
    assert list(bag.vocabulary_) == common
    assert counts.toarray().tolist() == [[d.count(w) for w in common] for d in documents]
    assert (bag.transform(documents) != counts).nnz == 0


def test_presence_a_tokenizer_and_missing_documents():
    bag = BagOfWords(["A-b", "c"], binary=True, tokenizer=str.split, lowercase=False)
    assert bag.fit_transform(["A-b A-b C", None]).toarray().tolist() == [[1, 0], [0, 0]]


def test_words_keep_their_vowel_signs_and_capitals_are_pointed_out():
    assert list(BagOfWords().fit(["नमस्ते दुनिया!"]).vocabulary_) == ["नमस्ते", "दुनिया"]
    with pytest.warns(UserWarning, match="never holds 'Apple'"):
        BagOfWords(["pie", "Apple"]).fit([])


def test_a_million_words_stay_sparse():
    counts = BagOfWords(range(10**6)).transform([[999_999, 5, 5]] * 10_000)
    assert (counts.shape, counts.nnz) == ((10_000, 10**6), 20_000)


@pytest.mark.parametrize(
    ("bag", "documents", "message"),
    [
        (BagOfWords(["a", "b", "a"]), ["a"], "repeats 'a', at 0 and 2"),
        (BagOfWords(), "one text", "Put a single document in a list"),
        (BagOfWords(), ["a", 5], "Document 1 is of type int"),
        (BagOfWords(), [[["nested"]]], "Document 0: words must be hashable"),
        (BagOfWords(), ["", "!"], "no words"),
    ],
)
def test_bad_documents(bag, documents, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bag.fit(documents)
