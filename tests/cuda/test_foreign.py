"""GPU arrays of other libraries. PyTorch and JAX themselves run only beside a real card."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.devices import adopt, device_of, to_host
from tests.cuda.test_end_to_end import SORTED, assert_as_on_cpu, table
from tests.cuda_harness import on_device, to_device


class OnlyDLPack:
    def __init__(self, array):
        self._array = to_device(array)

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class OnlyInterface:
    """As Numba's device arrays are."""

    def __init__(self, array):
        self._array = to_device(array)
        self.__cuda_array_interface__ = self._array.__cuda_array_interface__


def in_torch(array):
    tensor = pytest.importorskip("torch").as_tensor(array, device="cuda")
    return tensor.requires_grad_() if tensor.is_floating_point() else tensor


def in_jax(array):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or it takes 75% of the card.
    jax = pytest.importorskip("jax")
    return jax.device_put(array, jax.devices("gpu")[0])


@pytest.fixture(params=[OnlyDLPack, OnlyInterface, in_torch, in_jax])
def foreign(request, gpu):
    if "emulated" in gpu and request.param in (in_torch, in_jax):
        pytest.skip("needs a real GPU")
    return request.param


def floats(n_rows=SORTED):
    return table(n_rows, dtype="float32")  # JAX would round float64.


def test_it_is_read_in_place(foreign):
    X, y = floats()
    given = foreign(X)
    views = adopt(given), adopt(given)
    assert views[0].data.ptr == views[1].data.ptr
    assert_as_on_cpu(fm.characterize(given, foreign(y)), X, y)
    assert on_device(fm.ops.correlation(given))
    assert_array_equal(to_host(given), X)


def test_estimators_take_it(foreign):
    X, y = floats()
    for model in fm.preprocessing.Standardizer(), fm.selection.RankSelector(k=2):
        result = model.fit(foreign(X), foreign(y)).transform(foreign(X))
        assert_allclose(result.get(), model.fit(X, y).transform(X), atol=1e-5)


def test_options_may_be_on_the_device_too(foreign):
    X, y = floats(60)
    start = np.eye(2, X.shape[1], dtype=np.float32)
    learned = [
        fm.decomposition.GHA(init=put(start), n_epochs=1).fit(put(X)).components_
        for put in (foreign, np.asarray)
    ]
    assert_allclose(*learned, atol=1e-9)
    masks, rows = np.eye(X.shape[1], dtype=bool), np.arange(len(X))
    scores = [
        fm.ops.SubsetScorer(put(X), y, cv=[(put(rows[:40]), put(rows[40:]))]).score(put(masks))
        for put in (foreign, np.asarray)
    ]
    assert_allclose(scores[0].get(), scores[1])


@pytest.mark.parametrize("wrap", [OnlyDLPack, OnlyInterface])
def test_it_stays_on_its_own_gpu(card, wrap):
    card.count = 2
    with xp.cuda.Device(1):
        given = wrap(floats()[0])
    assert device_of(given) == fm.ops.correlation(given).device.id == 1
    assert adopt(given).data.ptr == given._array.data.ptr
