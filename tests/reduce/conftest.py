import numpy as np
import pytest

import fastmeta as fm
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cpu.pool import serial_blas
from fastmeta.backends.cuda import CudaBackend


@pytest.fixture(autouse=True, scope="module")
def _quiet_blas():
    """The references' BLAS threads would spin against the other test processes."""
    with serial_blas():
        yield


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Small inputs then cross the edges of blocks and tiles."""
    for kind in CpuBackend, CudaBackend:
        monkeypatch.setattr(kind, "block_rows", 64)
        monkeypatch.setattr(kind, "tile_values", 3200)


@pytest.fixture(scope="session")
def example(data_dir):
    """The numeric columns of a public example."""

    def load(name):
        table = fm.read(data_dir / "examples" / name)
        numeric = [c for c in table.columns if "int" in str(c.type)[:4] or c.type == "double"]
        return np.column_stack(numeric).astype(float)

    return load
