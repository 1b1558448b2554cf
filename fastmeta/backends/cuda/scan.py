"""On the GPU a scan loads the whole tile, once. See ``protocol/scan.py``."""

from collections.abc import Sequence

from fastmeta.backends.cuda import CudaBackend
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.tiles import load
from fastmeta.backends.protocol import Array
from fastmeta.backends.protocol.scan import Reader, read_tile
from fastmeta.backends.protocol.tiles import Strip


def scan(strip: Strip, order: Array, starts: Array, readers: Sequence[Reader]) -> None:
    read_tile(CudaBackend(xp.cuda.runtime.getDevice()), load(strip, order), starts, readers)
