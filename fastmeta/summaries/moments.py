"""Counts, moments and extremes of the quantitative attributes, by class and overall."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.cpu.attributes import STD, pool_classes
from fastmeta.backends.protocol import moments as fields
from fastmeta.backends.protocol.moments import MomentKernels
from fastmeta.backends.protocol.scan import AddMoments, Reader
from fastmeta.engine.block import Block, lines
from fastmeta.engine.fold import Tally
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Plan, Summaries, need, summary, tally_of
from fastmeta.summaries.entries.table import Entries, entries, is_sparse

Floats = NDArray[np.float64]

SAFE_MAGNITUDE = 1e60  # Beyond this, or its inverse, fourth powers leave the range of a double.


def empty_state(n_columns: int, n_groups: int) -> Floats:
    state = np.zeros((n_columns, n_groups, fields.N_FIELDS))
    state[..., fields.MINIMUM], state[..., fields.MAXIMUM] = np.inf, -np.inf
    return state


class MomentTally(Tally):
    outputs, long_blocks = ("state",), True

    def __init__(self, backend: Backend, n_groups: int, scale: Array) -> None:
        super().__init__(backend)
        self.scale = scale
        self.state = backend.xp.asarray(empty_state(len(scale), n_groups))

    def readers(self, columns: slice) -> list[Reader]:
        return [AddMoments(lines(self.scale, columns), lines(self.state, columns))]

    def merge(self, later: Self) -> None:
        self.backend.kernels(MomentKernels).merge_moments(self.state, later.state)


class _ExtremeTally(MomentTally):
    def readers(self, columns: slice) -> list[Reader]:
        return []

    def add_strip(self, block: Block, columns: slice) -> None:
        assert block.chunk.labels is not None
        self.backend.kernels(MomentKernels).add_strip_extremes(
            block.strip(columns), block.chunk.labels[block.rows], self.state[columns]
        )

    def merge(self, later: Self) -> None:
        xp = self.backend.xp
        for field, outer in (fields.MINIMUM, xp.minimum), (fields.MAXIMUM, xp.maximum):
            self.state[..., field] = outer(self.state[..., field], later.state[..., field])


@dataclass(frozen=True)
class Moments:
    """Host arrays: ``class_*`` are (attributes, classes), the others have a value an attribute.

    Means, deviations and sums of powers describe ``value * scale``. The scale is 1, except for a
    power of two where a column's magnitude is extreme. Extremes are never scaled; where there is no
    value they are +inf and -inf, and the rest is 0.
    """

    state: Floats
    scale: Floats

    @property
    def class_count(self) -> Floats:
        return self.state[..., fields.COUNT]

    @property
    def class_mean(self) -> Floats:
        return self.state[..., fields.MEAN]

    @property
    def class_m2(self) -> Floats:
        """Sums of squared distances to the class mean."""
        return self.state[..., fields.M2]

    @property
    def class_minimum(self) -> Floats:
        return self.state[..., fields.MINIMUM]

    @property
    def class_maximum(self) -> Floats:
        return self.state[..., fields.MAXIMUM]

    @cached_property
    def _pooled(self) -> list[Floats]:
        return list(pool_classes(np.ascontiguousarray(self.state), self.scale))

    @property
    def count(self) -> Floats:
        return self._pooled[fields.COUNT]

    @property
    def infinite(self) -> Floats:
        return self._pooled[fields.INFINITE]

    @property
    def minimum(self) -> Floats:
        return self._pooled[fields.MINIMUM]

    @property
    def maximum(self) -> Floats:
        return self._pooled[fields.MAXIMUM]

    @property
    def mean(self) -> Floats:
        return self._pooled[fields.MEAN]

    @property
    def m2(self) -> Floats:
        """The sum of squared distances to the mean."""
        return self._pooled[fields.M2]

    @property
    def m3(self) -> Floats:
        """The sum of cubed distances to the mean."""
        return self._pooled[fields.M3]

    @property
    def m4(self) -> Floats:
        """The sum of fourth powers of the distances to the mean."""
        return self._pooled[fields.M4]

    @property
    def std(self) -> Floats:
        """With the divisor n - 1."""
        return self._pooled[STD]

    @cached_property
    def varies(self) -> NDArray[np.bool_]:
        # Compare extremes, not variance: rounding can leave a constant with a tiny variance.
        return self.minimum < self.maximum

    @cached_property
    def class_offset(self) -> Floats:
        """Each class's mean less the overall mean."""
        return np.where(self.class_count > 0, self.class_mean - self.mean[:, None], 0.0)


@summary
def moments(data: Summaries) -> Plan[Moments]:
    backend, n_columns, n_groups = data.backend, data.schema.n_quantitative, data.schema.n_groups
    if not n_columns:
        return Moments(empty_state(0, n_groups), np.ones(0))
    _check_room(data)
    if is_sparse(data):
        return moments_of_entries((yield from need(entries)))

    def measure(scale: Floats) -> Plan[Moments]:
        tally = yield from tally_of(MomentTally, n_groups, backend.xp.asarray(scale))
        return Moments(backend.to_host(tally.state), scale)

    found = yield from measure(np.ones(n_columns))
    if ((scale := safe_scale(found)) != 1).any():
        found = yield from measure(scale)
    return found


def moments_of_entries(table: Entries) -> Moments:
    state = table.extremes()
    scale = safe_scale(Moments(state, np.ones(table.n_columns)))
    table.add_moments(state, scale)
    return Moments(state, scale)


@summary
def extremes(data: Summaries) -> Plan[Moments]:
    """Of a table with a target. Only the extremes and the scale hold; they take half the time."""
    if moments in data.known or not data.schema.n_quantitative or is_sparse(data):
        return (yield from need(moments))
    _check_room(data)
    ones = np.ones(data.schema.n_quantitative)
    tally = yield from tally_of(_ExtremeTally, data.schema.n_groups, data.backend.xp.asarray(ones))
    state = data.backend.to_host(tally.state)
    return Moments(state, safe_scale(Moments(state, ones)))


def _check_room(data: Summaries) -> None:
    n_columns, n_groups = data.schema.n_quantitative, data.schema.n_groups
    size = 2 * 8 * fields.N_FIELDS * n_columns * n_groups
    check_memory(
        data.backend,
        f"Summarising {n_columns:,} attributes in {n_groups:,} classes",
        size,
        'Raise the budget, or pass task="regression" if the target is continuous.',
    )


def safe_scale(moments: Moments) -> Floats:
    """From the extremes: 1, or a power of two that brings a column's magnitude near it."""
    magnitude = np.maximum(np.maximum(-moments.minimum, moments.maximum), 0.0)
    return magnitude_scale(magnitude, moments.varies)


def magnitude_scale(magnitude: Floats, varies: Any = True) -> Floats:
    extreme = (magnitude > SAFE_MAGNITUDE) | (varies & (magnitude < 1 / SAFE_MAGNITUDE))
    if not extreme.any():
        return np.ones(len(extreme))
    exponent = np.where(extreme, np.frexp(magnitude)[1], 0).clip(-1000, 1000)
    return np.asarray(np.ldexp(1.0, -exponent))
