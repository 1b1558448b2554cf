import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.data.tables import FileStream, open_table
from tests.large.test_streaming import save


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(["select", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def path(table, tmp_path):
    return save(table, tmp_path, "parquet")


def test_it_prints_the_best_first(run, path, table):
    status, out, _ = run(path, "--target", "label", "--k", 2, "--format", "json")
    scores = fm.selection.information_gain(table, "label")
    expected = [{"column": "rising", "score": scores[4]}, {"column": "shifted", "score": scores[0]}]
    assert (status, json.loads(out)) == (0, expected)
    _, out, _ = run(path, "--target", 4, "--threshold", 0.1)
    assert out.split()[::2] == ["column", "rising", "shifted"]


@pytest.mark.parametrize("form", ["csv", "parquet", "folder"])
def test_a_stream_is_written_with_all_its_rows(run, small_pieces, table, tmp_path, form):
    source, output = save(table, tmp_path, form), tmp_path / "kept.parquet"
    assert isinstance(open_table(source), FileStream)
    options = "--target", "label", "--k", 2, "--keep", "ties", "--output", output
    assert run(source, *options)[0] == 0
    expected = table.select(["shifted", "ties", "label", "rising"])
    assert parquet.read_table(output).to_pydict() == expected.to_pydict()


def test_file_options_and_a_table_on_stdout(run, tmp_path):
    (path := tmp_path / "plain.txt").write_text("1|7|a\n2|7|a\n8|7|b\n9|7|b\n")
    options = "--delimiter", "|", "--no-header", "--method", "sum-squares-ratio"
    status, out, err = run(path, "--target", -1, "--output", "-", *options)
    assert (status, out.splitlines()[1:]) == (0, ['1,"a"', '2,"a"', '8,"b"', '9,"b"'])
    assert err.split()[-1] == "49"


def test_names_stay_text_and_json_stays_strict(run, tmp_path):
    (path := tmp_path / "odd.csv").write_text("=1+1\x1b[2J,y\n1,a\n1,a\n2,b\n2,b\n")
    options = path, "--target", "y", "--method", "signal_noise_ratio", "--format"
    assert "\x1b" not in run(*options, "table")[1]
    assert run(*options, "csv")[1].splitlines()[1].startswith("'=")
    assert json.loads(run(*options, "json")[1])[0]["score"] == "Infinity"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "lable"], "Did you mean 'label'"),
        (["--target", "label", "--method", "gain"], "Unknown method"),
        (["--target", "label", "--method", "signal_noise_ratio"], "two classes"),
        (["--target", "shifted", "--method", "sum_squares_ratio"], "continuous"),
        (["--target", "label", "--keep", "none"], "Unknown column"),
        (["--target", "label", "--cv", "3"], "takes no --cv"),
        (["--target", "label", "--method", "genetic"], "missing values"),
        ([], "--target"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(run, path, tmp_path, options, message):
    status, out, err = run(path, *options, "--output", tmp_path / "kept.csv")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert list(tmp_path.iterdir()) == [path]


def test_a_ranking_does_not_import_scikit_learn(path):
    code = (
        "import sys; from fastmeta.cli import main; "
        f"status = main(['select', {str(path)!r}, '--target', 'label']); "
        "sys.exit(status or 'sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_a_genetic_search_on_a_stream(run, small_pieces, path, table):
    options = "--estimator", "ridge", "--cv", 2, "--population-size", 6, "--n-generations", 2
    roles = "--target", "shifted", "--ignore", "gappy", "--groups", "ties"
    status, out, err = run(path, "--method", "genetic", "--k", 2, *options, *roles)
    selector = fm.selection.GeneticSelector(
        "ridge", cv=2, population_size=6, n_generations=2, max_features=2, random_state=0
    ).fit(table.drop("gappy"), "shifted", groups="ties")
    assert (status, set(out.split()[2::2])) == (0, set(selector.get_feature_names_out()))
    assert f"r2 is {selector.best_score_:.4g}" in err


def test_an_interrupted_search_names_its_best(run, path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("fastmeta.selection.breeding.Breeder.children", interrupt)
    status, out, err = run(path, "--target", "label", "--method", "genetic", "--ignore", "gappy")
    assert (status, out) == (130, "")
    assert "rising" in err


@pytest.fixture
def weighted(tmp_path):
    """The column "heavy" tells the target in the heavy rows, and "light" in the many others."""
    random, is_heavy = np.random.default_rng(0), np.arange(400) % 4 == 0
    heavy, light = random.normal(size=(2, 400))
    price = np.where(is_heavy, heavy, light)
    columns = {"w": np.where(is_heavy, 1, 1e-4), "heavy": heavy, "light": light, "price": price}
    return save(pa.table(columns | {"sold": price > 0}), tmp_path, "parquet")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "method",
    [
        *("information_gain price", "f_regression price", "relieff price", "mrmr price"),
        *("information_value sold", "sum_squares_ratio sold", "genetic sold --n-generations 0"),
    ],
)
def test_weights_change_the_choice(run, weighted, method):
    method, target, *more = method.split()
    options = weighted, "--method", method, "--target", target, "--k", 1, *more
    options += "--ignore", "sold" if target == "price" else "price"
    assert run(*options, "--ignore", "w")[1].split()[2] == "light"
    assert run(*options, "--sample-weight", "w")[1].split()[2] == "heavy"


def test_adjusted_scores_and_the_methods_that_refuse_an_option(run, weighted):
    options = weighted, "--target", "sold", "--ignore", "price", "--k", 1
    found = json.loads(run(*options, "--adjusted", "--format", "json")[1])
    scores = fm.selection.information_gain(weighted, "sold", ignore="price", adjusted=True)
    assert found == [{"column": "light", "score": scores.max()}]
    assert run(*options, "--adjusted", "--method", "mrmr")[1].split()[2] == "light"
    refusal = run(*options, "--adjusted", "--method", "relieff")[2]
    assert (
        "relieff takes no --adjusted. Leave it out, or choose --method information_gain" in refusal
    )
    refusal = run(*options, "--sample-weight", "w", "--method", "fractal")[2]
    assert "fractal takes no --sample-weight" in refusal
