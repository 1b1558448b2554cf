"""``fm.compat.MFE``: against references, and against pymfe where that is installed."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from fastmeta.compat import MFE
from tests.measures import catalogue_reference as reference
from tests.measures.tables import gaussian

X, Y = gaussian(80, 3)
LEVELS = np.random.default_rng(1).choice([*"cab"], (80, 2))
MIXED = np.c_[LEVELS[:, :1].astype(object), X.round(1), LEVELS[:, 1:].astype(object)]
VECTOR = np.array([0.5, 2, 2, 4, 11, 30])

pytestmark = pytest.mark.filterwarnings("ignore")


def extracted(extractor, **arguments):
    return dict(zip(*extractor.extract(**arguments), strict=True))


def test_the_names():
    assert len(MFE.valid_metafeatures()) == 105
    extractor = MFE("all", summary=["histogram", "mean"])
    before = extractor.extract_metafeature_names()
    names, values = extractor.fit(MIXED, Y).extract()
    assert names == sorted(before)
    assert {"one_nn.histogram.9.relative", "n1", "attr_ent.mean"} < set(names)
    general = MFE.parse_by_group("general", (names, values))
    assert general == MFE("general", summary=["histogram", "mean"]).fit(MIXED, Y).extract()
    unsupervised = set(extracted(MFE().fit(X)))
    assert unsupervised == set(MFE().extract_metafeature_names(supervised=False))
    assert "sd.sd" in unsupervised
    assert "nr_class" not in unsupervised
    assert MFE("relative", ["one_nn", "best_node"], "max").fit(X, Y).extract()[0] == [
        *("best_node.max.relative", "one_nn.max.relative")
    ]
    rows, text = MFE.metafeature_description("itemset", print_table=False)
    assert [row[1] for row in rows[1:]] == ["one_itemset", "two_itemset"]
    assert "two_itemset" in text


@pytest.mark.parametrize(
    ("encoding", "first", "second"),
    [
        ("gray", "abc", "bc"),
        ("one-hot", "bc", "bc"),
        ("one-hot-full", "abc", "abc"),
        (None, "", ""),
    ],
)
def test_encodings(encoding, first, second):
    columns = [
        *X.round(1).T,
        *(LEVELS[:, 0] == a for a in first),
        *(LEVELS[:, 1] == b for b in second),
    ]
    for table in MIXED, MIXED.tolist(), pd.DataFrame(MIXED).infer_objects():
        found = extracted(
            MFE(features=["mean", "nr_cat"], summary=None).fit(table, transform_cat=encoding)
        )
        assert found["mean"] == pytest.approx(np.mean(columns, axis=1))
        assert found["nr_cat"] == 2


def test_missing_values():
    table = pd.DataFrame({"n": pd.array([1, None, 3, 8] * 2), "level": ["a", None, "a", "b"] * 2})
    extractor = MFE(features=["nr_num", "mean", "one_itemset"], groups="all", summary=None)
    found = extracted(extractor.fit(table))
    assert (found["nr_num"], list(found["mean"])) == (1, [4, 0.5, 0.25, 0.25])
    assert list(found["one_itemset"]) == [0.5, 0.25, 0.25] * 2


def test_bins_and_the_order_of_vectors():
    bins = [pd.qcut(column, 4, labels=False) for column in X.round(1).T]
    C = np.array([*(np.unique(own, return_inverse=True)[1] for own in LEVELS.T), *bins]).T
    found = extracted(MFE(["info-theory", "itemset"], summary=None).fit(MIXED, Y))
    for name, expected in reference.of_levels(C, Y).items():
        assert found[name] == pytest.approx(expected), name


@pytest.mark.parametrize(
    ("score", "scoring"),
    [
        ("balanced-accuracy", "balanced_accuracy"),
        ("f1", "f1_weighted"),
        ("kappa", make_scorer(cohen_kappa_score)),
    ],
)
def test_landmarkers_are_scikit_learns_even_at_ties(score, scoring):
    table, rows = X.round(), np.random.RandomState(5).choice(80, 60, replace=False)
    options = {"num_cv_folds": 3, "shuffle_cv_folds": True, "lm_sample_frac": 0.75}
    extractor = MFE("landmarking", summary=None, score=score, random_state=5, **options)
    found, folds = (
        extracted(extractor.fit(table, Y)),
        StratifiedKFold(3, shuffle=True, random_state=5),
    )
    for name, expected in reference.landmarking(table[rows], Y[rows], 5, folds, scoring).items():
        assert found[name] == pytest.approx(expected), name


def test_summaries_and_their_arguments():
    extractor = MFE(features="max", summary="all").fit([[*VECTOR, np.nan]])
    arguments = {"nansd": {"ddof": 0}, "nanpnorm": {"p": [1, 3]}, "nanhistogram": {"bins": 2}}
    arguments |= {"nanskewness": {"method": 2}, "nankurtosis": {"method": 1, "bias": False}}
    found = {key[4:]: value for key, value in extracted(extractor, **arguments).items()}
    expected = {"nansd": VECTOR.std(), "nanpnorm.0": 49.5, "nanhistogram.1": 1 / 6, "nancount": 6}
    expected |= {"nanskewness": stats.skew(VECTOR, bias=False), "nanquantiles.3": 9.25}
    expected |= {"nankurtosis": stats.kurtosis(VECTOR, bias=False), "naniq_range": 7.25, "count": 7}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert np.isnan([v for k, v in found.items() if not k.startswith(("nan", "count"))]).all()


def test_an_undefined_pair_spoils_the_plain_mean_with_a_warning():
    extractor = MFE(features="cor", summary=["mean", "nanmean", "count"]).fit(
        np.c_[X[:, :2], Y * 0]
    )
    with pytest.warns(RuntimeWarning, match="cor: .*nanmean"):
        found = extractor.extract()[1]
    assert found == pytest.approx([3, np.nan, abs(np.corrcoef(X.T)[0, 1])], nan_ok=True)


def test_the_arguments_of_measures_and_of_fit():
    extractor = MFE(features=["sd", "nr_outliers", "t_mean", "nr_cor_attr"], summary="max")
    arguments = {"sd": {"ddof": 0}, "nr_outliers": {"whis": 9}, "t_mean": {"pcut": 0.1}}
    extractor.fit(X, rescale="min-max", rescale_args={"feature_range": (0, 2)})
    scaled = 2 * (X - X.min(axis=0)) / np.ptp(X, axis=0)
    found = extractor.extract(nr_cor_attr={"threshold": 0, "normalize": False}, **arguments)[1]
    assert found == pytest.approx([3, 0, scaled.std(0).max(), stats.trim_mean(scaled, 0.1).max()])
    flags, counter = np.c_[X, Y > 0], MFE(features="nr_cat")
    assert counter.fit(flags, check_bool=True).extract()[1] == [1]
    assert counter.fit(flags, cat_cols=np.array([0, 3])).extract()[1] == [2]
    wide = MFE(features="attr_conc", summary="count").fit(np.tile(X, 5))
    assert wide.extract()[1] + wide.extract(attr_conc={"max_attr_num": None})[1] == [132, 210]


def test_output_types_and_times():
    extractor = MFE("general", measure_time="total_summ").fit(X, Y)
    names, values, times = extractor.extract()
    assert min(times) > 0
    assert list(extractor.extract(out_type=dict)) == ["mtf_names", "mtf_vals", "mtf_time"]
    frame = extractor.extract(out_type=pd.DataFrame)
    assert list(frame) == names
    np.testing.assert_array_equal(frame.loc["values"], values)


def test_confidence():
    extractor = MFE(features="mean", summary="mean", random_state=7).fit(X)
    names, (value,), intervals = extractor.extract_with_confidence(20, [0.9, 0.5])
    means = [X[np.random.RandomState(7 + k).randint(80, size=80)].mean() for k in range(20)]
    assert (names, value) == (["mean.mean"], pytest.approx(X.mean()))
    assert intervals[0] == pytest.approx(2 * value - np.quantile(means, [0.95, 0.75, 0.05, 0.25]))
    assert extractor.extract()[1] == [value]


def test_a_tree_of_ones_own():
    model = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, Y)
    extractor = MFE("model-based", hypparam_model_dt={"max_depth": 2}, random_state=0)
    found = extractor.extract_from_model(model)
    np.testing.assert_equal(found, extractor.fit(X, Y).extract())
    assert found[1][found[0].index("leaves")] == model.get_n_leaves()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MFE("statistics"), "Did you mean 'statistical'"),
        (lambda: MFE(features="n1"), "needs 'complexity'"),
        (lambda: MFE(features=["sd", "skewnes"]), "Did you mean 'skewness'"),
        (lambda: MFE(score="auc"), "score"),
        (lambda: MFE(lm_sample_frac=0.1), "lm_sample_frac"),
        (lambda: MFE().extract(), "Call fit"),
        (lambda: MFE().fit(X, Y[1:]), "80 rows"),
        (lambda: MFE().fit(X, num_bins=3), "num_bins"),
        (lambda: MFE().fit(X, cat_cols=[3]), "cat_cols"),
        (lambda: MFE().fit(MIXED, cat_cols=None), "not numeric"),
        (lambda: MFE().fit(X, rescale_args={"copy": True}), "needs rescale"),
        (lambda: MFE().fit(X).extract(n1={}), "n1="),
        (lambda: MFE().fit(X).extract(mad={"scale": 1}), "It takes factor"),
        (lambda: MFE().fit(X).extract(out_type=list), "out_type"),
        (lambda: MFE("all").fit(X).extract(n1={"metric": "euclidean"}), "only metric='gower'"),
        (lambda: MFE().fit(X).extract_with_confidence(confidence=95), "between 0 and 1"),
        (lambda: MFE().extract_from_model(None), "DecisionTreeClassifier"),
    ],
)
def test_what_is_not_honoured_raises(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_against_pymfe():
    theirs = pytest.importorskip("pymfe.mfe").MFE
    from benchmarks.pymfe_reasons import REASONS

    assert MFE.valid_groups() == theirs.valid_groups()
    assert MFE.valid_summary() == theirs.valid_summary()
    for y in Y, None:
        ours, expected = (
            extracted(kind("all", summary=None, random_state=1).fit(MIXED, y))
            for kind in (MFE, theirs)
        )
        assert list(ours) == list(expected)
        for name in set(ours) - {*REASONS, "l1", "l2", "l3"}:
            assert ours[name] == pytest.approx(expected[name], abs=1e-6, nan_ok=True), name


def test_the_catalogue_imports_neither_scipy_nor_scikit_learn():
    code = (
        "import sys, numba; before = set(sys.modules); import fastmeta as fm;"
        "fm.list_measures('all'); fm.compat.MFE();"
        "print([m for m in set(sys.modules) - before if m.startswith(('scipy', 'sklearn'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
