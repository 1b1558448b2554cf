import csv
import datetime as dt
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import fastmeta as fm

N = 2000
STOOD = {
    "zip": [f"{k:05}" for k in range(N)],
    "sku": ["A7", *map(str, range(1, N))],
    "late": [*map(str, range(1, N)), "007"],
    "phone": ["+4721443943", "4721443944"] * (N // 2),
    "version": ["1.10", "1.1"] * (N // 2),
    "country": ["NA", "NO", "", 'a "b",\nc'] * (N // 4),
    "region": ["NA"] * N,
    "price": ["$0.50", "-$2.00"] * (N // 2),
    "zoned": ["2024-01-01T23:30:00-05:00", ""] * (N // 2),
    "day": ["2021-03-14", "2021-03-15"] * (N // 2),
    "count": ["3", "NA"] * (N // 2),
    "share": ["2.0", "0.25"] * (N // 2),
    "lot": ["1E12", "2E345"] * (N // 2),
    "tiny": ["1.5", "1e-400"] * (N // 2),
    "stamp": ["1700000000.1234567101", "1700000000.1234567111"] * (N // 2),
    "ratio": ["0.30000000000000004", "-1.25e-07"] * (N // 2),
    "flag": ["True", "False"] * (N // 2),
    "y": ["01", "02"] * (N // 2),
}
KEEP = " ".join(f"--keep {name}" for name in STOOD)
COMMANDS = [f"select k.csv --target y -k 1 {KEEP}", f"reduce k.csv --target y {KEEP}"]


def save(columns, name="k.csv"):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def cells(name):
    with open(name, newline="") as file:
        return {first: rest for first, *rest in zip(*csv.reader(file), strict=True)}


@pytest.fixture(params=["in memory", "streamed"])
def awkward(request, run):
    if request.param == "streamed":
        request.getfixturevalue("small_pieces")
    save({**STOOD, "a": [k % 2 + k / N for k in range(N)], "b": [k % 7 for k in range(N)]})


@pytest.mark.parametrize("command", COMMANDS, ids=["select", "reduce"])
def test_copies_come_out_as_they_stood(run, awkward, command):
    status, _, err = run(f"{command} --output o.csv")
    written = cells("o.csv")
    assert (status, "warning" in err) == (0, False)
    assert {name: written[name] for name in STOOD} == STOOD


@pytest.mark.parametrize("command", COMMANDS, ids=["select", "reduce"])
def test_parquet_has_types_only_where_they_lose_nothing(run, awkward, command):
    assert run(f"{command} --output o.parquet")[0] == 0
    written = parquet.read_table("o.parquet").to_pydict()
    typed = {
        "day": [dt.date(2021, 3, 14), dt.date(2021, 3, 15)],
        "count": [3, None],
        "share": [2.0, 0.25],
        "ratio": [0.1 + 0.2, -1.25e-7],
        "flag": [True, False],
    }
    for name, own in STOOD.items():
        expected = typed[name] * (N // 2) if name in typed else [cell or None for cell in own]
        assert written[name] == expected


def test_copies_stay_in_their_rows_where_the_reader_skips_some(run):
    rows = "007;1,5;4;-1,50\n;;;\n\n# a remark\nid;a;b;y\n NA ;2,5;1;2,25\n;3,5;2;=1+1\n"
    Path("k.csv").write_text(f"Title\n\nid;a;b;y\n{rows}")
    assert run("reduce k.csv --keep id --target y --output o.csv")[0] == 0
    written = cells("o.csv")
    assert (written["id"], written["y"]) == (["007", "NA", ""], ["-1,50", "2,25", "'=1+1"])


def test_a_parquet_target_is_fit_for_a_model(run):
    save({"a": [1, 2, 4], "b": [2, 1, 5], "price": ["1.10", "?", "2.50"], "kind": ["p", "?", "q"]})
    for target, expected in ("price", [1.1, None, 2.5]), ("kind", ["p", None, "q"]):
        assert (
            run(f"reduce k.csv --components 1 --ignore price --target {target} --output o.pq")[0]
            == 0
        )
        assert parquet.read_table("o.pq")[target].to_pylist() == expected


def test_a_target_that_loses_a_cell_in_parquet_is_warned_of(run):
    save({"a": range(30), "b": [k % 7 for k in range(30)], "y": ["A7", *["0.5"] * 29]})
    assert "'A7' in row 1" in run("reduce k.csv --target y --output o.parquet")[2]


def test_chosen_dates_say_what_the_file_said(run):
    Path("k.csv").write_text(
        "day,zoned,local,fine,y\n"
        "14/03/2021,2024-01-01T23:30:00-05:00,2024-01-01 00:00,2024-01-01 08:00:00.25,0\n"
        "15/03/2021,,2024-01-02 00:00,2024-01-01 09:00:00,1\n"
    )
    Path("k.arff").write_text(
        "@relation r\n@attribute day date yyyy-MM-dd\n@attribute zoned date 'yyyy-MM-dd HH:mmZ'\n"
        "@attribute local date\n@attribute fine date 'yyyy-MM-dd HH:mm:ss.SSS'\n"
        "@attribute y {0,1}\n@data\n"
        "2021-03-14,'2024-01-01 23:30-0500',2024-01-01T00:00:00,'2024-01-01 08:00:00.250',0\n"
        "2021-03-15,?,2024-01-02T00:00:00,'2024-01-01 09:00:00.000',1\n"
    )
    for file in "k.csv", "k.arff":
        assert run(f"select {file} --target y -k 4 --output o.csv")[0] == 0
        first, second = zip(*cells("o.csv").values(), strict=True)
        assert first[:3] == ("2021-03-14", "2024-01-02 04:30:00Z", "2024-01-01 00:00:00")
        assert (first[3], second[1]) == ("2024-01-01 08:00:00.250000", "")
        assert run(f"select {file} --target y -k 4 --output o.parquet")[0] == 0
        kinds = parquet.read_schema("o.parquet").types[:3]
        assert kinds == [pa.date32(), pa.timestamp("us", "UTC"), pa.timestamp("us")]


def test_reduce_drops_the_ignored_and_copies_the_rest(run):
    save({"id": [1, 2], "code": ["01", "02"], "n": [5, 6], "t": ["NA", "x"], "a": [1, 3]})
    options = "--ignore id --categorical code --keep 2 --components 1"
    header, first, _ = run(f"reduce k.csv {options}")[1].splitlines()
    assert (header, first) == ('"code","n","t","pca0"', '"01",5,"NA",-1')


@pytest.fixture
def stray_word(run):
    Path("t.csv").write_text(Path("t.csv").read_text().replace(",,", ",A7,"))
    Path("m.csv").write_text("file,target\nt.csv,z\n")


@pytest.mark.parametrize(
    "command",
    [
        "select t.csv --target y",
        "reduce t.csv --method ppca",
        "recommend t.csv --target z",
        "characterize t.csv --format csv",
        "learn m.csv --output known.json",
    ],
)
def test_every_command_gives_the_readers_warnings(run, stray_word, command):
    (warning,) = (line for line in run(command)[2].splitlines() if "A7" in line)
    assert warning.startswith("fastmeta: warning: t.csv: Column 'b': 'A7' in row 1")
    assert warning.endswith("--text keeps it as text.")
    if not command.startswith("learn"):
        assert "A7" not in run(f"{command} --ignore b")[2]


@pytest.mark.parametrize(
    "call",
    [
        lambda: fm.read("t.csv", stream=True),
        lambda: fm.prepare("t.csv", "y"),
        lambda: fm.preprocessing.Standardizer().fit_transform("t.csv", "y"),
        lambda: fm.selection.RankSelector().fit_transform("t.csv", "y"),
        lambda: fm.selection.information_gain("t.csv", "y"),
    ],
)
def test_each_call_given_a_path_warns_at_the_callers_line(stray_word, call):
    with pytest.warns(fm.FileWarning, match="'A7'") as caught:
        call()
    assert {warning.filename for warning in caught} == {__file__}
