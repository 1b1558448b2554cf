"""What ``characterize`` asks of a GPU. Each call is Python's time, and each kernel a compile."""

import numpy as np

import fastmeta as fm
from fastmeta.engine import fold
from tests.backend_fixture import machine
from tests.cuda_harness.counts import counting
from tests.measures.tables import gaussian, limited, same


def test_a_tall_table_on_the_device():
    X, y = gaussian(10_400, 50, 5)
    X = X.astype(np.float32)
    # Eight blocks, as 10,000,000 x 100 has.
    with machine("cuda-emulated"), limited({(fold, "MAX_BLOCK_ROWS"): 1300}):
        from fastmeta.backends.cuda.library import xp

        on_device = xp.asarray(X), xp.asarray(y)
        with counting() as counts:
            profile = fm.characterize(*on_device)
    assert dict(profile) == same(fm.characterize(X, y, backend="cpu"))
    assert counts.calls <= 300, counts.report()
    assert counts.waits <= 12, counts.report()
    assert len(counts.kernels) <= 40, counts.report()
