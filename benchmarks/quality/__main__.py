"""``python -m benchmarks.quality``: the tables of docs/automatic-selection.md."""

import argparse
import hashlib
import os
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

import fastmeta as fm
from benchmarks.quality import corpus, peers
from benchmarks.quality.cache import Cache

PEERS = {"Boruta": peers.boruta, "RFECV with LightGBM": peers.rfecv, "mrmr": peers.mrmr}
SOURCES = sorted(Path(fm.__file__).parent.rglob("*.py"))
SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, SOURCES))).hexdigest()[:12]
DIVISORS = 6, 3, 2
PEER_COLUMNS, PEER_CLASSES = 100, 12  # On more, the peers take minutes a fold.


def ours(trial):
    with fm.config_context(threads=1):
        selector = fm.select(trial.X.iloc[trial.train], trial.y[trial.train], task=trial.task)
    return np.r_[selector.support_.sum(), selector.ranking_.argsort()]


def selected(cache, trial):
    (size, *order), seconds = cache.selection(trial, ours, SOURCE_DIGEST)
    return np.array(order), size, seconds


def judged(cache, trial, columns, seconds):
    """Points against all columns, the shares of own and of noise columns kept, and seconds."""
    change = cache.score(trial, columns) - cache.score(trial, np.arange(trial.X.shape[1]))
    n_own = np.count_nonzero(columns < trial.n_own)
    return change, n_own / trial.n_own, (len(columns) - n_own) / (2 * trial.n_own), seconds


def measure(entry, cache, parts, with_peers):
    """For each row of the tables, its figures averaged over the outer folds."""
    rows = defaultdict(list)
    for trial in corpus.trials(entry, noise=False):
        order, size, seconds = selected(cache, trial)
        rows["fm.select"].append(judged(cache, trial, order[:size], seconds))
        if "sizes" in parts and trial.n_own <= PEER_COLUMNS:
            forest = cache.selection(trial, peers.forest_ranking)[0]
            for name, own in ("fm.select", order), ("a random forest's importance", forest):
                tops = [own[: -(-len(own) // divisor)] for divisor in DIVISORS]
                rows[f"sizes: {name}"].append([judged(cache, trial, top, 0)[0] for top in tops])
        if (
            with_peers
            and trial.n_own <= PEER_COLUMNS
            and (entry.task == "regression" or trial.y.max() < PEER_CLASSES)
        ):
            rows["peers: fm.select"].append(rows["fm.select"][-1])
            for name, peer in PEERS.items():
                rows[f"peers: {name}"].append(judged(cache, trial, *cache.selection(trial, peer)))
    if "noise" in parts and entry.task != "regression":
        for trial in corpus.trials(entry, noise=True):
            order, size, seconds = selected(cache, trial)
            rows["fm.select, with noise added"].append(judged(cache, trial, order[:size], seconds))
    return {name: np.mean(own, axis=0) for name, own in rows.items()}


def tables(task, results):
    average, by_row = np.median if task == "regression" else np.mean, defaultdict(list)
    for result in results:
        for name, figures in result.items():
            by_row[name].append(figures)
    yield f"\n| {task} | sets | points | sets that lose over 2 | kept | noise kept | seconds |"
    yield "| --- | ---: | ---: | ---: | ---: | ---: | ---: |"
    for name, rows in sorted(by_row.items(), key=lambda item: item[0].startswith("peers")):
        if not name.startswith("sizes"):
            change, kept, noise, seconds = np.transpose(rows)
            share = f"{noise.mean():.1%}" if "noise" in name else ""
            yield (
                f"| {name.removeprefix('peers: ')} | {len(rows)} | {average(change):+.2f} | "
                f"{np.sum(change < -2)} | {kept.mean():.0%} | {share} | {seconds.mean():.2f} |"
            )
    yield f"\n| {task}, ranked by | a sixth | a third | a half |\n| --- | ---: | ---: | ---: |"
    for name, rows in by_row.items():
        if name.startswith("sizes"):
            cells = " | ".join(f"{change:+.2f}" for change in np.mean(rows, axis=0))
            yield f"| {name.removeprefix('sizes: ')} | {cells} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--task", choices=["classification", "regression"], action="append")
    parser.add_argument("--without", choices=["noise", "sizes", "peers"], action="append")
    parser.add_argument("--peer-step", type=int, default=1, help="run the peers on every Nth set")
    parser.add_argument("--cache", type=Path, default=Path(".benchmarks/quality"))
    options = parser.parse_args()
    if not (folder := os.environ.get("FASTMETA_DATA")):
        parser.error("set FASTMETA_DATA to the folder of public data sets")
    warnings.simplefilter("ignore")
    cache, parts = Cache(options.cache), {"noise", "sizes", "peers"} - {*(options.without or ())}
    sets = {
        "classification": [
            e for e in corpus.entries(Path(folder), "corpus") if e.half == options.half
        ],
        "regression": corpus.entries(Path(folder), "regression"),
    }
    for task in options.task or sets:
        results = []
        for number, entry in enumerate(sets[task]):
            with_peers = "peers" in parts and number % options.peer_step == 0
            results.append(measure(entry, cache, parts, with_peers))
            shown = (own.round(2) for name, own in results[-1].items() if name.startswith("fm."))
            print(entry.name, *shown, flush=True)
        print(*tables(task, results), sep="\n", flush=True)


if __name__ == "__main__":
    main()
