"""Feature selection: rankers score each column alone, and searches score whole subsets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastmeta.selection.rankers import (
    f_regression,
    information_gain,
    information_value,
    signal_noise_ratio,
    sum_squares_ratio,
)
from fastmeta.selection.relief import relieff
from fastmeta.selection.saved import load_selection, save_selection

if TYPE_CHECKING:
    from fastmeta.selection.applying import apply_selection
    from fastmeta.selection.auto import AutoSelector
    from fastmeta.selection.boruta import BorutaSelector
    from fastmeta.selection.cfs import CFSSelector
    from fastmeta.selection.consistency import ConsistencySelector
    from fastmeta.selection.fractal import FractalSelector
    from fastmeta.selection.genetic import GeneticSelector
    from fastmeta.selection.mrmr import MRMRSelector
    from fastmeta.selection.rank_selector import RankSelector
    from fastmeta.selection.sequential import SequentialSelector

# Loaded on first use: their imports take longer than most rankings.
_HOMES = {
    "AutoSelector": "auto",
    "BorutaSelector": "boruta",
    "CFSSelector": "cfs",
    "ConsistencySelector": "consistency",
    "FractalSelector": "fractal",
    "GeneticSelector": "genetic",
    "MRMRSelector": "mrmr",
    "RankSelector": "rank_selector",
    "SequentialSelector": "sequential",
    "apply_selection": "applying",
}

__all__ = [
    "AutoSelector",
    "BorutaSelector",
    "CFSSelector",
    "ConsistencySelector",
    "FractalSelector",
    "GeneticSelector",
    "MRMRSelector",
    "RankSelector",
    "SequentialSelector",
    "apply_selection",
    "f_regression",
    "information_gain",
    "information_value",
    "load_selection",
    "relieff",
    "save_selection",
    "signal_noise_ratio",
    "sum_squares_ratio",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
