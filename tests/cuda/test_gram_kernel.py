"""The fused Gram kernel has three ways to store a patch, chosen by edges, alignment and formula."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastmeta.backends.cuda import gram
from fastmeta.backends.protocol.gram import GAUSSIAN, Formula
from tests.cuda_harness import to_device

SIZES = st.sampled_from([1, 31, 64, 65, 128, 132, 197])


@settings(max_examples=12)
@given(SIZES, SIZES, st.sampled_from([1, 2, 17]), st.sampled_from("fd"), st.integers(0, 4))
@example(132, 260, 2, "f", 4)
def test_every_entry_is_written_and_no_other(gpu, n_left, n_right, n_axes, dtype, margin):
    rng = np.random.default_rng(0)
    left, right = (rng.random((n, n_axes)).astype(dtype) for n in (n_left, n_right))

    def filled(a, b, mirrored):
        shapes = (len(a), len(b)), (len(b), len(a))
        wholes = [to_device(np.full((rows, margin + n), -1, dtype)) for rows, n in shapes]
        out, mirror = (whole[:, margin:] for whole in wholes)
        gram.fill(a, b, Formula(GAUSSIAN), out, mirror if mirrored else None)
        assert all((whole.get()[:, :margin] == -1).all() for whole in wholes)
        return out.get(), mirror.get()

    out, mirror = filled(to_device(left), resident := to_device(right), True)
    tolerance = 8 * np.finfo(dtype).eps
    assert_allclose(out, np.exp(-cdist(left, right, "sqeuclidean")), rtol=0, atol=tolerance)
    assert_array_equal(mirror, out.T)
    own = filled(resident, resident, False)[0]
    assert_array_equal(own, filled(resident, to_device(right), False)[0])
    assert (own.diagonal() == 1).all()
