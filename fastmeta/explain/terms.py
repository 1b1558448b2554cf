"""From the terms that the kernels give to the features, or pairs of features, of a result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.cpu.treeshap_plan import find_pairs
from fastmeta.backends.protocol.treeshap import Pairs, Plan


class Terms:
    """``features`` has the feature that each column of a tile counts toward.

    They are distinct and in order, unless ``merges``.
    """

    def __init__(self, features: NDArray[np.intp], n_features: int, merges: bool) -> None:
        self.features, self.n_features, self.merges = features, n_features, merges
        self._players = np.arange(len(features))
        if merges:
            self.features, self._first, self._players = np.unique(
                features, return_index=True, return_inverse=True
            )

    def find_pairs(self, plan: Plan) -> Pairs:
        """Their terms then follow those of the features."""
        pairs = find_pairs(plan, self._players.astype(np.int32))
        self._ends = self.features[self._players[pairs.members]].T
        return pairs

    def merged(self, xp: Any, values: Array) -> Array:
        """(rows, terms, outputs) values, with one term for all columns of a feature."""
        if not self.merges:
            return values
        terms, n_columns = values.T, len(self._players)
        kept = np.concatenate([self._first, np.arange(n_columns, terms.shape[1])])
        merged = xp.take(terms, xp.asarray(kept), axis=1)
        for player in np.flatnonzero(np.bincount(self._players) > 1).tolist():
            columns = xp.asarray(np.flatnonzero(self._players == player))
            merged[:, player] = xp.take(terms, columns, axis=1).sum(axis=1)
        return merged.T

    def write(self, xp: Any, values: Array, out: Array) -> None:
        """Merged values into zeros, of shape (rows, features, outputs) or, for pairs, with the
        features twice.
        """
        count = len(self.features)
        if out.ndim == 3:
            out[:, slice(None) if count == self.n_features else xp.asarray(self.features)] = values
            return
        features, (first, second) = xp.asarray(self.features), xp.asarray(self._ends)
        out[:, features, features] = values[:, :count]
        out[:, first, second] = values[:, count:]
        out[:, second, first] = values[:, count:]
