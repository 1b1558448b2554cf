"""The fixtures of the benchmark suite."""

import pytest

from benchmarks.memory import keep_freed_memory
from benchmarks.race import Race


def pytest_configure():
    keep_freed_memory()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="a tenth of the rows, and few rounds")


@pytest.fixture(scope="session")
def quick(request):
    return request.config.getoption("--quick")


@pytest.fixture
def race(benchmark, quick, request):
    """Times one case against its peers, as a row of its module's table."""
    benchmark.extra_info["section"] = request.module.__name__.rpartition(".")[2]
    benchmark.extra_info["title"] = request.module.__doc__.strip()
    return Race(benchmark, quick)


@pytest.fixture(scope="session")
def data_dir():
    from tests.public_data import folder_or_skip

    return folder_or_skip()
