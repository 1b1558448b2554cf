"""The volume of overlap between classes."""

from typing import Any

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute, require_classes
from fastmeta.progress import Progress
from fastmeta.summaries.separation import overlap


def overlap_volume(
    X: Any,
    y: Any = None,
    *,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
) -> float:
    """The share of their bounding box that two classes have in common, summed over all pairs.

    Only quantitative attributes count. NaN with one class, or if none of them varies.

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.ops.overlap_volume([[0.0], [2.0], [1.0], [4.0]], ["a", "a", "b", "b"])
    0.25
    """
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    require_classes(dataset, "overlap_volume")
    return compute(
        dataset,
        lambda data: data[overlap.given(alone=True)],
        name="overlap_volume",
        backend=backend,
        progress=progress,
        seconds_per_value=1e-9,
        uses_blas=False,
    )
