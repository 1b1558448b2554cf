"""scikit-learn's trees, forests, bagging and boosting."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree
from sklearn.utils import get_tags

from fastmeta.explain.forest import (
    Forest,
    Inputs,
    Link,
    Tree,
    bitset,
    float32_threshold,
    not_fitted,
)

_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BAGGING = ensemble.BaggingClassifier, ensemble.BaggingRegressor
_BOOSTING = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
_HISTOGRAM = ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor
_ADABOOST = ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor
_LARGEST_FLOAT32 = float(float32_threshold(np.finfo(np.float32).max))
_SPLIT_BY_SET, _SPLIT_BY_HASH = 1, 2
_LINKS = {
    "IdentityLink": Link(),
    "LogLink": Link("exp"),
    "LogitLink": Link("logistic"),
    "HalfLogitLink": Link("logistic", 2.0),
    "MultinomialLogit": Link("softmax"),
}


def read_sklearn(model: Any) -> Forest | None:
    for kinds, fitted, read in (
        ((BaseDecisionTree,), "tree_", _read_average),
        (_FORESTS, "estimators_", _read_average),
        (_BAGGING, "estimators_", _read_bagging),
        (_BOOSTING, "estimators_", _read_boosting),
        (_HISTOGRAM, "_predictors", _read_histogram_boosting),
        (_ADABOOST, "estimators_", _read_adaboost),
    ):
        if isinstance(model, kinds):
            if not hasattr(model, fitted):
                raise not_fitted(model)
            return read(model)
    return None


def _read_average(model: Any) -> Forest:
    members = [model] if isinstance(model, BaseDecisionTree) else model.estimators_
    trees = [_read_tree(member, weight=1 / len(members)) for member in members]
    return _averaged(model, trees)


def _read_bagging(model: Any) -> Forest:
    trees, name = [], type(model).__name__
    for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
        if not isinstance(member, (BaseDecisionTree, *_FORESTS)):
            raise TypeError(f"This {name} bags {type(member).__name__}, not trees or forests.")
        if getattr(member, "is_categorical_", None) is not None:
            raise ValueError(
                f"The trees of this {name} have categorical_features, and each codes them in its "
                "own way. Encode those columns first, or fit a forest."
            )
        for tree in _read_average(member).trees:
            value, weight = tree.value, tree.weight / len(model.estimators_)
            if is_classifier(model):  # A member may not have seen every class.
                value = np.zeros((len(value), model.n_classes_))
                value[:, member.classes_.astype(int)] = tree.value
            feature = np.asarray(features)[np.maximum(tree.feature, 0)]
            trees.append(replace(tree, feature=feature, value=value, weight=weight))
    return _averaged(model, trees)


def _averaged(model: Any, trees: list[Tree]) -> Forest:
    base = np.zeros(trees[0].value.shape[1])
    inputs = _inputs(model, "categorical", _LARGEST_FLOAT32)
    if not is_classifier(model):
        return Forest(trees, base, inputs)
    if getattr(model, "n_outputs_", 1) > 1:
        names = [f"{at}: {label}" for at, labels in enumerate(model.classes_) for label in labels]
        return Forest(trees, base, inputs, names)
    # A leaf whose rows all have weight 0 holds no probabilities.
    sums_to_one = all(np.abs(tree.value.sum(axis=1) - 1).max() < 1e-12 for tree in trees)
    return Forest(trees, base, inputs, _class_names(model, len(base)), sums_to_one)


def _read_boosting(model: Any) -> Forest:
    trees = [
        _read_tree(member, model.learning_rate, output)
        for stage in model.estimators_
        for output, member in enumerate(stage)
    ]
    n_outputs = model.estimators_.shape[1]
    inputs = _inputs(model, "categorical", _LARGEST_FLOAT32)
    names = _class_names(model, n_outputs)
    forest = Forest(trees, np.zeros(n_outputs), inputs, names, link=_link(model))
    start = model.init_
    constant = isinstance(start, str) or type(start) in (DummyClassifier, DummyRegressor)
    if not constant or getattr(start, "strategy", None) == "stratified":
        return replace(
            forest,
            obstacle=f"its initial estimator, init={type(start).__name__}, is not a constant. "
            'Fit it with init=None or init="zero".',
        )
    return replace(forest, base=model._raw_predict_init(np.zeros((1, inputs.n_features)))[0])


def _read_adaboost(model: Any) -> Forest:
    if not isinstance(model.estimators_[0], BaseDecisionTree):
        raise TypeError(
            f"This {type(model).__name__} boosts {type(model.estimators_[0]).__name__}, "
            "not decision trees."
        )
    return Forest(
        [_read_tree(member) for member in model.estimators_],
        np.zeros(1),
        Inputs(model.n_features_in_),
        obstacle="AdaBoost combines its trees by a vote or a median, not as a sum of their "
        "leaves. importance(model) does accept it.",
    )


def _read_tree(member: Any, weight: float = 1.0, output: int = 0) -> Tree:
    tree = member.tree_
    left, right, cover = tree.children_left, tree.children_right, tree.weighted_n_node_samples
    impurity = cover * tree.impurity
    by_target = [tree.value[:, target, :width] for target, width in enumerate(tree.n_classes)]
    return Tree(
        left=left,
        right=right,
        feature=tree.feature,
        threshold=float32_threshold(tree.threshold),
        missing_left=tree.missing_go_to_left,
        cover=cover,
        gain=impurity - impurity[left] - impurity[right],
        value=by_target[0] if len(by_target) == 1 else np.hstack(by_target),
        weight=weight,
        output=output,
        sets=_category_sets(tree) if getattr(member, "is_categorical_", None) is not None else {},
    )


def _category_sets(tree: Any) -> dict[int, NDArray[np.uint32]]:
    nodes, n_levels = tree.__getstate__()["nodes"], tree._n_categories
    kind = np.where(nodes["left_child"] < 0, 0, nodes["split_kind"])
    words = nodes["left_cat_bitset"]
    sets = {int(node): words[node] for node in np.flatnonzero(kind == _SPLIT_BY_SET)}
    for node in np.flatnonzero(kind == _SPLIT_BY_HASH):
        codes = np.arange(n_levels[nodes["feature"][node]], dtype=np.uint32)
        sets[int(node)] = bitset(_lowbias32(codes ^ words[node, 0]) & 1 == 1)
    return sets


def _lowbias32(word: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """The hash (Wellons, 2018) by which an extra tree sends each level left or right."""
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1):
        word = (word ^ word >> np.uint32(shift)) * np.uint32(factor)
    return word


def _read_histogram_boosting(model: Any) -> Forest:
    inputs = _inputs(model, "encoder", np.inf)
    # The model moves its categorical columns to the front.
    original = np.argsort([at not in inputs.levels for at in range(inputs.n_features)], stable=True)
    trees = [
        _read_predictor(predictor, output, original)
        for stage in model._predictors
        for output, predictor in enumerate(stage)
    ]
    base = np.ravel(model._baseline_prediction)
    return Forest(trees, base, inputs, _class_names(model, len(base)), link=_link(model))


def _link(model: Any) -> Link:
    name = type(model._loss.link).__name__
    return _LINKS.get(name, Link(name))


def _read_predictor(predictor: Any, output: int, original: NDArray[np.intp]) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"] == 1
    return Tree(
        left=np.where(is_leaf, -1, nodes["left"].astype(np.int64)),
        right=nodes["right"],
        feature=original[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        gain=nodes["gain"],
        value=nodes["value"][:, None],
        output=output,
        sets={
            int(node): predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
            for node in np.flatnonzero((nodes["is_categorical"] == 1) & ~is_leaf)
        },
    )


def _inputs(model: Any, encoder: str, largest: float) -> Inputs:
    levels = {}
    if (is_categorical := getattr(model, "is_categorical_", None)) is not None:
        found = model._preprocessor.named_transformers_[encoder].categories_
        for feature, values in zip(np.flatnonzero(is_categorical), found, strict=True):
            # The encoder takes pandas' NaT for a level, wherever it was sorted to.
            levels[int(feature)] = [v for v in values if v == v or type(v).__name__ == "NaTType"]
    names = getattr(model, "feature_names_in_", None)
    return Inputs(
        model.n_features_in_,
        names=None if names is None else list(names),
        categorical=frozenset(levels),
        levels=levels,
        allows_nan=get_tags(model).input_tags.allow_nan,
        largest=largest,
    )


def _class_names(model: Any, n_outputs: int) -> list[str] | None:
    labels = getattr(model, "classes_", ())
    return [str(label) for label in labels] if len(labels) == n_outputs else None
