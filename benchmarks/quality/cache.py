"""Judging takes an hour, so scores and selections are kept between runs."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

from benchmarks.quality.corpus import Trial
from benchmarks.quality.judges import judge


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def _remembered(self, name: str, compute: Callable[[], Any]) -> Any:
        if not (path := self.folder / f"{name}.json").exists():
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(compute()))
            draft.replace(path)
        return json.loads(path.read_text())

    def score(self, trial: Trial, columns: Any) -> float:
        columns = np.sort(columns).astype(np.int64)
        name = f"{trial.key}-{hashlib.sha256(columns).hexdigest()[:16]}"
        return float(np.mean(self._remembered(name, lambda: judge(trial, columns))))

    def selection(
        self, trial: Trial, peer: Callable[[Trial], np.ndarray], version: str = ""
    ) -> tuple[Any, float]:
        """The peer's columns, and its seconds."""

        def run() -> tuple[list[int], float]:
            start = process_time()
            return peer(trial).tolist(), process_time() - start

        columns, seconds = self._remembered(f"{trial.key}-{peer.__name__}{version}", run)
        return np.array(columns), seconds
