import json
import pickle

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import fastmeta as fm
from fastmeta.metalearning import KnowledgeBase, UnfamiliarTableWarning
from fastmeta.metalearning.candidates import candidates_for
from fastmeta.metalearning.experience import Experience
from fastmeta.metalearning.predictors import choose_meta_learner
from tests.filters.tables import mixed, named
from tests.metalearning.worlds import long_or_short, rare_classes, record, table

anywhere = pytest.mark.filterwarnings("ignore:This table is unlike")


@anywhere
@pytest.mark.parametrize("learner", [None, "5 neighbours", "kernel ridge", "forest"])
def test_it_follows_the_knowledge_and_names_the_measure(learner):
    known = long_or_short(meta_learner=learner)
    for n_rows, winner in (54, "cfs"), (506, "consistency"):
        advice = fm.recommend(*table(n_rows), knowledge=known)
        assert advice.ranking[0] == winner
        assert [driver.measure for driver in advice.drivers] == ["n_examples"]
        assert {one.best for one in advice.similar} == {winner}
        assert f"n_examples is {n_rows} " in str(advice)
        assert "none of the known" in advice.excluded["relieff"]


@anywhere
def test_the_gain_is_the_stated_utility():
    known = KnowledgeBase((record("only", {"cfs": 0.4}, share=0.25),))
    for weight, leader in (0, "all"), (0.1, "all"), (0.2, "cfs"), (1, "cfs"):
        advice = fm.recommend(*table(50), knowledge=known, compactness=weight, max_loss=None)
        gain = (1 - weight) * -0.1 + weight * 0.75
        assert advice.estimates["cfs"] == pytest.approx((gain, -0.1, 0.25, False))
        assert (advice.ranking[0], advice.expected_gain) == (leader, pytest.approx(max(gain, 0)))


@anywhere
def test_a_race_overrules_a_wrong_prediction():
    X = np.random.default_rng(0).integers(2, size=(900, 8))
    known = KnowledgeBase((record("only", {"cfs": 0.9, "consistency": 0.8, "mrmr": 0.6}),))
    advice = fm.recommend(X, X[:, 4] ^ X[:, 6], knowledge=known, race=2, max_loss=0.05)
    assert advice.ranking == ["consistency", "all", "mrmr", "cfs"]
    assert [own.raced for own in advice.estimates.values()] == [True, True, False, True]
    assert advice.estimates["consistency"].share_kept == 0.25
    assert "cfs was predicted" in advice.reasons[1]
    assert advice.dropped == advice.refused == ("cfs",)


@anywhere
def test_a_candidate_that_loses_too_much_ranks_below_those_that_do_not():
    results = {"cfs": 0.48, "consistency": 0.495}
    one = record("only", results, share=0.9)
    one.results["cfs"] = record("only", results, share=0.25).results["cfs"]
    known = KnowledgeBase((one,))
    advice = fm.recommend(*table(50), knowledge=known)
    assert advice.ranking == ["consistency", "all", "cfs"]
    assert "Ranked lower for a loss of over max_loss, 0.01: cfs." in advice.reasons
    assert fm.recommend(*table(50), knowledge=known, max_loss=0.02).ranking[0] == "cfs"
    assert fm.recommend(*table(50), knowledge=known, max_loss=0).ranking[0] == "all"


@anywhere
def test_without_evidence_the_best_single_candidate_leads():
    """CFS is better on average, and the winner of each set has nothing to do with its length."""
    noise = np.tile([0.2, -0.2], 8)
    records = [
        record(f"set {k}", {"cfs": 0.71, "consistency": 0.7 + noise[k]}, n_examples=50 + 10 * k)
        for k in range(16)
    ]
    advice = fm.recommend(
        *table(90), knowledge=KnowledgeBase((*records,), meta_learner="5 neighbours")
    )
    assert advice.estimates["consistency"].gain > advice.estimates["cfs"].gain
    assert (advice.ranking[0], advice.fallback) == ("cfs", True)
    assert "falls back on the best single candidate" in str(advice)


@anywhere
def test_the_fallback_is_shown_to_lose_little():
    """CFS gains more on average, but its results swing too widely to rely on that."""
    records = [
        record(f"set {k}", {"cfs": 0.51 + (-1) ** k / 10, "consistency": 0.5}) for k in range(8)
    ]
    known = KnowledgeBase(tuple(records), meta_learner="average")
    assert fm.recommend(*table(50), knowledge=known).ranking == ["consistency", "cfs", "all"]
    assert fm.recommend(*table(50), knowledge=known, max_loss=None).ranking[0] == "cfs"


@anywhere
@pytest.mark.parametrize("race", [False, True])
def test_the_advice_keeps_the_column_of_each_rare_class(race):
    X, y = rare_classes()
    kept = fm.recommend(X, y, race=race).selector().fit(X, y).get_support(indices=True)
    assert {2, 7, 11} <= set(kept) != set(range(16))


@anywhere
@pytest.mark.parametrize("y", [np.arange(300) % 2, np.random.default_rng(5).normal(size=300)])
def test_on_noise_no_selector_wins(y):
    with pytest.warns(UserWarning, match="No candidate did better than a constant guess"):
        advice = fm.recommend(table(300)[0], y, candidates=["mrmr"], race=True, max_loss=None)
    assert advice.estimates["mrmr"].gain > 0
    assert (advice.ranking, sorted(advice.refused)) == (["all", "mrmr"], ["all", "mrmr"])


@anywhere
def test_a_response_gets_advice():
    X = table(200, 6)[0]
    y = (3 * X[:, 1] + X[:, 4]).round()
    advice = fm.recommend(X, y, task="regression", race=True)
    assert sorted(advice.ranking) == sorted(candidates_for("regression"))
    assert advice.score == "R2"
    for name in advice.ranking:
        assert advice.selector(name).fit(X, y).get_support().any()
    assert advice.selector().fit(X, y).get_support()[[1, 4]].all()


def test_a_familiar_table_gets_a_ready_selector(recwarn):
    X, y = load_breast_cancer(return_X_y=True)
    advice = fm.recommend(X, y)
    assert sorted(advice.ranking) == sorted(candidates_for("classification"))
    assert advice.expected_gain > 0
    assert (advice.unfamiliar, list(recwarn)) == (None, [])
    assert "wdbc.tsv.gz" in [one.name for one in advice.similar]
    selector = pickle.loads(pickle.dumps(advice)).selector()
    model = make_pipeline(selector, DecisionTreeClassifier(random_state=0)).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.88
    assert json.loads(advice.to_json())["ranking"] == advice.ranking


def test_both_back_ends_advise_alike(backend):
    X, y = load_iris(return_X_y=True)
    assert fm.recommend(X, y).ranking == fm.recommend(fm.prepare(X, y), backend="cpu").ranking


def test_an_unfamiliar_table_warns():
    X, _ = table(3000)
    with pytest.warns(UnfamiliarTableWarning, match="n_classes is 500"):
        advice = fm.recommend(X, np.arange(3000) % 500, task="classification")
    assert "unlike" in advice.reasons[-1]


@anywhere
def test_every_ranked_selector_runs_with_the_callers_roles():
    pd = pytest.importorskip("pandas")
    columns, y = mixed(5, 120, 7)
    frame = pd.DataFrame({"id": y, **named(columns), "class": y})
    advice = fm.recommend(frame, "class", ignore="id", categorical=["c0"])
    assert set(advice.excluded) == {"sum_squares_ratio", "signal_noise_ratio", "genetic"}
    for name in advice.ranking:
        kept = advice.selector(name).fit(frame, "class").transform(frame)
        assert len(kept.columns) > 0
        assert set(kept.columns) <= set(named(columns))
    with pytest.raises(ValueError, match="missing numbers"):
        advice.selector("genetic")
    with pytest.raises(ValueError, match="Did you mean 'cfs'"):
        advice.selector("CFS")


@anywhere
def test_what_cannot_fit_in_memory_is_not_recommended():
    X, y = table(40_000, 10)
    with fm.config_context(memory="5MB"):
        advice = fm.recommend(X, y)
        assert set(advice.excluded) == {"relieff", "fractal", "genetic", "consistency"}
        assert advice.selector("cfs").fit(X, y).support_[1]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (None, {}, "needs classes or a response: pass y"),
        ([0.5, 0.5, 0.5, 0.5], {}, "is constant"),
        ([0.5, 1.5, 2.2, 0.1], {"estimator": "lda"}, "looks continuous"),
        ([0, 1, 0, 1], {"scoring": "r2"}, "does not apply to classes"),
        ([0, 1, 0, 1], {"scoring": "roc"}, "Unknown scoring"),
        ([0, 1, 0, 1], {"max_loss": -1}, "max_loss must be"),
        ([1, 1, 1, 1], {}, "only one class"),
        ([0, 1, 0, 1], {"compactness": 10}, "number from 0 to 1"),
        ([0, 1, 0, 1], {"race": "yes"}, "race must be"),
        ([0, 1, 0, 1], {"race": True}, "at least 10 labelled rows"),
        ([0, 1, 0, 1], {"knowledge": KnowledgeBase()}, "no data sets"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        fm.recommend(table(4)[0], y, **options)


def test_the_shipped_knowledge_is_whole():
    known = KnowledgeBase.load()
    assert (len(known.records), known.failed) == (136, {})
    assert "UCI" in known.credit
    assert known.meta_learner == choose_meta_learner(Experience.of(known))
    assert known.regression_meta_learner == choose_meta_learner(Experience.of(known, "regression"))
    for one in known.records:
        assert sorted([*one.results, *one.not_applicable]) == sorted(candidates_for(one.task))
        assert {"one_nn.mean", "reg_s3"} & one.measures.keys()
