"""The command line that applies a recommendation."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fastmeta.escaping import printable

if TYPE_CHECKING:
    from fastmeta.engine.dataset import Dataset
    from fastmeta.metalearning import Recommendation


def repeated(flag: str, values: Iterable[object]) -> list[str]:
    return [word for value in values for word in (flag, str(value))]


def select_command(
    advice: "Recommendation",
    dataset: "Dataset",
    file: Path,
    reading: list[str],
    target: str,
    categorical: list[str],
    settings: list[str],
) -> str:
    """``reading`` are the flags that concern this file alone; ``settings`` hold for any."""
    from fastmeta.selection.ranking import RANKERS, best_first, run_ranker

    def command(path: Path, nominal: list[str], *more: str) -> str:
        place = f"./{path}" if str(path).startswith("-") else str(path)
        words = [place, "--target", target, *more, *repeated("--categorical", nominal), *settings]
        return " ".join(["fastmeta select", *map(_quoted, words)])

    options = advice.selector().get_params()
    size = options.get("k") or options.get("selector__k")
    method = ["--method", advice.ranking[0], *repeated("--k", filter(None, [size]))]
    # Where the leader's settings are not the defaults of the command.
    is_ridge = "ridge" in (options.get("estimator"), options.get("selector__estimator"))
    last = " --adjusted" * bool(options.get("adjusted")) + " --estimator ridge" * is_ridge
    if not (shortlist := options.get("shortlist")):
        return command(file, categorical, *method, *reading) + last
    # The second step sees only the shortlist, and would refuse the name of any other column.
    between, seen = Path(f"{file.absolute().stem}.shortlist.parquet"), {target}
    if categorical:
        scores = run_ranker(RANKERS["information_gain"], dataset, backend=options["backend"])
        seen |= {dataset.feature_names[k] for k in best_first(scores)[:shortlist]}
    first = command(file, categorical, "--k", str(shortlist), "--output", str(between), *reading)
    return f"{first} && {command(between, [n for n in categorical if n in seen], *method)}{last}"


def _quoted(word: str) -> str:
    """A control character cannot be printed as it is, so the shell is told to unescape it."""
    if printable(word) == word:
        return shlex.quote(word)
    escaped = word.replace("\\", "\\\\").replace("'", "\\'")
    return f"$'{printable(escaped)}'"
