"""Feature importance from the gains that a model recorded while it was fitted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.explain.readers import read_model


def importance(model: Any, *, normalize: bool = False) -> NDArray[np.float64]:
    """The impurity decrease, weighted by node size, summed over every split on each feature.

    It needs no data, but it favours columns with many distinct values, and it describes the
    training set. ``TreeExplainer.mean_abs`` can be taken on held-out rows.

    Parameters
    ----------
    model : fitted model
        Anything that ``TreeExplainer`` takes, or scikit-learn's AdaBoost over trees. For XGBoost,
        LightGBM and histogram gradient boosting, the impurity is the training loss.
    normalize : bool
        Scale the result to sum to 1. A model without splits gives zeros.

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
    forest = read_model(model)
    totals = np.zeros(forest.inputs.n_features)
    for tree in forest.trees:
        is_split = tree.left >= 0
        np.add.at(totals, tree.feature[is_split], tree.gain[is_split].astype(np.float64))
    return totals / totals.sum() if normalize and totals.sum() > 0 else totals
