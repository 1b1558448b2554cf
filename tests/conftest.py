import os

import pytest
from hypothesis import HealthCheck, settings

from tests.backend_fixture import backend, gpu  # noqa: F401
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
