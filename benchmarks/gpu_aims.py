"""Times the GPU's aims, and says where the time goes. ``gpu_check.sh`` runs it first.

    python -m benchmarks.gpu_aims [NAME ...]

Each aim runs in a process of its own, so that it starts cold and a fault spares the others. It
prints a figure as soon as it has it. Answers are checked by ``python -m benchmarks gpu``.
"""

import argparse
import cProfile
import os
import pstats
import statistics
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks import gpu_cases
from benchmarks.gpu_cases import AIMS, waited
from benchmarks.race import timed
from fastmeta.backends.cuda import device, launch
from fastmeta.backends.cuda.library import xp, xpx
from fastmeta.backends.cuda.upload import uploaded

SECONDS_PER_AIM = 90
SECONDS_OF_ROUNDS = 2
MAX_ROUNDS = 25
KERNELS_SHOWN, FUNCTIONS_SHOWN = 8, 4

say = partial(print, flush=True)


def ms(seconds):
    return f"{1000 * seconds:,.{int(seconds < 0.1) + int(seconds < 0.01)}f} ms"


def kernels_in_cache():
    folder = os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy/kernel_cache")
    return len(list(Path(folder).glob("*.cubin")))


def seconds_of(run):
    """The result goes before the next call, which can then reuse its memory."""
    return timed(run)[0]


def time_aim(name, scaled, seconds_to_start):
    case, cached = AIMS[name](scaled), kernels_in_cache()
    first = seconds_of(case.run)
    times = [seconds_of(case.run)]
    rounds = 0 if gpu_cases.is_emulated() else min(int(SECONDS_OF_ROUNDS / times[0]), MAX_ROUNDS)
    times += [seconds_of(case.run) for _ in range(rounds)]
    warm = statistics.median(times)
    verdict = "met" if warm <= case.aim else f"missed {warm / case.aim:.1f} times over"
    verdict = "emulated, so it means nothing" if gpu_cases.is_emulated() else verdict
    say(f"AIM {case.title}: {ms(warm)}, for an aim of {ms(case.aim)}: {verdict}")
    say(f"  warm: {ms(min(times))} to {ms(max(times))} in {len(times)} calls")
    say(
        f"  cold: {seconds_to_start:.1f} s to start CUDA, and a first call of {first:.1f} s, "
        f"in which CuPy compiled {kernels_in_cache() - cached} kernels"
    )
    say(f"  host, under cProfile, waits included: {slowest_functions(case.run)}")
    which, seconds, launches = time_by_kernel(case.run)
    busy, idle = seconds.total(), max(warm - seconds.total(), 0)
    say(f"  device: {ms(busy)} in {launches.total()} {which}; {ms(idle)} waiting for the host")
    for kernel, own in seconds.most_common(KERNELS_SHOWN):
        say(f"  {ms(own):>12} {launches[kernel]:5} x {kernel.removeprefix('void ')[:56]}")


def slowest_functions(run):
    with cProfile.Profile() as profile:
        run()
    own = Counter()
    for (file, _, function), row in pstats.Stats(profile).stats.items():
        own[f"{Path(file).stem}.{function}".lstrip("~.")[:40]] += row[2]
    return ", ".join(f"{name} {ms(seconds)}" for name, seconds in own.most_common(FUNCTIONS_SHOWN))


def time_by_kernel(run):
    """What was timed; and by kernel, its seconds on the device and its launches."""
    if gpu_cases.has_torch():
        try:
            return "kernels and copies", *by_cupti(run)
        except Exception as error:  # The profiler is a guest here, and events will do.
            say(f"  PyTorch's profiler failed ({device.summary(error)})")
    return "launches of our own (CuPy's count as host)", *by_events(run)


def by_cupti(run):
    """PyTorch's profiler sees every kernel of the process, CuPy's and cuBLAS's too."""
    import torch

    torch.cuda.init()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run()
    rows = [row for row in profile.key_averages() if row.device_type.name == "CUDA"]
    if not rows:
        raise RuntimeError("it recorded no kernel")
    seconds = Counter({row.key: row.device_time_total / 1e6 for row in rows})
    return seconds, Counter({row.key: row.count for row in rows})


def by_events(run):
    spans, function_for = [], launch._function

    def between_events(*key):
        function = function_for(*key)

        class Timed:
            def __setattr__(self, name, value):
                setattr(function, name, value)

            def __call__(self, *arguments, **options):
                stream = xp.cuda.get_current_stream()
                start = stream.record(xp.cuda.Event())
                function(*arguments, **options)
                spans.append((key[-1], start, stream.record(xp.cuda.Event())))

        return Timed()

    with patch.object(launch, "_function", between_events):
        waited(run())
    seconds = Counter()
    for kernel, start, end in spans:
        seconds[kernel] += xp.cuda.get_elapsed_time(start, end) / 1000
    return seconds, Counter(kernel for kernel, _, _ in spans)


def time_bus(scaled):
    """The rates that ``fastmeta/backends/prices.py`` and the floors assume."""
    pageable = np.random.default_rng(0).random((scaled(2**21), 64), np.float32)
    pinned, resident = xpx.empty_pinned(pageable.shape, np.float32), xp.asarray(pageable)
    pinned[...] = pageable

    def into_result():
        pageable[...] = resident.get()

    copies = {
        "up, page-locked": lambda: resident.set(pinned),
        "up, as we do it": lambda: uploaded(pageable),
        "down, page-locked": lambda: resident.get(out=pinned),
        "down, as we do it": into_result,
        "within the card, each way": resident.copy,
    }
    say(f"BUS {device.describe(0)}")
    for name, copy in copies.items():
        seconds = min(seconds_of(lambda copy=copy: waited(copy())) for _ in range(3))
        say(f"BUS {name}: {pageable.nbytes / seconds / 1e9:,.1f} GB/s")


def run_here(name, quick):
    with gpu_cases.gpu_for(quick) as scaled:
        seconds, obstacle = timed(lambda: device.obstacle(0))
        if obstacle:
            sys.exit(f"No GPU: {obstacle}")
        seconds += seconds_of(lambda: waited(xp.zeros(1)))
        time_bus(scaled) if name == "bus" else time_aim(name, scaled, seconds)


def main():
    known = [*AIMS, "bus"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no aim {unknown.pop()!r}; choose from {', '.join(known)}")
    if len(options.names) == 1:
        return run_here(*options.names, options.quick)
    failed = False
    for name in options.names or known:
        command = [sys.executable, "-m", __spec__.name, name, *["--quick"] * options.quick]
        try:
            status = subprocess.run(command, timeout=SECONDS_PER_AIM).returncode
        except subprocess.TimeoutExpired:
            status = f"no end after {SECONDS_PER_AIM} s"
        if status:
            failed = True
            say(f"AIM {name}: FAILED ({status})")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
