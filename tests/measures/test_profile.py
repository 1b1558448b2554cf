"""Profile, and many of them at once."""

import json
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmeta as fm
from tests.measures.tables import gaussian

ODD = {"<b>x</b>": [1.0, 1.0, 2.0, 2.0], "<i>flat</i>": [5.0] * 4, "word": list("abab")}


@pytest.fixture
def profile():
    return fm.characterize(ODD, [0, 0, 1, 1])


def test_a_read_only_mapping_in_the_catalogues_order(profile):
    assert list(profile) == [info.name for info in fm.list_measures()]
    assert len(profile) == 21
    assert profile.to_numpy()[:5].tolist() == [3, 1, 2, 4, 2]
    assert profile.backend == "cpu"
    assert profile.settings == {"task": "classification", "bins": 2, "version": fm.__version__}
    with pytest.raises(TypeError):
        profile["balance"] = 0
    with pytest.raises(KeyError, match="Did you mean 'balance'"):
        profile["ballance"]


def test_json_is_strict_and_keeps_everything(profile):
    assert np.isnan(profile["mean_correlation"])
    assert profile["fisher_discriminant"] == np.inf
    assert json.loads(profile.to_json(), parse_constant=pytest.fail)["format"] == 1
    for copy in fm.Profile.from_json(profile.to_json()), pickle.loads(pickle.dumps(profile)):
        assert copy == profile
        assert (copy.notes, copy.settings) == (profile.notes, profile.settings)
        assert copy.attributes == profile.attributes


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "Expecting"), ('{"format": 2}', "upgrade fastmeta"), ('{"format": 1}', "no 'measures'")],
)
def test_json_that_is_no_profile(text, message):
    with pytest.raises(ValueError, match=f"Cannot read this profile.*{message}"):
        fm.Profile.from_json(text)


def test_names_stay_text_in_a_notebook(profile):
    page = profile._repr_html_()
    assert "&lt;b&gt;x" in page
    assert "&lt;i&gt;flat" in page
    assert "<b>" not in page


def test_the_statistics_of_each_attribute():
    X, y = gaussian()
    table = fm.characterize(X, y).attributes
    for name, expected in {
        "minimum": X.min(axis=0),
        "maximum": X.max(axis=0),
        "mean": X.mean(axis=0),
        "median": np.median(X, axis=0),
        "std": X.std(axis=0, ddof=1),
    }.items():
        assert_allclose(table[name], expected, rtol=1e-12)
    assert fm.characterize(X, measures="mean_kurtosis").attributes["median"].null_count == 4


@pytest.mark.parametrize("n_rows", [300, 70_000])
def test_a_profile_does_not_keep_its_table_alive(n_rows):
    X, y = gaussian(n_rows)
    table, profile = weakref.ref(X), fm.characterize(X, y)
    del X
    assert table() is None
    assert profile.attributes.num_rows == 4


def test_many_tables():
    X, y = gaussian()
    items = [(X, y), {"X": X, "y": y, "ignore": [0], "name": "narrow"}, X]
    rows = fm.characterize_many(items, measures=["n_attributes", "n_classes"]).to_pydict()
    assert (rows["name"], rows["n_attributes"]) == (["0", "narrow", "2"], [4, 3, 4])
    assert rows["notes"] == [None, None, "n_classes: Needs classes, but no target was given."]


def test_one_bad_table_among_many():
    X, y = gaussian()
    items = {"bad": (X, y[1:]), "good": (X, y)}
    with pytest.raises(ValueError, match=r"(?s)y has 299.*In data set 'bad'"):
        fm.characterize_many(items)
    rows = fm.characterize_many(items, on_error="record").to_pylist()
    assert [row["n_examples"] for row in rows] == [None, 300]
    assert "y has 299" in rows[0]["error"]
    assert fm.characterize_many(items, on_error="skip")["name"].to_pylist() == ["good"]


def test_progress_rises_to_its_total():
    calls = []
    fm.characterize(*gaussian(70_000), progress=lambda *call: calls.append(call))
    done = [call[0] for call in calls]
    assert len(done) > 3
    assert done == sorted(done)
    assert calls[-1] == (140_000, 140_000)
