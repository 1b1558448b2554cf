"""Programs written against a release keep working, and what it stored keeps opening."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastmeta as fm
from fastmeta import stored
from tests.release.calls import table
from tests.release.public import surface
from tests.release.store import ODD, inputs, output

HERE = Path(__file__).parent


def test_the_public_surface():
    """A change to public.txt may only add: a name, a flag, or a keyword with a default."""
    assert list(surface()) == (HERE / "public.txt").read_text().splitlines()


@pytest.fixture(params=sorted((HERE / "formats").iterdir()), ids=lambda folder: folder.name)
def folder(request):
    return request.param


def test_a_stored_profile(folder):
    text = (folder / "profile.json").read_text()
    profile, fresh = fm.Profile.from_json(text), fm.characterize(*ODD)
    assert dict(profile) == pytest.approx(dict(fresh), nan_ok=True)
    assert profile.attributes["name"].to_pylist() == list(ODD[0])
    assert json.loads(profile.to_json()) == {**json.loads(text), "format": 1}
    assert pickle.loads((folder / "models.pickle").read_bytes())["profile"] == profile


def test_a_stored_knowledge_base(folder):
    known = fm.metalearning.KnowledgeBase.load(folder / "knowledge.json")
    written = json.loads((folder / "knowledge.json").read_text())
    assert json.loads(known.to_json()) == {**written, "version": fm.__version__}
    assert known.records[0].measures["n_examples"] == 60


def test_stored_models_give_their_old_answers_and_go_on_learning(folder):
    content = pickle.loads((folder / "models.pickle").read_bytes())
    X = content["matrix"]
    given = {**inputs(), "matrix": X}
    for kind, model, expected in content["models"]:
        assert_allclose(output(model, given[kind]), expected, atol=1e-9, err_msg=repr(model))
        if hasattr(model, "partial_fit"):
            fresh = clone(model).fit(X).partial_fit(2 * X)
            assert_allclose(output(model.partial_fit(2 * X), X), output(fresh, X), atol=1e-9)


def test_stored_results(folder):
    content = pickle.loads((folder / "models.pickle").read_bytes())
    advice, text = content["advice"]
    assert json.loads(advice.to_json()).items() >= json.loads(text).items()
    for name in advice.ranking:
        assert advice.selector(name).fit(*table(30, 4)).get_support().any()
    assert content["boxes"].s2.tolist() == fm.ops.box_count(content["matrix"]).s2.tolist()


def test_every_model_is_stored():
    newest = max((HERE / "formats").iterdir(), key=lambda folder: int(folder.name))
    models = pickle.loads((newest / "models.pickle").read_bytes())["models"]
    packages = fm.preprocessing, fm.decomposition, fm.selection, fm.explain
    public = {getattr(package, name) for package in packages for name in package.__all__}
    public.add(fm.metalearning.RestrictedSelector)
    assert {type(model) for _, model, _ in models} == {c for c in public if isinstance(c, type)}


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(stored, "FORMAT", 2)
        pickled = pickle.dumps(fm.preprocessing.Scaler().fit(np.eye(2)))
    with pytest.raises(ValueError, match=r"Scaler was pickled in format 2.*Upgrade fastmeta"):
        pickle.loads(pickled)
