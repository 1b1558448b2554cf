"""CatBoost's models, read from the JSON model. Only splits on numbers can be followed."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.errors import first_few
from fastmeta.explain.forest import (
    Forest,
    Inputs,
    Link,
    Tree,
    find_link,
    float32_threshold,
    not_fitted,
)

_OBJECTIVES = {
    "logistic": "Logloss CrossEntropy Focal MultiLogloss MultiCrossEntropy MultiClassOneVsAll",
    "softmax": "MultiClass",
    "exp": "Poisson Tweedie",
    "RMSEWithUncertainty": "RMSEWithUncertainty",
}


class _Nodes(NamedTuple):
    """One tree, with parents before their children. Covers and values are those of the leaves."""

    left: NDArray[np.intp]
    split: NDArray[np.intp]
    """Each node's place in ``splits``. The right child follows the left."""
    splits: list[dict[str, Any]]
    cover: NDArray[np.float64]
    value: NDArray[np.float64]


def read_catboost(model: Any) -> Forest | None:
    if not hasattr(model, "save_model"):
        return None
    if not model.is_fitted():
        raise not_fitted(model)
    names = list(model.feature_names_)
    if texts := [*model.get_text_feature_indices(), *model.get_embedding_feature_indices()]:
        raise _not_numbers("text or embedding", [names[at] for at in texts])
    with TemporaryDirectory() as folder:  # CatBoost writes JSON to a file only.
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        document = json.loads(path.read_bytes())
    features, (scale, bias) = document["features_info"], document["scale_and_bias"]
    nodes = [*map(_unfold, document.get("oblivious_trees", ()))]
    nodes += map(_flatten, document.get("trees", ()))
    if any(split["split_type"] != "FloatFeature" for tree in nodes for split in tree.splits):
        categorical = features["categorical_features"]
        raise _not_numbers("categorical", [names[own["flat_feature_index"]] for own in categorical])
    numbers = {own["feature_index"]: own for own in features.get("float_features", ())}
    trees = [_read_tree(tree, numbers, scale) for tree in nodes]
    base = np.zeros(trees[0].value.shape[1]) + (bias or 0.0)
    is_numbered = names == [str(at) for at in range(len(names))] or not any(names)
    labels = () if model.classes_ is None else model.classes_
    return Forest(
        trees,
        base,
        Inputs(len(names), None if is_numbered else names),
        list(map(str, labels)) if len(labels) == len(base) else None,
        link=_link(model, document.get("model_info", {}), len(base)),
        has_covers=all(tree.cover[0] > 0 for tree in trees if len(tree.left) > 1),
    )


def _not_numbers(kind: str, names: list[str]) -> ValueError:
    return ValueError(
        f"This CatBoost model splits on {kind} columns ({first_few(names)}), "
        "through hashes and statistics of its own that cannot be followed exactly. Encode them in "
        "a Pipeline before it, with TargetEncoder or OneHotEncoder."
    )


def _link(model: Any, info: dict[str, Any], n_outputs: int) -> Link:
    """As ``predict_proba`` has it for a classifier, and ``predict`` for a regressor."""
    loss = info.get("params", info).get("loss_function", {})
    objective = (json.loads(loss) if isinstance(loss, str) else loss).get("type", "")
    if (link := find_link(objective, _OBJECTIVES)).name in _OBJECTIVES:
        return link
    if hasattr(model, "predict_proba"):  # A custom loss.
        return Link("logistic" if n_outputs == 1 else "softmax")
    return Link()


def _unfold(tree: dict[str, Any]) -> _Nodes:
    """A symmetric tree has one split a level, listed from the last level up to the root."""
    splits = (tree.get("splits") or [])[::-1]
    n_leaves = 2 ** len(splits)
    left = np.append(np.arange(1, 2 * n_leaves - 1, 2), np.full(n_leaves, -1))
    levels = np.repeat(np.arange(len(splits) + 1), 2 ** np.arange(len(splits) + 1))
    leaves = np.reshape(tree["leaf_values"], (n_leaves, -1))
    cover, value = np.zeros(len(left)), np.zeros((len(left), leaves.shape[1]))
    cover[-n_leaves:], value[-n_leaves:] = tree.get("leaf_weights") or 0, leaves
    return _Nodes(left, levels, splits, cover, value)


def _flatten(root: dict[str, Any]) -> _Nodes:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    is_leaf = np.array(left) < 0
    leaves = np.vstack([node["value"] for node in nodes if "split" not in node])
    value = np.zeros((len(nodes), leaves.shape[1]))
    value[is_leaf] = leaves
    cover = np.array([node.get("weight", 0) for node in nodes], float)
    splits = [node["split"] for node in nodes if "split" in node]
    return _Nodes(np.array(left), np.cumsum(~is_leaf) - 1, splits, cover, value)


def _read_tree(nodes: _Nodes, numbers: dict[int, dict[str, Any]], scale: float) -> Tree:
    left, cover, value = nodes.left, nodes.cover, nodes.value
    gain, pending = np.zeros(len(left)), left >= 0
    # Fill the splits in from the leaves up. CatBoost records no gains: these are the leaves'.
    while len(ready := np.flatnonzero(pending & ~pending[left] & ~pending[left + 1])):
        low, high = left[ready], left[ready] + 1
        cover[ready] = cover[low] + cover[high]
        share = cover[low] / np.where(cover[ready] == 0, 1, cover[ready])
        gap = value[low] - value[high]
        value[ready] = value[high] + share[:, None] * gap
        gain[ready] = share * cover[high] * ((scale * gap) ** 2).sum(axis=1)
        pending[ready] = False

    def by_node(of_splits: list[Any]) -> NDArray[Any]:
        return np.array([*of_splits, 0])[nodes.split]

    columns = [numbers[split["float_feature_index"]] for split in nodes.splits]
    return Tree(
        left=left,
        right=left + 1,
        feature=by_node([column["flat_feature_index"] for column in columns]),
        threshold=float32_threshold(
            by_node([s["border"] for s in nodes.splits]).astype(np.float32)
        ),
        missing_left=by_node([column["nan_value_treatment"] != "AsTrue" for column in columns]),
        cover=cover,
        gain=gain,
        value=value,
        weight=scale,
    )
