"""Start-up.

Each time is that of a whole new process, the interpreter's own start included.

The limits are 0.3 s for the import, 1.5 s for the command, and 20 s for the command with an empty
kernel cache.
"""

import os
import subprocess
import sys
import tempfile

import numpy as np
import pytest

from benchmarks.tables import gaussian


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    )


@pytest.fixture
def command(tmp_path):
    path = tmp_path / "small.csv"
    header = ",".join([*(f"x{k}" for k in range(10)), "class"])
    np.savetxt(path, np.column_stack(gaussian(300, 10)), "%.6g", ",", header=header, comments="")
    return "-m", "fastmeta", "characterize", path, "--target", "class"


def test_import(race):
    race("`import fastmeta`", lambda: python("-c", "import fastmeta"), memory=False)


def test_command(race, command):
    python(*command)
    done = race("`fastmeta characterize`, 300 x 10 CSV", lambda: python(*command), memory=False)
    assert "dispersion" in done.stdout
    assert not done.stderr


def test_first_command(race, quick, command):
    if quick:
        pytest.skip("compiling takes too long for --quick")

    def with_empty_cache():
        with tempfile.TemporaryDirectory() as cache:
            return python(*command, FASTMETA_CACHE_DIR=cache)

    assert "compiling" in race("the same, compiling", with_empty_cache, memory=False).stderr
