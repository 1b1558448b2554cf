"""A selection on a later table: one that lacks the dropped columns, or a new file."""

import json
import pickle
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

import fastmeta as fm
from fastmeta import selection
from fastmeta.cli import main
from fastmeta.data import copies
from tests.large.test_streaming import save

pytestmark = pytest.mark.filterwarnings("ignore:Column.* no better than chance")

random = np.random.default_rng(0)
COLUMNS = dict(zip("abcde", random.normal(size=(5, 200)), strict=True))
COLUMNS["e"] = 2 * COLUMNS["a"]
COLUMNS["y"] = (COLUMNS["b"] + COLUMNS["d"] > 0).astype(int)
SELECTORS = [
    selection.RankSelector(k=2),
    selection.CFSSelector(),
    selection.MRMRSelector(2),
    selection.ConsistencySelector(),
    selection.FractalSelector(2),
    selection.GeneticSelector(max_features=2, population_size=6, n_generations=1, random_state=0),
    selection.SequentialSelector("lda", k=2),
    selection.BorutaSelector(alpha=0.2, n_rounds=5),
    selection.AutoSelector(2, cv=2),
    fm.metalearning.RestrictedSelector(shortlist=2),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("selector", SELECTORS, ids=lambda own: type(own).__name__)
def test_the_dropped_columns_may_be_absent(selector, tmp_path):
    kept = list(selector.fit(COLUMNS, "y").get_feature_names_out())
    assert 0 < len(kept) < 5
    selection.save_selection(selector, tmp_path / "saved.json")
    assert selection.load_selection(tmp_path / "saved.json") == kept
    for names in kept, ["y", *reversed(kept)]:
        found = selector.transform({name: COLUMNS[name] for name in names})
        assert_array_equal(found, selector.transform(COLUMNS))
    with pytest.raises(ValueError, match=rf"only the ones that it keeps: '{kept[0]}'\."):
        selector.transform({name: COLUMNS[name] for name in COLUMNS if name != kept[0]})


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "file", "dask", "prepared"])
def test_in_any_kind_of_table(kind, tmp_path):
    selector = selection.RankSelector(k=2).fit(COLUMNS, "y")
    table = pa.table(COLUMNS).select(["b", "c", "d"])
    if kind in ("pandas", "polars"):
        table = pytest.importorskip(kind).DataFrame(table.to_pydict())
        selector.set_output(transform=kind)
    elif kind == "dask":
        table = pytest.importorskip("dask.dataframe").from_pandas(table.to_pandas(), npartitions=2)
    elif kind != "arrow":
        table = save(table, tmp_path, "parquet") if kind == "file" else fm.prepare(table)
    assert_array_equal(selector.transform(table), np.c_[COLUMNS["b"], COLUMNS["d"]])


def test_columns_without_names_must_all_be_there():
    frame = pytest.importorskip("pandas").DataFrame(np.column_stack([*COLUMNS.values()]))
    selector = selection.RankSelector(k=2).fit(frame, 5)
    assert_array_equal(selector.transform(frame[[3, 1]]), frame[[1, 3]])
    for unnamed in frame.to_numpy()[:, :2], frame[[0, 1, 3, 4]].set_axis(range(4), axis=1):
        with pytest.raises(ValueError, match="is expecting 5 features"):
            selector.transform(unnamed)


TRAINING = "id,noise,=b,zip,y\n" + "".join(
    f"00{k},{k % 3},{k // 4}.5,0{k // 4}1,{'pq'[k // 4]}\n" for k in range(8)
)
CHOOSING = "--target", "y", "--keep", "id", "--categorical", "zip", "--k", "2"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    def run(*arguments):
        status = main(["select", *map(str, arguments)])
        return status, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.csv").write_text(TRAINING)
    run("old.csv", *CHOOSING, "--save", "saved.json", "--output", "small.csv")
    return run


def test_applying_a_selection_writes_what_choosing_it_wrote(run, tmp_path):
    assert run("old.csv", "--apply", "saved.json", "--output", "again.csv")[:2] == (0, "")
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "small.csv").read_bytes()


def test_a_new_file_needs_only_the_chosen_columns(run, tmp_path):
    # In another order, and beside a column that reads two ways.
    (tmp_path / "new.csv").write_text("zip,when,=b,row\n007,01/02/2024,2.5,x\n")
    status, out, _ = run("new.csv", "--apply", "saved.json", "--keep", "row")
    assert (status, out.splitlines()[1:]) == (0, ['2.5,"007","x"'])


def test_python_reads_what_the_command_saved(run):
    assert selection.load_selection("saved.json") == ["=b", "zip"]
    with pytest.raises(ValueError, match=r"old\.csv is not a selection"):
        selection.load_selection("old.csv")


def test_python_applies_a_selection_as_the_command_does(run, tmp_path):
    output = tmp_path / "again.csv"
    selection.apply_selection("saved.json", "old.csv", output)
    assert output.read_bytes() == (tmp_path / "small.csv").read_bytes()
    (tmp_path / "new.csv").write_text("zip:row\n007:x\n")
    apply = partial(selection.apply_selection, "saved.json", "new.csv", output, delimiter=":")
    apply(keep="row", ignore="=b", header=True)
    assert output.read_text().splitlines()[1:] == ['"007","x"']
    with pytest.raises(ValueError, match=r"lacks '=b'.*leave it out with ignore="):
        apply(header=True)
    with pytest.raises(ValueError, match="Did you mean 'row'"):
        apply(keep="rows", header=True)


def test_the_command_applies_what_python_saved(run):
    selector = selection.MRMRSelector(1, ignore=["id", "zip"]).fit("old.csv", "y")
    selection.save_selection(selector, "ours.json")
    assert run("old.csv", "--apply", "ours.json")[1].split()[1:] == ["0.5"] * 4 + ["1.5"] * 4
    with pytest.raises(ValueError, match="these had none"):
        selection.save_selection(selection.MRMRSelector(1).fit(np.eye(4), [0, 0, 1, 1]), "x.json")


def test_format_1_stays_readable(run, tmp_path):
    saved = {"kind": "fastmeta selection", "format": 1, "columns": ["zip", "noise", "gone"]}
    saved |= {"target": ["gone"], "copied": [], "categorical": ["zip"], "numbered": []}
    (tmp_path / "1.json").write_text(json.dumps(saved))
    assert run("old.csv", "--apply", "1.json")[1].splitlines()[1] == '"001",0'


@pytest.mark.parametrize("form", ["table", "csv", "json", "jsonl", "written"])
def test_what_select_printed_or_wrote_is_a_selection_too(run, tmp_path, form):
    if form != "written":
        (tmp_path / "small.csv").write_text(run("old.csv", *CHOOSING, "--format", form)[1])
    found = run("old.csv", "--apply", "small.csv", *CHOOSING[:-2])
    assert found[:2] == run("old.csv", "--apply", "saved.json")[:2]


def test_a_file_without_a_header_must_keep_its_columns(run, tmp_path):
    (tmp_path / "bare.csv").write_text("5,1,7,0\n5,2,7,0\n5,8,7,1\n5,9,7,1\n")
    run("bare.csv", "--target", "-1", "--k", 1, "--save", "bare.json")
    (tmp_path / "new.csv").write_text("5,3,7\n5,4,7\n")
    assert run("new.csv", "--apply", "bare.json")[1].split()[1:] == ["3", "4"]
    (tmp_path / "new.csv").write_text("3,7\n4,7\n")
    assert "no header and 2 columns" in run("new.csv", "--apply", "bare.json")[2]


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (b'[{"column": "size"}]', [], "old.csv lacks 'size', which the selection keeps"),
        (b'[{"column": "size"}]', [], "leave it out with --ignore."),
        (b'{"kind": "fastmeta selection", "format": 2}', [], "Upgrade fastmeta"),
        (b'{"kind": "fastmeta selection", "format": 1, "columns": 3}', [], "a list of names"),
        (b'{"format": 1, "measures": {}}', [], "not a selection (it lacks 'kind')"),
        (b'{"kind": "fastm', [], "not a selection"),
        (pickle.dumps(["zip"]), [], "is a pickle"),
        (b"[]", [], "nothing to write"),
        (b"[]", ["--k", 2], "takes no --k"),
        (b"[]", ["--output", "given"], "would replace the input"),
    ],
)
def test_a_failure_says_why_and_leaves_the_output_alone(run, tmp_path, content, more, message):
    (tmp_path / "given").write_bytes(content)
    before = (tmp_path / "small.csv").read_bytes()
    status, _, err = run("old.csv", "--apply", "given", "--output", "small.csv", *more)
    assert (status, err.count("\n")) == (2, 1)
    assert message in err
    assert (tmp_path / "small.csv").read_bytes() == before


def test_it_goes_a_batch_at_a_time(run, small_pieces, table, tmp_path, monkeypatch):
    source, sizes, batches_of = save(table, tmp_path, "csv"), [], copies.batches_of
    run(source, "--target", "label", "--k", 2, "--save", "large.json")
    monkeypatch.setattr(
        copies, "batches_of", lambda own: (sizes.append(len(b)) or b for b in batches_of(own))
    )
    assert run(source, "--apply", "large.json", "--output", "kept.parquet")[0] == 0
    assert max(sizes) < sum(sizes) == len(table)
    expected = table.select(["shifted", "label", "rising"]).to_pydict()
    assert parquet.read_table(tmp_path / "kept.parquet").to_pydict() == expected
