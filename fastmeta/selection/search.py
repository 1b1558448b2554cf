"""What the searches over a SubsetScorer share."""

from typing import Any, NamedTuple

from fastmeta.data.interchange import collected
from fastmeta.data.roles import with_column
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.ops import SubsetScorer
from fastmeta.ops.subsets.external import is_passed_on
from fastmeta.ops.subsets.fitness import TREES, Fitness
from fastmeta.ops.subsets.splits import read_groups
from fastmeta.selection.base import Selector
from fastmeta.summaries.moments import Floats


class SearchInput(NamedTuple):
    raw: dict[str, Any]
    """X, y and the roles of the columns, for an estimator that takes the caller's own table."""
    dataset: Dataset
    groups: Any
    weights: Floats | None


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

    def _read_for(
        self, fitness: Fitness, X: Any, y: Any, groups: Any, sample_weight: Any
    ) -> SearchInput:
        X, ignore = collected(X), with_column(with_column(self.ignore, groups), sample_weight)
        roles = {"task": fitness.task(self.task), "categorical": self.categorical, "ignore": ignore}
        with fitness.explaining_labels():
            dataset, weights = self._read(X, y, sample_weight, **roles)
        return SearchInput({"X": X, "y": y, **roles}, dataset, read_groups(X, groups), weights)

    def _scorer(self, given: SearchInput, **model: Any) -> SubsetScorer:
        """``model`` holds the scoring, and the options of the built-in estimators."""
        fitness, schema = Fitness.of(self.estimator, **model), schema_of(given.dataset)
        is_own = not fitness.is_built_in and is_passed_on(
            given.raw["X"], schema, fitness.stands_for
        )
        return SubsetScorer(
            **(given.raw if is_own else {"X": given.dataset}),
            estimator=self.estimator,
            cv=self.cv,
            groups=given.groups,
            sample_weight=given.weights,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            backend=self.backend,
            progress=self.progress is True,
            **model,
        )
