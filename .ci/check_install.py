"""Checks an install without extras. Run it outside the checkout."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import fastmeta as fm

command = [Path(sys.executable).with_name("fastmeta"), "characterize", "--example", "wine"]
done = subprocess.run([*command, "--format", "json"], stdout=subprocess.PIPE, check=True)
profile = fm.Profile.from_json(done.stdout)
assert (profile["n_examples"], profile["balance"]) == (178, 48 / 71), profile

package = Path(fm.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert {path.suffix for path in (package / "kernels").iterdir()} == {".cu", ".cuh"}
assert find_spec("kernels") is None
