import pytest

from tests.cuda_harness import emulated_gpu


@pytest.fixture
def card():
    """The emulated GPU, whatever else the machine has."""
    with emulated_gpu() as emulated:
        yield emulated
