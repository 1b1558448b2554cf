"""``python -m benchmarks [--quick] [-k EXPRESSION] [SECTION ...]``"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import report
from benchmarks.memory import ARROW_KEEPS_FREED_MS

FOLDER = Path(__file__).parent
SECTIONS = sorted(path.stem.removeprefix("bench_") for path in FOLDER.glob("bench_*.py"))
# These hold OpenBLAS, and so the peers, back.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time fastmeta beside its peers. A section that runs whole and at full size "
        "is written to docs/performance.md.",
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="small sizes and few rounds")
    parser.add_argument("-k", metavar="EXPRESSION", help="only the matching cases, as in pytest")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")

    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch) / "results.json"
        command = [sys.executable, "-m", "pytest", "-q", "-rs", "--benchmark-quiet"]
        command += [f"--benchmark-json={results}", "--benchmark-columns=median"]
        command += [str(FOLDER / f"bench_{name}.py") for name in options.sections or SECTIONS]
        command += ["--quick"] * options.quick + (["-k", options.k] if options.k else [])
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment[ARROW_KEEPS_FREED_MS] = "60000"
        status = subprocess.run(command, env=environment, cwd=FOLDER.parent).returncode
        measured = results.read_text() if results.exists() else ""
    texts = report.sections(json.loads(measured)) if measured else {}
    print("", *texts.values(), sep="\n\n")
    if status == 0 and not options.quick and not options.k:
        report.update_page(texts)
    return status


raise SystemExit(main())
