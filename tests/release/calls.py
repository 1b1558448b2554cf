"""One small call of each part of the library."""

from functools import cache

import numpy as np

import fastmeta as fm


@cache
def table(n_rows=300, n_columns=6):
    random = np.random.default_rng(0)
    y = random.integers(2, size=n_rows)
    X = random.normal(size=(n_rows, n_columns))
    X[:, :2] += y[:, None]
    X.flags.writeable = y.flags.writeable = False
    return X, y


def estimators():
    """Those that take a numeric matrix."""
    scale, reduce, select = fm.preprocessing, fm.decomposition, fm.selection
    return [
        *(scale.Scaler(), scale.WinsorScaler(), scale.MaxAbsScaler(), scale.Standardizer()),
        *(scale.RobustStandardizer(), scale.Normalizer()),
        *(reduce.PCA(2), reduce.ProbabilisticPCA(2), reduce.GHA(2, n_epochs=1, random_state=0)),
        *(reduce.KernelPCA(2), reduce.KernelPCA(2, landmarks=20, random_state=0)),
        *(select.RankSelector(k=2), select.RankSelector("relieff", k=2)),
        *(select.CFSSelector(), select.ConsistencySelector(), select.MRMRSelector(2)),
        select.FractalSelector(3),
        select.GeneticSelector(population_size=8, n_generations=2, random_state=0),
    ]


def everything(X, y):
    """Results by name."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(3, max_depth=7, random_state=0).fit(X[:200], y[:200])
    masks = np.tri(X.shape[1], dtype=bool)
    return {
        "characterize": fm.characterize(X, y).to_numpy(),
        "correlation": fm.ops.correlation(X),
        "box_count": fm.ops.box_count(X).s2,
        "gram": fm.ops.gram(X, X[:20]),
        "shap": fm.explain.TreeExplainer(forest).shap_values(X),
        "interventional": fm.explain.TreeExplainer(forest, X[:5]).shap_values(X),
        **{
            model: fm.ops.SubsetScorer(X, y, estimator=model, random_state=0).score(masks)
            for model in ("lda", "naive_bayes", "knn")
        },
        **{repr(model): model.fit(X, y).transform(X) for model in estimators()},
    }
