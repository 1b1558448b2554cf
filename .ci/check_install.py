"""Checks an install, and that each missing extra is named. Run it outside the checkout."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import fastmeta as fm
from fastmeta.backends.cuda import source

command = [Path(sys.executable).with_name("fastmeta"), "characterize", "--example", "wine"]
done = subprocess.run([*command, "--format", "json"], stdout=subprocess.PIPE, check=True)
profile = fm.Profile.from_json(done.stdout)
assert (profile["n_examples"], profile["balance"]) == (178, 48 / 71), profile

package = Path(fm.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert source.FOLDER.parent == package
assert "__global__" in source.read_source("moments.cu")
assert find_spec("kernels") is None
assert (package / "plot" / "report" / "style.css").is_file()
assert len(fm.metalearning.KnowledgeBase.load().records) > 100

for options, module, extra in (
    (["--report", "page.html"], "matplotlib", "plot"),
    (["--scheduler", "tcp://127.0.0.1:8786"], "distributed", "dask"),
    (["--backend", "cuda"], "cupy", "cuda13"),
):
    if find_spec(module) is None:
        done = subprocess.run([*command, *options], capture_output=True, text=True)
        assert done.returncode == 2, done
        assert f'pip install ".[{extra}]"' in done.stderr, done
