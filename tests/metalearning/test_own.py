"""The caller's own selectors, scores and knowledge bases."""

import json
import pickle
from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastmeta as fm
from fastmeta.metalearning import KnowledgeBase, evaluate, learn, predictors
from tests.metalearning.worlds import record, table
from tests.release.store import FOLDERS

pytestmark = pytest.mark.filterwarnings("ignore:This table is unlike")


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    monkeypatch.setattr(predictors, "TREES", 5)


class Fixed(BaseEstimator):
    fits: ClassVar[list] = []

    def __init__(self, *, columns=()):
        self.columns = columns

    def fit(self, X, y):
        self.fits.append(self.columns)
        self.width_ = X.shape[1]
        return self

    def get_support(self):
        return np.isin(np.arange(self.width_), self.columns)


def test_own_candidates_are_raced_and_hopeless_ones_dropped_early():
    X, y = table(600)
    Fixed.fits.clear()
    own = {
        "right": Fixed(columns=(1,)),
        "wrong": Fixed(columns=(0,)),
        "none": Fixed(),
        "cfs": "cfs",
    }
    advice = fm.recommend(X, y, candidates=own)
    assert set(advice.ranking[:2]) == {"right", "cfs"}
    assert set(advice.ranking[3:]) == set(advice.dropped) == {"wrong", "none"}
    assert (Fixed.fits.count((1,)), Fixed.fits.count((0,))) == (3, 1)
    assert advice.estimates["wrong"].accuracy_gain == pytest.approx(-0.5, abs=0.1)
    selector = pickle.loads(pickle.dumps(advice)).selector("right")
    assert (vars(selector), vars(own["right"])) == ({"columns": (1,)},) * 2
    assert json.loads(advice.to_json())["dropped"] == ["wrong", "none"]


def test_candidates_of_a_list_are_named():
    own = [
        SelectKBest(k=1),
        SelectKBest(k=2),
        Fixed(columns=(1,)),
        ("pair", Fixed()),
        "f_regression",
    ]
    advice = fm.recommend(*table(60), candidates=own)
    assert set(advice.ranking) == {"SelectKBest(k=1)", "SelectKBest(k=2)", "Fixed", "pair", "all"}
    assert advice.excluded == {"f_regression": "it is for regression only"}


def test_the_estimator_decides_what_is_worth_keeping():
    """Only trees can use the pair of columns."""
    X = table(600)[0]
    y = (X[:, 0] * X[:, 1] > 0) & (X[:, 2] > -0.5)
    own = {"one": Fixed(columns=(2,)), "three": Fixed(columns=(0, 1, 2))}
    for estimator, winner in ("trees", "three"), (LogisticRegression(), "one"):
        advice = fm.recommend(
            X, y, candidates=own, estimator=estimator, scoring="roc_auc", max_loss=0.03
        )
        assert (advice.ranking[0], advice.score) == (winner, "roc_auc")


def test_a_scoring_starts_a_race_and_a_regressor_sets_the_task():
    X, y = table(100)
    assert not fm.recommend(X, y, candidates=["cfs"]).estimates["cfs"].raced
    labels = np.where(y, "yes", "no")
    for options in {"scoring": "f1"}, {"scoring": "f1", "estimator": "lda"}:
        assert fm.recommend(X, labels, candidates=["cfs"], **options).estimates["cfs"].raced
    assert fm.recommend(X, y, candidates=["cfs"], estimator=Ridge()).score == "R2"


def test_own_objects_get_the_frame_with_its_names():
    pd = pytest.importorskip("pandas")
    X, y = table(90, 2)
    frame = pd.DataFrame({"y": y, "id": y, "text": np.where(y, "a", "b"), "x": X[:, 0]})
    encoder = OneHotEncoder(), make_column_selector("text")
    model = make_pipeline(make_column_transformer(encoder, remainder="passthrough"), Ridge())
    own = {"x": fm.selection.AutoSelector(1, keep=["x"]), "text": Fixed(columns=(0,))}
    advice = fm.recommend(frame, "y", ignore="id", estimator=model, candidates=own)
    assert advice.ranking == ["text", "all", "x"]
    assert list(advice.selector("x").fit(frame, "y").get_feature_names_out()) == ["x"]


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([], "is empty"),
        (["CFS"], "Did you mean 'cfs'"),
        (["cfs", "cfs"], "'cfs' twice"),
        ({"cfs": Fixed()}, "name of a built-in"),
        ({"mine": "cfs"}, "cannot be renamed"),
        ({1: Fixed()}, "must be text"),
        ([SelectKBest], "an instance of a selector"),
        ([Ridge()], "get_support"),
        ([fm.selection.CFSSelector(ignore=[0])], "its own ignore="),
        ({"mine": SelectKBest(k=-1)}, "from the candidate 'mine'"),
    ],
)
def test_bad_candidates(candidates, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.recommend(*table(30), candidates=candidates)


def test_a_knowledge_base_of_ones_own(tmp_path):
    sets, own = {f"set {k}": table(60, seed=k) for k in range(3)}, {"mine": Fixed(columns=(1,))}
    path = tmp_path / "known.json"
    learn(sets, candidates=own, families={"set 1": "set 0"}, output=path)
    assert evaluate(path).best_single == {"mine": 2}
    advice = fm.recommend(*table(60), knowledge=path, candidates=own)
    assert (advice.ranking[0], advice.estimates["mine"].raced) == ("mine", False)
    with pytest.warns(UserWarning, match="results for 'mine', but no selector"):
        assert "not given" in fm.recommend(*table(60), knowledge=path).excluded["mine"]

    # Only what is new is measured, and with the result that it would have had at first.
    Fixed.fits.clear()
    grown = learn(sets, candidates={**own, "cfs": "cfs"}, output=path)
    fresh = learn(sets, candidates=["cfs"])
    assert (Fixed.fits, list(grown.records[2].results)) == ([], ["all", "mine", "cfs"])
    both = [[one[:2] for one in known.records[2].results["cfs"]] for known in (grown, fresh)]
    np.testing.assert_allclose(*both, atol=1e-5)
    with pytest.warns(UserWarning, match="set 0 has changed, so its results for mine are disc"):
        learn({"set 0": table(61)}, candidates=["cfs"], knowledge=grown)


def test_learn_goes_on_after_a_failure_and_keeps_to_one_judge():
    X, y = table(60)
    with pytest.warns(UserWarning, match="'flat' is left out: The target has only one class"):
        known = learn(
            {"flat": (X, 0 * y), "good": fm.prepare(X, y)},
            candidates=["cfs"],
            estimator=LogisticRegression(),
        )
    assert ([one.name for one in known.records], list(known.failed)) == (["good"], ["flat"])
    with pytest.raises(ValueError, match=r"built with estimator=<LogisticRegression\(\)> instead"):
        learn([(X, y)], knowledge=known)
    with pytest.warns(UserWarning, match="but the race uses the default"):
        fm.recommend(X, y, knowledge=known, race=True)
    advice = fm.recommend(X, y, knowledge=known, estimator=LogisticRegression())
    assert not advice.estimates["cfs"].raced


@pytest.mark.parametrize(
    ("datasets", "options", "message"),
    [
        (3, {}, "a dict or a list"),
        ([], {}, "is empty"),
        (table(30), {}, "must be a pair"),
        ([table(30), table(30)], {}, "one table twice"),
        ({"iris": table(30)}, {"families": {"irs": "a"}}, "Did you mean 'iris'"),
        ([table(30)], {"max_rows": 3}, "max_rows must be"),
        ([table(30)], {"scoring": "acuracy"}, "Did you mean 'accuracy'"),
    ],
)
def test_bad_input_to_learn(datasets, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        learn(datasets, **options)


def test_unknown_results_and_measures_survive_a_round_trip(tmp_path):
    known = KnowledgeBase((record("a", {"mine": -0.25}, my_measure=3.0),))
    (tmp_path / "known.json").write_text(known.to_json())
    assert KnowledgeBase.load(tmp_path / "known.json") == known


def test_a_released_knowledge_base_advises_and_grows(tmp_path):
    X, y = table(60)
    old = KnowledgeBase.load(FOLDERS[0] / "knowledge.json")
    advice = fm.recommend(X, y, knowledge=old)
    assert (advice.score, advice.selector("cfs").adjusted) == ("accuracy", False)
    assert "none of the known" in advice.excluded["auto"]
    assert fm.recommend(X, y, knowledge=old, race=1).score == "balanced accuracy"

    learn({"new": (X, y)}, candidates=["cfs"], knowledge=old, output=tmp_path / "known.json")
    grown = KnowledgeBase.load(tmp_path / "known.json")
    assert (grown.records[0], grown.protocol) == (old.records[0], old.protocol)
    assert [json.loads(one.to_json())["format"] for one in (old, grown)] == [1, 2]


def test_a_released_recommendation_keeps_its_selectors():
    advice, _ = pickle.loads((FOLDERS[0] / "models.pickle").read_bytes())["advice"]
    assert (advice.max_loss, advice.selector("mrmr").adjusted) == (None, False)
    assert "accuracy by" in str(advice)
