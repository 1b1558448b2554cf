"""The rare levels of a feature, which share one column. The rules are scikit-learn's."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.options import check_count, check_number
from fastmeta.preprocessing.columns import as_levels

_INFREQUENT = "infrequent_sklearn"  # The name that programs written for scikit-learn look for.


def check_limits(min_frequency: Any, max_categories: Any) -> None:
    if isinstance(min_frequency, Integral):
        check_count("min_frequency", min_frequency)
    elif min_frequency is not None:
        check_number("min_frequency, as a share of the rows,", min_frequency, least=0, most=1)
    if max_categories is not None:
        check_count("max_categories", max_categories)


def infrequent_levels(
    counts: NDArray[np.int64], n_rows: int, min_frequency: float | None, max_categories: int | None
) -> NDArray[np.bool_]:
    least = min_frequency or 0
    is_rare = counts < (least if isinstance(least, Integral) else least * n_rows)
    if max_categories is not None:
        n_rarest = max(len(counts) - (max_categories - 1), 0)
        is_rare[np.argsort(counts, kind="stable")[:n_rarest]] = True
    return is_rare


class LevelColumns(NamedTuple):
    """What one feature becomes: a column for each frequent level, and one for all the others."""

    levels: NDArray[np.object_]
    infrequent: NDArray[np.object_] | None

    @property
    def width(self) -> int:
        return len(self.levels) - (0 if self.infrequent is None else len(self.infrequent) - 1)

    def labels(self) -> NDArray[np.object_]:
        if self.infrequent is None:
            return self.levels
        rare = {*self.infrequent}
        return as_levels([*(level for level in self.levels if level not in rare), _INFREQUENT])

    def places(self) -> dict[Any, int]:
        if self.infrequent is None:
            return {level: place for place, level in enumerate(self.levels)}
        frequent = {level: place for place, level in enumerate(self.labels()[:-1])}
        return frequent | dict.fromkeys(self.infrequent, self.width - 1)
