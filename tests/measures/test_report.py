"""The HTML report."""

import base64
import csv
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.plot.report import lead, page, pictures
from tests.audit.tables import clean_table
from tests.measures.tables import gaussian

pytest.importorskip("matplotlib")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.pictures, self.bars = set(), [], {}, []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "path":
            self.bars.append(re.findall(r"v-(\d+)", dict(attributes)["d"]))
        if tag == "img":
            named = dict(attributes)
            svg = base64.b64decode(named["src"].removeprefix("data:image/svg+xml;base64,"))
            self.pictures[named["alt"]] = [t.strip() for t in ElementTree.XML(svg).itertext()]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture
def report(tmp_path):
    def write(names, rows, *options):
        table, target = tmp_path / "table.csv", tmp_path / "out.html"
        with table.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([names, *rows])
        assert main(["characterize", str(table), "--report", str(target), *options]) == 0
        return Page(target.read_text("utf-8"))

    return write


def test_it_holds_everything_and_names_stay_text(report, capsys):
    X, y = gaussian()
    names = ["<script>alert(1)</script>", "$x^$", "身長", "id", "<b>y"]
    labels = np.array(["<a href=x>", "<link>", "&lt;"])[y]
    found = report(names, np.c_[X, labels], "--target", "<b>y", "--ignore", "id")
    profile = fm.characterize(X[:, :3], y)
    assert {*profile, *names[:3], *labels, f"{profile['mean_kurtosis']:.6g}"} <= set(found.texts)
    assert not found.tags & {"script", "link", "a", "b"}
    assert list(found.pictures)[:2] == ["Associations", "Principal components"]
    assert set(names[1:3]) <= set(found.pictures["Associations"])
    assert "id" not in {*found.texts, *found.pictures["Associations"]}
    assert "warning" not in capsys.readouterr().err


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_findings_lead_and_chance_does_not(report, task):
    table = clean_table(600, task)
    table = table.assign(**{"<i>key": [f"<u>{k}" for k in range(600)], "<i>leak": table.y})
    found = report(table.columns, table.to_numpy(object), "--target", "y")
    order = [found.texts.index(title) for title in ("The target: ", "Ranking", "Columns")]
    assert found.texts.index("Findings: 1 error, 1 warning") < order[0] < order[1] < order[2]
    ranked = [text for text in found.texts[order[1] : order[2]] if text in table.columns]
    assert ranked[:3] == ["<i>leak", "strong", "related"]
    assert "<i>key" not in ranked
    assert not found.tags & {"i", "u"}
    columns = found.texts[order[2] :]
    for name, kind in ("joined", "date"), ("age", "number"), ("city", "category"):
        assert columns[columns.index(name) + 1 :][:2] == [kind, str(table[name].nunique())]
    assert columns[columns.index("joined") + 3].startswith(f"{table.joined.min():%Y-%m-%d} to 20")
    assert "Box counting" not in found.pictures


def test_the_small_pictures_count_every_row(report):
    values = np.repeat([3, 4, 6], [40, 10, 20])
    found = report(["n", "word"], np.c_[values, np.repeat(["a", "b"], [14, 56])])
    assert found.bars == [["100", "25", "50"], ["100", "25"]]


def test_a_reliable_box_count_is_drawn(report):
    found = report(["a", "b"], np.random.default_rng(0).random((5000, 2)))
    assert list(found.pictures)[-1] == "Box counting"


def test_a_wide_table_shows_its_most_informative_attributes(report, monkeypatch):
    monkeypatch.setattr(page, "MAX_ROWS", 3)
    monkeypatch.setattr(page, "OPEN_ROWS", 2)
    monkeypatch.setattr(lead, "MAX_BARS", 3)
    monkeypatch.setattr(pictures, "MAX_IN_HEAT_MAP", 2)
    monkeypatch.setattr(pictures, "MAX_CORRELATED", 4)
    X, y = gaussian(n_columns=9)
    X[:, [5, 8]] += 2 * y[:, None]
    names = [f"gene {k}" for k in range(9)]
    found = report(["y", *names], np.c_[y, X], "--target", "y")
    assert set(names) & set(found.pictures["Associations"]) == {"gene 5", "gene 8"}
    assert len(set(names) & set(found.texts)) == 3


@pytest.mark.parametrize("options", [(), ("--target", "size"), ("--target", "colour")])
def test_what_cannot_be_drawn_is_explained(report, options):
    found = report(["colour", "size", "none"], [["red", 1.5, ""], ["blue", 1.5, ""]], *options)
    assert not found.pictures
    assert "This needs two columns that vary." in found.texts


def test_extreme_values(report):
    X = np.random.default_rng(0).uniform(-1, 1, (50, 3)) * [1.7e308, 1e-310, 1e300]
    found = report(["huge", "tiny", "y"], X, "--target", "y", "--task", "regression")
    assert len(found.bars) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [("a.csv b.csv --report r.html", "one table"), ("a.csv --report b.csv", "name the page .html")],
)
def test_refusals_come_before_any_work(capsys, line, message):
    assert main(["characterize", *line.split()]) == 2
    assert message in capsys.readouterr().err
