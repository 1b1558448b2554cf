"""``python -m benchmarks.against_geometry [CACHE]``: beside problexity and scikit-dimension.

It writes the table of docs/complexity.md. FASTMETA_DATA names the data, and CACHE is a folder that
keeps the peers' results between runs. A difference without a known reason is an error.
"""

import json
import os
import sys
import warnings
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import skdim
from problexity import regression

import fastmeta as fm
from fastmeta.data.manifest import read_manifest

PAGE = Path(__file__).parents[1] / "docs" / "complexity.md"
START, END = "<!-- table -->\n", "<!-- end of table -->"
SETS = (
    *("auto93", "autohorse", "autompg", "autoprice", "breasttumor", "cloud", "cpu", "echomonths"),
    *("fishcatch", "housing", "meta", "pollution", "pwlinear", "pyrim", "servo", "stock"),
    *("triazines", "veteran", "wisconsin", "1028_SWD", "1029_LEV"),
)
TOLERANCE, SEEDS = 1e-6, range(8)
RANDOM = "reg_l3", "reg_s4"
REGRESSION = {
    f"reg_{name}": getattr(regression, name)
    for name in ("c1", "c2", "c3", "c4", "l1", "l2", "l3", "s1", "s2", "s3", "s4", "t2")
} | {"reg_c3": partial(regression.c3, is_optimized=False)}
DIMENSION = {
    "twonn_dimension": skdim.id.TwoNN,
    "mle_dimension": skdim.id.MLE,
    "correlation_dimension": skdim.id.CorrInt,
}
_ORDER = "Rows with equal targets keep their order here; problexity's sort is unstable."
REASONS = {
    "reg_c3": "problexity takes a column that has become constant for highly correlated.",
    "reg_l3": _ORDER,
    "reg_s1": "problexity never joins duplicate rows, and rounding settles its ties in distance.",
    "reg_s2": _ORDER,
    "reg_s3": "Of equally near rows the first is taken here.",
    "reg_s4": "The published measure asks the nearest row; problexity averages five.",
    "twonn_dimension": "On a lattice it is NaN with a note here, and 0 in scikit-dimension.",
    "correlation_dimension": "The pairs at exactly the radius are outside it here; in "
    "scikit-dimension rounding decides.",
}


def load(entry):
    """As the peers need it: complete rows, levels as numbers, and no constant column."""
    table = fm.read(entry.path).to_pandas().drop(columns=list(entry.ignore)).dropna()
    y = table.pop(entry.target).to_numpy(float)
    columns = (own if own.dtype.kind in "iuf" else pd.factorize(own)[0] for _, own in table.items())
    X = np.column_stack(list(columns)).astype(float)
    return X[:, np.ptp(X, axis=0) > 0], y


def draw(function, X, y, seed):
    np.random.seed(seed)  # noqa: NPY002  problexity draws from the global generator.
    return float(function(X, y))


def peer_results(name, X, y, cache):
    """A list of values for each measure: one, or one for each seed."""
    if cache and (path := cache / f"{name}.json").exists():
        return json.loads(path.read_text())
    results = {
        key: [draw(function, X, y, seed) for seed in (SEEDS if key in RANDOM else [0])]
        for key, function in REGRESSION.items()
    }
    distinct = np.unique(X, axis=0)
    results |= {key: [float(kind().fit(distinct).dimension_)] for key, kind in DIMENSION.items()}
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(results))
    return results


def verdict(ours, theirs):
    gap = abs(ours - np.mean(theirs))
    if not np.isfinite(gap):
        return "undefined", 0.0
    if gap <= TOLERANCE * abs(ours):
        return "equal", 0.0
    is_near = len(theirs) > 1 and gap <= 3 * np.std(theirs, ddof=1)
    return ("spread", 0.0) if is_near else ("differs", gap)


def main(cache):
    entries = read_manifest(Path(os.environ["FASTMETA_DATA"]) / "regression.csv")
    verdicts = {}
    for name in SETS:
        X, y = load(next(entry for entry in entries if entry.path.name.rsplit(".", 2)[0] == name))
        ours = fm.characterize(X, y, task="regression", measures=["regression", "dimension"])
        for key, theirs in peer_results(name, X, y, cache).items():
            verdicts.setdefault(key, []).append(verdict(ours[key], theirs))

    lines = [
        "| measure | equal | within its spread | not finite | differs | by at most | why |",
        "| --- | ---: | ---: | ---: | ---: | ---: | --- |",
    ]
    for key, own in verdicts.items():
        kinds, gaps = zip(*own, strict=True)
        counts = [kinds.count(kind) for kind in ("equal", "spread", "undefined", "differs")]
        cells = f"`{key}`", *(str(n or "") for n in counts), f"{max(gaps):.2g}" * any(gaps)
        lines.append(f"| {' | '.join(cells)} | {REASONS[key] if any(counts[2:]) else ''} |")
    peers = ", ".join(f"{p} {metadata.version(p)}" for p in ("problexity", "scikit-dimension"))
    text = "\n".join([f"{len(SETS)} data sets; {peers}.", "", *lines, ""])
    before, rest = PAGE.read_text().split(START)
    PAGE.write_text(before + START + text + rest[rest.index(END) :])
    print(text)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(Path(sys.argv[1]) if sys.argv[1:] else None)
