"""A Pipeline is explained from its own input, and its columns are summed back to their sources."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer as by_columns
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures
from sklearn.preprocessing import StandardScaler as Scaler

import fastmeta as fm
from fastmeta.backends.cuda.library import xp
from fastmeta.data import tables
from fastmeta.explain import TreeExplainer, importance
from tests.explain.reference import assert_adds_up, assert_predicts, classes, table

pd = pytest.importorskip("pandas")

X, noise = table(120, 2)
random = np.random.default_rng(0)
# "town_b" is also what the level "b" of "town" is called.
FRAME = pd.DataFrame(
    {
        "town": random.choice(list("abcde"), 120, p=[0.4, 0.3, 0.24, 0.03, 0.03]),
        "town_b": X[:, 0],
        "kind": random.choice(["flat", "house"], 120),
        "age": np.where(X[:, 1] > 1, np.nan, X[:, 1]),
    }
)
y = noise + 2 * (FRAME.town == "b") * X[:, 0] + (FRAME.town == "a") + (FRAME.kind == "flat")


def fitted(*steps, X=FRAME):
    forest = RandomForestRegressor(3, max_depth=5, max_features=0.5, random_state=0)
    return make_pipeline(*steps, forest).fit(X, y)


# The steps, and the input column behind each column that the model sees.
CASES = {
    "ours": ([fm.preprocessing.OneHotEncoder()], [0, 0, 0, 0, 0, 1, 2, 2, 3]),
    "ours inside": (
        [by_columns((fm.preprocessing.OneHotEncoder(), [2, 0]), remainder="passthrough")],
        [2, 2, 0, 0, 0, 0, 0, 1, 3],
    ),
    "imputed, with rare levels": (
        [
            fm.preprocessing.Imputer(add_indicator=True),
            fm.preprocessing.OneHotEncoder(min_frequency=10),
        ],
        [0, 0, 0, 0, 1, 2, 2, 3, 3],
    ),
    "rare and dropped levels, indicators": (
        [
            by_columns(
                (make_pipeline(SimpleImputer(add_indicator=True), Scaler()), ["age", "town_b"]),
                (OneHotEncoder(min_frequency=10, drop="if_binary"), ["kind", "town"]),
            ),
            "passthrough",
        ],
        [3, 1, 3, 2, 0, 0, 0, 0],
    ),
    "sparse, with a dropped and a nameless column": (
        [
            by_columns(
                (OneHotEncoder(), ["town"]),
                (FunctionTransformer(np.tanh), ["town_b"]),
                sparse_threshold=1,
            )
        ],
        [0, 0, 0, 0, 0, 1],
    ),
    "a union": (
        [
            by_columns((OneHotEncoder(), ["kind"]), ("passthrough", ["town_b"])),
            make_union(Scaler(), SelectKBest(f_regression, k="all")),
        ],
        [2, 2, 1, 2, 2, 1],
    ),
}


@pytest.mark.parametrize("has_background", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_columns_are_summed_back(backend, case, has_background):
    steps, sources = CASES[case]
    model, rows, belongs = fitted(*steps), FRAME[:6], np.eye(4)[sources]
    background = FRAME[-4:] if has_background else None
    last = TreeExplainer(model[-1], model[:-1].transform(background) if has_background else None)
    values = last.shap_values(seen := model[:-1].transform(rows))
    assert_array_equal(TreeExplainer(model, background).shap_values(rows), values)

    explainer = TreeExplainer(model, background, by_source=True)
    assert explainer.feature_names == list(FRAME)
    assert_adds_up(explainer, model, rows)
    assert_allclose(explainer.shap_values(rows), values @ belongs, atol=1e-12)
    assert_allclose(explainer.mean_abs(rows), np.abs(values @ belongs).mean(axis=0), atol=1e-12)
    pairs = belongs.T @ last.shap_interaction_values(seen) @ belongs
    assert_allclose(explainer.shap_interaction_values(rows), pairs, atol=1e-12)
    assert_allclose(explainer.mean_abs_interactions(rows), np.abs(pairs).mean(axis=0), atol=1e-12)
    assert_allclose(importance(model, by_source=True), importance(model) @ belongs)


def test_a_selector_after_the_encoder_and_probabilities():
    steps = OneHotEncoder(), SelectKBest(k=4), GradientBoostingClassifier(n_estimators=3)
    rows = FRAME[["kind", "town"]]
    model = make_pipeline(steps[0], make_pipeline(*steps[1:])).fit(rows, classes(y, 3))
    assert_predicts(model, rows[:9], rows[-4:])
    explainer = TreeExplainer(FrozenEstimator(model), output="prediction")
    assert explainer.feature_names == list(steps[0].get_feature_names_out()[steps[1].get_support()])
    belongs = np.eye(2)[[0, 0, 1, 1, 1, 1, 1]][steps[1].get_support()]
    summed = TreeExplainer(model, output="prediction", by_source=True).shap_values(rows)
    assert_allclose(summed, belongs.T @ explainer.shap_values(rows), atol=1e-12)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("case", ["ours", "rare and dropped levels, indicators"])
def test_a_file(tmp_path, monkeypatch, case, streams):
    if streams:
        monkeypatch.setattr(tables, "memory_budget", lambda: 2)
        monkeypatch.setattr(tables, "CHUNK_BYTES", 1000)
    FRAME.to_parquet(path := tmp_path / "rows.parquet", row_group_size=50)
    explainer = TreeExplainer(fitted(*CASES[case][0]), by_source=True)
    assert_allclose(explainer.shap_values(path), explainer.shap_values(FRAME), atol=1e-12)


def test_device_input_stays_there(gpu):
    rows = np.c_[classes(y, 3), X]
    model = fitted(fm.preprocessing.OneHotEncoder(categorical=[0]), X=rows)
    explainer = TreeExplainer(model, by_source=True)
    expected = explainer.shap_interaction_values(rows[:9], backend="cpu")
    assert_allclose(
        explainer.shap_interaction_values(xp.asarray(rows[:9])).get(), expected, atol=1e-12
    )


def test_it_keeps_its_own_steps_and_pickles():
    model = fitted(Scaler(), X=X)
    explainer, expected = TreeExplainer(model, by_source=True), model.predict(X)
    model.fit(3 * X, y)
    assert_adds_up(pickle.loads(pickle.dumps(explainer)), model, X, expected)


def test_an_explanation_shows_the_columns_that_have_values():
    pytest.importorskip("shap")
    model = fitted(fm.preprocessing.OneHotEncoder())
    encoded, summed = (TreeExplainer(model, by_source=asked)(FRAME) for asked in (False, True))
    assert_array_equal(encoded.data, model[0].transform(FRAME))
    assert encoded.feature_names == list(model[0].get_feature_names_out())
    assert summed.feature_names == list(FRAME)
    assert summed[:, "kind"].data.tolist() == FRAME.kind.tolist()


def test_a_table_without_the_dropped_columns_keeps_values_beside_their_names():
    pytest.importorskip("shap")
    wide = FRAME.assign(flat=0.0)[["flat", *FRAME]]
    selector = fm.selection.RankSelector("f_regression", k=FRAME.shape[1])
    steps = selector, fm.preprocessing.OneHotEncoder(), RandomForestRegressor(2, random_state=0)
    explainer = TreeExplainer(make_pipeline(*steps).fit(wide, noise), by_source=True)
    whole, narrow = explainer(wide), explainer(FRAME[FRAME.columns[::-1]])
    assert narrow.feature_names == list(wide)
    assert_array_equal(narrow.values, whole.values)
    assert narrow[:, "kind"].data.tolist() == FRAME.kind.tolist()
    assert pd.isna(narrow[:, "flat"].data).all()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (PCA(2), "PCA makes a column out of several"),
        (PolynomialFeatures(), "PolynomialFeatures makes a column out of several"),
        (FunctionTransformer(np.tanh), "FunctionTransformer has no .*one-to-one"),
        ("passthrough", "has no steps before it"),
    ],
)
def test_columns_without_one_source_are_refused_only_if_asked_for(step, message):
    assert_adds_up(TreeExplainer(model := fitted(step, X=X)), model, X)
    with pytest.raises(ValueError, match=message):
        TreeExplainer(model, by_source=True)


def test_what_the_pipeline_refuses_is_refused():
    with pytest.raises(NotFittedError):
        TreeExplainer(make_pipeline(Scaler(), RandomForestRegressor()))
    with pytest.raises(ValueError, match="'z' in row 0, a level that fit did not see"):
        TreeExplainer(fitted(fm.preprocessing.OneHotEncoder())).shap_values(FRAME.assign(town="z"))
