"""How hard each row is to predict (Smith and others 2014; Arruda and others 2020)."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import as_dataset, compute, schema_of
from fastmeta.engine.scheduler import SECONDS_PER_VALUE, Plan, Summaries, Summary, need, summary
from fastmeta.measures.costs import QUADRATIC
from fastmeta.measures.geometry.conditions import two_classes
from fastmeta.measures.geometry.regression import both_vary
from fastmeta.measures.registry import CLASSES, CONTINUOUS
from fastmeta.options import as_seed, check_choice, check_count
from fastmeta.progress import Progress
from fastmeta.summaries.distances import Points, euclidean_points, points
from fastmeta.summaries.geometry.responses import linear_residuals, responses
from fastmeta.summaries.geometry.row_models import (
    leaves,
    likelihoods,
    memberships,
    overlapping_shares,
)
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.neighbours import LocalSets, local_sets, nearest_others
from fastmeta.summaries.rows.attributes import targets
from fastmeta.summaries.rows.points import labels_of
from fastmeta.summaries.spanning_tree import Edges, spanning_tree, spanning_tree_in


class Column(NamedTuple):
    uses: tuple[Summary[Any], ...]
    formula: Callable[..., Floats]
    sweeps: bool = False


@summary
def _nearest(data: Summaries, space: Summary[Points], n_neighbors: int) -> Plan[NDArray[np.int32]]:
    k = min(n_neighbors, data.schema.n_rows - 1)
    return (yield from nearest_others((yield from need(space)), k)).rows


@summary
def _class_sizes(data: Summaries) -> Plan[Floats]:
    return data.schema.target.class_counts[(yield from labels_of(data))].astype(float)


def _mean_over_edges(edges: Edges, values: NDArray[Any]) -> Floats:
    return np.bincount(edges.ravel(), values.repeat(2)) / np.bincount(edges.ravel())


def _local_set_radius(sets: LocalSets) -> Floats:
    """A row with no friend, or with an enemy in its very place, is as hard as can be."""
    reach = np.maximum(sets.to_farthest_friend, sets.to_enemy)
    share = np.divide(sets.to_enemy, reach, out=np.zeros(len(reach)), where=reach > 0)
    return np.where(np.isfinite(sets.to_friend), 1 - share, 1.0)


def _harmfulness(sets: LocalSets, sizes: Floats) -> Floats:
    return np.bincount(sets.enemy, minlength=len(sizes)) / (len(sizes) - sizes)


_labels, _grown, _pruned = summary(labels_of), leaves.given(pruned=False), leaves.given(pruned=True)

COLUMNS = {
    CLASSES: {
        "kdn": Column(
            (_labels, _nearest.given(space=points)),
            lambda y, nearest: (y[nearest] != y[:, None]).mean(axis=1),
            sweeps=True,
        ),
        "n1": Column(
            (_labels, spanning_tree),
            lambda y, edges: _mean_over_edges(edges, y[edges[:, 0]] != y[edges[:, 1]]),
            sweeps=True,
        ),
        "n2": Column((local_sets,), lambda sets: sets.intra_extra, sweeps=True),
        "lsc": Column((local_sets, _class_sizes), lambda sets, n: 1 - sets.size / n, sweeps=True),
        "lsr": Column((local_sets,), _local_set_radius, sweeps=True),
        "usefulness": Column((memberships, _class_sizes), lambda k, n: 1 - k / n, sweeps=True),
        "harmfulness": Column((local_sets, _class_sizes), _harmfulness, sweeps=True),
        "cl": Column((likelihoods,), lambda chances: 1 - chances[0]),
        "cld": Column((likelihoods,), lambda chances: (1 - chances[0] + chances[1]) / 2),
        "f1": Column((overlapping_shares,), lambda shares: shares),
        "ds": Column((_grown,), lambda leaf: 1 - (leaf.size - 1) / max(leaf.size.max() - 1, 1)),
        "dcp": Column((_pruned,), lambda leaf: 1 - leaf.purity),
        "td": Column((_grown,), lambda leaf: leaf.depth / max(leaf.depth.max(), 1)),
        "mv": Column((_class_sizes,), lambda n: 1 - n / n.max()),
        "cb": Column((_class_sizes,), lambda n: 1 - n / len(n)),
    },
    CONTINUOUS: {
        "le": Column((linear_residuals,), abs),
        "s1": Column(
            (responses, spanning_tree_in(euclidean_points)),
            lambda y, edges: _mean_over_edges(edges, abs(y[edges[:, 0]] - y[edges[:, 1]])),
            sweeps=True,
        ),
        "s3": Column(
            (responses, _nearest.given(space=euclidean_points)),
            lambda y, nearest: (y[nearest].mean(axis=1) - y) ** 2,
            sweeps=True,
        ),
    },
}


def hardness(
    X: Any,
    y: Any = None,
    *,
    measures: str | Iterable[str] | None = None,
    n_neighbors: int = 5,
    task: str = "auto",
    categorical: ColumnKeys = None,
    ignore: ColumnKeys = None,
    backend: str | None = None,
    progress: Progress = None,
    random_state: Any = 0,
) -> pa.Table:
    """How hard each row is to predict, by several measures. Higher is harder.

    The time grows with the square of the rows, and the memory with the rows.

    Parameters
    ----------
    X : array, data frame, sparse matrix, path or Dataset
    y : labels or a continuous target, or a column's name or position
    measures : str or list of str, optional
        The columns wanted; by default all. With classes: "kdn", "n1", "n2", "lsc", "lsr",
        "usefulness", "harmfulness", "cl", "cld", "f1", "ds", "dcp", "td", "mv" and "cb". With a
        continuous target: "le", "s1" and "s3". docs/complexity.md defines them.
    n_neighbors : int
        For "kdn" and "s3".
    task, categorical, ignore, backend, progress
        As in ``fastmeta.characterize``.
    random_state : int, Generator or None
        Chooses between equally good splits of the trees behind "ds", "dcp" and "td".

    Returns
    -------
    pyarrow.Table
        A row for each row of X, in its order. Rows without a label are null, and so is "f1" if no
        quantitative attribute varies.

    Examples
    --------
    >>> import fastmeta as fm
    >>> X, y = [[0.0], [0.1], [0.3], [0.35], [0.9], [1.0]], ["a", "a", "b", "a", "b", "b"]
    >>> fm.hardness(X, y, n_neighbors=2)["kdn"].to_pylist()
    [0.5, 0.5, 1.0, 0.5, 0.5, 0.5]
    """
    check_count("n_neighbors", n_neighbors)
    options = {"n_neighbors": int(n_neighbors), "random_state": as_seed(random_state)}
    dataset = as_dataset(X, y, task=task, categorical=categorical, ignore=ignore, progress=progress)
    schema = schema_of(dataset)
    if schema.target.task is None:
        raise ValueError("hardness needs a target: pass y.")
    known = COLUMNS[schema.target.task]
    names = known if measures is None else [measures] if isinstance(measures, str) else measures
    chosen = {name: known[check_choice("measure", name, known)] for name in names}
    if not chosen:
        raise ValueError(f"measures is empty. Name at least one, such as {next(iter(known))!r}.")
    uses = {name: [used.given(**options) for used in own.uses] for name, own in chosen.items()}
    seconds = 2 * QUADRATIC.seconds(schema) * any(column.sweeps for column in chosen.values())

    def job(data: Summaries) -> pa.Table:
        with data.expecting(seconds):
            if why := data.run((two_classes if schema.target.task == CLASSES else both_vary)(data)):
                raise ValueError(f"No row is harder than another. {why}")
            data.compute(used for own in uses.values() for used in own)
        table = np.full((len(chosen), len(labels := data[targets].labels)), np.nan)
        for line, (name, column) in zip(table, chosen.items(), strict=True):
            line[labels >= 0] = column.formula(*(data[used] for used in uses[name]))
        return pa.table([pa.array(line, mask=np.isnan(line)) for line in table], list(chosen))

    rate = SECONDS_PER_VALUE + seconds / (schema.n_rows * schema.n_attributes)
    return compute(
        dataset, job, name="hardness", backend=backend, progress=progress, seconds_per_value=rate
    )
