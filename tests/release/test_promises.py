"""Programs written against a release keep working, and what it stored keeps opening."""

import ast
import json
import pickle
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastmeta as fm
from fastmeta import stored
from tests.release.calls import table
from tests.release.public import surface
from tests.release.store import (
    CURRENT,
    FOLDERS,
    HERE,
    NAMES,
    ODD,
    WEIGHTS,
    every_measure,
    fitted,
    inputs,
    is_stored,
    output,
    samples,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")


def test_the_public_surface():
    """``python -m tests.release.public`` brings the file up to date."""
    assert list(surface()) == (CURRENT / "public.txt").read_text().splitlines()


def extends(new, old):
    """Whether a line of the surface only adds to another: a name, a flag, or an option."""
    if "(" in old:
        before, after = (
            ast.parse(f"def f{line[line.find('(') :]}: 0").body[0].args for line in (old, new)
        )
        return old.partition("(")[0] == new.partition("(")[0] and keeps_calls(before, after)
    title = re.match(r"\$ fastmeta \S+|[^:]*:?", old)[0]
    if title == old or title == "core:":
        return new == old
    words = iter(new.split())
    return new.startswith(f"{title} ") and all(word in words for word in old.split())


def keeps_calls(before, after):
    def defaults(arguments):
        padded = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
        pairs = zip(
            arguments.args + arguments.kwonlyargs, padded + arguments.kw_defaults, strict=True
        )
        return {name.arg: default and ast.unparse(default) for name, default in pairs}

    old, new = defaults(before), defaults(after)
    return (
        [name.arg for name in after.args][: len(before.args)] == [name.arg for name in before.args]
        and old.items() <= new.items()
        and all(new[name] for name in new.keys() - old.keys())
        and bool(after.kwarg) >= bool(before.kwarg)
    )


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        ("f(a, *, b=1, c=2)", "f(a, *, b=1)", True),
        ("f(a, *, b=2)", "f(a, *, b=1)", False),
        ("f(a, *, b=1, c)", "f(a, *, b=1)", False),
        ("f(c=0, a=1)", "f(a=1)", False),
        ("$ fastmeta x --a --b", "$ fastmeta x --b", True),
        ("$ fastmeta x --a", "$ fastmeta x --b", False),
        ("core: a b", "core: a", False),
    ],
)
def test_what_counts_as_an_addition(new, old, expected):
    assert extends(new, old) == expected


@pytest.mark.parametrize(
    "released", sorted(HERE.glob("**/public.txt")), ids=lambda p: p.parent.name
)
def test_a_released_surface_has_only_grown(released):
    def parsable(path):
        return [
            re.sub(r"<[^>]*>", lambda m: repr(m[0]), line) for line in path.read_text().splitlines()
        ]

    current = parsable(CURRENT / "public.txt")
    for old in parsable(released):
        alike = [new for new in current if re.split("[(:]", new)[0] == re.split("[(:]", old)[0]]
        commands = [new for new in current if new[0] == old[0] == "$"]
        assert any(extends(new, old) for new in alike + commands), old


@pytest.fixture(params=[f for f in FOLDERS if (f / "profile.json").exists()], ids=lambda f: f.name)
def folder(request):
    return request.param


def test_a_stored_profile(folder):
    text = (folder / "profile.json").read_text()
    profile, fresh = fm.Profile.from_json(text), fm.characterize(*ODD)
    assert dict(profile) == pytest.approx(dict(fresh), nan_ok=True)
    assert profile.attributes["name"].to_pylist() == list(ODD[0])
    assert json.loads(profile.to_json()) == {**json.loads(text), "format": 1}
    assert pickle.loads((folder / "models.pickle").read_bytes())["profile"] == profile


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("**/profile.all.json")), ids=lambda p: p.parent.name
)
def test_a_stored_profile_of_every_measure(path):
    profile = fm.Profile.from_json(text := path.read_text())
    assert json.loads(profile.to_json()).items() >= json.loads(text).items()
    assert set(profile) <= set(every_measure())


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("**/selection.json")), ids=lambda p: p.parent.name
)
def test_a_stored_selection(path, tmp_path):
    columns = json.loads(path.read_text())["columns"]
    assert fm.selection.load_selection(path) == columns
    given, kept = tmp_path / "given.parquet", tmp_path / "kept.parquet"
    pq.write_table(whole := pa.table(list(table(30, 4)[0].T), NAMES), given)
    fm.selection.apply_selection(path, given, kept)
    assert pq.read_table(kept).equals(whole.select(columns))


def test_a_stored_knowledge_base(folder):
    known = fm.metalearning.KnowledgeBase.load(folder / "knowledge.json")
    written = json.loads((folder / "knowledge.json").read_text())
    assert json.loads(known.to_json()) == {**written, "version": fm.__version__}
    assert known.records[0].measures["n_examples"] == 60


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_models_give_their_old_answers_and_go_on_learning(folder):
    for kind, model, expected, X in samples(folder):
        given = {**inputs(), "matrix": X, "weighted": X}
        assert_allclose(output(model, given[kind]), expected, atol=1e-9, err_msg=repr(model))
        if hasattr(model, "partial_fit"):
            weights = {"sample_weight": WEIGHTS} if kind == "weighted" else {}
            fresh = clone(model).fit(X, **weights).partial_fit(2 * X)
            assert_allclose(output(model.partial_fit(2 * X), X), output(fresh, X), atol=1e-9)


def test_stored_results(folder):
    content = pickle.loads((folder / "models.pickle").read_bytes())
    advice, text = content["advice"]
    assert json.loads(advice.to_json()).items() >= json.loads(text).items()
    for name in advice.ranking:
        assert advice.selector(name).fit(*table(30, 4)).get_support().any()
    assert content["boxes"].s2.tolist() == fm.ops.box_count(content["matrix"]).s2.tolist()


def test_every_model_is_stored():
    """``python -m tests.release.store`` adds what is missing."""
    models = {type(model): model for _, model in fitted(inputs())}
    assert [cls for cls, model in models.items() if not is_stored(model)] == []
    packages = fm.preprocessing, fm.decomposition, fm.selection, fm.explain
    public = {getattr(package, name) for package in packages for name in package.__all__}
    public.add(fm.metalearning.RestrictedSelector)
    assert set(models) == {c for c in public if isinstance(c, type)}


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(stored, "FORMAT", 2)
        pickled = pickle.dumps(fm.preprocessing.Scaler().fit(np.eye(2)))
    with pytest.raises(ValueError, match=r"Scaler was pickled in format 2.*Upgrade fastmeta"):
        pickle.loads(pickled)


def test_a_migration_raises_the_format_of_one_class_alone(monkeypatch):
    Scaler, X = fm.preprocessing.Scaler, np.eye(2)
    old, other = pickle.dumps(Scaler().fit(X)), pickle.dumps(fm.preprocessing.Normalizer())
    steps = [lambda state: {**state, "steps": [1]}, lambda s: {**s, "steps": [*s["steps"], 2]}]
    with monkeypatch.context() as later:
        later.setattr(Scaler, "_migrations", steps[:1])
        middle = pickle.dumps(pickle.loads(old))
        later.setattr(Scaler, "_migrations", steps)
        assert pickle.loads(old).steps == pickle.loads(middle).steps == [1, 2]
        assert pickle.dumps(fm.preprocessing.Normalizer()) == other
    with pytest.raises(ValueError, match="pickled in format 2"):
        pickle.loads(middle)


def test_an_option_that_a_pickle_lacks_has_its_default():
    model = fm.selection.MRMRSelector(2).fit(*table(30, 4))
    del model.ignore
    assert pickle.loads(pickle.dumps(model)).get_params()["ignore"] is None


def test_documents_are_migrated_on_reading(monkeypatch):
    monkeypatch.setattr("fastmeta.measures.profile.MIGRATIONS", [lambda d: d | {"backend": "new"}])
    monkeypatch.setattr(
        "fastmeta.metalearning.knowledge.MIGRATIONS", [lambda d: d | {"credit": "new"}]
    )
    profile = fm.Profile.from_json((FOLDERS[0] / "profile.json").read_text())
    known = fm.metalearning.KnowledgeBase.load(FOLDERS[0] / "knowledge.json")
    assert profile.backend == known.credit == "new"
    assert json.loads(profile.to_json())["format"] == json.loads(known.to_json())["format"] == 2
