"""XGBoost's boosters and their scikit-learn wrappers, read from the JSON model."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.explain.forest import (
    Forest,
    Inputs,
    Link,
    Tree,
    bitset,
    find_link,
    float32_threshold,
    not_fitted,
)

_OBJECTIVES = {
    "identity": "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror "
    "reg:absoluteerror reg:quantileerror binary:logitraw rank:ndcg rank:map rank:pairwise",
    "logistic": "binary:logistic reg:logistic",
    "softmax": "multi:softprob multi:softmax",
    "exp": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
}


def read_xgboost(model: Any) -> Forest | None:
    import xgboost  # Already loaded: the model is one of its objects.

    if isinstance(model, xgboost.XGBModel):
        if not model.__sklearn_is_fitted__():
            raise not_fitted(model)
        booster = model.get_booster()
    elif isinstance(model, xgboost.Booster):
        booster = model
    else:
        return None
    try:
        document = json.loads(booster.save_raw("json"))
    except xgboost.core.XGBoostError as error:
        raise not_fitted(model) from error
    learner = document["learner"]
    outer = learner["gradient_booster"]
    if outer["name"] == "gblinear":
        raise TypeError('This XGBoost model has booster="gblinear": it is linear and has no trees.')
    stored = outer.get("gbtree", outer)["model"]
    if not (n_trees := len(stored["trees"])):
        raise not_fitted(model)
    # A wrapper predicts with the best round of early stopping; a bare Booster, with all rounds.
    if booster is not model and "best_iteration" in learner["attributes"]:
        n_trees = stored["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    weights = _floats(outer.get("weight_drop") or stored.get("weight_drop") or [1] * n_trees)
    trees = [
        _read_tree(stored["trees"][at], float(weights[at]), stored["tree_info"][at])
        for at in range(n_trees)
    ]
    inputs = _inputs(learner, stored, getattr(model, "missing", None))
    version = tuple(map(int, xgboost.__version__.split(".")[:2]))
    inputs = replace(inputs, cuts_levels=version < (3, 4))
    base = _base_margin(document, inputs.n_features)
    labels = getattr(model, "classes_", ())
    names = list(map(str, labels)) if len(labels) == len(base) else None
    link = find_link(objective := learner["objective"]["name"], _OBJECTIVES)
    if objective == "reg:quantileerror" and len(base) > 1 and version > (3, 2):
        link = Link(f"{objective} with several quantiles")  # predict sorts each row's.
    return Forest(trees, base, inputs, names, link=link)


def _floats(numbers: Any) -> NDArray[np.float32]:
    """JSON holds the shortest decimals that round to the model's float32 values."""
    return np.array(numbers, np.float32)


def _just_below(numbers: NDArray[np.float32]) -> NDArray[np.float64]:
    """The largest float64 ``x`` for which ``float32(x) < numbers``."""
    return float32_threshold(np.nextafter(numbers.astype(np.float64), -np.inf))


def _read_tree(tree: dict[str, Any], weight: float, output: int) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = _floats(tree["split_conditions"])
    value = conditions[:, None]
    if (width := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        if "leaf_weights" not in tree or "sum_hessian" not in tree:
            raise ValueError(
                'This version of XGBoost records no covers for multi_strategy="multi_output_tree". '
                'Upgrade it, or fit with multi_strategy="one_output_per_tree".'
            )
        value = _floats(tree["leaf_weights"]).reshape(-1, width)[np.where(left < 0, right, 0)]
    missing_left = np.array(tree["default_left"], bool)
    sets = {}
    for node, start, size in zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    ):
        if left[node] >= 0:
            sets[node] = bitset(np.bincount(tree["categories"][start : start + size]) > 0)
            # XGBoost sends the members of a set to the right.
            left[node], right[node] = right[node], left[node]
            missing_left[node] = not missing_left[node]
    return Tree(
        left=left,
        right=right,
        feature=np.array(tree["split_indices"]),
        threshold=_just_below(conditions),
        missing_left=missing_left,
        cover=_floats(tree["sum_hessian"]),
        gain=_floats(tree["loss_changes"]),
        value=value,
        weight=weight,
        output=output,
        sets=sets,
    )


def _inputs(learner: dict[str, Any], stored: dict[str, Any], missing: float | None) -> Inputs:
    encodings = stored.get("cats", {}).get("enc", [])
    inputs = Inputs(
        int(learner["learner_model_param"]["num_feature"]),
        names=learner.get("feature_names") or None,
        categorical=frozenset(
            tree["split_indices"][node]
            for tree in stored["trees"]
            for node in tree["categories_nodes"]
        ),
        coding="xgboost",
        levels={
            at: _levels(encoding) for at, encoding in enumerate(encodings) if encoding["values"]
        },
        absent=np.nan,
    )
    if missing is None or np.isnan(missing):
        return inputs
    marker = _floats(missing)
    lowest = -float(float32_threshold(-marker))
    rounds_to_marker = lowest, float(float32_threshold(marker))
    return replace(inputs, missing_ranges=dict.fromkeys(range(inputs.n_features), rounds_to_marker))


def _levels(encoding: dict[str, Any]) -> list[Any]:
    if "offsets" not in encoding:
        return list(encoding["values"])
    text = bytes(byte % 256 for byte in encoding["values"])
    pieces = (text[start:stop] for start, stop in pairwise(encoding["offsets"]))
    return [piece.decode(errors="surrogateescape") for piece in pieces]  # See cuts_levels.


def _base_margin(document: dict[str, Any], n_features: int) -> NDArray[np.float64]:
    """What the model predicts without its trees, so that XGBoost applies its own link function."""
    import xgboost

    outer = document["learner"]["gradient_booster"]
    stored = outer.get("gbtree", outer)["model"]
    bare = {
        "gbtree_model_param": {**stored["gbtree_model_param"], "num_trees": "0"},
        "iteration_indptr": [0],
        "tree_info": [],
        "trees": [],
    }
    learner = {
        **document["learner"],
        # With this flag on and no trees, XGBoost takes itself for unfitted and skips the link.
        "learner_model_param": {
            **document["learner"]["learner_model_param"],
            "boost_from_average": "0",
        },
        "gradient_booster": {"name": "gbtree", "model": bare},
        "feature_names": [],
        "feature_types": [],
    }
    text = json.dumps({**document, "learner": learner})
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(text, "ascii"))
    row = xgboost.DMatrix(np.zeros((1, n_features)), nthread=1)
    return np.ravel(booster.predict(row, output_margin=True)).astype(np.float64)
