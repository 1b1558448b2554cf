"""The scalers whose rows may have weights."""

from typing import Any, Self

from fastmeta.data.interchange import collected
from fastmeta.ops.subsets.weights import read_weights, valid_weights
from fastmeta.preprocessing.base import MomentScaler
from fastmeta.summaries.pooling import WeightedMoments, pooled
from fastmeta.summaries.rows.numeric import InputColumns, Mask
from fastmeta.summaries.rows.reader import RowReader
from fastmeta.summaries.weighted.columns import weighted_moments
from fastmeta.summaries.weighted.weights import Weights

_SECONDS_PER_VALUE = 2e-9


class WeightedScaler(MomentScaler):
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the numeric columns. NaN is ignored, and so is a column that ``y`` names.

        ``sample_weight`` may name one too. Whole numbers count rows, and others are relative.
        """
        if sample_weight is None:
            return super().fit(X, y)
        self._check_options()
        survey = self._survey(collected(X), y, sample_weight)
        chosen = self._choose(survey)
        self._fit_weighted(survey, chosen, sample_weight)
        self.scaled_ = chosen
        self._remember(survey)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take in more rows. The result is that of one ``fit`` on all rows so far."""
        if not hasattr(self, "_moments"):
            return self.fit(X, y, sample_weight)
        if sample_weight is None:
            super().partial_fit(X, y)
        else:
            self._check_options()
            survey = self._survey(collected(X), y, sample_weight)
            self._check_same_features(survey)
            self._fit_weighted(survey, self.scaled_, sample_weight, is_more=True)
        self._count_weights()
        return self

    def _fit_weighted(
        self, survey: InputColumns, chosen: Mask, sample_weight: Any, *, is_more: bool = False
    ) -> None:
        given, before = (
            read_weights(survey.table, sample_weight),
            [self._moments] if is_more else [],
        )
        assert given is not None

        def measure(reader: RowReader) -> list[WeightedMoments]:
            if is_more and len(given) == reader.n_rows and not given.any():
                return []
            return [weighted_moments(reader, Weights.of(valid_weights(given, reader.n_rows)))]

        if not chosen.any():
            self._fit_columns(survey, chosen, *before)
            return
        found = self._measured(survey, chosen, measure, seconds_per_value=_SECONDS_PER_VALUE)
        self._moments = pooled(*before, *found)
        self._set_statistics(self._moments)
        self._count_weights()

    def _count_weights(self) -> None:
        if isinstance(self._moments, WeightedMoments):
            self.n_samples_seen_ = self._moments.total_weight
