"""What all selectors share."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends.devices import adopt, device_of, namespace_of, on_device_of, to_host
from fastmeta.data.column import is_from
from fastmeta.data.frames import Frame, MatrixFrame
from fastmeta.data.interchange import collected
from fastmeta.data.pieces import example_of
from fastmeta.data.rebuild import rebuild, take_columns
from fastmeta.data.values import Indices, as_floats
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.estimator import Estimator, Input
from fastmeta.ops.weights import read_weights
from fastmeta.selection.ranking import best_first, warn_of_identifiers
from fastmeta.summaries.moments import Floats


class Listing(NamedTuple):
    """How a fitted selector's features are shown, and saved."""

    scores: Floats
    order: Indices
    """The best first."""
    remarks: Sequence[str] = ()
    """What the scores mean, and what else a reader should know."""


class Selector(Estimator, SelectorMixin):  # type: ignore[misc]
    """A subclass's ``fit`` opens its input with ``_read``, and ends with ``_keep``."""

    support_: NDArray[np.bool_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _read(
        self, X: Any, y: Any, sample_weight: Any = None, **roles: Any
    ) -> tuple[Dataset, Floats | None]:
        """The typed table and the weights. ``roles`` replace its own."""
        roles = {"task": self.task, "categorical": self.categorical, "ignore": self.ignore} | roles
        X = collected(X)
        dataset = self._open(X, y, **roles, progress=self.progress, sample_weight=sample_weight)
        return dataset, read_weights(X, sample_weight)

    def _keep(self, dataset: Dataset, support: NDArray[np.bool_]) -> None:
        warn_of_identifiers(dataset, support)
        self._remember(dataset)
        self.support_, self._is_qualitative = support, schema_of(dataset).roles.is_qualitative

    def _listing(self) -> Listing:
        return Listing(self.scores_, best_first(self.scores_))

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_.copy()

    def _find_features(
        self, given: Sequence[Any] | None, n_columns: int, warns: bool = True
    ) -> Indices:
        """A table whose columns have names may lack those that were dropped. Their place is -1."""
        return self._find_some_features(given, n_columns, warns, needed=self.support_)

    def _apply_lazily(self, method: str, X: Any, warn: bool) -> Any:
        """Dask's own indexing, with which it may never read the other columns."""
        example = example_of(X)
        positions = self._find_features(example.names, example.n_columns, warn)[self.support_]
        return getattr(X, "iloc", X)[:, positions.tolist()]

    def _transform_chunk(self, given: Input) -> Any:
        if not self._passes_gaps():
            self._refuse_gaps(
                given.frame, given.positions[~self._is_qualitative & (given.positions >= 0)]
            )
        positions, names = given.positions[self.support_], given.frame.names
        as_table = self._is_qualitative.any() or is_from(
            self._container(), given.table, "DataFrame"
        )
        if names is not None and as_table:
            return rebuild(given.table, given.frame, [(names[k], k) for k in positions.tolist()])
        return take_columns(given.table, given.frame, positions)

    def _passes_gaps(self) -> bool:
        return bool(self.__sklearn_tags__().input_tags.allow_nan)

    def _refuse_gaps(self, frame: Frame, positions: Indices) -> None:
        """As in scikit-learn, ``transform`` takes no numbers that ``fit`` would not."""
        if isinstance(frame, MatrixFrame):
            values = frame.matrix.data if frame.sparse else frame.matrix
            with np.errstate(all="ignore"):
                if values.dtype.kind != "f" or math.isfinite(values.sum()):
                    return
        for position in positions[~np.array(frame.qualitative(positions), bool)].tolist():
            present = np.isfinite(to_host(as_floats(frame.column(position).numbers()[:])))
            if not present.all():
                name = f"x{position}" if frame.names is None else frame.names[position]
                raise ValueError(
                    f"This {type(self).__name__} cannot take NaN or infinity: column {name!r} has "
                    f"one in row {present.argmin():,}. Impute it, as for fit."
                )

    def inverse_transform(self, X: Any) -> Any:
        """A matrix with zeros in place of the features that were dropped."""
        kept = self.get_support(indices=True)
        if not sparse.issparse(X):
            X = np.asarray(X) if device_of(X) is None else adopt(X)
        if X.ndim != 2 or X.shape[1] != len(kept):
            raise ValueError(
                f"X has the shape {X.shape}, but {type(self).__name__} kept {len(kept):,} features."
            )
        if sparse.issparse(X):
            return super().inverse_transform(X)
        xp = namespace_of(X)
        with on_device_of(X):
            restored = xp.zeros((len(X), self.n_features_in_), X.dtype)
            restored[:, xp.asarray(kept)] = X
        return restored

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the chosen features."""
        return self._input_names(input_features)[self.support_]
