"""The stand-in refuses what CuPy would, and the fixture notices a test that never reached CUDA."""

import numpy as np
import pytest

from fastmeta.backends import dispatch
from fastmeta.backends.cuda import library
from fastmeta.backends.cuda.library import xp, xpx
from tests.backend_fixture import cuda_must_run
from tests.cuda_harness import require

pytestmark = pytest.mark.usefixtures("card")

HOST = np.ones(3)
REFUSED = {
    "host operand": lambda a: a + HOST,
    "host operand on the left": lambda a: HOST * a,
    "host argument": lambda a: xp.maximum(a, HOST),
    "host argument in a list": lambda a: xp.concatenate([a, HOST]),
    "host out": lambda a: xp.add(a, a, out=HOST.copy()),
    "host value assigned": lambda a: a.__setitem__(slice(None), HOST),
    "list for an array": lambda a: xp.cumsum([1, 2]),
    "NumPy function": np.sum,
    "NumPy ufunc": np.sqrt,
    "implicit download": np.asarray,
    "strings": lambda a: xp.asarray(["a"]),
    "where=": lambda a: xp.divide(a, a, where=a > 0),
    "initial=": lambda a: a.max(initial=0),
    "stable=": lambda a: xp.sort(a, stable=True),
    "lexsort of a tuple": lambda a: xp.lexsort((a, a)),
    "float atomics": lambda a: xp.add.at(a, xp.zeros(3, int), a),
}


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_refusals(call):
    with pytest.raises(TypeError):
        call(xp.ones(3))


@pytest.mark.parametrize("name", ["nanquantile", "errstate", "insert", "vecdot"])
def test_a_function_that_cupy_lacks_is_missing(name):
    assert hasattr(np, name)
    assert not hasattr(xp, name)


def test_cupyx_offers_only_its_own_functions_and_keywords():
    linalg = library.load("cupyx.scipy.linalg")
    assert linalg.solve_triangular(2 * xp.eye(2), xp.ones(2), lower=True).tolist() == [0.5, 0.5]
    assert not hasattr(linalg, "cho_solve")


def test_what_a_gpu_leaves_undefined_is_not_made_tidy():
    assert xp.empty(2).min() > 1e100
    with pytest.raises(IndexError, match="repeated indices"):
        xp.zeros(3)[xp.asarray([1, 1])] = xp.arange(2)


def test_a_failed_cholesky_is_silent_unless_asked():
    assert xp.isnan(xp.linalg.cholesky(-xp.eye(2))).all()
    with xpx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError):
        xp.linalg.cholesky(-xp.eye(2))


def test_a_reduction_stays_on_the_device_until_it_is_read(card):
    total = xp.arange(4).sum()
    assert (library.on_device(total), card.downloads) == (True, 0)
    assert (int(total), card.downloads) == (6, 1)


def test_a_cuda_test_that_ran_on_the_cpu_fails():
    with pytest.raises(AssertionError, match="ran on the CPU"), cuda_must_run():
        dispatch(id, name="job", backend="cpu", work=0)


def test_a_missing_tool_fails_in_ci_and_skips_elsewhere(monkeypatch):
    for variable, outcome in (("", pytest.skip), ("true", pytest.fail)):
        monkeypatch.setenv("CI", variable)
        with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as raised:
            require(False, "a tool")
        assert raised.type is outcome.Exception
