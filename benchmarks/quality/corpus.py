"""The public data sets, cut down and split as selection is judged on them."""

import csv
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

import fastmeta as fm

MAX_ROWS = 3000
OUTER_FOLDS = 3


class Entry(NamedTuple):
    path: Path
    target: str
    ignore: list[str]
    task: str
    half: str
    """Related sets share one: "tuning" or "held-out"."""

    @property
    def name(self) -> str:
        return self.path.name.rsplit(".", 2)[0]


class Trial(NamedTuple):
    key: str
    task: str
    X: pd.DataFrame
    y: np.ndarray
    n_own: int
    """The columns after these are noise."""
    train: np.ndarray
    test: np.ndarray


def entries(folder: Path, manifest: str) -> list[Entry]:
    with (folder / f"{manifest}.csv").open() as file:
        return [
            Entry(
                folder / manifest / row["file"],
                row["target"],
                row["ignore"].split(";") if row["ignore"] else [],
                row.get("task", "classification"),
                ("tuning", "held-out")[zlib.crc32(row["family"].encode()) % 2],
            )
            for row in csv.DictReader(file)
        ]


def trials(entry: Entry, noise: bool) -> Iterator[Trial]:
    """With ``noise``, two row-shuffled copies of the table's own columns are added."""
    random = np.random.default_rng(0)
    table = fm.read(entry.path).to_pandas().drop(columns=entry.ignore).dropna(subset=entry.target)
    table = table.iloc[random.permutation(len(table))[:MAX_ROWS]].reset_index(drop=True)
    y, n_own = table.pop(entry.target), table.shape[1]
    is_regression = entry.task == "regression"
    y = y.to_numpy(float) if is_regression else pd.factorize(y)[0]
    copies = [table.iloc[random.permutation(len(y))].reset_index(drop=True) for _ in range(2)]
    X = pd.concat([table, *copies], axis=1) if noise else table
    X.columns = [f"c{place}" for place in range(X.shape[1])]
    with warnings.catch_warnings(action="ignore"):  # Some classes have fewer rows than folds.
        folds = list((KFold if is_regression else StratifiedKFold)(OUTER_FOLDS).split(X, y))
    for number, rows in enumerate(folds):
        key = f"{entry.task}-{entry.name}-{'noisy' if noise else 'plain'}-{number}"
        yield Trial(key, entry.task, X, y, n_own, *rows)
