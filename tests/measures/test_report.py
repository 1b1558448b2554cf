"""The HTML report."""

import base64
import csv
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.cli import main
from fastmeta.plot.report import page, pictures
from tests.measures.tables import gaussian

pytest.importorskip("matplotlib")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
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
    names = ["<script>alert(1)</script>", "$x^$", "身長", "id", "y"]
    found = report(names, np.c_[X, y], "--target", "y", "--ignore", "id")
    profile = fm.characterize(X[:, :3], y)
    assert {*profile, *names[:3], f"{profile['mean_kurtosis']:.6g}"} <= set(found.texts)
    assert not found.tags & {"script", "link", "a"}
    assert list(found.pictures) == [
        "Ranking",
        "Box counting",
        "Correlation",
        "Principal components",
    ]
    assert set(names[:3]) <= set(found.pictures["Ranking"])
    assert "id" not in found.pictures["Correlation"]
    assert "warning" not in capsys.readouterr().err


def test_a_wide_table_shows_its_most_informative_attributes(report, monkeypatch):
    monkeypatch.setattr(page, "MAX_ROWS", 3)
    monkeypatch.setattr(pictures, "MAX_IN_HEAT_MAP", 2)
    monkeypatch.setattr(pictures, "MAX_CORRELATED", 4)
    X, y = gaussian(n_columns=9)
    X[:, [5, 8]] += 5 * y[:, None]
    names = [f"gene {k}" for k in range(9)]
    found = report(["y", *names], np.c_[y, X], "--target", "y")
    assert set(names) & set(found.pictures["Correlation"]) == {"gene 5", "gene 8"}
    assert len(set(names) & set(found.texts)) == 3


def test_what_cannot_be_drawn_is_explained(report):
    found = report(["colour", "size"], [["red", 1], ["blue", 1]])
    assert not found.pictures
    assert "This needs two quantitative attributes that vary." in found.texts


@pytest.mark.parametrize(
    ("line", "message"),
    [("a.csv b.csv --report r.html", "one table"), ("a.csv --report b.csv", "name the page .html")],
)
def test_refusals_come_before_any_work(capsys, line, message):
    assert main(["characterize", *line.split()]) == 2
    assert message in capsys.readouterr().err
