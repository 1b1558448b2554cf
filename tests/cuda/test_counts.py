"""The counting tool itself, on calls whose cost in CuPy is known."""

import numpy as np

import fastmeta as fm
from fastmeta.backends.cuda.library import xp
from tests.cuda_harness.counts import counting


def totals(counts):
    return counts.calls, counts.launches, counts.waits, len(counts.kernels)


def test_views_are_calls_and_launch_nothing(card):
    x = xp.zeros((4, 6))
    with counting() as counts:
        x[1:].T[0].reshape(-1, 1)
    assert totals(counts) == (4, 0, 0, 0)


def test_a_kernel_is_compiled_once_for_an_operation_and_its_dtypes(card):
    x, single = xp.ones((4, 6)), xp.ones(6, np.float32)
    with counting() as counts:
        x += x
        xp.add(x, x)
        x[:, ::2] + x[:, ::2]
        single + single
    assert totals(counts) == (6, 4, 0, 2)
    assert len(counts.variants) == 3


def test_hidden_waits_are_counted_and_charged_to_their_line(card):
    x = xp.arange(5)
    with counting() as counts:
        int(x.sum())
        with counting() as inner:
            x[x > 2]
    assert (counts.waits, inner.waits) == (2, 1)
    lines = counts.by(lambda event: event.line)
    assert [line.split(":")[0] for line in lines] == ["tests/cuda/test_counts.py"] * 2
    assert "sum get" in counts.report()


def test_our_kernels_are_counted_by_module(card):
    with counting() as counts:
        fm.ops.gram(xp.ones((3, 2)), gamma=1)
    assert sum(kernel.startswith("gram.cu") for kernel in counts.kernels) == 1
    ours = sum(event.operation.startswith("launch") for event in counts.events)
    assert ours == card.launches.total() > 0
