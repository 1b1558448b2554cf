import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastmeta.metalearning import KnowledgeBase, evaluate, predictors
from fastmeta.metalearning.experience import Experience
from tests.metalearning.worlds import long_or_short, record


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    monkeypatch.setattr(predictors, "TREES", 5)


def test_a_planted_rule_is_found():
    found = evaluate(long_or_short(), compactness=0)
    scores = found.scores
    # Only the two sets at the boundary are in doubt: in rank they are neighbours.
    assert scores["recommended"].top_1.value >= 10 / 12
    assert scores["recommended"].regret_saved.value > 0.5
    assert "average" not in found.meta_learners
    # Consistency is the best single candidate, and loses 0.2 on half of the sets.
    assert found.best_single == {"consistency": 12}
    regret, saved, top_1, top_3 = scores["best single candidate"]
    assert_allclose([regret.value, saved.value, top_1.value, top_3.value], [0.1, 0, 0.5, 1])
    assert 0.03 < regret.low < 0.07 < 0.13 < regret.high < 0.17
    assert_allclose([x.value for x in scores["random"]], [1.3 / 6, -7 / 6, 1 / 3, 1])
    assert scores["keep all"].regret.value == pytest.approx(0.4)


def test_a_family_does_not_vouch_for_itself():
    """Each family's own winner is the loser elsewhere, so any leak would show as a hit."""
    records = [
        record(f"{family}{k}", {family: 0.9, other: 0.6}, family, n_examples=len(family))
        for family, other in [("cfs", "consistency"), ("consistency", "cfs")]
        for k in range(6)
    ]
    scores = evaluate(KnowledgeBase(tuple(records))).scores
    assert scores["recommended"].top_1.value == scores["best single candidate"].top_1.value == 0
    assert scores["recommended, race"].top_1.value == 1


def test_a_race_is_not_judged_by_the_round_that_decided_it():
    results = {"cfs": (0.9, 0.7), "consistency": (0.7, 0.9)}
    known = KnowledgeBase((record("a", results), record("b", results)))
    scores = evaluate(known, compactness=0).scores
    assert scores["recommended, race"].regret.value == pytest.approx(0.2)
    assert scores["recommended"].regret.value == pytest.approx(0.1)


def test_a_candidate_is_not_flattered_by_the_sets_where_it_applied():
    """It trails CFS by 0.05 wherever it ran, and ran only where both gain most."""
    easy = [record(f"e{k}", {"cfs": 0.7 + k / 20, "genetic": 0.65 + k / 20}) for k in range(6)]
    hard = [record(f"h{k}", {"cfs": 0.3}) for k in range(6)]
    known = Experience.of(KnowledgeBase((*easy, *hard)))
    means = dict(zip(known.candidates, known.accuracy_gains.mean(axis=0), strict=True))
    assert means["genetic"] < means["cfs"]


@pytest.mark.parametrize("name", predictors.META_LEARNERS)
@pytest.mark.parametrize("n_sets", [1, 12])
def test_weights_add_up_to_one(name, n_sets):
    known = Experience.of(long_or_short(n_sets))
    asked = np.array([np.nan, np.inf, -np.inf, 60])[:, None] * np.ones(known.measures.shape[1])
    assert_allclose(predictors.META_LEARNERS[name](known, asked, 0.1).sum(axis=1), 1)


def test_results_of_any_name_are_judged():
    records = [record(f"set {k}", {"cfs": 0.6, "mine": 0.8}) for k in range(3)]
    found = evaluate(KnowledgeBase(tuple(records)))
    assert (found.best_single, found.fallbacks) == ({"mine": 3}, 3)
    assert found.accuracy_gains["recommended"].value == pytest.approx(0.3)
    assert found.shares_kept["recommended"].value == pytest.approx(0.5)


def test_every_choice_keeps_to_max_loss():
    known = KnowledgeBase(tuple(record(f"set {k}", {"cfs": 0.48}) for k in range(2)))
    for max_loss, change in (0.01, 0), (None, -0.02):
        gains = evaluate(known, max_loss=max_loss).accuracy_gains
        for way in "best single candidate", "recommended", "recommended, race":
            assert gains[way].value == pytest.approx(change)


def test_each_task_is_predicted_from_its_own_sets():
    classes = [record(f"c{k}", {"cfs": 0.9, "mrmr": 0.6}) for k in range(3)]
    responses = [record(f"r{k}", {"cfs": 0.6, "mrmr": 0.9}, task="regression") for k in range(2)]
    known = KnowledgeBase((*classes, *responses))
    assert evaluate(known).best_single == {"cfs": 3, "mrmr": 2}
    assert evaluate(known, task="regression").best_single == {"mrmr": 2}
    with pytest.warns(UserWarning, match="for regression are left out"):
        assert evaluate(KnowledgeBase((*classes, responses[0]))).best_single == {"cfs": 3}


def test_one_family_is_refused():
    with pytest.raises(ValueError, match="two families"):
        evaluate(long_or_short(1))
