"""``fastmeta reduce``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from fastmeta.cli.files import Opener, reads_files


class Method(StrEnum):
    pca = "pca"
    ppca = "ppca"
    kpca = "kpca"
    gha = "gha"


_CLASSES = {"pca": "PCA", "ppca": "ProbabilisticPCA", "kpca": "KernelPCA", "gha": "GHA"}


@reads_files
def reduce(
    file: Annotated[Path, typer.Argument(help="A CSV, TSV, ARFF or Parquet file.", readable=False)],
    method: Annotated[
        Method,
        typer.Option(
            help="PCA; probabilistic PCA, which takes missing values; kernel PCA; or GHA."
        ),
    ] = Method.pca,
    components: Annotated[
        float, typer.Option(help="How many; for pca also a share of the variance, such as 0.95.")
    ] = 2,
    output: Annotated[
        Path | None, typer.Option(help="A .csv, .tsv or .parquet file. By default CSV on stdout.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="A .png, .svg or .pdf of the rows on the first two.")
    ] = None,
    scree: Annotated[Path | None, typer.Option(help="The same, of the variance shares.")] = None,
    target: Annotated[
        str | None,
        typer.Option(help="The class column, which colours the plot: its name, or its position."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column to copy and not reduce; repeat for more.")
    ] = None,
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
    random_state: Annotated[
        int, typer.Option(min=0, help="For landmarks, and gha's first weights.")
    ] = 0,
    backend: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    *,
    open_table: Opener,
) -> None:
    """Replace a file's numeric columns by a few components, and copy the others."""
    from fastmeta import decomposition
    from fastmeta.cli.reduction import run
    from fastmeta.config import parse_backend
    from fastmeta.data.files import check_output
    from fastmeta.plot.canvas import check_picture

    parse_backend(backend or "auto")
    if output is not None and str(output) != "-":
        check_output(output)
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
            raise ValueError(f"--{name.replace('_', '-')} does not apply to --method {method}.")
    given |= {"random_state": random_state, "correlation": standardize}
    model.set_params(**{k: v for k, v in given.items() if v is not None and hasattr(model, k)})
    scale_first = standardize and method != Method.pca
    run(model, open_table(file), target, ignore or [], scale_first, output, (plot, scree))
