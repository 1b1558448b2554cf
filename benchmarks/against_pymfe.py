"""``python -m benchmarks.against_pymfe [CACHE]``: every measure beside pymfe's, on public data.

It writes the table of docs/pymfe.md. FASTMETA_DATA names the data, and CACHE is a folder that
keeps pymfe's results between runs. A difference without a known reason is an error.
"""

import json
import os
import sys
import warnings
from importlib import metadata
from pathlib import Path

import numpy as np
from pymfe.mfe import MFE

import fastmeta as fm
from benchmarks.pymfe_reasons import REASONS
from fastmeta.data.manifest import read_manifest
from fastmeta.measures.registry import CATALOGUE

PAGE = Path(__file__).parents[1] / "docs" / "pymfe.md"
START, END = "<!-- table -->\n", "<!-- end of table -->"
SETS = (
    *(
        "appendicitis",
        "balance",
        "column3C",
        "diabetes",
        "ecoli",
        "glass",
        "haberman",
        "ionosphere",
    ),
    *("iris", "new-thyroid", "prnn_crabs", "sonar", "spectf", "wine"),
    *("autos", "backache", "cars", "grub", "heart", "lymph", "pasture", "squash", "tae", "white"),
)
TOLERANCE = 1e-6
RANDOM, SEEDS = ("l1", "l2", "l3", "n4"), range(8)
SUMMARY = "mean", "sd"


def load(entry):
    """The complete rows, as pymfe needs them."""
    table = fm.read(entry.path).to_pandas().drop(columns=list(entry.ignore)).dropna()
    y = table.pop(entry.target).astype(str).to_numpy(str)
    numeric = all(dtype.kind in "iuf" for dtype in table.dtypes)
    return table.to_numpy(float if numeric else object), y


def extract(kind, X, y, seed=0, **options):
    extractor = kind(**{"groups": "all", "summary": SUMMARY, "random_state": seed, **options})
    precomputed = None if options else "all"
    return dict(zip(*extractor.fit(X, y, precomp_groups=precomputed).extract(), strict=True))


def pymfe_results(name, X, y, cache):
    """Its values with seed 0, and the random ones with several seeds."""
    if cache and (path := cache / f"{name}.json").exists():
        return json.loads(path.read_text())
    runs = [extract(MFE, X, y), *(extract(MFE, X, y, seed, features=RANDOM) for seed in SEEDS)]
    runs = [{key: float(value) for key, value in run.items()} for run in runs]
    if cache:
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(runs))
    return runs


def difference(ours, theirs):
    """Relative above 1, and absolute below. NaN if only one is a finite number."""
    if not (np.isfinite(ours) and np.isfinite(theirs)):
        return np.nan if np.isfinite(ours) or np.isfinite(theirs) else 0.0
    return abs(ours - theirs) / max(abs(theirs), 1)


def verdict(keys, ours, runs):
    gaps = [difference(ours[key], runs[0][key]) for key in keys]
    if all(gap <= TOLERANCE for gap in gaps):
        return "equal", 0.0
    if keys[0] in runs[1]:
        draws = np.array([[run[key] for key in keys] for run in runs[1:]])
        offsets = abs([ours[key] for key in keys] - draws.mean(axis=0))
        if not (offsets > 3 * draws.std(axis=0, ddof=1) + TOLERANCE).any():
            return "spread", 0.0
    return ("undefined", 0.0) if np.isnan(gaps).any() else ("differs", max(gaps))


def measure_of(key):
    return key.partition(".")[0] + ".relative" * key.endswith(".relative")


def main(cache):
    entries = read_manifest(Path(os.environ["FASTMETA_DATA"]) / "corpus.csv")
    verdicts = {}
    for name in SETS:
        X, y = load(next(entry for entry in entries if entry.name.partition(".")[0] == name))
        ours, runs = extract(fm.compat.MFE, X, y), pymfe_results(name, X, y, cache)
        assert list(ours) == list(runs[0]), set(ours) ^ set(runs[0])
        for measure in dict.fromkeys(map(measure_of, ours)):
            keys = [key for key in ours if measure_of(key) == measure]
            verdicts.setdefault(measure, []).append(verdict(keys, ours, runs))

    lines = [
        "| group | measure | equal | within its spread | finite in one only | differs | by at most "
        "| why |",
        "| --- | --- | ---: | ---: | ---: | ---: | ---: | --- |",
    ]
    order = fm.compat.MFE.valid_groups()
    for measure in sorted(verdicts, key=lambda name: (order.index(CATALOGUE[name].group), name)):
        kinds, gaps = zip(*verdicts[measure], strict=True)
        counts = [kinds.count(kind) for kind in ("equal", "spread", "undefined", "differs")]
        reason = REASONS[measure] if any(counts[2:]) else ""
        cells = CATALOGUE[measure].group, f"`{measure}`", *(str(count or "") for count in counts)
        lines.append(f"| {' | '.join(cells)} | {f'{max(gaps):.0e}' * any(gaps)} | {reason} |")
    peers = ", ".join(f"{name} {metadata.version(name)}" for name in ("pymfe", "scikit-learn"))
    text = "\n".join([f"{len(SETS)} data sets; {peers}, NumPy {np.__version__}.", "", *lines, ""])
    before, rest = PAGE.read_text().split(START)
    PAGE.write_text(before + START + text + rest[rest.index(END) :])
    print(text)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(Path(sys.argv[1]) if sys.argv[1:] else None)
