"""pymfe's three views of a table: as it is, all numbers, and all levels."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.data.column import as_column, is_from
from fastmeta.data.values import Indices
from fastmeta.engine.dataset import Dataset, as_dataset
from fastmeta.engine.memory import check_memory
from fastmeta.errors import warn
from fastmeta.options import check_choice, check_count
from fastmeta.summaries.moments import Floats

ENCODINGS = "gray", "one-hot", "one-hot-full"
SCALERS = {"standard": "StandardScaler", "min-max": "MinMaxScaler", "robust": "RobustScaler"}
MIN_BIN_WIDTH = 1e-8


def as_arrays(X: Any, y: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Copies: X as a matrix, and y as a vector."""
    if is_from("pandas", X, "DataFrame") and X.isna().any(axis=None):
        X = X.astype(object).where(X.notna(), None)  # Or pd.NA would make numbers into levels.
    X = np.array(X, dtype=object if isinstance(X, list | tuple) else None)
    if X.ndim not in (1, 2):
        raise TypeError("X must be a dense matrix, a data frame, or a list of rows.")
    if not X.size:
        raise ValueError("X is empty.")
    if y is not None:
        y = np.array(y, dtype=object if isinstance(y, list | tuple) else None).ravel()
        if len(y) != len(X):
            raise ValueError(f"X has {len(X):,} rows, but y has {len(y):,}. Give one label a row.")
    return X.reshape(len(X), -1), y


def _holds_numbers(column: NDArray[Any]) -> bool:
    if column.dtype != object:
        return column.dtype.kind in "iuf"
    return all(issubclass(kind, Number | None) for kind in set(map(type, column)))


def level_places(column: NDArray[Any], as_text: bool = False) -> Indices:
    """Each row's place among the sorted levels. Missing comes last."""
    coded = as_column(column, "X").codes()
    levels = [*coded.levels]
    keys = [*map(str, levels)] if as_text or len(set(map(type, levels))) > 1 else levels
    places = np.append(np.argsort(sorted(range(len(keys)), key=keys.__getitem__)), len(keys))
    return np.unique(places[coded.codes], return_inverse=True)[1]


def _equal_frequency(numbers: Floats, n_bins: int) -> Indices:
    """(columns, rows) of bins. A missing value has one of its own."""
    present = np.isfinite(numbers.T)
    columns = np.where(present, numbers.T, np.nan).copy(order="C")
    ascending, counts = np.sort(columns, axis=1), present.sum(axis=1)
    bins = np.zeros(columns.shape, np.intp)
    for count in np.unique(counts[counts > 0]):
        lines, levels = np.flatnonzero(counts == count), np.linspace(0, 1, n_bins + 1)[1:]
        edges = np.quantile(ascending[lines, :count], levels, axis=1).T
        is_wide = np.diff(edges, prepend=-np.inf) > MIN_BIN_WIDTH
        for line, own, kept in zip(lines, edges, is_wide, strict=True):
            bins[line] = np.searchsorted(own[kept], columns[line])
    return np.where(present, bins, n_bins + 1)


class Views:
    """Each is made when a measure first needs it."""

    def __init__(
        self,
        X: NDArray[Any],
        y: NDArray[Any] | None,
        transform_num: bool,
        transform_cat: str | None,
        rescale: str | None,
        rescale_args: Mapping[str, Any] | None,
        cat_cols: str | Iterable[int] | None,
        check_bool: bool,
    ) -> None:
        self.X, self.y, self.transform_num = X, y, transform_num
        self.encoding = transform_cat and check_choice("transform_cat", transform_cat, ENCODINGS)
        self.is_nominal = self._nominal(cat_cols, check_bool)
        self.scaler = None
        if rescale is not None:
            from sklearn import preprocessing

            kind = SCALERS[check_choice("rescale", str(rescale).lower(), SCALERS)]
            self.scaler = getattr(preprocessing, kind)(**rescale_args or {})
        elif rescale_args:
            raise ValueError("rescale_args needs rescale.")
        try:
            self.numbers = X[:, ~self.is_nominal].astype(np.float64, copy=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"A column outside cat_cols is not numeric: {error}.") from None

    def warn_if_continuous(self) -> None:
        if (y := self.y) is not None and y.dtype.kind == "f" and (np.floor(y) < y).any():
            warn("MFE takes each value of y for a class. For a continuous y, use fm.characterize.")

    def _nominal(self, cat_cols: str | Iterable[int] | None, check_bool: bool) -> NDArray[np.bool_]:
        X = self.X
        if isinstance(cat_cols, str):
            check_choice("cat_cols", cat_cols.lower(), ["auto"])
            return np.array(
                [
                    not _holds_numbers(own) or (check_bool and level_places(own).max() == 1)
                    for own in X.T
                ]
            )
        if check_bool:
            raise ValueError('check_bool needs cat_cols="auto". Or add those columns to cat_cols.')
        positions = [] if cat_cols is None else list(cat_cols)
        for position in positions:
            check_count("A position in cat_cols", position, least=0, most=X.shape[1] - 1)
        return np.isin(np.arange(X.shape[1]), positions)

    def dataset(
        self, X: NDArray[Any], nominal: Any = False, rows: Any = slice(None)
    ) -> Dataset | None:
        """None if there is no column."""
        if not X.shape[1]:
            return None
        y, mask = None if self.y is None else self.y[rows], np.zeros(X.shape[1], bool) | nominal
        return as_dataset(X[rows], y, task="classification", categorical=mask.tolist())

    @cached_property
    def codes(self) -> list[Indices]:
        return [level_places(column) for column in self.X.T[self.is_nominal]]

    @cached_property
    def original(self) -> Dataset | None:
        if not self.codes:
            return self.dataset(self.numbers)
        table = np.empty(self.X.shape, order="F")
        table[:, ~self.is_nominal], table.T[self.is_nominal] = self.numbers, self.codes
        return self.dataset(table, self.is_nominal)

    @cached_property
    def numeric_matrix(self) -> Floats:
        """The numbers, and then indicators. "gray" keeps only the first column's first level."""
        codes = self.codes if self.encoding else []
        if self.encoding == "gray":
            codes = [level_places(column, as_text=True) for column in self.X.T[self.is_nominal]]
        n_levels = sum(int(own.max()) + 1 for own in codes)
        what = f"Encoding {n_levels:,} levels in {len(self.X):,} rows"
        way_out = "Leave identifiers out, pass transform_cat=None, or use fm.characterize."
        check_memory(host, what, 9 * n_levels * len(self.X), way_out)
        pieces: list[NDArray[Any]] = [self.numbers]
        for place, own in enumerate(codes):
            keeps_first = self.encoding == "one-hot-full" or (self.encoding, place) == ("gray", 0)
            pieces.append(own[:, None] == np.arange(0 if keeps_first else 1, own.max() + 1))
        matrix = np.hstack(pieces) if codes else self.numbers
        return self.scaler.fit_transform(matrix) if self.scaler and matrix.size else matrix

    @cached_property
    def numeric(self) -> Dataset | None:
        return self.dataset(self.numeric_matrix)

    @cached_property
    def discrete_matrix(self) -> Indices:
        """The levels, and then the numbers' bins."""
        n_bins = int(len(self.X) ** (1 / 3))
        columns = [
            *self.codes,
            *(_equal_frequency(self.numbers, n_bins) if self.transform_num else ()),
        ]
        return np.array(columns, np.intp).reshape(-1, len(self.X)).T

    @cached_property
    def discrete(self) -> Dataset | None:
        return self.dataset(self.discrete_matrix, True)
