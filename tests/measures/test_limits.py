"""time_limit=, sample=, and what is out of reach."""

import itertools
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.measures import limits
from tests.measures.tables import gaussian

X, Y = gaussian(400, 4)
CHEAP = ["core", "general", "statistical", "info-theory", "itemset"]


def test_a_sample_is_for_costly_measures_only(backend):
    seen = []

    @fm.measure(cost="quadratic")
    def spy(X, y):
        seen.append((X, y))
        return 0

    y = np.r_[Y[:-1], 9]
    profile = fm.characterize(X, y, measures=[*CHEAP, "n1", "leaves", spy], sample=100)
    ((rows, labels),) = seen
    places = [np.flatnonzero((row == X).all(axis=1))[0] for row in rows]
    assert (len(set(places)), places, list(labels)) == (100, sorted(places), list(y[places]))
    assert abs(np.bincount(labels) - np.bincount(y) / 4).max() < 2
    assert 9 in labels
    exact = fm.characterize(X, y, measures=CHEAP)
    assert profile == {
        **exact,
        **fm.characterize(rows, labels, measures=["n1", "leaves"]),
        "spy": 0,
    }
    assert {key for key, note in profile.notes.items() if "100 of the 400" in note} == {
        *("n1", "leaves", "spy")
    }
    assert (profile.settings["sample"], profile.settings["random_state"]) == (100, 0)


def test_samples_follow_the_seed_and_may_be_a_share():
    def distances(**options):
        return fm.characterize(X, Y, measures=["one_nn", "n1"], **options)

    assert distances(sample=0.25) == distances(sample=100) != distances(sample=100, random_state=1)
    assert distances(sample=400) == distances(sample=1.0) == distances()
    assert not distances(sample=10**6).notes


def test_a_sample_of_a_mixed_table_with_unlabelled_rows():
    table = pd.DataFrame(
        {"x": X[:, 0], "level": np.array([*"abc"])[Y], "y": np.where(Y, Y, np.nan)}
    )
    heard = []
    options = {"sample": 50, "progress": lambda done, total: heard.append(done)}
    profile = fm.characterize(table, "y", measures=["best_node.min", "leaves"], **options)
    assert [*profile.values()] == [1, 2]
    assert heard == sorted(heard)


def test_what_is_out_of_reach_is_refused_before_any_pass():
    tall, y, heard = np.broadcast_to(X[:1, :1], (3_000_000, 50)), np.arange(3_000_000) % 2, []
    with pytest.raises(ValueError, match=r"Measuring n1 would take .* sample=\d+ .* time_limit="):
        fm.characterize(tall, y, measures=["core", "n1"], progress=lambda *news: heard.append(news))
    assert not heard


def test_under_all_it_is_undefined_with_the_way_out():
    with patch.object(limits, "REACH", 0):
        profile = fm.characterize(X, Y, measures="all")
        assert np.isfinite(fm.characterize(X, Y, measures="n1", time_limit=1000)["n1"])
    assert np.isnan(profile["n1"])
    assert np.isfinite(profile["mad.mean"])
    assert "sample=" in profile.notes["n1"]
    assert "ignore=" in profile.notes["cor.mean"]


def test_a_time_limit_spares_the_cheap_measures():
    profile = fm.characterize(X, Y, measures=["core", "sd", "n1", "one_nn"], time_limit=1e-9)
    assert profile.keys() - profile.notes.keys() > {"balance", "sd.mean"}
    assert np.isnan([profile["n1"], profile["one_nn.sd"]]).all()
    assert "not started" in profile.notes["n1"]
    assert profile.settings["time_limit"] == 1e-9
    assert fm.characterize(X, Y, measures="all", time_limit=1e4) == fm.characterize(
        X, Y, measures="all"
    )


@pytest.mark.parametrize("sample", [None, 200])
def test_work_under_way_is_stopped_and_spoils_nothing(sample):
    dataset, options = fm.prepare(X, Y), {"measures": "worst_node.mean", "sample": sample}
    with patch.object(time, "monotonic", itertools.count().__next__):  # A second at each look.
        profile = fm.characterize(dataset, time_limit=8, **options)
    assert "stopped at the time limit of 8 s" in profile.notes["worst_node.mean"]
    assert fm.characterize(dataset, **options) == fm.characterize(X, Y, **options)


@pytest.mark.parametrize(
    "options",
    [
        *({"sample": bad} for bad in (0, 1, -5, 2.5, "10", True)),
        {"time_limit": 0},
        {"time_limit": "1"},
    ],
)
def test_refusals(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fm.characterize(X, Y, **options)


def test_the_command(capsys):
    command = ["characterize", "--example", "wine", "--measures", "n1"]
    assert main([*command, "--sample", "50"]) == 0
    assert "On a sample of 50 of the 178 rows" in capsys.readouterr().out
    assert main([*command, "--time-limit", "1e-9"]) == 0
    assert "Pass --sample 100" in capsys.readouterr().out
    with patch.object(limits, "REACH", 0):
        assert main(command) == 2
    assert "Or pass --time-limit" in capsys.readouterr().err
