"""A profile's text stays text, and a damaged profile is refused when it is read."""

import json

import pytest

import fastmeta as fm
from fastmeta.cli import main

NAME = "a\x1b[31mb"


def test_controls_are_spelled_out_on_a_screen_and_in_a_notebook():
    profile = fm.Profile({NAME: 1.0}, {NAME: NAME, "data": NAME}, "cpu", {}, dict)
    for text in repr(profile), profile._repr_html_():
        assert "\x1b" not in text
        assert r"a\x1b[31mb" in text


def test_controls_are_spelled_out_in_the_report(tmp_path):
    pytest.importorskip("matplotlib")
    table, page = tmp_path / "t.csv", tmp_path / "t.html"
    table.write_text(f"{NAME},y\n" + "".join(f"{k},{k % 2}\n" for k in range(20)))
    assert main(["characterize", str(table), "--target", "y", "--report", str(page)]) == 0
    assert "\x1b" not in page.read_text("utf-8")
    assert r"<bdi>a\x1b[31mb</bdi>" in page.read_text("utf-8")


@pytest.mark.parametrize(
    ("missing", "message"),
    [([0], "have 2 names, but 1 values of 'missing'"), ([0, []], "'missing' .* the wrong type")],
)
def test_ragged_attributes(missing, message):
    document = json.loads(fm.characterize([[1, 2], [3, 5]], measures=["n_examples"]).to_json())
    document["attributes"]["missing"] = missing
    with pytest.raises(ValueError, match=f"Cannot read this profile: .*{message}"):
        fm.Profile.from_json(json.dumps(document))
