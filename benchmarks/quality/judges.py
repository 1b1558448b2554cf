"""Extra trees, LightGBM and a linear model, fitted to a selection and tested on other rows."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import StandardScaler

from benchmarks.quality.corpus import Trial

MAX_INDICATORS = 50


def encoded(trial: Trial, columns: np.ndarray, indicators: bool = True) -> np.ndarray:
    """Numbers with the training median in their gaps, and levels as indicators or as codes."""
    table = trial.X.iloc[:, columns]
    is_number = np.array([kind.kind in "iuf" for kind in table.dtypes])
    numbers = table.loc[:, is_number].to_numpy(float)
    if np.isnan(numbers).any():
        medians = pd.DataFrame(numbers[trial.train]).median().fillna(0).to_numpy()
        numbers = np.where(np.isnan(numbers), medians, numbers)
    codes = [pd.factorize(table[name])[0] + 1 for name in table.columns[~is_number]]
    if not indicators:
        return np.column_stack([numbers, *codes])[
            :, np.argsort(np.argsort(~is_number, stable=True))
        ]
    for place, own in enumerate(codes):
        counts = np.bincount(own[trial.train])
        frequent = np.argsort(-counts, stable=True)[: min(np.count_nonzero(counts), MAX_INDICATORS)]
        codes[place] = own[:, None] == frequent
    return np.column_stack([numbers, *codes])


def judge(trial: Trial, columns: np.ndarray) -> list[float]:
    """Each learner's accuracy or R2, in hundredths."""
    X, y = encoded(trial, np.sort(columns)), trial.y
    X = StandardScaler().fit(X[trial.train]).transform(X)
    if trial.task == "regression":
        kinds, linear = (ExtraTreesRegressor, LGBMRegressor), RidgeCV(np.logspace(-2, 4, 13))
    else:
        kinds, linear = (ExtraTreesClassifier, LGBMClassifier), LogisticRegression(max_iter=300)
    learners = kinds[0](random_state=0), kinds[1](n_jobs=1, verbose=-1, random_state=0), linear
    return [
        100 * learner.fit(X[trial.train], y[trial.train]).score(X[trial.test], y[trial.test])
        for learner in learners
    ]
