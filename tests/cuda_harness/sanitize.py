"""``python -m tests.cuda_harness.sanitize [pytest arguments]``: emulated kernels under ASan and
UBSan, with their threads in reverse order."""

import os
import sys

from tests.cuda_harness.build import run_tool

if __name__ == "__main__":
    # AddressSanitizer must be the first library of the process, and needs C++ exceptions there.
    names = "libasan.so", "libstdc++.so"
    environment = {
        "FASTMETA_TEST_BACKENDS": "cuda-emulated-reversed",
        **os.environ,
        "LD_PRELOAD": " ".join(run_tool("g++", f"-print-file-name={n}").strip() for n in names),
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0",
    }
    # A sanitizer ends the process, so its report must not be held back by pytest.
    command = [sys.executable, "-m", "pytest", "--capture=sys", *sys.argv[1:]]
    os.execve(sys.executable, command, environment)
