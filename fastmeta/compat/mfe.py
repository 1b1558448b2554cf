"""pymfe's extractor."""

import copy
import time
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from fastmeta.compat import output, reductions
from fastmeta.compat.arguments import sort_arguments
from fastmeta.compat.encodings import Views, as_arrays
from fastmeta.compat.extraction import Extracted, Extraction, from_tree, tree_of
from fastmeta.compat.listing import GROUPS, Listing, Names, chosen, chosen_groups, members
from fastmeta.measures.aggregates import needs_values
from fastmeta.measures.landmarking import SCORES
from fastmeta.measures.limits import Limits
from fastmeta.measures.registry import CATALOGUE
from fastmeta.options import as_seed, check_choice, check_count, check_number
from fastmeta.progress import reporter

TIMINGS = "avg", "avg_summ", "total", "total_summ"


class MFE(Listing):
    """pymfe 0.4.4's ``MFE``, with its arguments, names, order, encodings and bins.

    An argument that is not honoured raises. ``time_limit``, ``sample`` and ``backend`` are those of
    ``characterize``. After ``extract``, ``notes`` says by name why a value is undefined.

    Examples
    --------
    >>> from fastmeta.compat import MFE
    >>> MFE(features=["nr_inst", "max"]).fit([[1, 4], [2, 8]]).extract()[0]
    ['max.mean', 'max.sd', 'nr_inst']
    """

    def __init__(
        self,
        groups: Names = "default",
        features: Names = "all",
        summary: Names | None = ("mean", "sd"),
        measure_time: str | None = None,
        wildcard: str = "all",
        score: str = "accuracy",
        num_cv_folds: int = 10,
        shuffle_cv_folds: bool = False,
        lm_sample_frac: float = 1.0,
        hypparam_model_dt: Mapping[str, Any] | None = None,
        suppress_warnings: bool = False,
        random_state: int | None = None,
        *,
        time_limit: float | None = None,
        sample: int | float | None = None,
        backend: str | None = None,
    ) -> None:
        named = [str(name).lower() for name in ([groups] if isinstance(groups, str) else groups)]
        self._groups_given = groups = chosen_groups(named, wildcard)
        names = [features] if isinstance(features, str) else [*map(str, features)]
        for name in map(str.lower, names):
            if name in members(GROUPS) and name not in members(groups):
                raise ValueError(f"{name!r} needs {CATALOGUE[name].group!r} among the groups.")
        self.features = chosen("feature", names, members(groups), wildcard)
        self.groups = tuple(dict.fromkeys(CATALOGUE[name].group for name in self.features))
        # As in pymfe, groups="all" has no ranks if the features are named.
        if "relative" in named or ("relative" in groups and wildcard in names):
            self.groups += ("relative",)
        self.summary = chosen("summary", summary, reductions.NAMES, wildcard) if summary else ()
        self.timeopt = measure_time and chosen("measure_time", measure_time, TIMINGS)[0]
        if "landmarking" in self.groups or score is not None:
            check_choice("score", score, SCORES)
        check_count("num_cv_folds", num_cv_folds, least=2)
        check_number("lm_sample_frac", lm_sample_frac, least=0.5, most=1)
        if random_state is not None:
            check_count("random_state", random_state, least=0, most=2**32 - 1)
        if Limits.of(time_limit, sample).settings and hypparam_model_dt:
            raise ValueError("time_limit and sample cannot limit the tree of hypparam_model_dt.")
        self.score, self.num_cv_folds, self.shuffle_cv_folds = score, num_cv_folds, shuffle_cv_folds
        self.lm_sample_frac, self.hypparam_model_dt = lm_sample_frac, copy.copy(hypparam_model_dt)
        self.suppress_warnings, self.random_state = suppress_warnings, random_state
        self.time_limit, self.sample, self.backend = time_limit, sample, backend
        self.X: Any = None
        self.y: Any = None
        self._tree: Any = None
        self.notes: dict[str, str] = {}
        self.time_precomp = self.time_extract = self.time_total = -1.0

    def fit(
        self,
        X: Any,
        y: Any = None,
        transform_num: bool = True,
        transform_cat: str | None = "gray",
        rescale: str | None = None,
        rescale_args: Mapping[str, Any] | None = None,
        cat_cols: str | Iterable[int] | None = "auto",
        check_bool: bool = False,
        precomp_groups: Names | None = "all",
        wildcard: str = "all",
        suppress_warnings: bool = False,
        verbose: int = 0,
    ) -> Self:
        """Copy and type the table. Measures share their work whatever ``precomp_groups`` names."""
        start = time.perf_counter()
        if precomp_groups:
            chosen_groups(precomp_groups, wildcard)
        self._fit_arguments: dict[str, Any] = {
            "transform_num": transform_num,
            "transform_cat": transform_cat,
            "rescale": rescale,
            "rescale_args": rescale_args,
            "cat_cols": cat_cols if isinstance(cat_cols, str | None) else list(cat_cols),
            "check_bool": check_bool,
        }
        arrays = as_arrays(X, y)
        self._views = Views(*arrays, **self._fit_arguments)
        self.X, self.y = arrays
        self._seed, self._verbose = as_seed(self.random_state), verbose
        if not (suppress_warnings or self.suppress_warnings):
            self._views.warn_if_continuous()
        self.time_precomp = time.perf_counter() - start
        return self

    def extract(
        self,
        verbose: int = 0,
        enable_parallel: bool = False,
        suppress_warnings: bool = False,
        out_type: Any = tuple,
        **kwargs: Mapping[str, Any],
    ) -> Any:
        """The sorted names and their values, and times under ``measure_time``.

        ``kwargs`` gives a measure or a summary its arguments, as in ``sd={"ddof": 0}``. The threads
        are fastmeta's configured ones, whatever ``enable_parallel`` is.
        """
        output.is_frame_type(out_type)
        rows = self._rows(verbose, enable_parallel, suppress_warnings, **kwargs)
        return output.packed(rows, out_type, bool(self.timeopt))

    def _rows(
        self,
        verbose: int = 0,
        enable_parallel: bool = False,
        suppress_warnings: bool = False,
        **kwargs: Any,
    ) -> dict[str, output.Row]:
        start = time.perf_counter()
        of_measures, of_summaries = sort_arguments(kwargs, self.features, self.summary)
        if self._tree is not None:
            found = from_tree(self.features, self._tree)
        elif self.X is None:
            raise TypeError("There is no table yet. Call fit first.")
        else:
            whole = not self.summary or needs_values(self.summary) or bool(of_summaries)
            options = {"as_pymfe": True, "whole": whole, "bins": 2}
            shared = "score", "num_cv_folds", "shuffle_cv_folds"
            found = Extraction(
                self._views,
                {**options, "random_state": self._seed, **{k: getattr(self, k) for k in shared}},
                of_measures,
                self.lm_sample_frac,
                self.hypparam_model_dt,
                Limits.of(self.time_limit, self.sample),
                self.backend,
                verbose > 0 or self._verbose > 0,
                bool(self.timeopt),
            ).run(self._applying(self.y is not None))
        rows = self._named(found, of_summaries)
        self.notes = {name: row.note for name, row in rows.items() if row.note}
        if not (suppress_warnings or self.suppress_warnings):
            output.warn_of(self.notes)
        self.time_extract = time.perf_counter() - start
        self.time_total = self.time_precomp + self.time_extract
        return rows

    def _applying(self, supervised: bool) -> list[str]:
        return [name for name in self.features if supervised or not CATALOGUE[name].task]

    def _named(self, found: dict[str, Extracted], arguments: Any) -> dict[str, output.Row]:
        rows = output.rows_of(found, self.summary, arguments, self.timeopt or "")
        if "relative" in self.groups:
            return output.with_ranks(rows, keep_scores="landmarking" in self._groups_given)
        return rows

    def extract_metafeature_names(self, supervised: bool = True) -> tuple[str, ...]:
        """The names that ``extract`` would give. Once fitted, its y says if it is supervised."""
        names = self._applying(supervised if self.X is None else self.y is not None)
        return tuple(sorted(self._named(dict.fromkeys(names, Extracted(np.ones(1), "", 0)), {})))

    def extract_with_confidence(
        self,
        sample_num: int = 128,
        confidence: float | Iterable[float] = 0.95,
        arguments_fit: Mapping[str, Any] | None = None,
        arguments_extract: Mapping[str, Any] | None = None,
        verbose: int = 0,
    ) -> Any:
        """As ``extract``, and last the basic bootstrap intervals: lower ends, then upper."""
        if self.X is None:
            raise TypeError("There is no table yet. Call fit first.")
        check_count("sample_num", sample_num)
        levels, arguments = np.array(confidence, np.float64, ndmin=1), dict(arguments_extract or {})
        if not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"confidence must lie between 0 and 1; got {confidence!r}.")
        if output.is_frame_type(out_type := arguments.pop("out_type", tuple)):
            raise TypeError("With confidence intervals, out_type must be tuple or dict.")
        if not self.summary and any(CATALOGUE[name].vector for name in self.features):
            raise ValueError("Confidence intervals need a summary, such as 'mean'.")
        twin, fitting = copy.copy(self), {**self._fit_arguments, **(arguments_fit or {})}
        twin.random_state = self._seed
        rows = twin.fit(self.X, self.y, **fitting)._rows(**arguments)
        values = np.array([rows[name].value for name in sorted(rows)], np.float64)
        twin.suppress_warnings, draws = True, []
        with reporter(verbose > 0, "bootstrap") as report:
            for number in range(sample_num):
                generator = np.random.RandomState((self._seed + number) % 2**32)
                drawn = generator.randint(len(self.X), size=len(self.X))
                twin.fit(self.X[drawn], None if self.y is None else self.y[drawn], **fitting)
                draws.append(twin.extract(**arguments)[1])
                report(number + 1, sample_num)
        with np.errstate(invalid="ignore"):
            tails = np.concatenate([1 + levels, 1 - levels]) / 2
            intervals = values - np.quantile(np.array(draws, np.float64) - values, tails, axis=0)
        return output.packed(rows, out_type, bool(self.timeopt), confidence=intervals.T)

    def extract_from_model(
        self,
        model: Any,
        arguments_fit: Mapping[str, Any] | None = None,
        arguments_extract: Mapping[str, Any] | None = None,
        verbose: int = 0,
    ) -> Any:
        """The model-based measures of a fitted ``DecisionTreeClassifier``."""
        from sklearn.tree import DecisionTreeClassifier

        if "model-based" not in self.groups:
            raise ValueError("extract_from_model needs 'model-based' among the groups.")
        if not isinstance(model, DecisionTreeClassifier):
            raise TypeError(f"model must be a DecisionTreeClassifier; got {type(model).__name__}.")
        if not hasattr(model, "tree_"):
            raise RuntimeError("The model is not fitted. Call its fit first.")
        if unused := set(arguments_fit or ()) - {"suppress_warnings", "verbose"}:
            raise ValueError(f"A fitted model has no table for {min(unused)!r} to apply to.")
        twin = copy.copy(self)
        twin.features = tuple(name for name in self.features if name in members(["model-based"]))
        twin._tree = tree_of(model)
        return twin.extract(**{"verbose": verbose, **(arguments_extract or {})})
