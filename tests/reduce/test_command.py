import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastmeta as fm
from fastmeta import decomposition
from fastmeta.cli import main
from fastmeta.data.files import write_table
from tests.large.conftest import small_pieces  # noqa: F401
from tests.reduce.references import correlated

X = correlated(1500, 4)
TABLE = pa.table(
    {
        "name": [f"row {k}" for k in range(len(X))],
        **dict(zip("abcd", X.T, strict=True)),
        "class": np.arange(len(X)) % 3,
    }
)
MODELS = {
    "--method pca --whiten": decomposition.PCA(2, whiten=True),
    "--method ppca": decomposition.ProbabilisticPCA(2),
    "--method kpca --sigma 2 --landmarks 30": decomposition.KernelPCA(
        2, sigma=2, landmarks=30, random_state=0
    ),
    "--method gha --random-state 3": decomposition.GHA(2, random_state=3),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(TABLE, "in.parquet")
    return tmp_path


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("options", MODELS)
def test_equals_the_library(folder, request, options, streams):
    if streams:
        request.getfixturevalue("small_pieces")
    assert (
        main(f"reduce in.parquet --target -1 --standardize --output o.csv {options}".split()) == 0
    )
    written = fm.read("o.csv")
    expected = MODELS[options].fit_transform((X - X.mean(axis=0)) / X.std(axis=0, ddof=1))
    assert written.column_names == ["name", *MODELS[options].get_feature_names_out(), "class"]
    assert_allclose(np.column_stack(written.columns[1:3]), expected, atol=1e-8)
    assert written["name"].to_pylist() == TABLE["name"].to_pylist()


def test_scores_go_to_stdout_and_the_rest_to_stderr(folder, capfd):
    (folder / "t.txt").write_text("pca0|x|y\n=1+1|0|0\nb|6|8\n")
    assert main(["reduce", "t.txt", "--delimiter", "|", "--components", "0.9"]) == 0
    out, err = capfd.readouterr()
    header, first, _ = out.splitlines()
    assert header == '"pca0","pca0_"'
    assert first.startswith('"\'=1+1",')
    assert float(first.partition(",")[2]) == pytest.approx(-5)
    assert "only copied: 'pca0'" in err
    assert "100.00%" in err


def test_pictures(folder):
    pytest.importorskip("matplotlib")
    command = "reduce in.parquet --target class --output o.csv --plot p.png --scree s.svg"
    assert main(command.split()) == 0
    assert (folder / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "cumulative" in (folder / "s.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--components 9", "at most 5"),
        ("--method kpca --components 0.5", "whole number"),
        ("--sigma 1", "--sigma does not apply to --method pca"),
        ("--target klass", "Did you mean 'class'"),
        ("--ignore a --ignore b --ignore c --ignore d --target class", "no numeric column"),
    ],
)
def test_bad_input_leaves_the_old_output(folder, capfd, options, message):
    (folder / "o.csv").write_text("old")
    assert main(f"reduce in.parquet --output o.csv {options}".split()) == 2
    assert message in capfd.readouterr().err.splitlines()[-1]
    assert (folder / "o.csv").read_text() == "old"
