"""Runs each of pymfe's measures on the view of the table that pymfe gives it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmeta.compat.encodings import Views, level_places
from fastmeta.engine.dataset import Dataset
from fastmeta.measures.evaluation import Task, evaluate
from fastmeta.measures.limits import Limits
from fastmeta.measures.registry import CATALOGUE
from fastmeta.measures.values import Noted, Value, undefined
from fastmeta.options import check_count
from fastmeta.summaries.digest import Digest
from fastmeta.summaries.trees import Tree

MAX_CONCENTRATED = 12
_BY_CLASS = "n2", "n4"  # pymfe lists their rows class by class.
_NO_COLUMNS = "No column is of the kind that it needs; see transform_num and transform_cat."


class Extracted(NamedTuple):
    value: Any
    """A number, a vector, or a digest that has no more than sums."""
    note: str
    seconds: float


def tree_of(model: Any) -> Tree:
    """From a fitted DecisionTreeClassifier."""
    nodes = model.tree_
    depth, majority = nodes.compute_node_depths() - 1, nodes.value[:, 0].argmax(axis=1)
    return Tree(nodes.feature, nodes.n_node_samples, depth, majority, model.feature_importances_)


def from_tree(names: Sequence[str], tree: Tree, seconds: float = 0.0) -> dict[str, Extracted]:
    found = {}
    for name in names:
        start = time.perf_counter() - seconds
        value = Task(CATALOGUE[name], {}).formula(tree)
        found[name], seconds = _extracted(name, value, time.perf_counter() - start), 0.0
    return found


def _extracted(name: str, given: Value, seconds: float) -> Extracted:
    value: Any
    value, note = given if isinstance(given, Noted) else (given, "")
    if isinstance(value, Digest) and value.whole:
        value = value.values
    elif CATALOGUE[name].vector and isinstance(value, float):
        value = np.empty(0)
    if name.endswith("_conc"):  # pymfe has 0.5 for a constant attribute, which is an artefact.
        if isinstance(value, Digest):
            value.n_undefined = 0
        else:
            value = value[~np.isnan(value)]
    return Extracted(value, note, seconds)


class Extraction(NamedTuple):
    views: Views
    options: Mapping[str, Any]
    """For all measures."""
    arguments: Mapping[str, Mapping[str, Any]]
    """For each."""
    lm_sample_frac: float
    hypparam_model_dt: Mapping[str, Any] | None
    limits: Limits
    backend: str | None
    progress: bool
    one_by_one: bool
    """So that each has a time of its own. Shared work counts for the first that needs it."""

    def run(self, names: Sequence[str]) -> dict[str, Extracted]:
        found: dict[str, Extracted] = {}
        trees = [name for name in names if CATALOGUE[name].group == "model-based"]
        if trees and self.hypparam_model_dt and self.views.numeric:
            from sklearn.tree import DecisionTreeClassifier

            start, settings = time.perf_counter(), {"random_state": self.options["random_state"]}
            model = DecisionTreeClassifier(**{**settings, **self.hypparam_model_dt})
            model.fit(self.views.numeric_matrix, self._y)
            found = from_tree(trees, tree_of(model), time.perf_counter() - start)
        for dataset, own in self._batches([name for name in names if name not in found]):
            start = time.perf_counter()
            values = self._values(dataset, own)
            seconds = (time.perf_counter() - start) / len(own)
            found |= {n: _extracted(n, v, seconds) for n, v in zip(own, values, strict=True)}
        for name in _BY_CLASS:
            if name in found and np.shape(found[name].value) == np.shape(self._y):
                found[name] = found[name]._replace(
                    value=found[name].value[np.argsort(self._y, kind="stable")]
                )
        return found

    @property
    def _y(self) -> Any:
        """Each row's place among the sorted classes."""
        return None if self.views.y is None else level_places(self.views.y)

    def _values(self, dataset: Dataset | None, names: list[str]) -> list[Value]:
        if dataset is None:
            return [undefined(_NO_COLUMNS)] * len(names)
        tasks = [Task(CATALOGUE[n], {**self.options, **self.arguments.get(n, {})}) for n in names]
        how: dict[str, Any] = {"backend": self.backend, "progress": self.progress}
        return evaluate(dataset, tasks, self.limits, lambda _, values: values, **how)

    def _batches(self, names: list[str]) -> Iterator[tuple[Dataset | None, list[str]]]:
        by_view: dict[str, list[str]] = {}
        for name in names:
            by_view.setdefault(self._view_of(name), []).append(name)
        for view, own in sorted(by_view.items()):  # The costly "numeric" ones come late.
            dataset = self._dataset(view)
            for batch in [[name] for name in own] if self.one_by_one else [own]:
                yield dataset, batch

    def _view_of(self, name: str) -> str:
        group = CATALOGUE[name].group
        if name == "attr_conc" and self.views.discrete_matrix.shape[1] > self._n_concentrated():
            return "attr_conc"
        if group == "landmarking" and self.lm_sample_frac < 1:
            return "some rows"
        if group in ("info-theory", "itemset") and name != "class_ent":
            return "discrete"
        needs_no_numbers = name in ("sparsity", "class_ent", "c1", "c2", "nre", "sc")
        return "as given" if group == "general" or needs_no_numbers else "numeric"

    def _n_concentrated(self) -> float:
        most = self.arguments.get("attr_conc", {}).get("max_attr_num", MAX_CONCENTRATED)
        if most is None:
            return np.inf
        check_count("max_attr_num", most)
        return int(most)

    def _dataset(self, view: str) -> Dataset | None:
        views, seed = self.views, self.options["random_state"]
        if view == "attr_conc":
            seed = self.arguments.get(view, {}).get("random_state", seed)
            columns = np.random.RandomState(seed).permutation(views.discrete_matrix.shape[1])
            return views.dataset(views.discrete_matrix[:, columns[: self._n_concentrated()]], True)
        if view == "some rows":
            rows = np.random.RandomState(seed).permutation(len(views.X))
            size = max(int(self.lm_sample_frac * len(rows)), 1)
            return views.dataset(views.numeric_matrix, rows=rows[:size])
        dataset: Dataset | None = getattr(views, "original" if view == "as given" else view)
        return dataset
