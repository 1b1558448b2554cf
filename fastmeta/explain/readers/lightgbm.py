"""LightGBM's boosters and their scikit-learn wrappers, read from the text model.

The text is flat, where the JSON dump nests as deep as the trees do.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.explain.forest import Forest, Inputs, Link, Tree, find_link, not_fitted

# LightGBM takes any value up to this size for 0.
_ZERO = float(np.float32(1e-35))
_IS_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_IS_MISSING, _ZERO_IS_MISSING = 0, 1
_OBJECTIVES = {
    "identity": "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom",
    "logistic": "binary multiclassova cross_entropy",
    "softmax": "multiclass",
    "exp": "poisson gamma tweedie",
}


def read_lightgbm(model: Any) -> Forest | None:
    import lightgbm  # Already loaded: the model is one of its objects.

    if isinstance(model, lightgbm.LGBMModel):
        if not model.__sklearn_is_fitted__():
            raise not_fitted(model)
        booster = model.booster_
    elif isinstance(model, lightgbm.Booster):
        booster = model
    else:
        return None
    # Like predict, this stops at the best round of early stopping.
    text = booster.model_to_string().partition("\nend of trees\n")[0]
    header, *blocks = map(_fields, text.split("\nTree="))
    if not blocks:
        raise not_fitted(model)
    n_outputs = booster.num_model_per_iteration()
    trees = [_read_tree(block, at % n_outputs) for at, block in enumerate(blocks)]
    categorical, zero_missing, zero_kept = _features_by_treatment(blocks)
    names = booster.feature_name()
    inputs = Inputs(
        len(names),
        names=None if names == [f"Column_{at}" for at in range(len(names))] else names,
        stored_name=_without_spaces,
        categorical=categorical,
        coding="lightgbm",
        frame_levels=booster.pandas_categorical,
        missing_ranges=dict.fromkeys(zero_missing, (-_ZERO, _ZERO)),
        rounds_objects=booster is model,  # An estimator has made them float64 by then.
    )
    obstacle = None
    if any(block.get("is_linear") == "1" for block in blocks):
        obstacle = "it has linear leaves (linear_tree=True). Fit it with linear_tree=False."
    elif zero_missing & zero_kept:
        obstacle = "its trees were trained with different settings of zero_as_missing."
    labels = getattr(model, "classes_", ())
    output_names = list(map(str, labels)) if len(labels) == n_outputs else None
    caveat, n_rounds = None, len(trees) // n_outputs
    link = _link(*header.get("objective", "custom").split())
    if "average_output" in header and n_rounds > 1:
        link = link._replace(scale=link.scale / n_rounds)
        caveat = (
            f'This LightGBM model averages its trees (boosting_type="rf"). The values add up to '
            f"predict(raw_score=True), their sum: divide them and expected_value by {n_rounds} for "
            'the scale of its predictions, or pass output="prediction".'
        )
    base = np.zeros(n_outputs)
    return Forest(trees, base, inputs, output_names, obstacle=obstacle, caveat=caveat, link=link)


def _link(objective: str, *words: str) -> Link:
    """From a line such as "binary sigmoid:2" or "regression sqrt"."""
    link, options = find_link(objective, _OBJECTIVES), dict(w.partition(":")[::2] for w in words)
    if link.name == "identity" and "sqrt" in options:
        return Link("square")
    return link._replace(scale=float(options.get("sigmoid", 1)))


def _without_spaces(name: str) -> str:
    return name.replace(" ", "_")


def _fields(block: str) -> dict[str, str]:
    return {key: text for key, _, text in (line.partition("=") for line in block.split("\n"))}


def _numbers(block: dict[str, str], key: str, dtype: type = np.int64) -> NDArray[Any]:
    return np.array(block.get(key, "").split(), dtype)


def _features_by_treatment(blocks: list[dict[str, str]]) -> list[frozenset[int]]:
    """Those split by sets, those whose zeros count as missing, and the other numeric ones."""
    feature = np.concatenate([_numbers(block, "split_feature") for block in blocks])
    decision = np.concatenate([_numbers(block, "decision_type") for block in blocks])
    by_set, zero_missing = decision & _IS_CATEGORICAL > 0, decision >> 2 == _ZERO_IS_MISSING
    groups = by_set, ~by_set & zero_missing, ~by_set & ~zero_missing
    return [frozenset(feature[group].tolist()) for group in groups]


def _read_tree(block: dict[str, str], output: int) -> Tree:
    """Numbers the splits first and then the leaves, which LightGBM counts apart."""
    leaves = _numbers(block, "leaf_value", np.float64)
    n_splits = len(leaves) - 1

    def by_node(of_splits: NDArray[Any], of_leaves: Any = 0) -> NDArray[Any]:
        return np.concatenate([of_splits[:n_splits], np.broadcast_to(of_leaves, len(leaves))])

    def children(key: str) -> NDArray[Any]:
        child = _numbers(block, key)
        return by_node(np.where(child < 0, n_splits + ~child, child), -1)

    decision, threshold = _numbers(block, "decision_type"), _numbers(block, "threshold", np.float64)
    by_set = decision & _IS_CATEGORICAL > 0
    bounds, words = _numbers(block, "cat_boundaries"), _numbers(block, "cat_threshold", np.uint32)
    sets = {
        int(node): words[bounds[at] : bounds[at + 1]]
        for node, at in zip(np.flatnonzero(by_set), threshold[by_set].astype(int), strict=True)
    }
    # A column that had no NaN in training reads one as 0.
    nan_is_zero = decision >> 2 == _NOTHING_IS_MISSING
    missing_left = np.where(nan_is_zero, threshold >= 0, decision & _DEFAULT_LEFT > 0) & ~by_set
    beside_zero = np.where(threshold >= 0, _ZERO, np.nextafter(-_ZERO, -1))
    threshold = np.where(np.abs(threshold) <= _ZERO, beside_zero, threshold)
    counts = _numbers(block, "leaf_count") if n_splits else 1
    return Tree(
        left=children("left_child"),
        right=children("right_child"),
        feature=by_node(_numbers(block, "split_feature")),
        threshold=by_node(threshold),
        missing_left=by_node(missing_left),
        cover=by_node(_numbers(block, "internal_count"), counts),
        gain=by_node(_numbers(block, "split_gain", np.float64)),
        value=by_node(np.zeros(n_splits), leaves)[:, None],
        output=output,
        sets=sets,
    )
