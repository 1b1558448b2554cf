"""``pytest -p tests.cuda_harness.gpu_only``: only the tests that take their GPU from the fixtures
``backend`` and ``gpu``, and so run on a real one if FASTMETA_TEST_BACKENDS says "cuda"."""

from tests.backend_fixture import BACKENDS


def _takes_gpu(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    machine = given.get("gpu", given.get("backend"))
    return machine in BACKENDS and machine != "cpu" and "card" not in item.fixturenames


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _takes_gpu(item)])
    # The families first: if time runs out, those are the ones to have seen.
    items[:] = sorted(filter(_takes_gpu, items), key=lambda item: "families" not in item.nodeid)
