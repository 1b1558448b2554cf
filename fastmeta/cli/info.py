"""``fastmeta info``: what would run on this machine, and whether its GPU computes correctly."""

import platform
from importlib.metadata import version
from typing import Annotated

import typer

from fastmeta.config import cache_directory, get_config
from fastmeta.version import __version__

_PROBLEMS_SHOWN = 5


def info(
    check: Annotated[
        bool, typer.Option("--check", help="Compare every GPU kernel with its twin on the CPU.")
    ] = False,
) -> None:
    """Say which back end would run here, and why not the other."""
    from fastmeta.backends.dispatch import explain_choice

    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "Numba"))
    facts = {
        "fastmeta": f"{__version__} (Python {platform.python_version()}, {libraries})",
        "back end": get_config()["backend"],
        **explain_choice(),
        "cache": str(cache_directory()),
    }
    for name, fact in facts.items():
        typer.echo(f"{name:11}{fact}")
    if check and not _kernels_agree():
        typer.echo("The GPU's results are wrong. Set FASTMETA_BACKEND=cpu to avoid it.", err=True)
        raise typer.Exit(1)


def _kernels_agree() -> bool:
    from fastmeta.backends.checks import compare, families

    agree = True
    typer.echo()
    for family in families():
        outcomes = list(compare(family))
        wrong = [outcome for outcome in outcomes if outcome.problem]
        typer.echo(f"{family:14}{len(outcomes) - len(wrong)} of {len(outcomes)} results agree")
        for label, problem in wrong[:_PROBLEMS_SHOWN]:
            typer.echo(f"  {label}: {problem}")
        agree &= not wrong
    return agree
