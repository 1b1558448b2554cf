"""Runs one section, and keeps its results as JSON."""

import json
import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from benchmarks.memory import ARROW_KEEPS_FREED_MS
from fastmeta.backends.host import thread_count

FOLDER = Path(__file__).parent
SAVED = FOLDER.parent / ".benchmarks"
LIBRARIES = ("numpy", "numba", "pyarrow", "scikit-learn", "pymfe", "shap")
# These hold OpenBLAS, and so the peers, back.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def _machine(machine: dict[str, Any]) -> str:
    installed = {found.name.lower(): found.version for found in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in LIBRARIES if name in installed)
    processor = machine["cpu"].get("brand_raw", machine["machine"])
    return f"{processor}, {thread_count()} cores; Python {machine['python_version']}, {versions}"


def combine(timings: dict[str, Any], outcomes: str) -> dict[str, Any]:
    """From pytest-benchmark's JSON and pytest's XML. A case that failed is None.

    A case may fail its check after it was timed, and then its time does not count.
    """
    timed = {
        timing["name"]: timing["extra_info"] | {"seconds": timing["stats"]["median"]}
        for timing in timings["benchmarks"]
    }
    cases: dict[str, Any] = {}
    for test in ElementTree.fromstring(outcomes).iter("testcase"):
        name = test.attrib["name"]
        if any(child.tag in ("failure", "error") for child in test):
            cases[name] = None
        elif "case" in timed.get(name, ()):
            cases.setdefault(name, timed[name])
    return {"machine": _machine(timings["machine_info"]), "cases": cases}


def measure(section: str, quick: bool, matching: str | None) -> tuple[int, dict[str, Any] | None]:
    """pytest's exit status, and the results unless no case passed.

    Each section has its own process, so that a crash loses no other.
    """
    with tempfile.TemporaryDirectory() as scratch:
        timings, outcomes = Path(scratch, "timings.json"), Path(scratch, "outcomes.xml")
        command = [sys.executable, "-m", "pytest", "-q", "-rsfE", "--benchmark-quiet"]
        command += [f"--benchmark-json={timings}", f"--junitxml={outcomes}"]
        command += ["--benchmark-columns=median", str(FOLDER / f"bench_{section}.py")]
        command += ["--quick"] * quick + (["-k", matching] if matching else [])
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment[ARROW_KEEPS_FREED_MS] = "60000"
        status = subprocess.run(command, env=environment, cwd=FOLDER.parent).returncode
        if not (outcomes.exists() and timings.exists() and timings.stat().st_size):
            return status, None
        results = combine(json.loads(timings.read_text("utf-8")), outcomes.read_text("utf-8"))
    return status, results if any(results["cases"].values()) else None


def _path(section: str, quick: bool) -> Path:
    return SAVED / ("quick" if quick else "full") / f"{section}.json"


def save(section: str, quick: bool, results: dict[str, Any]) -> None:
    path = _path(section, quick)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n", "utf-8")


def load(section: str, quick: bool) -> dict[str, Any] | None:
    path = _path(section, quick)
    return json.loads(path.read_text("utf-8")) if path.exists() else None
