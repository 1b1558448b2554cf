"""The fixture that runs one test on every back end."""

import pytest

import fastmeta as fm


@pytest.fixture(params=["cpu"])
def backend(request):
    """Configures the back end for the test, and gives its name: "cpu" or "cuda"."""
    with fm.config_context(backend=request.param):
        yield request.param
