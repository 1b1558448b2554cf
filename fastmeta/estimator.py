"""The base class that joins our inputs to scikit-learn's conventions."""

import copy
import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, no_type_check

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends.devices import on_device_of
from fastmeta.data.frames import Frame, as_frame
from fastmeta.data.interchange import collected, loaded
from fastmeta.data.lazy import is_dask, is_stream
from fastmeta.data.pieces import example_of, map_lazily, map_stream
from fastmeta.data.rebuild import in_library, table_of
from fastmeta.data.roles import ColumnKeys, MissingColumn, is_column_key, own_columns, with_column
from fastmeta.data.source import MemorySource
from fastmeta.data.values import Indices
from fastmeta.engine.dataset import Dataset, as_dataset
from fastmeta.errors import ComplexData, NestedCell, OneDimensional
from fastmeta.feature_names import FeatureNames
from fastmeta.ops.weights import check_has_column
from fastmeta.progress import Progress
from fastmeta.stored import Stored
from fastmeta.summaries.rows.numeric import InputColumns


class Input(NamedTuple):
    """A table in memory, matched with the one that was fitted."""

    table: Any
    frame: Frame
    positions: Indices
    """Where the features are among its columns, which may still include the target."""


class Estimator(Stored, FeatureNames, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass's ``fit`` starts with ``_open`` or ``_survey``, and ends with ``_remember``.

    It defines ``_transform_chunk``, which ``transform`` applies to any kind of input.

    A ``fit`` that takes weights names ``sample_weight`` in its signature, where scikit-learn's
    routing finds it. It hands them to ``_open`` or ``_survey``, which leave out a column that they
    name, and reads them with ``ops.weights.read_weights`` from the survey's ``table``.
    """

    _allows_nan = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # An option that was added after the pickle was made has its default.
        for name, option in inspect.signature(type(self)).parameters.items():
            if option.default is not option.empty and not hasattr(self, name):
                setattr(self, name, option.default)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._allows_nan
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @no_type_check  # As scikit-learn's own, so that an override need not take fit_params.
    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """``fit`` and then ``transform``. A lazy frame or an Arrow stream is run only once."""
        return super().fit_transform(collected(X), y, **fit_params)

    def transform(self, X: Any) -> Any:
        """Apply the fitted transformation to a table with the columns that ``fit`` saw.

        A Dask collection gives a lazy one, unless ``set_output`` has asked for a data frame.
        """
        check_is_fitted(self)
        return self._as_configured(self._apply("_transform_chunk", X))

    def _transform_chunk(self, given: Input) -> Any:
        raise NotImplementedError

    def _passed_through(self) -> dict[int, int]:
        """For each column of the output that is a feature as it came, that feature's place."""
        return {}

    def _apply(self, method: str, X: Any, *, warn: bool = True) -> Any:
        """A method that takes an ``Input``, on any table: a large file goes a batch at a time."""
        if is_dask(X):
            return self._apply_lazily(method, X, warn)
        if isinstance(X, str | os.PathLike):
            X = InputColumns.of(X).table
        if is_stream(X):
            return map_stream(X, lambda batch: getattr(self, method)(self._match(batch, warn)))
        with on_device_of(X):
            return getattr(self, method)(self._match(X, warn))

    def _apply_lazily(self, method: str, X: Any, warn: bool) -> Any:
        survey = InputColumns.of(X)
        own = copy.copy(self)  # A later fit must not reach into the graph.
        if not hasattr(own, "n_features_in_"):
            own.fit(X)  # Only a stateless estimator gets here.
        own._sklearn_output_config = {"transform": "default"}
        positions = own._find_features(survey.names, survey.n_columns, warn)
        kept = {place: int(positions[k]) for place, k in own._passed_through().items()}
        example = example_of(X)
        used = np.setdiff1d(positions[~np.array(example.qualitative(positions))], [*kept.values()])
        dtype = np.float32 if len(used) and example.is_float32(used.astype(int)) else np.float64
        function = partial(own._apply, method, warn=False)
        return map_lazily(X, function, own.get_feature_names_out(), dtype, kept)

    def _open(
        self,
        X: Any,
        y: Any = None,
        *,
        task: str = "auto",
        categorical: ColumnKeys = None,
        ignore: ColumnKeys = None,
        progress: Progress = None,
        sample_weight: Any = None,
    ) -> Dataset:
        """The input of ``fit``, typed. Changes nothing."""
        if (
            y is None
            and not isinstance(X, Dataset)
            and self.__sklearn_tags__().target_tags.required
        ):
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        ignore = with_column(ignore, sample_weight)
        with _conventional_errors(X, y, sample_weight):
            return as_dataset(
                X, y, task=task, categorical=categorical, ignore=ignore, progress=progress
            )

    def _open_unlabelled(
        self, X: Any, y: Any, *, categorical: ColumnKeys = None, ignore: ColumnKeys = None
    ) -> Dataset:
        """For a ``fit`` without a target: labels are ignored, and so is a column that y names."""
        with _conventional_errors(X, y):
            return as_dataset(X, categorical=categorical, ignore=with_column(ignore, y))

    def _survey(self, X: Any, y: Any, sample_weight: Any = None) -> InputColumns:
        """Like ``_open_unlabelled``, for a ``fit`` that chooses its columns before it reads any."""
        ignore = with_column(with_column(None, y), sample_weight)
        with _conventional_errors(X, y, sample_weight):
            survey = InputColumns.of(X, ignore, getattr(self, "progress", None))
            survey.named(getattr(self, "categorical", None))
        return survey

    def _match(self, X: Any, warn: bool = True) -> Input:
        """The input of ``transform`` and its like, in memory, with the features found in it."""
        with _conventional_errors(X):
            table = in_memory(X)
            frame = as_frame(table)
        if not hasattr(self, "n_features_in_"):
            return Input(table, frame, own_columns(frame))
        return Input(table, frame, self._find_features(frame.names, frame.n_columns, warn))

    def _container(self) -> str:
        """What ``set_output`` has asked for: "default", "pandas" or "polars"."""
        own = getattr(self, "_sklearn_output_config", {})
        return str(own.get("transform", get_config()["transform_output"]))

    def _as_configured(self, result: Any) -> Any:
        """scikit-learn wraps arrays for ``set_output``, but not another library's table."""
        container = self._container()
        if container != "default" and is_dask(result):
            result = result.compute()
        if container == "default" or not hasattr(result, "columns"):
            return result
        return in_library(result, container)


def in_memory(X: Any) -> Any:
    """A table that ``as_frame`` and ``rebuild`` both take."""
    if isinstance(X, str | os.PathLike):
        from fastmeta.data.read import read

        return read(X)
    if isinstance(X, Dataset):
        if not isinstance(source := X._source, MemorySource):
            raise TypeError("This Dataset is not in memory. Pass the table it was prepared from.")
        return table_of(source.schema, source.chunk, source.device)
    return loaded(X)


@contextmanager
def _conventional_errors(X: Any, y: Any = None, sample_weight: Any = None) -> Iterator[None]:
    check_has_column(X, sample_weight)
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] == 0:
        raise ValueError(
            f"X is empty: it has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    try:
        yield
    except MissingColumn as error:
        for option, key, what in ("y", y, "labels"), ("sample_weight", sample_weight, "weights"):
            if is_column_key(key) and error.key == key:
                raise ValueError(
                    f"{option}: {error.problem} In a Pipeline, pass the {what} themselves: the "
                    "first step drops their column."
                ) from None
        if not hasattr(X, "columns") and hasattr(X, "shape"):
            hint = 'In a Pipeline, set_output(transform="pandas") keeps the names between steps.'
            raise ValueError(f"{error} {hint}") from None
        if hasattr(X, "columns"):
            hint = f"If a step may drop it, pass fm.if_present({error.key!r})."
            error.add_note(hint)
        raise
    # scikit-learn's checks, and code that is written against it, look for these words.
    except ComplexData as error:
        raise ValueError(f"{error} Complex data not supported.") from None
    except OneDimensional as error:
        raise ValueError(f"{error} Reshape your data.") from None
    except NestedCell as error:
        raise TypeError(f"{error} Each argument must be a string or a number.") from None
