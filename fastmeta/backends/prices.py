"""Whether a job on host input repays a GPU. The figures are estimates, not measurements."""

import logging
import math
from typing import NamedTuple

from fastmeta.backends.cuda import compiled
from fastmeta.backends.cuda import device as gpu
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.host import thread_count

log = logging.getLogger("fastmeta")

SECONDS_TO_START = 1.0  # Importing CuPy and starting CUDA, once in a process.
SECONDS_TO_COMPILE = 20.0  # A job's kernels, ours and CuPy's, once on a machine.
SECONDS_PER_CALL = 0.05  # Its launches.
UPLOAD_BYTES_PER_SECOND = 10e9
DOWNLOAD_BYTES_PER_SECOND = 1.8e9  # Into pageable memory, and from there into the result.
# The cores that a card is worth, by whether its float64 is fast.
CORES_PER_GPU = {True: 64, False: 8}


class Job(NamedTuple):
    """The arguments of ``dispatch`` that say what a job costs."""

    name: str
    work: float
    upload: float
    download: float
    adaptive: bool

    def seconds_saved(self, cores_per_gpu: int) -> float:
        """By a GPU that has been started, with the kernels compiled."""
        bus = self.upload / UPLOAD_BYTES_PER_SECOND + self.download / DOWNLOAD_BYTES_PER_SECOND
        return self.work / thread_count() - self.work / cores_per_gpu - bus - SECONDS_PER_CALL


def repays_gpu(job: Job) -> bool:
    """It imports CuPy only for a job that the best of cards would repay."""
    if job.work < SECONDS_PER_CALL:
        return False
    if job.work == math.inf:
        return has_gpu()
    at_best = job.seconds_saved(CORES_PER_GPU[True])
    set_up = 0.0 if job.adaptive and gpu.started() else SECONDS_TO_START
    if at_best >= set_up and not (job.adaptive and compiled.is_compiled(job.name)):
        set_up += SECONDS_TO_COMPILE
    if at_best < set_up or not has_gpu():
        return False
    is_fast = gpu.has_fast_float64(xp.cuda.runtime.getDevice())
    return job.seconds_saved(CORES_PER_GPU[is_fast]) >= set_up


def has_gpu() -> bool:
    if obstacle := gpu.obstacle(0):
        log.debug("no GPU: %s", obstacle)
    return obstacle is None
