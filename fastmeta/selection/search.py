"""What the searches over a SubsetScorer share."""

from functools import partial
from typing import Any

from fastmeta.data.roles import with_column
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.ops import SubsetScorer
from fastmeta.ops.subsets.external import is_passed_on
from fastmeta.ops.subsets.fitness import TREES, Fitness
from fastmeta.ops.subsets.splits import read_groups
from fastmeta.ops.subsets.weights import read_weights
from fastmeta.selection.base import Selector


class Search(Selector):
    """A selector whose ``estimator`` judges subsets."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = isinstance(self.estimator, str) and self.estimator == TREES
        if own := getattr(self.estimator, "__sklearn_tags__", None):
            tags.input_tags.sparse = own().input_tags.sparse
            tags.input_tags.allow_nan = own().input_tags.allow_nan
        return tags

    def _passes_gaps(self) -> bool:
        # The tags of a pipeline, or of any estimator made of others, do not tell that it imputes.
        return super()._passes_gaps() or any(key.count("__") > 1 for key in self.get_params())

    @staticmethod
    def _explained(score_name: str, score: str, meaning: str) -> str:
        return (
            f"the cross-validated {score_name} is {score}, which is optimistic; "
            f"a column's score is {meaning}"
        )

    def _roles(self, fitness: Fitness, groups: Any, sample_weight: Any) -> dict[str, Any]:
        ignore = with_column(with_column(self.ignore, groups), sample_weight)
        return {"task": fitness.task(self.task), "categorical": self.categorical, "ignore": ignore}

    def _open_for(self, fitness: Fitness, X: Any, y: Any, groups: Any, weights: Any) -> Dataset:
        with fitness.explaining_labels():
            roles = self._roles(fitness, groups, None)
            return self._open(X, y, **roles, progress=self.progress is True, sample_weight=weights)

    def _scorer(
        self, dataset: Dataset, X: Any, y: Any, groups: Any, sample_weight: Any, **model: Any
    ) -> SubsetScorer:
        """``model`` holds the scoring, and the options of the built-in estimators."""
        make: Any = partial(
            SubsetScorer,
            estimator=self.estimator,
            cv=self.cv,
            groups=read_groups(X, groups),
            sample_weight=read_weights(X, sample_weight),
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            backend=self.backend,
            progress=self.progress is True,
            **model,
        )
        fitness = Fitness.of(self.estimator, **model)
        if not fitness.is_built_in and is_passed_on(X, fitness, schema_of(dataset)):
            return make(X, y, **self._roles(fitness, groups, sample_weight))  # type: ignore[no-any-return]
        return make(dataset)  # type: ignore[no-any-return]
