"""What "auto" counts before it sends host input to a GPU."""

import logging
import os
import shutil

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.backends import dispatch, prices
from fastmeta.backends.cuda import compiled

COLD = prices.SECONDS_TO_START + prices.SECONDS_TO_COMPILE


@pytest.fixture(autouse=True)
def h100_and_four_cores(card):
    card.capability = 9, 0
    with fm.config_context(threads=4):
        yield


def where(cpu_seconds, name="job", backend="auto", **options):
    work = 4 * cpu_seconds
    return dispatch(lambda chosen: chosen.name, name=name, backend=backend, work=work, **options)


def test_a_first_call_must_repay_the_compile():
    assert where(0.9 * COLD, adaptive=True) == "cpu"
    assert where(1.2 * COLD, adaptive=True) == "cuda"
    assert where(0.5, adaptive=True) == "cuda", "it is started and compiled now"
    assert where(0.5, "another job", adaptive=True) == "cpu"
    assert where(0.01, adaptive=True) == "cpu"


def test_a_warmup_counts_for_its_own_card_while_cupys_cache_lasts(card):
    compiled.record_warmup(0)
    assert where(0.5, "first", adaptive=True) == "cpu", "CUDA has yet to start"
    assert where(2, "second", adaptive=True) == "cuda"
    card.capability = 10, 0
    assert where(2, "third", adaptive=True) == "cpu"
    card.capability = 9, 0
    shutil.rmtree(os.environ["CUPY_CACHE_DIR"])
    assert where(2, "fourth", adaptive=True) == "cpu"


def test_a_download_costs_more_than_an_upload():
    assert where(100, upload=300e9) == "cuda"
    assert where(100, download=300e9) == where(100, upload=1000e9) == "cpu"


def test_the_gpus_own_time_counts(card):
    with fm.config_context(threads=16):
        assert where(1e4) == "cuda"
        card.capability = 8, 9  # Its float64 is slow.
        assert where(1e4) == "cpu"
        assert where(np.inf) == where(0, copy_on=0) == where(0, device=0) == "cuda"


@pytest.mark.parametrize("seconds", [0.1, 0.5, 2, 0.9 * COLD, 2 * COLD])
def test_by_default_the_choice_ignores_what_ran_before(seconds):
    before = where(seconds)
    where(0, backend="cuda")
    compiled.record_warmup(0)
    assert where(seconds) == before


SEARCHES = {
    "genetic": lambda: fm.selection.GeneticSelector(
        population_size=4, n_generations=1, cv=2, random_state=0
    ),
    "sequential": lambda: fm.selection.SequentialSelector("lda", k=1, cv=2),
    "Boruta": lambda: fm.selection.BorutaSelector(random_state=0),
    "auto": lambda: fm.selection.AutoSelector(cv=2, random_state=0),
    "mRMR": lambda: fm.selection.MRMRSelector(2),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_no_search_lets_its_back_end_follow_what_ran_before(name, monkeypatch, caplog):
    X = np.random.default_rng(0).normal(size=(60, 3))
    jobs = []
    monkeypatch.setattr(prices, "repays_gpu", jobs.append)
    with caplog.at_level(logging.DEBUG, "fastmeta"):
        SEARCHES[name]().fit(X, X[:, 0] > 0)
    assert jobs
    assert [job.name for job in jobs if job.adaptive] == []
    assert "cuda" not in caplog.text
