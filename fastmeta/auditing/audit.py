"""``fastmeta.audit``."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmeta.auditing.columns import dull_columns, identifiers, weak_target
from fastmeta.auditing.comparison import compare
from fastmeta.auditing.copies import copies
from fastmeta.auditing.findings import Finding, Findings
from fastmeta.auditing.leaks import leaks
from fastmeta.auditing.placeholders import placeholders
from fastmeta.auditing.reference import open_reference
from fastmeta.auditing.rows import duplicates
from fastmeta.auditing.survey import Survey, survey
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import Dataset, as_dataset, compute, schema_of
from fastmeta.engine.scheduler import SECONDS_PER_VALUE, Summaries
from fastmeta.progress import Progress
from fastmeta.summaries.histograms import sorted_responses
from fastmeta.summaries.moments import Floats

_CHECKS = leaks, placeholders, copies, duplicates


def _inspect(data: Summaries) -> tuple[list[Finding], Survey, list[int], Floats]:
    """The findings; and for a comparison, the survey, the identifiers and a continuous target."""
    data.compute([*_CHECKS, identifiers])
    table, target = data[survey], data.schema.target
    responses = data[sorted_responses] if target.task == "regression" else np.zeros(0)
    is_constant = len(target.classes) == 1 or (len(responses) > 0 and responses[0] == responses[-1])
    findings = [*dull_columns(table), *weak_target(table, is_constant), *data[identifiers].values()]
    findings += [finding for check in _CHECKS for finding in data[check]]
    return findings, table, list(data[identifiers]), responses


def audit(
    X: Any,
    y: Any = None,
    *,
    reference: Any = None,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> Findings:
    """Say what is wrong with a table before anyone trains on it.

    It looks for leaks of the target, identifiers, copies, placeholders, constant and empty columns,
    repeated rows, conflicting labels and small classes. docs/audit.md states every threshold.

    Parameters
    ----------
    X, y, task, categorical, ignore, backend, progress
        As in ``characterize``.
    reference : table, optional
        What X should resemble, such as the training data. It adds drift, new levels and shared
        rows. Columns are matched by name, or by position if either table has no names.

    Returns
    -------
    A sequence of findings, worst first, which prints as a report and has ``to_json``. Each has
    ``kind``, ``severity``, ``columns``, ``figure`` and ``message``.

    Examples
    --------
    >>> import numpy as np, fastmeta as fm
    >>> age, luck = np.random.default_rng(0).normal(50, 5, (2, 500))
    >>> left = age + luck > 100
    >>> age[:20] = -999
    >>> findings = fm.audit({"age": age, "exit_fee": 30.0 * left}, left)
    >>> [(finding.kind, finding.columns) for finding in findings]
    [('leak', ('exit_fee',)), ('placeholder', ('age',))]
    """
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    schema, bar, other = schema_of(dataset), progress is True, None
    if reference is not None:
        other = open_reference(reference, schema, _width(X, dataset), bar)

    def run(on: Dataset, job: Callable[[Summaries], Any], report: Progress = bar) -> Any:
        cost = 2 * SECONDS_PER_VALUE
        return compute(
            on,
            job,
            name="audit",
            backend=backend,
            progress=report,
            seconds_per_value=cost,
            rereads=True,
        )

    findings, table, identifying, responses = run(dataset, _inspect, progress)
    if other is not None:
        findings += compare(table, dataset, other, identifying, responses, run)
    return Findings.ranked(findings)


def _width(X: Any, dataset: Dataset) -> int | None:
    """Of the input, with the ignored columns. None if only its last used column is known."""
    if (names := schema_of(dataset).input_names) is not None:
        return len(names)
    if isinstance(X, Dataset | str | os.PathLike):
        return None
    return int(X.shape[1]) if hasattr(X, "shape") else len(X[0])
