"""The generator of the performance pages, on a kept run of ``--quick rankers``."""

import json
import re
from functools import partial
from pathlib import Path

import pytest

from benchmarks import __main__ as command
from benchmarks import pages, report, results

SLOW = "test_f_regression"


@pytest.fixture
def kept():
    return json.loads(Path(__file__).with_name("rankers.json").read_text("utf-8"))


@pytest.fixture
def docs(tmp_path, monkeypatch):
    for name in "performance.md", "tuning.md":
        (tmp_path / name).write_text(f"# By hand\n\n{pages.MARK}\n")
    monkeypatch.setattr(pages, "update", partial(pages.update, docs=tmp_path))
    monkeypatch.setattr(results, "SAVED", tmp_path / "kept")
    return tmp_path


def both(docs):
    return [(docs / name).read_text("utf-8") for name in ("performance.md", "tuning.md")]


def run(monkeypatch, outcomes, *arguments):
    monkeypatch.setattr(results, "measure", lambda section, *_: outcomes[section])
    return command.main([*outcomes, *arguments])


def column(text, name):
    header, _, *rows = (line.split("|") for line in text.splitlines() if line.startswith("|"))
    return [row[header.index(f" {name} ")].strip() for row in rows]


def test_rows_are_split_by_the_kind_of_peer(kept):
    case = kept["cases"][SLOW]
    case["peers"][0]["seconds"] = case["seconds"] / 2
    case["peers"].append({"name": "floor: a reading", "seconds": 1, "bar": None, "aim": None})
    users, contributors = report.texts("rankers", kept["cases"])
    assert column(users, "beside") == ["scikit-learn", "", "scikit-learn"]
    assert column(users, "ratio")[0] == "**0.5**"
    assert "| bar |" not in users
    assert column(contributors, "beside") == [
        *("scikit-learn", "floor: a reading", "two classes", "two classes", "not adjusted"),
        "scikit-learn",
    ]
    assert column(contributors, "bar")[0] == "1 (missed)"
    assert column(contributors, "case")[:2] == [case["case"], ""]


def test_notes_are_split_too(kept):
    kept["cases"][SLOW]["notes"] = ["It keeps 5.", "The floor is 1 ms.", "It errs 1% (bar: 2%)."]
    users, contributors = report.texts("rankers", kept["cases"])
    assert users.endswith("|\n\n- It keeps 5.\n- It errs 1%.")
    assert contributors.endswith("|\n\n- The floor is 1 ms.\n- It errs 1% (bar: 2%).")


def test_a_section_without_another_library_is_not_for_users(kept):
    users, contributors = report.texts("targets", {"test": kept["cases"]["test_adjusted"]})
    assert not users
    assert "It makes a class of each row" in contributors


def test_sections_land_in_one_order_and_name_the_machine_once(docs, kept):
    for section in "files", "measures", "rankers", "files":
        pages.update(section, kept)
    for page in both(docs):
        assert page.startswith("# By hand\n")
        assert re.findall(r"<!-- (\w+) -->", page) == ["measures", "rankers", "files"]
        assert page.count(kept["machine"]) == 1


def test_a_section_from_another_machine_says_so(docs, kept):
    pages.update("measures", kept | {"machine": "a laptop"})
    for section in "files", "rankers":
        pages.update(section, kept)
    for page in both(docs):
        top, measures, *others = re.split(r"<!-- \w+ -->", page)
        assert kept["machine"] in top
        assert measures.endswith("Measured on a laptop.\n\n")
        assert not any("Measured on" in text for text in others)


def test_a_case_that_fails_after_it_was_timed_has_no_figure():
    timing = {"extra_info": {"case": "a case"}, "stats": {"median": 2.0}}
    timings = {
        "machine_info": {"cpu": {}, "machine": "x86_64", "python_version": "3.12.1"},
        "benchmarks": [timing | {"name": name} for name in ("good", "late")],
    }
    outcomes = """<testsuite><testcase name="early"><error/></testcase><testcase name="good"/>
    <testcase name="late"><failure/></testcase><testcase name="absent"><skipped/></testcase>
    </testsuite>"""
    cases = results.combine(timings, outcomes)["cases"]
    assert cases == {"early": None, "good": {"case": "a case", "seconds": 2.0}, "late": None}


def test_failures_lose_nothing_else_and_can_be_mended(docs, kept, monkeypatch, capsys):
    broken = kept | {"cases": kept["cases"] | {SLOW: None}}
    assert run(monkeypatch, {"files": (-9, None), "rankers": (1, broken)}) == 1
    errors = capsys.readouterr().err
    assert "files: pytest ended with status -9" in errors
    assert f"rankers: {SLOW} failed" in errors
    assert all(f"`{SLOW}` failed" in page and "Standardizer.fit" in page for page in both(docs))

    again = kept | {"cases": {SLOW: kept["cases"][SLOW]}}
    assert run(monkeypatch, {"rankers": (0, again)}, "-k", SLOW) == 0
    whole = report.texts("rankers", kept["cases"])
    assert all(text in page for text, page in zip(whole, both(docs), strict=True))


@pytest.mark.parametrize("arguments", [["--quick"], ["-k", SLOW]])
def test_a_quick_run_or_a_part_of_a_new_section_writes_no_page(docs, kept, monkeypatch, arguments):
    before = both(docs)
    assert run(monkeypatch, {"rankers": (0, kept)}, *arguments) == 0
    assert command.main(["--saved"]) == 1
    assert both(docs) == before


def test_pages_are_written_again_from_kept_results(docs, kept):
    results.save("rankers", False, kept)
    assert command.main(["--saved"]) == 0
    assert all("f_regression, 20,000 x 50" in page for page in both(docs))
