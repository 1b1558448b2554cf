"""Feature importance from the gains that a model recorded while it was fitted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.explain.pipeline import unwrap


def importance(
    model: Any, *, normalize: bool = False, by_source: bool = False
) -> NDArray[np.float64]:
    """The impurity decrease, weighted by node size, summed over every split on each feature.

    It needs no data, but it favours columns with many distinct values, and it describes the
    training set. ``TreeExplainer.mean_abs`` can be taken on held-out rows.

    Parameters
    ----------
    model : fitted model
        Anything that ``TreeExplainer`` takes, or scikit-learn's AdaBoost over trees. For XGBoost,
        LightGBM and histogram gradient boosting, the impurity is the training loss. CatBoost
        records none, so it is the variance of the leaves' values.
    normalize : bool
        Scale the result to sum to 1. A model without splits gives zeros.
    by_source : bool
        For a Pipeline, sum over the columns that were made from each of its input columns.

    Returns
    -------
    ndarray of shape (n_features,)

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[0, 5], [0, 5], [1, 5], [1, 5]], [0, 0, 2, 2])
    >>> importance(tree)
    array([4., 0.])
    """
    forest, _, n_features, _, sources = unwrap(model, by_source)
    totals = np.zeros(forest.inputs.n_features)
    for tree in forest.trees:
        is_split = tree.left >= 0
        np.add.at(totals, tree.feature[is_split], tree.gain[is_split].astype(np.float64))
    if sources is not None:
        totals = np.bincount(sources, totals, n_features).astype(np.float64)
    return totals / totals.sum() if normalize and totals.sum() > 0 else totals
