"""The generalized Hebbian algorithm."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastmeta.backends import Array
from fastmeta.backends.devices import to_host
from fastmeta.backends.protocol import hebbian
from fastmeta.backends.protocol.hebbian import HebbianKernels
from fastmeta.backends.reductions import reduce_columns
from fastmeta.decomposition.base import LinearReduction
from fastmeta.decomposition.eigen import signs_of
from fastmeta.engine.dataset import Dataset
from fastmeta.options import as_generator, check_count, check_number
from fastmeta.progress import Progress, silent
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.numeric import InputColumns
from fastmeta.summaries.rows.reader import RowReader, RowSpan, affine_map, rows_per_step
from fastmeta.summaries.sparse import column_moments

UPDATES, MAX_EPOCHS = 100_000, 1000
_AUTO_RATE, _AUTO_ROWS = 0.05, 1000
_LONGEST_WEIGHTS = 10  # They settle at unit length.


@dataclass
class _State:
    weights: Array
    mean: Array
    variances: Array
    """Along each component, and then in all."""
    n_seen: int


class GHA(LinearReduction):
    """Principal components by Sanger's rule, from one row after another. NaN is an error.

    It holds no covariance matrix, and can follow a stream that drifts. Rows are taken in their own
    order, so shuffle a sorted table first.

    Parameters
    ----------
    n_components : int
    learning_rate : float or "auto"
        "auto" is 0.05 / sqrt(1 + t / 1000) at row t, over the running total variance.
    decay : float
        The rate at row t is divided by 1 + decay t.
    n_epochs : int, optional
        The passes that ``fit`` makes. By default, enough for 100,000 updates, up to 1,000.
    center : bool
        ``fit`` centres by the table's mean, and ``partial_fit`` by one that forgets.
    window : int
        About how many rows ``partial_fit``'s mean and variances remember; ``decay`` stretches it.
    init : (components, features) array, optional
        The starting weights. By default they are random.

    Attributes
    ----------
    components_ : the weights, which tend to orthonormal rows
    explained_variance_, explained_variance_ratio_, mean_, n_samples_seen_

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> X = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 5, 1]
    >>> abs(fm.decomposition.GHA(1, random_state=0).fit(X).components_).round(1)
    array([[0., 1., 0.]])
    """

    _state: _State

    def __init__(
        self,
        n_components: int = 2,
        *,
        learning_rate: float | str = "auto",
        decay: float = 0.0,
        n_epochs: int | None = None,
        center: bool = True,
        window: int = 1000,
        init: Any = None,
        random_state: Any = None,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.n_components, self.learning_rate, self.decay = n_components, learning_rate, decay
        self.n_epochs, self.center, self.window, self.init = n_epochs, center, window, init
        self.random_state, self.backend, self.progress = random_state, backend, progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the start, in ``n_epochs`` passes. A column that ``y`` names is left out."""
        survey = self._survey(X, y)
        dataset = self._checked(survey)
        start = self._start(dataset)
        n_epochs = self.n_epochs or min(-(-UPDATES // dataset.shape[0]), MAX_EPOCHS)

        def job(reader: RowReader) -> _State:
            report, reader.data.report = reader.data.report, silent
            moments = reader.check(column_moments(reader.data))
            reader.data.report = report
            start.mean = moments.mean / moments.scale * bool(self.center)
            state = self._learned(reader, start, n_epochs, fixed_mean=True)
            if self.init is None:
                state.weights *= signs_of(state.weights)[:, None]
            state.variances = _variances(reader, state, ddof=int(self.center))
            return state

        self._set_components(self._learn(dataset, job, 0))
        self._remember(survey)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from each row once. How a stream is cut into batches makes no difference."""
        survey = self._survey(X, y)
        self._check_same_features(survey)
        dataset, first = self._checked(survey), not hasattr(self, "_state")
        start = self._start(dataset) if first else self._state
        if len(start.weights) != self.n_components:
            raise ValueError(
                "n_components has changed since the first batch. Start again with fit."
            )
        fixed = not self.center
        self._set_components(
            self._learn(dataset, lambda reader: self._learned(reader, start, 1, fixed), 0)
        )
        if first:
            self._remember(survey)
        return self

    def _checked(self, survey: InputColumns) -> Dataset:
        check_count("n_components", self.n_components)
        check_count("window", self.window)
        check_count("n_epochs", 1 if self.n_epochs is None else self.n_epochs)
        check_number("decay", self.decay, least=0)
        if self.learning_rate != "auto":
            check_number('learning_rate, if not "auto",', self.learning_rate, above=0)
        n_columns = len(survey.features)
        self._check_components(self.n_components, n_columns, f"X has {n_columns:,} feature(s)")
        return survey.numbers("GHA")

    def _start(self, dataset: Dataset) -> _State:
        shape = self.n_components, dataset.shape[1]
        if self.init is None:
            drawn = as_generator(self.random_state).standard_normal(shape)
            weights = np.linalg.qr(drawn.T)[0].T
        else:
            weights = np.array(to_host(self.init), np.float64)
            if weights.shape != shape or not np.isfinite(weights).all() or not weights.any(1).all():
                raise ValueError(
                    f"init must be finite, of the shape {shape}, with no row of zeros; "
                    f"its shape is {weights.shape}."
                )
        return _State(weights, np.zeros(shape[1]), np.zeros(shape[0] + 1), 0)

    def _schedule(self, n_seen: int, size: int, fixed_mean: bool) -> Floats:
        t, schedule = np.arange(n_seen, n_seen + size), np.empty((size, 3))
        slowing, rate = 1 + self.decay * t, self.learning_rate
        base = _AUTO_RATE / np.sqrt(1 + t / _AUTO_ROWS) if isinstance(rate, str) else rate
        weight = 1 / np.minimum(t + 1, self.window * slowing)
        schedule[:, hebbian.RATE], schedule[:, hebbian.VARIANCE_WEIGHT] = base / slowing, weight
        schedule[:, hebbian.MEAN_WEIGHT] = 0 if fixed_mean else weight
        return schedule

    def _learned(self, reader: RowReader, start: _State, n_epochs: int, fixed_mean: bool) -> _State:
        backend, xp = reader.backend, reader.backend.xp
        arrays = [xp.array(a, order="C") for a in (start.weights, start.mean, start.variances)]
        same, n_seen = xp.asarray(affine_map(reader.n_columns)), start.n_seen
        longest = _LONGEST_WEIGHTS * max(abs(start.weights).max(), 1)
        # Each row waits for the one before, so short blocks are what lets Ctrl-C in.
        step = min(rows_per_step(backend, reader.n_columns), 2**16, 2**28 // arrays[0].size + 1)
        for _ in range(n_epochs):
            for rows in reader.blocks(step):
                block = reader.read(rows, same, xp.empty((rows.size, reader.n_columns)))
                schedule = xp.asarray(self._schedule(n_seen, rows.size, fixed_mean))
                relative = self.learning_rate == "auto"
                backend.kernels(HebbianKernels).learn(block, schedule, relative, *arrays)
                if not float(abs(arrays[0]).max()) < longest:
                    raise self._divergence(backend.to_host(block), backend.to_host(arrays[1]))
                n_seen += rows.size
                reader.data.report(n_seen - start.n_seen, n_epochs * reader.n_rows)
        weights, mean, variances = map(backend.to_host, arrays)
        return _State(weights, mean, variances, n_seen)

    def _divergence(self, block: Floats, mean: Floats) -> ValueError:
        with np.errstate(over="ignore"):
            safe = 0.5 / ((block - mean) ** 2).sum(axis=1).max()
        way_out = f'Try learning_rate={safe:.1g} or "auto"' if safe else "Standardize the table"
        if self.learning_rate == "auto" and self.init is not None:
            way_out = "Give init rows of unit length"
        return ValueError(f"GHA diverged with learning_rate={self.learning_rate!r}. {way_out}.")

    def _set_components(self, state: _State) -> None:
        self._state, self.n_samples_seen_ = state, state.n_seen
        self.components_, self.mean_ = state.weights, state.mean
        self.n_components_, self.explained_variance_ = len(state.weights), state.variances[:-1]
        self.explained_variance_ratio_ = state.variances[:-1] / (state.variances[-1] or 1.0)
        self._forward, self._backward = state.weights.T, state.weights


def _variances(reader: RowReader, state: _State, ddof: int) -> Floats:
    """Of the table's scores under the final weights, and its total."""
    xp, centring = reader.backend.xp, affine_map(reader.n_columns, state.mean)
    affine, weights = xp.asarray(centring), xp.asarray(state.weights.T)

    def squares(rows: RowSpan) -> Array:
        block = reader.read(rows, affine)
        return xp.concatenate([reduce_columns((block @ weights) ** 2), (block * block).sum()[None]])

    total = reader.backend.to_host(sum(reader.backend.map(squares, reader.blocks())))
    return np.asarray(total / max(reader.n_rows - ddof, 1))
