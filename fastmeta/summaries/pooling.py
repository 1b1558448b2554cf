"""Moments of several classes or batches as those of one, up to the second."""

from dataclasses import dataclass

import numpy as np

from fastmeta.backends.protocol import moments as fields
from fastmeta.summaries.moments import Floats, Moments, empty_state, safe_scale


@dataclass(frozen=True)
class WeightedMoments(Moments):
    """Of one class. Counts and sums are in the rows that ``weighted/weights.py`` counts."""

    are_counts: bool
    usual_weight: Floats
    """``sum(w**2) / sum(w)`` over each attribute's values, in the caller's unit."""
    n_values: Floats
    """Of each attribute, with the copies that whole numbers stand for."""

    @classmethod
    def of(cls, moments: Moments) -> "WeightedMoments":
        if isinstance(moments, cls):
            return moments
        return cls(moments.state, moments.scale, True, np.ones(len(moments.scale)), moments.count)

    @property
    def row_weight(self) -> Floats:
        """The caller's weight that counts as one row."""
        return np.ones(len(self.scale)) if self.are_counts else self.usual_weight

    @property
    def total_weight(self) -> Floats:
        return self.count.astype(np.int64) if self.are_counts else self.count * self.row_weight

    @property
    def std(self) -> Floats:
        return np.sqrt(self.m2 / np.where(self.count > 1, self.count - 1, 1.0))


def pooled(*parts: Moments) -> Moments:
    if not any(isinstance(part, WeightedMoments) for part in parts):
        return _pooled(*parts)
    weighted = [*map(WeightedMoments.of, parts)]
    # In units of the greatest usual weight, since a product of two weights may overflow.
    usual = np.array([part.usual_weight * (part.count > 0) for part in weighted])
    unit = np.where(usual.any(axis=0), usual.max(axis=0), 1.0)
    totals = np.array([part.count * part.row_weight / unit for part in weighted])
    total, squares = totals.sum(axis=0), (totals * (usual / unit)).sum(axis=0)
    usual = unit * np.divide(squares, total, out=np.ones(len(unit)), where=total > 0)
    are_counts, rescaled = all(part.are_counts for part in weighted), []
    for part in weighted:
        state, factor = part.state.copy(), part.row_weight / (1.0 if are_counts else usual)
        state[:, 0, [fields.COUNT, fields.M2]] *= factor[:, None]
        rescaled.append(Moments(state, part.scale))
    both, n_values = _pooled(*rescaled), np.sum([part.n_values for part in weighted], axis=0)
    return WeightedMoments(both.state, both.scale, are_counts, usual, n_values)


def _pooled(*parts: Moments) -> Moments:
    scale, state = parts[0].scale, parts[0].state
    if len(parts) > 1:
        state = np.concatenate([part.state for part in parts], axis=1)
        scale = safe_scale(Moments(state, scale))
        factor = np.concatenate(
            [(scale / part.scale)[:, None] * (part.class_count > 0) for part in parts], axis=1
        )
        state[..., fields.MEAN] *= factor
        state[..., fields.M2] = state[..., fields.M2] * factor * factor
    whole, one = Moments(state, scale), empty_state(len(scale), 1)
    one[:, 0, fields.COUNT], one[:, 0, fields.INFINITE] = whole.count, whole.infinite
    one[:, 0, fields.MEAN], one[:, 0, fields.M2] = whole.mean, whole.m2 * whole.varies
    one[:, 0, fields.MINIMUM], one[:, 0, fields.MAXIMUM] = whole.minimum, whole.maximum
    return Moments(one, scale)
