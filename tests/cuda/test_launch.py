"""What ``Module.launch`` checks, which a raw launch would not."""

import numpy as np
import pytest

from fastmeta.backends.cuda.launch import Strided
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.source import parse_signatures
from tests.cuda.faulty import FAULTY

pytestmark = pytest.mark.usefixtures("card")

WRONG = {
    "in must be a device array, not ndarray": lambda: (np.zeros(2), 0, xp.zeros(2), 0),
    "out must be float64, not float32": lambda: (xp.zeros(2), 0, xp.zeros(2, "f4"), 0),
    "in must be float32, not int64": lambda: (xp.arange(2), 0, xp.arange(2), 0),
    "out must be C-contiguous": lambda: (xp.zeros(2), 0, xp.zeros(4)[::2], 0),
    "from must be a host scalar": lambda: (xp.zeros(2), xp.arange(1)[0], xp.zeros(2), 0),
    "cannot be interpreted as an integer": lambda: (xp.zeros(2), 0.5, xp.zeros(2), 0),
    "out of bounds for int32": lambda: (xp.zeros(2), 0, xp.zeros(2), np.int64(2**31)),
    r"takes \(in, from, out, to\); got 3": lambda: (xp.zeros(2), 0, xp.zeros(2)),
}


@pytest.mark.parametrize("message", WRONG)
def test_wrong_arguments_never_reach_the_gpu(card, message):
    with pytest.raises((TypeError, OverflowError), match=message):
        FAULTY.launch("copy", 1, 1, *WRONG[message]())
    assert not card.launches


def test_a_template_value_must_be_given():
    with pytest.raises(TypeError, match="not compiled for count<none>"):
        FAULTY.launch("count", 1, 1, xp.zeros(1, np.int32))


@pytest.mark.parametrize(("dtype", "name"), [("f4", "copy<float>"), ("f8", "copy<double>")])
def test_types_follow_the_arrays_and_scalars_are_cast(card, dtype, name):
    out = xp.zeros(2, dtype)
    FAULTY.launch("copy", 1, 1, Strided(xp.arange(6, dtype=dtype)[::-2]), -4, out, np.uint8(1))
    assert (out.tolist(), list(card.launches)) == ([0, 1], [name])


def test_an_empty_grid_launches_nothing(card):
    FAULTY.launch("copy", (3, 0), 1, xp.zeros(0), 0, xp.zeros(0), 0)
    assert not card.launches


@pytest.mark.parametrize("code", ["__global__ void f(long n) {}", "void __global__ f(int n) {}"])
def test_a_declaration_that_cannot_be_checked_is_refused(code):
    with pytest.raises(ValueError, match=r"one of the types|Declare each kernel"):
        parse_signatures(code)
