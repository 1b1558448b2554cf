"""Compares every kernel on a GPU with its twin on the CPU.

Each family of the protocol has a module here, named as its own, with one generator:
``results(backend)`` runs the family's kernels on fixed inputs and yields ``(label, array)``.
A label starts with the kernel's name. Integers must be equal on both back ends, and floats close.
"""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import protocol
from fastmeta.backends.dispatch import dispatch
from fastmeta.backends.protocol import Backend
from fastmeta.config import get_config

_TOLERANCES = {"float32": 1e-4, "float64": 1e-9}


class Outcome(NamedTuple):
    label: str
    problem: str | None
    """How the GPU's result differs from the CPU's; None if they agree."""


def families() -> dict[str, type]:
    """Every family's Protocol, by the name of its file."""
    found = {}
    for entry in pkgutil.iter_modules(protocol.__path__):
        module = import_module(f"{protocol.__name__}.{entry.name}")
        for member in vars(module).values():
            if getattr(member, "_is_protocol", False) and member.__module__ == module.__name__:
                found[entry.name] = member
    return found


def compare(family: str) -> Iterator[Outcome]:
    """Run one family's cases on the CPU, and on the configured GPU or else the current one."""
    backend = get_config()["backend"] if get_config()["backend"].startswith("cuda") else "cuda"
    results = import_module(f"{__name__}.{family}").results

    def run(chosen: Backend) -> list[tuple[str, NDArray[Any]]]:
        return [(label, chosen.to_host(array).copy()) for label, array in results(chosen)]

    name = f"The check of the {family} kernels"
    actual, expected = (dispatch(run, name=name, backend=on, work=0) for on in (backend, "cpu"))
    for (label, wanted), (_, got) in zip(expected, actual, strict=True):
        yield Outcome(label, difference(wanted, got))


def difference(expected: NDArray[Any], actual: NDArray[Any]) -> str | None:
    """Floats agree within a tolerance, for the narrower type, of the largest finite value."""
    floats = expected.dtype.kind == actual.dtype.kind == "f"
    if actual.shape != expected.shape or not (floats or actual.dtype == expected.dtype):
        return f"{actual.dtype} {actual.shape}, where the CPU has {expected.dtype} {expected.shape}"
    if floats:
        tolerance = max(_TOLERANCES[actual.dtype.name], _TOLERANCES[expected.dtype.name])
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        wrong = ~np.isclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return None
    first = tuple(map(int, np.argwhere(wrong)[0]))
    return (
        f"{wrong.sum():,} of {wrong.size:,} values differ; at {first} it is {actual[first]}, "
        f"where the CPU has {expected[first]}"
    )
