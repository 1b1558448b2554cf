import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.backend_fixture import backend, gpu, pytest_runtest_makereport  # noqa: F401
from tests.public_data import folder_or_skip

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("FASTMETA_TEST_EXAMPLES", 30)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that FASTMETA_DATA names."""
    return folder_or_skip()


def _passed_list():
    """A file in which runs list the tests that passed, so that a later run does only the rest."""
    return Path(name) if (name := os.environ.get("FASTMETA_TEST_PASSED")) else None


def pytest_collection_modifyitems(items):
    if (path := _passed_list()) and path.exists():
        passed = set(path.read_text("utf-8").splitlines())
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter):
    if (path := _passed_list()) and "PYTEST_XDIST_WORKER" not in os.environ:
        with path.open("a", encoding="utf-8") as file:
            file.writelines(f"{one.nodeid}\n" for one in terminalreporter.stats.get("passed", ()))
