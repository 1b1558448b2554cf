"""Launches every kernel of every family, for compute-sanitizer to watch."""

from importlib import import_module

from benchmarks.gpu_cases import gpu_for, is_emulated
from fastmeta.backends import checks, dispatch
from fastmeta.backends.cuda.library import xp


def count_results(backend, family):
    return sum(1 for _ in import_module(f"{checks.__name__}.{family}").results(backend))


if __name__ == "__main__":
    with gpu_for(quick=True):
        if not is_emulated():
            xp.cuda.set_allocator(None)  # Without CuPy's pool, each array has bounds of its own.
        for family in checks.families():
            count = dispatch(
                lambda backend, family=family: count_results(backend, family),
                name=family,
                backend="cuda",
                work=0,
            )
            print(f"{family}: {count} results", flush=True)
