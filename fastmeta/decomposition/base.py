"""What the reductions share: numbers in, and a column for each component out."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends import Array
from fastmeta.data.frames import as_frame
from fastmeta.data.lazy import is_dask, map_rows
from fastmeta.engine.dataset import Dataset, compute
from fastmeta.engine.scheduler import Summaries
from fastmeta.estimator import Estimator, Input
from fastmeta.progress import Progress
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.numeric import home_of, numeric_columns
from fastmeta.summaries.rows.reader import RowReader, RowSpan, affine_map
from fastmeta.summaries.sparse import sparse_matrix_of

Result = TypeVar("Result")
RowMap = Callable[[RowSpan], Array]


def seconds_per_value(n_products: int) -> float:
    """For work that multiplies each value by that many others. With none, a GPU cannot help."""
    return 2e-9 + 3e-11 * n_products if n_products else 0.0


class Reduction(Estimator):
    backend: str | None
    progress: Progress
    n_components_: int

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The class's name in lower case, numbered from 0."""
        self._input_names(input_features)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{k}" for k in range(self.n_components_)], object)

    def _compute(
        self, dataset: Dataset, job: Callable[[RowReader], Result], n_products: int, **options: Any
    ) -> Result:
        name = type(self).__name__

        def run(data: Summaries) -> Result:
            return job(RowReader(data, name, allow_nan=self._allows_nan))

        cost = seconds_per_value(n_products)
        return compute(
            dataset, run, name=name, backend=self.backend, seconds_per_value=cost, **options
        )

    def _learn(
        self, dataset: Dataset, job: Callable[[RowReader], Result], n_products: int
    ) -> Result:
        return self._compute(dataset, job, n_products, progress=self.progress, rereads=True)

    def _map_rows(
        self,
        given: Input,
        width: int,
        start: Callable[[RowReader], RowMap],
        room: int = 0,
        n_products: int = 0,
    ) -> Array:
        """``start(reader)`` maps rows to ``width`` values each, and works in ``room`` a row."""
        dataset = numeric_columns(given.frame, given.positions, type(self).__name__)
        home, room = home_of(dataset), max(width, room)

        def job(reader: RowReader) -> Array:
            return reader.fill(reader.empty(width, home), start(reader), home, room)

        return self._compute(
            dataset, job, n_products or room, result_values=dataset.shape[0] * width
        )

    def _check_components(self, wanted: int, most: int, reason: str) -> None:
        if wanted > most:
            raise ValueError(
                f"n_components is {wanted:,}, but {type(self).__name__} can find at most "
                f"{most:,}: {reason}."
            )

    def _check_enough_rows(self, dataset: Dataset) -> None:
        if dataset.shape[0] < 2:
            raise ValueError(f"{type(self).__name__} needs at least 2 rows; X has 1 sample.")


class LinearReduction(Reduction):
    """Scores are ``(x - mean_) @ _forward``, and rows are ``scores @ _backward + mean_``."""

    mean_: Floats
    _forward: Floats
    _backward: Floats

    def inverse_transform(self, X: Any) -> Any:
        """The rows that these scores stand for."""
        check_is_fitted(self)
        backward, mean = self._backward, self.mean_
        if (width := (X.shape[1] if is_dask(X) else as_frame(X).n_columns)) != len(backward):
            raise ValueError(f"X has {width} columns, but there are {len(backward)} components.")

        def start(reader: RowReader) -> RowMap:
            same, weights, centre = map(
                reader.backend.xp.asarray, (affine_map(width), backward, mean)
            )
            return lambda rows: reader.read(rows, same) @ weights + centre

        def restore(scores: Any) -> Any:
            return self._map_rows(
                Input(scores, as_frame(scores), np.arange(width)), len(mean), start
            )

        if not is_dask(X):
            return restore(X)
        dtype = np.result_type(np.float32, *(X.dtypes if hasattr(X, "columns") else [X.dtype]))
        return map_rows(X, restore, list(self._input_names()), dtype)

    def _transform_chunk(self, given: Input) -> Any:
        if given.frame.sparse:
            dataset = numeric_columns(given.frame, given.positions, type(self).__name__)
            if np.isfinite((matrix := sparse_matrix_of(dataset._source)).data).all():
                scores = matrix @ self._forward - self.mean_ @ self._forward
                return scores.astype(matrix.dtype, copy=False)
        return self._project(given)

    def _project(self, given: Input) -> Array:
        def start(reader: RowReader) -> RowMap:
            centring = affine_map(len(self.mean_), self.mean_)
            affine, weights = map(reader.backend.xp.asarray, (centring, self._forward))
            return lambda rows: reader.read(rows, affine) @ weights

        return self._map_rows(given, self.n_components_, start)
