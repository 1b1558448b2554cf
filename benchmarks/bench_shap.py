"""TreeSHAP.

Models are fitted on 10,000 rows of 50 columns, and explainers are built before the clock starts.
shap explains scikit-learn's models on one core, XGBoost and LightGBM run their own `pred_contribs`
on all cores, and Woodelf is NumPy code. shap's check of additivity is turned off. Each side is
timed for about a second.
"""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor

from benchmarks.race import Peer
from benchmarks.tables import VARIANTS, variant
from fastmeta.backends.host import thread_count
from fastmeta.explain import TreeExplainer

N_COLUMNS = 50
# XGBoost and Woodelf answer in float32, and so does shap against a background.
exactly, in_float32 = partial(assert_allclose, atol=1e-9), partial(assert_allclose, atol=2e-5)


def rows(n_rows, seed=1, n_columns=N_COLUMNS):
    return np.random.default_rng(seed).standard_normal((n_rows, n_columns))


def response(X):
    """Every column matters, alone and with its neighbour, and the later ones less."""
    weights = 1 / np.sqrt(1 + np.arange(X.shape[1]))
    noise = np.random.default_rng(2).standard_normal(len(X))
    return X @ weights + np.sin(X[:, :-1] * X[:, 1:]) @ weights[1:] + noise


def forest(n_trees, depth):
    return RandomForestRegressor(n_trees, max_depth=depth, max_features=1 / 3, random_state=0)


def xgboost(n_trees, depth):
    kind = pytest.importorskip("xgboost").XGBRegressor
    return kind(n_estimators=n_trees, max_depth=depth, learning_rate=0.1, n_jobs=thread_count())


def lightgbm(n_trees):
    kind = pytest.importorskip("lightgbm").LGBMRegressor
    return kind(n_estimators=n_trees, verbose=-1, n_jobs=thread_count())


def binary_boosting(n_trees):
    return HistGradientBoostingClassifier(max_iter=n_trees, max_depth=6, max_leaf_nodes=None)


MODELS = {
    "forest, {} trees of depth 6": (50, partial(forest, depth=6)),
    "forest, {} trees of depth 12": (20, partial(forest, depth=12)),
    "forest, {} trees of depth 30": (10, partial(forest, depth=30)),
    "forest, {} full trees, 5 classes": (10, partial(RandomForestClassifier, random_state=0)),
    "XGBoost, {} trees of depth 6": (100, partial(xgboost, depth=6)),
    "XGBoost, {} trees of depth 10": (30, partial(xgboost, depth=10)),
    "LightGBM, {} trees of 31 leaves": (100, lightgbm),
    "one tree of depth 6": (1, lambda _: DecisionTreeRegressor(max_depth=6, random_state=0)),
    "forest, {} trees of depth 10": (10, partial(forest, depth=10)),
    "binary boosting, {} trees of depth 6": (100, binary_boosting),
}
SHALLOW, MIDDLING, DEEP, CLASSES, BOOSTED, BOOSTED_DEEP, LEAFWISE, TINY, FEW, BINARY = MODELS


@cache
def fitted(name, quick):
    """The model, and what to call it."""
    n_trees, make = MODELS[name]
    n_trees = max(n_trees // 10, 1) if quick else n_trees
    X = rows(500 if quick else 10_000, seed=0)
    y = response(X)
    if name == CLASSES:
        y = np.searchsorted(np.quantile(y, [0.2, 0.4, 0.6, 0.8]), y)
    return make(n_trees).fit(X, y > 0 if name == BINARY else y), name.format(n_trees)


def shap_peer(model, X, background=None, **levels):
    explainer = pytest.importorskip("shap").TreeExplainer(model, background)
    exact = background is None and not hasattr(model, "get_booster")
    run = partial(explainer.shap_values, X, check_additivity=False)
    return Peer("shap", run, exactly if exact else in_float32, **levels)


def woodelf_peer(model, X, method="shap_values", **levels):
    pd, woodelf = pytest.importorskip("pandas"), pytest.importorskip("woodelf")
    frame = pd.DataFrame(np.asfortranarray(X, np.float32)).add_prefix("f")
    run = partial(getattr(woodelf.WoodelfExplainer(model), method), frame, verbose=False)

    def check(ours, theirs):
        # In up to one row of a thousand, it differs from XGBoost's own values as well.
        assert (np.abs(ours - theirs).reshape(len(X), -1).max(axis=1) > 2e-5).mean() <= 0.002

    return Peer("Woodelf", run, check, **levels)


def own_peer(model, X):
    """The library's own TreeSHAP, which is also what shap calls."""
    if hasattr(model, "get_booster"):
        matrix = pytest.importorskip("xgboost").DMatrix(X)
        name, run = "XGBoost", partial(model.get_booster().predict, matrix, pred_contribs=True)
    else:
        name, run = "LightGBM", partial(model.booster_.predict, X, pred_contrib=True)
    return Peer(name, lambda: run()[:, :-1], in_float32, bar=4, aim=20)


def floor_of(title, explainer, n_rows):
    """A walk takes about six multiply-adds for each row, split and quadrature point."""
    plan = explainer._plan
    steps = n_rows * int(plan.splits["size"][plan.trees["start"]] @ plan.trees["rule_size"])
    return f"{title}: the floor of a walk at 120 GFLOP/s is {12 * steps / 120e6:.1f} ms."


def floor_of_interactions(explainer, X):
    def run():
        return explainer.shap_values(X), np.ones((len(X), N_COLUMNS, N_COLUMNS))

    return Peer("floor: the plain values, and filling the result", run)


def cases(quick_ones, *others):
    """A quick run takes the first few."""
    return pytest.mark.parametrize(
        ("name", "n_rows", "in_quick_run"),
        [(*case, at < quick_ones) for at, case in enumerate(others)],
    )


@pytest.fixture(autouse=True)
def short_races(monkeypatch):
    """The peers' single calls take minutes in all."""
    monkeypatch.setattr("benchmarks.race.SECONDS_PER_SIDE", 1.0)


@pytest.fixture
def case(name, n_rows, in_quick_run, quick):
    if quick and not in_quick_run:
        pytest.skip("not in a quick run")
    X = rows(max(n_rows // 10, 1) if quick else n_rows)
    model, title = fitted(name, quick)
    return f"{title}, {len(X):,} row{'s' * (len(X) > 1)}", model, X


@cases(1, (SHALLOW, 8_000), (MIDDLING, 256), (DEEP, 128), (CLASSES, 256))
def test_forest(race, case):
    title, model, X = case
    explainer = TreeExplainer(model)
    race(title, partial(explainer.shap_values, X), shap_peer(model, X, bar=50, aim=300))
    race.note(floor_of(title, explainer, len(X)))


@cases(1, (BOOSTED, 20_000), (LEAFWISE, 5_000))
def test_boosted(race, case):
    title, model, X = case
    peers = own_peer(model, X), woodelf_peer(model, X, bar=4, aim=20)
    race(title, partial(TreeExplainer(model).shap_values, X), *peers)


@cases(0, (BOOSTED_DEEP, 2_000))
def test_boosted_too_deep_for_tables(race, case):
    title, model, X = case
    race(title, partial(TreeExplainer(model).shap_values, X), own_peer(model, X))


@cases(0, (BOOSTED, 200_000))
def test_many_rows_which_suit_woodelf(race, case):
    title, model, X = case
    race(title, partial(TreeExplainer(model).shap_values, X), woodelf_peer(model, X, bar=4, aim=20))


@cases(1, (SHALLOW, 1_000), (DEEP, 256), (BOOSTED, 1_000))
def test_interventional(race, case):
    (title, model, X), background = case, rows(100, seed=3)
    ours = partial(TreeExplainer(model, background).shap_values, X)
    race(f"{title}, against 100", ours, shap_peer(model, X, background, bar=10))


@cases(0, (BINARY, 1_000))
def test_probabilities(race, case):
    (title, model, X), background = case, rows(100, seed=3)
    theirs = pytest.importorskip("shap").TreeExplainer(
        model, background, model_output="probability"
    )
    ours = partial(TreeExplainer(model, background, output="prediction").shap_values, X)
    peer = Peer("shap", partial(theirs.shap_values, X, check_additivity=False), in_float32)
    race(f"{title}, probabilities against 100", ours, peer)


@cases(1, (BOOSTED, 2_000))
def test_interactions_of_boosting(race, case):
    title, model, X = case
    matrix = pytest.importorskip("xgboost").DMatrix(X)
    run = partial(model.get_booster().predict, matrix, pred_interactions=True)
    peer = Peer("XGBoost", lambda: run()[:, :-1, :-1], in_float32, bar=10, aim=40)
    other = woodelf_peer(model, X, "shap_interaction_values", bar=10, aim=40)
    explainer = TreeExplainer(model)
    ours = partial(explainer.shap_interaction_values, X)
    race(f"{title}, interactions", ours, peer, other, floor_of_interactions(explainer, X))


@cases(1, (FEW, 50))
def test_interactions_of_a_forest(race, case):
    title, model, X = case
    run = partial(pytest.importorskip("shap").TreeExplainer(model).shap_interaction_values, X)
    explainer, peer = TreeExplainer(model), Peer("shap", run, exactly, bar=200, aim=1000)
    ours = partial(explainer.shap_interaction_values, X)
    race(f"{title}, interactions", ours, peer, floor_of_interactions(explainer, X))


@cases(0, (BOOSTED, 10_000))
def test_mean_abs_interactions(race, case):
    title, model, X = case
    explainer = TreeExplainer(model)
    every = partial(explainer.shap_interaction_values, X)
    whole = Peer("from all values", lambda: np.abs(every()).mean(axis=0), exactly)
    race(f"{title}, mean_abs_interactions", partial(explainer.mean_abs_interactions, X), whole)


@pytest.mark.parametrize("harder", VARIANTS)
@cases(0, (BOOSTED, 2_000))
def test_interactions_of_a_harder_table(race, case, harder):
    title, model, X = case
    explainer, table = TreeExplainer(model), variant(X, harder)
    run = explainer.shap_interaction_values
    plain = Peer("the plain table", partial(run, X), bar=1 / 3)
    values = race(f"{title}, interactions, {harder}", partial(run, table), plain)
    in_float32(values.sum(axis=(1, 2)) + explainer.expected_value, model.predict(np.asarray(table)))


@cases(0, (SHALLOW, 1), (DEEP, 1), (BOOSTED, 1), (LEAFWISE, 1), (TINY, 1))
def test_one_row(race, case):
    title, model, X = case
    ours = partial(TreeExplainer(model).shap_values, X)
    race(title, ours, shap_peer(model, X, bar=1), memory=False)


@cases(0, (SHALLOW, 1), (DEEP, 1))
def test_one_row_interventional(race, case):
    (title, model, X), background = case, rows(100, seed=3)
    ours = partial(TreeExplainer(model, background).shap_values, X)
    race(f"{title}, against 100", ours, shap_peer(model, X, background, bar=1), memory=False)


@cases(0, (DEEP, 1))
def test_building_the_explainer(race, case):
    title, model, X = case
    shap = pytest.importorskip("shap")
    peer = Peer(
        "shap", lambda: shap.TreeExplainer(model).shap_values(X, check_additivity=False), exactly
    )
    race(f"{title}, with building the explainer", lambda: TreeExplainer(model).shap_values(X), peer)


@pytest.mark.parametrize("harder", VARIANTS)
@cases(0, (BOOSTED, 100_000))
def test_harder_table(race, case, harder):
    title, model, X = case
    explainer, table = TreeExplainer(model), variant(X, harder)
    plain = Peer("the plain table", partial(explainer.shap_values, X), bar=1 / 3)
    values = race(f"{title}, {harder}", partial(explainer.shap_values, table), plain)
    in_float32(values.sum(axis=1) + explainer.expected_value, model.predict(np.asarray(table)))


@cases(0, (BOOSTED, 200_000))
def test_mean_abs(race, case):
    title, model, X = case
    explainer = TreeExplainer(model)
    whole = Peer("from all values", lambda: np.abs(explainer.shap_values(X)).mean(axis=0), exactly)
    race(f"{title}, mean_abs", partial(explainer.mean_abs, X), whole)
