"""For a whole search on the emulator, which would take minutes over its thousands of launches."""

from contextlib import contextmanager
from unittest.mock import patch

from fastmeta.backends.cpu import boosting as on_cpu
from fastmeta.backends.cuda import boosting as on_gpu


@contextmanager
def trees_by_the_cpu():
    """The CPU's twin grows the same trees. The first of each call is emulated too, to be seen."""
    from tests.cuda_harness.arrays import unwrap, wrap  # It needs CuPy, which may be absent.

    emulate = on_gpu.add_trees

    def add_trees(training, schedule, rule, scores):
        first = type(schedule)(*(wrap(unwrap(part)[:1]) for part in schedule))
        emulate(training, first, rule, wrap(unwrap(scores).copy()))
        plain = (type(given)(*unwrap(given)) for given in (training, schedule))
        return wrap(on_cpu.add_trees(*plain, rule, unwrap(scores)))

    with patch.object(on_gpu, "add_trees", add_trees):
        yield
