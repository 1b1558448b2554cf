"""Kernel PCA."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends import Array
from fastmeta.data.interchange import collected
from fastmeta.data.lazy import is_dask
from fastmeta.decomposition.base import Reduction, RowMap
from fastmeta.decomposition.gram_products import GivenGram, TiledGram
from fastmeta.decomposition.kernel_axes import USE_LANDMARKS, KernelAxes, exact_axes, landmark_axes
from fastmeta.decomposition.landmarks import choose_landmarks
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.errors import warn
from fastmeta.estimator import Input
from fastmeta.ops.gram_matrix import gram_of_objects, objects_of, tile_side
from fastmeta.ops.kernel_functions import Kernel, KernelOptions
from fastmeta.options import check_count, check_number
from fastmeta.progress import Progress, reporter, silent
from fastmeta.summaries.rows.numeric import home_of
from fastmeta.summaries.rows.reader import RowReader, RowSpan, affine_map

_TILE_ROOM = 2048  # Values a row of the input: transform holds one tile of its kernel at a time.
_Fit = tuple[KernelAxes, Kernel | None, Any]


class KernelPCA(Reduction):
    """Principal components in the feature space of a kernel. NaN is an error.

    It is exact unless ``landmarks`` is given: what the memory budget cannot hold of the Gram
    matrix is computed again when needed. Each component's largest training score is positive.

    Parameters
    ----------
    n_components : int or None
        At most this many: only eigenvalues with lambda / N above ``threshold`` are kept.
    kernel, sigma, gamma, nu, degree, scale, offset
        As in ``fastmeta.ops.gram``. With "precomputed", ``fit`` takes the Gram matrix, and
        ``transform`` the kernel of new rows with the training rows.
    landmarks : int, optional
        Project every row on so many k-means centres (Nystrom), in time linear in the rows.
    random_state : int or Generator, optional
        For the landmarks.

    Attributes
    ----------
    eigenvalues_ : of the centred Gram matrix, descending
    eigenvectors_ : (rows, components); not with landmarks
    explained_variance_ratio_, n_components_
    sigma_ : the width that was used, or None

    Examples
    --------
    >>> import fastmeta as fm
    >>> model = fm.decomposition.KernelPCA(1, sigma=1)
    >>> model.fit_transform([[0, 0], [0, 0.1], [5, 5], [5, 5.1]]).round(2).ravel()
    array([ 0.71,  0.71, -0.71, -0.71])
    """

    def __init__(
        self,
        n_components: int | None = 2,
        *,
        kernel: str | Callable[[Any, Any], float] = "gaussian",
        sigma: float | None = None,
        gamma: float | None = None,
        nu: float = 1.5,
        degree: int = 3,
        scale: float = 1.0,
        offset: float = 0.0,
        threshold: float = 1e-4,
        landmarks: int | None = None,
        random_state: Any = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.n_components, self.kernel, self.sigma, self.gamma = n_components, kernel, sigma, gamma
        self.nu, self.degree, self.scale, self.offset = nu, degree, scale, offset
        self.threshold, self.landmarks, self.random_state = threshold, landmarks, random_state
        self.backend, self.progress = backend, progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def eigenvectors_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        if self._approximate:
            raise AttributeError("With landmarks there are no eigenvectors_. Use transform.")
        return np.asarray(self._axes.weights * np.sqrt(self.eigenvalues_))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. A column that ``y`` names is left out."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The training scores: each eigenvector times the root of its eigenvalue."""
        dataset = self._fit(X := collected(X), y)
        if self._approximate or is_dask(X):
            return self.transform(X)
        scores = self._axes.weights * self.eigenvalues_
        scores = scores.astype(np.float32) if schema_of(dataset).float32 else scores
        if home_of(dataset) is None:
            return scores
        return self._compute(dataset, lambda reader: reader.backend.xp.asarray(scores), 0)

    def _fit(self, X: Any, y: Any) -> Dataset:
        options = self._checked_options()
        table = self._survey(X, y) if callable(self.kernel) and _is_table(X) else None
        if callable(self.kernel):
            objects = [row[table.features] for row in objects_of(X)] if table else objects_of(X)
            with reporter(self.progress, "KernelPCA") as report:
                X, y = gram_of_objects(self.kernel, objects, None, report), None
        survey = self._survey(X, y)
        dataset = survey.numbers("KernelPCA")
        self._check_enough_rows(dataset)
        n_rows, n_columns = dataset.shape
        self._check_components(self.n_components or 1, n_rows, f"X has {n_rows:,} rows")
        n_points = min(self.landmarks or n_rows, n_rows)
        cost = n_points * (2 + (100 + n_points * bool(self.landmarks)) // n_columns)
        axes, kernel, points = self._learn(dataset, partial(self._fitted, options), cost)
        if len(axes.eigenvalues) < (self.n_components or 0):
            message = (
                f"Only {len(axes.eigenvalues)} of the {self.n_components} components have an "
                f"eigenvalue over N above threshold={self.threshold:g}. Lower it, or scale X."
            )
            warn(message)
        self._axes, self._kernel, self._approximate = axes, kernel, self.landmarks is not None
        self._function = self.kernel if callable(self.kernel) else None
        self._points = objects if self._function else points
        self.eigenvalues_, self.n_components_ = axes.eigenvalues, len(axes.eigenvalues)
        self.explained_variance_ratio_ = axes.eigenvalues / max(axes.total, axes.eigenvalues.sum())
        self.sigma_ = kernel and kernel.sigma
        self._remember(table or survey)
        if self._function and table is None:
            del self.n_features_in_
        return dataset

    def _checked_options(self) -> KernelOptions:
        check_number("threshold", self.threshold, least=0)
        if self.n_components is not None:
            check_count("n_components", self.n_components)
        if self.landmarks is not None:
            check_count("landmarks", self.landmarks)
            reason = "that is the number of landmarks"
            self._check_components(self.n_components or 1, self.landmarks, reason)
            if callable(self.kernel) or self.kernel == "precomputed":
                raise ValueError("landmarks are means of rows, so they need a kernel by name.")
        terms = self.nu, self.degree, self.scale, self.offset
        return KernelOptions(self.kernel, self.sigma, self.gamma, *terms)

    @np.errstate(over="ignore", invalid="ignore")  # An overflow is found in the means, and refused.
    def _fitted(self, options: KernelOptions, reader: RowReader) -> _Fit:
        backend, wanted = reader.backend, (self.n_components, self.threshold)
        if callable(self.kernel) or self.kernel == "precomputed":
            return exact_axes(reader, *wanted, lambda room: GivenGram(reader)), None, None
        kernel = options.fit(reader, centre_linear=True)
        if self.landmarks is not None:
            points = choose_landmarks(reader, kernel, self.landmarks, self.random_state)
            return landmark_axes(reader, kernel, points, *wanted), kernel, points
        points = kernel.points_of(reader, USE_LANDMARKS)
        axes = exact_axes(reader, *wanted, partial(TiledGram, backend, kernel, points))
        return axes, kernel, backend.to_host(points)

    def _input_names(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        has_columns = hasattr(self, "n_features_in_")
        return super()._input_names(input_features) if has_columns else np.empty(0, object)

    def _apply(self, method: str, X: Any, *, warn: bool = True) -> Any:
        if self._function is None:
            return super()._apply(method, X, warn=warn)
        objects = objects_of(X)
        if hasattr(self, "n_features_in_"):
            positions = self._match(X, warn).positions
            objects = [np.asarray(row)[positions] for row in objects]
        matrix = gram_of_objects(self._function, objects, self._points, silent)
        return matrix @ self._axes.weights - self._axes.offset

    def _transform_chunk(self, given: Input) -> Any:
        kernel, size = self._kernel, len(self._axes.weights)

        def start(reader: RowReader) -> RowMap:
            backend, xp = reader.backend, reader.backend.xp
            weights, offset = xp.asarray(self._axes.weights), xp.asarray(self._axes.offset)
            affine = xp.asarray(affine_map(size) if kernel is None else kernel.affine)
            if kernel is None:
                return lambda rows: reader.read(rows, affine) @ weights - offset
            points, bands = xp.asarray(self._points), list(spans(size, tile_side(backend)))

            def scores(rows: RowSpan) -> Array:
                own = kernel.points(backend, reader.read(rows, affine))
                parts = (kernel.between(backend, own, points[b]) @ weights[b] for b in bands)
                return sum(parts) - offset

            return scores

        return self._map_rows(given, self.n_components_, start, min(size, _TILE_ROOM), 4 * size)


def _is_table(X: Any) -> bool:
    """Whether a callable kernel's objects are rows, whose columns ``transform`` can check."""
    return hasattr(X, "columns") or (getattr(X, "ndim", 0) == 2 and X.dtype != object)
