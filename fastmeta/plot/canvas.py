"""What all pictures share. matplotlib is imported only when one is drawn."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from fastmeta.errors import missing_extra
from fastmeta.escaping import printable

Axes: TypeAlias = Any
"""``matplotlib.axes.Axes``."""

MAIN, ACCENT, MUTED = "#1f77b4", "#d95f02", "#999999"

_FORMATS = (".png", ".svg", ".pdf")


def library(module: str) -> Any:
    """A module of matplotlib, such as "ticker", or the error that says how to install it."""
    try:
        import_module("matplotlib")
    except ImportError:
        raise missing_extra("Plotting", "matplotlib", "plot") from None
    return import_module(f"matplotlib.{module}")


def axes_of(ax: Axes | None, *, three_d: bool = False, size: Any = None) -> Axes:
    """The caller's Axes, or those of a new pyplot figure of ``size`` inches."""
    if ax is None:
        return _only_axes(library("pyplot").figure(figsize=size, layout="constrained"), three_d)
    if not isinstance(ax, library("axes").Axes):
        raise TypeError(f"ax must be matplotlib Axes; got {type(ax).__name__}.")
    if three_d != (ax.name == "3d"):
        raise ValueError(
            'A 3-D picture needs Axes made with projection="3d", and no other picture takes them.'
        )
    return ax


def detached_axes(*, three_d: bool = False, size: Any = None) -> Axes:
    """Axes for a file: pyplot never hears of them, so they need no display."""
    return _only_axes(library("figure").Figure(figsize=size, layout="constrained"), three_d)


def _only_axes(figure: Any, three_d: bool) -> Axes:
    ax = figure.add_subplot(projection="3d" if three_d else None)
    if not three_d:
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: object, most: int = 40) -> str:
    """A user's name or label as one short line that matplotlib will not read as a formula."""
    line = printable(str(text))
    return (line if len(line) <= most else f"{line[: most - 1]}…").replace("$", r"\$")


def feature_labels(names: Sequence[Any] | None, n_features: int, shown: Any) -> list[str]:
    """Of the features at the places ``shown``."""
    if names is not None and len(names) != n_features:
        raise ValueError(f"There are {len(names):,} names for {n_features:,} features.")
    return [f"x{k}" if names is None else plain(names[k]) for k in shown.tolist()]


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[object], **options: Any) -> None:
    """A legend of users' labels. Given directly, one that starts with "_" would be left out."""
    legend = ax.legend(handles, ["label"] * len(handles), frameon=False, **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(plain(label))


def check_picture(path: str | os.PathLike[str]) -> None:
    """Call it before long work, so that a typo or a missing matplotlib costs nothing."""
    library("figure")
    place = Path(path).expanduser()
    if place.suffix.lower() not in _FORMATS or place.is_dir():
        raise ValueError(f"{place}: name the picture .png, .svg or .pdf.")
    if not place.parent.is_dir():
        raise ValueError(f"{place}: its folder does not exist. Create it first.")


def save(ax: Axes, path: str | os.PathLike[str]) -> None:
    """Write the figure in the format that its name says, whole or not at all."""
    from fastmeta.data.files import replacing

    check_picture(path)
    with replacing(path) as stream:
        ax.figure.savefig(stream, format=Path(path).suffix[1:].lower(), dpi=150)
