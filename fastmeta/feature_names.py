"""What an estimator remembers of its features, and how it finds them in a later table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastmeta.data.interchange import is_saved_index
from fastmeta.data.values import Indices
from fastmeta.engine.dataset import Dataset
from fastmeta.errors import first_few, warn
from fastmeta.summaries.rows.numeric import InputColumns


class FeatureNames:
    _names_in: list[str] | None
    """Of all the columns that ``fit`` was given, numbered ones included."""
    _n_columns_in: int
    _features: Indices

    def _remember(self, seen: Dataset | InputColumns) -> None:
        """Record the features: ``n_features_in_``, and ``feature_names_in_`` if they are text."""
        survey = seen if isinstance(seen, InputColumns) else InputColumns.of(seen)
        self._features = survey.features
        self._names_in = None if survey.names is None else list(map(str, survey.names))
        self._n_columns_in, self.n_features_in_ = survey.n_columns, len(survey.features)
        if _text_names(survey.names):
            self.feature_names_in_ = np.array(self._names_in, object)[self._features]
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _check_same_features(self, survey: InputColumns) -> None:
        """For ``partial_fit``: refuse other features than those seen so far."""
        if hasattr(self, "n_features_in_"):
            names = _text_names(survey.names)
            self._check_features(
                names and [names[k] for k in survey.features], len(survey.features)
            )

    def _find_features(
        self, given: Sequence[Any] | None, n_columns: int, warns: bool = True
    ) -> Indices:
        names = _text_names(given)
        fitted = self._names_in if hasattr(self, "feature_names_in_") else None
        positions = self._features
        if (names, n_columns) != (fitted, self._n_columns_in):
            positions = self._without_left_out(names) if names else np.arange(n_columns)
            self._check_features(names and [names[k] for k in positions], len(positions), warns)
        if given is not None and self._names_in is not None and not (names or fitted):
            _check_numbered(self._names_in, self._features, [str(given[k]) for k in positions])
        return positions

    def _find_some_features(
        self, given: Sequence[Any] | None, n_columns: int, warns: bool, needed: NDArray[np.bool_]
    ) -> Indices:
        """``_find_features``, but by name if only features that are not ``needed`` are absent."""
        names, fitted = [*map(str, () if given is None else given)], self._names_in or []
        places = {name: place for place, name in enumerate(names)}
        ours = np.array([fitted[k] for k in self._features] if fitted and names else [], object)
        positions = np.array([places.get(name, -1) for name in ours], np.intp)
        is_unique = len(places) == len(names) and len({*fitted}) == len(fitted)
        is_known = all(map(is_saved_index, places.keys() - {*fitted}))
        # Columns 0, 1, 2 and so on may have been numbered anew, so those numbers say nothing.
        is_named = _text_names(given) is not None or names != [*map(str, range(len(names)))]
        if not (is_unique and is_known and is_named and (positions < 0).any()):
            return FeatureNames._find_features(self, given, n_columns, warns)
        if absent := ours[needed & (positions < 0)].tolist():
            raise ValueError(
                f"{_describe_mismatch(ours.tolist(), ours[positions >= 0].tolist())}"
                f"Of those, {type(self).__name__} needs only the ones that it keeps: "
                f"{first_few(absent)}."
            )
        return positions

    def _without_left_out(self, names: Sequence[str]) -> Indices:
        """The places of all but the target and the ignored columns, which may come or not."""
        left_out = {*(self._names_in or ())} - {*getattr(self, "feature_names_in_", names)}
        left_out |= {*filter(is_saved_index, names)} - {*getattr(self, "feature_names_in_", ())}
        return np.flatnonzero([name not in left_out for name in names])

    def _check_features(self, names: list[str] | None, n_columns: int, warns: bool = True) -> None:
        owner, fitted = type(self).__name__, getattr(self, "feature_names_in_", None)
        if names is not None and fitted is not None and names != list(fitted):
            raise ValueError(_describe_mismatch(list(fitted), names))
        if n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {n_columns} features, but {owner} is expecting {self.n_features_in_} "
                "features as input."
            )
        if warns and names is None and fitted is not None:
            message = f"X does not have valid feature names, but {owner} was fitted with them."
            warn(message)

    def _input_names(self, input_features: Any = None) -> NDArray[np.object_]:
        """The features' names, for ``get_feature_names_out``."""
        check_is_fitted(self, "n_features_in_")
        fitted = getattr(self, "feature_names_in_", None)
        if input_features is None:
            generated = [f"x{k}" for k in range(self.n_features_in_)] if fitted is None else fitted
            return np.array(generated, object)
        names = np.array(input_features, object)
        if fitted is not None:
            names = names[self._without_left_out(list(names))]
        elif len(names) == self._n_columns_in:
            names = names[self._features]
        if fitted is not None and not np.array_equal(fitted, names):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(names) != self.n_features_in_:
            raise ValueError(
                "input_features should have length equal to the number of features "
                f"({self.n_features_in_}), got {len(names)}."
            )
        return names


def _text_names(names: Sequence[Any] | None) -> list[str] | None:
    """As in scikit-learn, columns that are merely numbered have no names."""
    named = names is not None and any(isinstance(name, str) for name in names)
    return list(map(str, names or ())) if named else None


def _check_numbered(fitted: list[str], features: Indices, given: list[str]) -> None:
    """Numbered columns go by position, unless their numbers show that they have been mixed up."""
    ours = [fitted[k] for k in features]
    is_renumbered = given == [*map(str, range(len(given)))] and {*given} != {*ours}
    if given != ours and {*given} <= {*fitted} and not is_renumbered:
        raise ValueError("The columns must be the features of fit, in the same order.")


def _describe_mismatch(fitted: list[str], given: list[str]) -> str:
    lines = ["The feature names should match those that were passed during fit."]
    unseen, missing = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in (
        ("Feature names unseen at fit time:", unseen),
        ("Feature names seen at fit time, yet now missing:", missing),
    ):
        if names:
            lines += [title, *(f"- {name}" for name in names[:5]), *["- ..."] * (len(names) > 5)]
    if not unseen and not missing:
        lines.append("Feature names must be in the same order as they were in fit.")
        lines.append("Reorder them with X[estimator.feature_names_in_].")
    return "\n".join(lines) + "\n"
