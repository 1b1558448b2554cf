"""The exceptions and warnings of fastmeta, and the wording that their messages share."""

import difflib
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto


class BackendError(RuntimeError):
    """The back end that was asked for cannot run."""


class BackendFallbackWarning(UserWarning):
    """The GPU failed under ``backend="auto"``, and the call ran again on the CPU."""


class FileWarning(UserWarning):
    """Some of a file's content was left out, or may not be read as its author meant."""


class TooFewRowsWarning(UserWarning):
    """The table has too few rows for an estimate, which was made all the same."""


class MemoryBudgetError(MemoryError):
    """A job needs more memory than the configured budget."""


class Cause(Enum):
    """Why a table was refused, for a caller that has a way out of its own to offer."""

    CONTINUOUS_TARGET = auto()
    CLASSIFIER_ON_QUANTITY = auto()
    REGRESSOR_ON_LABELS = auto()
    OVER_TWO_CLASSES = auto()
    OVER_TWO_LEVELS = auto()
    GAPS_IN_SEARCH = auto()
    GAPS_IN_REDUCTION = auto()


class Refusal(ValueError):
    """Keeps the ``problem`` apart from the way out, which is one for a caller in Python."""

    def __init__(self, problem: str, way_out: str = "", cause: Cause | None = None) -> None:
        super().__init__(f"{problem} {way_out}".rstrip())
        self.problem, self.way_out, self.cause = problem, way_out, cause


class ComplexData(TypeError):
    """A table holds complex numbers."""


class NestedCell(TypeError):
    """A cell holds something other than one number, date or label."""


class OneDimensional(ValueError):
    """A table was given as a single row or column."""


class NotAQuantity(ValueError):
    """Regression was asked of a target that holds labels."""


class AlreadyPrepared(ValueError):
    """A Dataset was given an ``option`` that ``prepare`` has settled."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


BAD_INPUT = (ValueError, TypeError, OSError, MemoryError)
"""What one table can raise while the next may still succeed."""
USER_ERRORS = (*BAD_INPUT, ImportError, BackendError)
"""What the user can put right, and so gets a message and no traceback."""


_is_quiet = ContextVar("is_quiet", default=False)


@contextmanager
def without_warnings() -> Iterator[None]:
    """For fits that are only trials. Unlike ``catch_warnings``, it leaves other threads alone."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line: the one that called into fastmeta, or into scikit-learn."""
    if _is_quiet.get() and category is not BackendFallbackWarning:
        return
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]
    outermost = max(k for k, name in enumerate(packages) if name in ("fastmeta", "sklearn"))
    warnings.warn(message, category, stacklevel=outermost + 2)


def format_bytes(size: float) -> str:
    """``320e9`` reads as ``320 GB``."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def check_budget(what: str, needed: int, budget: int, way_out: str) -> None:
    """Refuse a job that cannot fit, before it starts."""
    if needed > budget:
        raise MemoryBudgetError(
            f"{what} needs {format_bytes(needed)}, over the memory budget of "
            f"{format_bytes(budget)}. {way_out}"
        )


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> ValueError:
    """The error for a name that does not exist, with the nearest one that does."""
    return ValueError(name_hint(kind, name, valid))


def name_hint(kind: str, name: object, valid: Iterable[str]) -> str:
    names = list(valid)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        hint = f"Did you mean {by_folded[nearest[0]]!r}?"
    else:
        hint = f"Choose from {first_few(names, 12)}."
    return f"Unknown {kind} {name!r}. {hint}"


def first_few(names: Sequence[object], most: int = 5) -> str:
    """Quoted, with a count of the others."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def nested_type(name: str, kind: object) -> NestedCell:
    return NestedCell(
        f"{name} has the type {kind}: a cell must be one number, date or label. "
        "Convert it, or leave it out with ignore=."
    )


def missing_extra(feature: str, package: str, extra: str) -> ImportError:
    """The error for an optional dependency that is not installed."""
    return ImportError(
        f"{feature} needs {package}, which is not installed. "
        f'In the fastmeta checkout, run: pip install ".[{extra}]"'
    )
