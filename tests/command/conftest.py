import shlex
from pathlib import Path

import numpy as np
import pytest

from fastmeta.cli import main
from tests.large.conftest import small_pieces  # noqa: F401


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Gives the status, stdout and stderr. In t.csv, a tells y, z is continuous and b has a gap."""
    monkeypatch.chdir(tmp_path)
    numbers = np.random.default_rng(0).normal(size=(60, 3)).round(3)
    rows = [f"{a},{b if k else ''},{z},{int(a > 0)}\n" for k, (a, b, z) in enumerate(numbers)]
    Path("t.csv").write_text("".join(["a,b,z,y\n", *rows]))
    return lambda line: (main(shlex.split(line)), *capfd.readouterr())
