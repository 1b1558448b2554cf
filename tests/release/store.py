"""``python -m tests.release.store`` writes the samples that this version's folder lacks.

With ``--release`` that is every class and document. Otherwise it is the classes that no release has
stored in their present format. A sample is never written twice.
"""

import datetime
import pickle
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.metalearning.candidates import build
from tests.release.calls import estimators, table

HERE = Path(__file__).parent
CURRENT = HERE / "versions" / fm.__version__
FOLDERS = [HERE / "formats" / "1", *sorted(HERE.glob("versions/*"))]
"""The first is release 0.1.0."""
ODD = {"x": [1.0, 1.0, 2.0, 2.0], "flat": [5.0] * 4, "wörd": ["a", "b", None, "b"]}, [0, 0, 1, 1]

WEIGHTS = np.linspace(0.5, 2, 30)
NAMES = ["a", "wörd", "c, d", "e"]


def inputs():
    days = [datetime.datetime(2020, 2, 29, 13, 5), None]
    return {
        "matrix": table(30, 4)[0],
        "weighted": table(30, 4)[0],
        "gaps": np.array([[1.0, np.nan], [2.0, 5.0], [np.nan, 7.0], [4.0, 8.0]]),
        "words": pa.table({"word": ["b", "a", None], "x": [1.0, 2.0, 3.0]}),
        "dates": pa.table({"day": days}),
        "documents": ["red fish", "blue fish fish"],
    }


def output(model, X):
    result = model.shap_values(X) if hasattr(model, "shap_values") else model.transform(X)
    return result.toarray() if hasattr(result, "toarray") else np.asarray(result, float)


def fitted(given):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.tree import DecisionTreeRegressor

    X, y = given["matrix"], table(30, 4)[1]
    tree = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, y)
    yield from (("matrix", model.fit(X, y)) for model in estimators())
    yield from (("matrix", fm.explain.TreeExplainer(tree, rows)) for rows in (None, X[:5]))
    yield "matrix", fm.metalearning.RestrictedSelector(estimators()[-1], shortlist=3).fit(X, y)
    sampled = build("relieff", (10**4, 4), random_state=0)
    yield "matrix", sampled.fit(X, y)
    yield "matrix", fm.decomposition.KernelPCA(2, kernel="polynomial").fit(X)
    levels = np.c_[X[:, :3], np.digitize(X[:, 3], [-1, 0, 1])]
    boosted = HistGradientBoostingClassifier(
        max_iter=2, min_samples_leaf=2, categorical_features=[3]
    )
    yield "matrix", fm.explain.TreeExplainer(boosted.fit(levels, np.arange(len(X)) % 3))
    select = fm.selection
    for model in select.AutoSelector(), select.BorutaSelector(), select.SequentialSelector(cv=2):
        yield "matrix", model.fit(*table(100, 4))
    prepare = fm.preprocessing
    for model in prepare.Standardizer(), fm.decomposition.PCA(2):
        yield "weighted", model.fit(X, sample_weight=WEIGHTS)
    yield "gaps", prepare.Imputer(add_indicator=True).fit(given["gaps"])
    yield "gaps", prepare.KNNImputer(2).fit(given["gaps"])
    yield "words", prepare.TargetEncoder().fit(given["words"], [0, 1, 1])
    yield "words", prepare.OneHotEncoder().fit(given["words"])
    yield "words", prepare.OneHotEncoder(max_categories=2).fit(given["words"])
    yield "dates", fm.preprocessing.DateFeatures().fit(given["dates"])
    yield "documents", fm.preprocessing.BagOfWords().fit(given["documents"])


def samples(folder):
    """Each model of the folder with the kind of its input, its output, and the matrix it saw."""
    for path in sorted(folder.glob("*.pickle")):
        content = pickle.loads(path.read_bytes())
        yield from ((*sample, content["matrix"]) for sample in content["models"])


def store_models(everything):
    given, by_class = inputs(), {}
    for kind, model in fitted(given):
        by_class.setdefault(type(model), []).append((kind, model, output(model, given[kind])))
    for cls, models in by_class.items():
        name = f"{cls.__name__}.{models[0][1].__getstate__()['format']}.pickle"
        if not (CURRENT / name).exists() and (everything or not is_stored(models[0][1])):
            content = {"matrix": given["matrix"], "models": models}
            (CURRENT / name).write_bytes(pickle.dumps(content, protocol=4))


def is_stored(model):
    """Whether some release holds a sample of its class in the format that it has now."""
    name, number = type(model).__name__, model.__getstate__()["format"]
    if any((folder / f"{name}.{number}.pickle").exists() for folder in FOLDERS):
        return True
    return number == 1 and any(type(old) is type(model) for _, old, _, _ in samples(FOLDERS[0]))


def every_measure():
    return fm.characterize(*table(30, 4), measures="all")


def store_documents(folder):
    (folder / "profile.json").write_text(fm.characterize(*ODD).to_json())
    (folder / "profile.all.json").write_text(every_measure().to_json())
    named = dict(zip(NAMES, table(30, 4)[0].T, strict=True))
    selector = fm.selection.RankSelector(k=2).fit(named, table(30, 4)[1])
    fm.selection.save_selection(selector, folder / "selection.json")
    given = inputs()
    stored = {"matrix": given["matrix"], "models": [], "profile": fm.characterize(*ODD)}
    advice = fm.recommend(*table(30, 4))
    stored |= {"advice": (advice, advice.to_json()), "boxes": fm.ops.box_count(given["matrix"])}
    (folder / "models.pickle").write_bytes(pickle.dumps(stored, protocol=4))

    data, manifest = folder / "shifted.csv", folder / "manifest.csv"
    np.savetxt(data, np.column_stack(table(60, 4)), delimiter=",", header="a,b,c,d,y", comments="")
    manifest.write_text("file,target\nshifted.csv,y\n")
    assert main(["learn", str(manifest), "--output", str(folder / "knowledge.json")]) == 0
    data.unlink(), manifest.unlink()


if __name__ == "__main__":
    CURRENT.mkdir(parents=True, exist_ok=True)
    store_models(everything="--release" in sys.argv)
    if "--release" in sys.argv and not (CURRENT / "profile.json").exists():
        store_documents(CURRENT)
