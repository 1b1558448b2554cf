"""A trial on the caller's own table, which spends no more folds on a hopeless candidate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastmeta.metalearning.candidates import ALL
from fastmeta.metalearning.choice import TIE, Preference
from fastmeta.metalearning.recommendation import Estimate
from fastmeta.metalearning.trial import Trial
from fastmeta.progress import Report

RACERS = 3
# Over the root of the rows tested. It is three standard errors of the difference between two
# models that disagree on a ninth of the rows.
DOUBT = 1.0


class Standings(NamedTuple):
    estimates: dict[str, Estimate]
    """The best first."""
    dropped: tuple[str, ...]
    """Those that did not finish."""
    refused: tuple[str, ...]
    """Those that did no better than a constant guess. Keeping all features may be among them."""


def contenders(ranking: Sequence[str], n_racers: int) -> list[str]:
    """The leading selectors, and keeping all features, which their gains are measured from."""
    leading = [name for name in ranking if name != ALL][:n_racers]
    return [name for name in ranking if name == ALL or name in leading]


def run_race(trial: Trial, names: Sequence[str], wish: Preference, report: Report) -> Standings:
    running = list(names)
    for done, fold in enumerate(trial.folds, 1):
        trial.test(fold, running)
        if done < len(trial.folds) and trial.has_results:
            hopeless = _hopeless(_estimates(trial, wish), running, wish, trial.n_tested)
            running = [name for name in running if name not in hopeless]
        report(done, len(trial.folds))
    estimates, bar = _estimates(trial, wish), _chance_level(trial)
    refused = tuple(name for name, own in trial.results().items() if own.accuracy <= bar)

    def standing(name: str) -> tuple[bool, bool, bool, float]:
        own, is_refused = estimates[name], name in refused and name != ALL
        return is_refused, wish.is_harmful(own.accuracy_gain), name not in running, -own.gain

    ranked = {name: estimates[name] for name in sorted(estimates, key=standing)}
    return Standings(ranked, tuple(name for name in names if name not in running), refused)


def _estimates(trial: Trial, wish: Preference) -> dict[str, Estimate]:
    results, estimates = trial.results(), {}
    for name, (accuracy, share, _) in results.items():
        gain = accuracy - results[ALL].accuracy
        estimates[name] = Estimate(wish.gain(gain, share), gain, share, True)
    return estimates


def _hopeless(
    estimates: dict[str, Estimate], running: list[str], wish: Preference, n_tested: float
) -> set[str]:
    """Those that would lose too much, or trail a harmless one, even if they had been unlucky."""
    own = [estimates[name] for name in running]
    best = max(one.gain for one in own if not wish.is_harmful(one.accuracy_gain))
    hopes = np.array([one.accuracy_gain for one in own]) + DOUBT / math.sqrt(n_tested)
    trails = wish.gain(hopes, np.array([one.share_kept for one in own])) < best - TIE
    return {running[k] for k in np.flatnonzero(trails | wish.is_harmful(hopes))} - {ALL}


def _chance_level(trial: Trial) -> float:
    """A constant guess's score, and two standard errors where that score is a share of hits."""
    constant = trial.constant
    variance = max(constant * (1 - constant), 0) if trial.rows.outcome.n_classes else 0
    return constant + 2 * math.sqrt(variance / trial.n_tested) + TIE
