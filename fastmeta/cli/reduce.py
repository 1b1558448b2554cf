"""``fastmeta reduce``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmeta.cli.destinations import check_destinations, table_file
from fastmeta.cli.files import Opener, find_positions, reads_files
from fastmeta.cli.options import (
    Backend,
    Categorical,
    File,
    Ignore,
    Keep,
    RandomState,
    TableOutput,
    Target,
)
from fastmeta.cli.wording import flag_of


class Method(StrEnum):
    pca = "pca"
    ppca = "ppca"
    kpca = "kpca"
    gha = "gha"


_CLASSES = {"pca": "PCA", "ppca": "ProbabilisticPCA", "kpca": "KernelPCA", "gha": "GHA"}


@reads_files
def reduce(
    file: File,
    method: Annotated[
        Method,
        typer.Option(
            help="PCA; probabilistic PCA, which takes missing values; kernel PCA; or GHA."
        ),
    ] = Method.pca,
    components: Annotated[
        float, typer.Option(help="How many; for pca also a share of the variance, such as 0.95.")
    ] = 2,
    output: TableOutput = None,
    plot: Annotated[
        Path | None, typer.Option(help="A .png, .svg or .pdf of the rows on the first two.")
    ] = None,
    scree: Annotated[Path | None, typer.Option(help="The same, of the variance shares.")] = None,
    target: Target = None,
    keep: Keep = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    standardize: Annotated[
        bool,
        typer.Option(
            "--standardize", "--correlation", help="Give each column unit variance first."
        ),
    ] = False,
    whiten: Annotated[bool, typer.Option("--whiten", help="pca: scores of unit variance.")] = False,
    kernel: Annotated[str | None, typer.Option(help="kpca: gaussian by default.")] = None,
    sigma: Annotated[
        float | None, typer.Option(help="kpca: the width; by default the median distance.")
    ] = None,
    landmarks: Annotated[
        int | None, typer.Option(help="kpca: approximate through so many cluster centres.")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(help="gha: a constant rate.")] = None,
    random_state: RandomState = 0,
    backend: Backend = None,
    *,
    open_file: Opener,
) -> None:
    """Replace a file's numeric columns by a few components, and copy the others.

    The table goes to stdout by default. The target comes last in it, and colours the plot.
    """
    check_destinations([file], output=output, plot=plot, scree=scree)
    from fastmeta import decomposition
    from fastmeta.cli.reduction import NamedPositions, run
    from fastmeta.plot.canvas import check_picture

    output = table_file(output)
    for picture in filter(None, (plot, scree)):
        check_picture(picture)
    count = int(components) if float(components).is_integer() else components
    model = getattr(decomposition, _CLASSES[method])(count, backend=backend, progress=True)
    given: dict[str, Any] = {
        "whiten": whiten or None,
        "kernel": kernel,
        "sigma": sigma,
        "landmarks": landmarks,
        "learning_rate": learning_rate,
    }
    for name, value in given.items():
        if value is not None and name not in model.get_params():
            raise ValueError(f"{flag_of(name)} does not apply to --method {method}.")
    given |= {"random_state": random_state, "correlation": standardize}
    model.set_params(**{k: v for k, v in given.items() if v is not None and hasattr(model, k)})
    scale_first = standardize and method != Method.pca
    opened = open_file(file, [*(ignore or ()), *(keep or ())])
    found = find_positions(
        opened.table, target=target, keep=keep, categorical=categorical, ignore=ignore
    )
    run(model, opened, NamedPositions(*found), scale_first, output, (plot, scree))
