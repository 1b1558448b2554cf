"""How often the audit raises a false alarm: ``python -m benchmarks.audit_alarms``.

Clean generated tables should get no finding at all. Two random halves of a public data set are one
population, so any drift between them is false. The public sets have real leaks, so those found in a
half are listed, and leaks are counted once more with the target shuffled, where all are false.
It exits with 1 if over one run in twenty has a leak or drift.
"""

import argparse
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastmeta as fm
from benchmarks.quality.corpus import entries
from tests.audit.tables import clean_table

BAR = 1 / 20
Run = tuple[str, set[str]]


def generated(n_runs: int) -> Iterator[Run]:
    for seed in range(n_runs):
        n_rows, task = (
            (40, 150, 1000, 8000)[seed % 4],
            ("classification", "regression")[seed // 4 % 2],
        )
        table = clean_table(2 * n_rows, task, seed)
        findings = fm.audit(table[:n_rows], "y", reference=table[n_rows:])
        yield f"{n_rows} rows, seed {seed}", set(findings.by_kind())


def halves(folder: Path, repeats: int) -> tuple[list[Run], list[Run]]:
    """As they are, and with the target shuffled."""
    plain, shuffled = [], []
    random = np.random.default_rng(0)
    for entry in (*entries(folder, "corpus"), *entries(folder, "regression")):
        table = fm.read(entry.path).drop_columns(entry.ignore)
        for _ in range(repeats):
            half, other = map(table.take, np.array_split(random.permutation(len(table)), 2))
            findings = fm.audit(half, entry.target, reference=other, task=entry.task)
            plain.append((entry.name, set(findings.by_kind())))
            y = half[entry.target].take(random.permutation(len(half)))
            findings = fm.audit(half.drop_columns(entry.target), y, task=entry.task)
            shuffled.append((entry.name, set(findings.by_kind()) & {"leak"}))
    return plain, shuffled


def show(title: str, runs: list[Run]) -> bool:
    alarms = [f"{name} ({kind})" for name, kinds in runs for kind in kinds & {"leak", "drift"}]
    n_alarmed = sum(bool(kinds & {"leak", "drift"}) for _, kinds in runs)
    print(f"{title}: {n_alarmed} of {len(runs)} runs have a leak or drift. {', '.join(alarms)}")
    counts = Counter(kind for _, kinds in runs for kind in kinds).most_common()
    print("  Runs by kind of finding:", ", ".join(f"{k} {n}" for k, n in counts) or "none")
    return n_alarmed <= BAR * len(runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", type=int, default=400, help="how many tables")
    parser.add_argument("--repeats", type=int, default=1, help="splits of each public set")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    passed = [show("Clean generated tables", list(generated(arguments.generated)))]
    if arguments.repeats and (folder := os.environ.get("FASTMETA_DATA")):
        plain, shuffled = halves(Path(folder), arguments.repeats)
        passed += [show("Halves of public sets", plain), show("With shuffled targets", shuffled)]
    return int(not all(passed))


if __name__ == "__main__":
    raise SystemExit(main())
