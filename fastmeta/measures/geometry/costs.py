"""The costs of the measures of geometry. Each is another piece of work, though names repeat."""

from fastmeta.data.source import Schema
from fastmeta.measures.costs import QUADRATIC, Cost
from fastmeta.summaries.distances import sweep_seconds
from fastmeta.summaries.geometry.graph import SECONDS_PER_TRIPLE
from fastmeta.summaries.geometry.linear import factoring_seconds, linear_width
from fastmeta.summaries.geometry.overlaps import most_steps, overlap_seconds
from fastmeta.summaries.geometry.planes import plane_seconds
from fastmeta.summaries.geometry.scatter import direction_seconds


def sweeps(n_sweeps: float, per_pair: float = 0.0) -> Cost:
    """So many sweeps of its own, with so many further seconds for each pair of rows."""
    return Cost("quadratic", lambda t: n_sweeps * QUADRATIC.seconds(t) + per_pair * t.n_rows**2)


def _graph_seconds(table: Schema) -> float:
    counts = table.target.class_counts.tolist()
    within = sum(sweep_seconds(n, n, table.n_attributes) + 1e-3 for n in counts)
    return QUADRATIC.seconds(table) + within


def _triangle_seconds(table: Schema) -> float:
    triples = sum(n**3 for n in table.target.class_counts.tolist())
    return _graph_seconds(table) + float(triples) * SECONDS_PER_TRIPLE


def _centre_seconds(table: Schema) -> float:
    return (30 * table.n_rows + table.n_groups**2) * linear_width(table) * 2e-9


GRAPH = Cost("quadratic", _graph_seconds)
TRIANGLES = Cost("cubic", _triangle_seconds)
CENTRES = Cost("linear, in memory", _centre_seconds)
IN_MEMORY = Cost("linear, in memory", lambda t: t.n_rows * t.n_attributes * 6e-8)
FACTORING = Cost("quadratic in columns", lambda t: factoring_seconds(t.n_rows, linear_width(t)))
LEAST_SQUARES = Cost("quadratic in columns", lambda t: 5 * FACTORING.seconds(t))
BEST_OVERLAP = Cost("pairs of classes", lambda t: overlap_seconds(t, 1))
ALL_OVERLAPS = Cost("pairs of classes", lambda t: overlap_seconds(t, most_steps(t)))
DIRECTIONS = Cost("pairs of classes", direction_seconds)
PLANES = Cost("pairs of classes", plane_seconds)
