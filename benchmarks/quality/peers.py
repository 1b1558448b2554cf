"""The selectors that people use today. Each gives the columns that it keeps, the best first."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.quality.corpus import Trial
from benchmarks.quality.judges import encoded


def _training(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    X = encoded(trial, np.arange(trial.X.shape[1]), indicators=False)
    return X[trial.train], trial.y[trial.train]


def _forest(trial: Trial, **options: object) -> object:
    kind = RandomForestRegressor if trial.task == "regression" else RandomForestClassifier
    return kind(random_state=0, **options)


def forest_ranking(trial: Trial) -> np.ndarray:
    return np.argsort(-_forest(trial).fit(*_training(trial)).feature_importances_, stable=True)


def boruta(trial: Trial) -> np.ndarray:
    """With the forest of its README. Tentative columns are kept, and the best if none is."""
    from boruta import BorutaPy

    weights = {} if trial.task == "regression" else {"class_weight": "balanced"}
    selector = BorutaPy(_forest(trial, max_depth=5, **weights), "auto", random_state=0)
    ranks = selector.fit(*_training(trial)).ranking_
    chosen = selector.support_ | selector.support_weak_
    return np.flatnonzero(chosen if chosen.any() else ranks == ranks.min())


def rfecv(trial: Trial) -> np.ndarray:
    """LightGBM's gain, a tenth of the columns at a step, three folds."""
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.feature_selection import RFECV

    kind = LGBMRegressor if trial.task == "regression" else LGBMClassifier
    model = kind(importance_type="gain", n_jobs=1, verbose=-1, random_state=0)
    return RFECV(model, step=0.1, cv=3).fit(*_training(trial)).get_support(indices=True)


def mrmr(trial: Trial) -> np.ndarray:
    """It chooses no size, so it is asked for half of the columns, and at most 100."""
    from mrmr import mrmr_classif, mrmr_regression

    X, y = _training(trial)
    select = mrmr_regression if trial.task == "regression" else mrmr_classif
    size = min(-(-X.shape[1] // 2), 100)
    return np.array(
        select(pd.DataFrame(X), pd.Series(y), size, n_jobs=1, show_progress=False) or [0]
    )
