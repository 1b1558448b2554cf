"""``python -m tests.release.store FOLDER`` writes a sample of each stored format, once."""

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

ODD = {"x": [1.0, 1.0, 2.0, 2.0], "flat": [5.0] * 4, "wörd": ["a", "b", None, "b"]}, [0, 0, 1, 1]


def inputs():
    days = [datetime.datetime(2020, 2, 29, 13, 5), None]
    return {
        "matrix": table(30, 4)[0],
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
    yield "words", fm.preprocessing.OneHotEncoder().fit(given["words"])
    yield "dates", fm.preprocessing.DateFeatures().fit(given["dates"])
    yield "documents", fm.preprocessing.BagOfWords().fit(given["documents"])


def store(folder):
    folder.mkdir(parents=True)
    (folder / "profile.json").write_text(fm.characterize(*ODD).to_json())

    given = inputs()
    models = [(kind, model, output(model, given[kind])) for kind, model in fitted(given)]
    stored = {"matrix": given["matrix"], "models": models, "profile": fm.characterize(*ODD)}
    advice = fm.recommend(*table(30, 4))
    stored |= {"advice": (advice, advice.to_json()), "boxes": fm.ops.box_count(given["matrix"])}
    (folder / "models.pickle").write_bytes(pickle.dumps(stored, protocol=4))

    data, manifest = folder / "shifted.csv", folder / "manifest.csv"
    np.savetxt(data, np.column_stack(table(60, 4)), delimiter=",", header="a,b,c,d,y", comments="")
    manifest.write_text("file,target\nshifted.csv,y\n")
    assert main(["learn", str(manifest), "--output", str(folder / "knowledge.json")]) == 0
    data.unlink(), manifest.unlink()


if __name__ == "__main__":
    store(Path(sys.argv[1]))
