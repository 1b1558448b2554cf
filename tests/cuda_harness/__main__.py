"""``python -m tests.cuda_harness MODULE [arguments]``: ``python -m MODULE`` on the emulated GPU."""

import runpy
import sys

from tests.cuda_harness import emulated_gpu

if __name__ == "__main__":
    del sys.argv[0]
    with emulated_gpu():
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
