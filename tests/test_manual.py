"""Every example in the manual and in the docstrings runs."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import fastmeta as fm
from tests import api_page, shell_examples
from tests.measures import catalogue_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = {"dask", "distributed", "lightgbm", "matplotlib", "pandas", "polars", "shap", "xgboost"}


def examples(page):
    """Blank lines stand for the text above each, so that a traceback shows the page's own line."""
    text = page.read_text("utf-8")
    blocks = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


def has_examples(page):
    return examples(page) or shell_examples.commands(page.read_text("utf-8"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each link and picture within the project."""
    for target in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', prose(page)):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def documented():
    for module in pkgutil.walk_packages(fm.__path__, "fastmeta."):
        path = Path(module.module_finder.path, module.name.rpartition(".")[2])
        source = path / "__init__.py" if module.ispkg else path.with_suffix(".py")
        if ">>> " in source.read_text():
            yield module.name


@pytest.fixture(autouse=True)
def in_a_folder_without_a_screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def skip_without_what_it_uses(code):
    for name in OPTIONAL:
        if re.search(rf"(import|from) {name}\b", code):
            pytest.importorskip(name)
    if "plot." in code:
        pytest.importorskip("matplotlib")


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_page(page):
    namespace = {"__name__": "example"}
    with fm.config_context():
        for code in examples(page):
            skip_without_what_it_uses(code)
            exec(compile(code, page, "exec"), namespace)
        shell_examples.run_commands(page.read_text("utf-8"))


@pytest.mark.parametrize("name", list(documented()))
def test_docstrings(name):
    if name.startswith("fastmeta.plot"):
        pytest.importorskip("matplotlib")
    module = import_module(name)
    skip_without_what_it_uses("\n".join(re.findall(">>> .*", Path(module.__file__).read_text())))
    failed, attempted = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# `A.b`, c\n```sh\n# d\n```\n[1](#ab-c) [2](a.md#ab-c) [3](a.md#d) [4](b.md) "
        '<img src="c.png">'
    )
    assert broken_links(page) == ["a.md#d", "b.md#", "c.png#"]


def test_a_broken_command_is_found():
    with pytest.raises(AssertionError, match="--no-such-option"):
        shell_examples.run_commands("```sh\nfastmeta audit a.csv \\\n  --no-such-option\n```")


def test_the_api_page_is_the_docstrings():
    assert api_page.PAGE.read_text("utf-8") == api_page.page(), "Run python -m tests.api_page"
    public = {name: value for _, values in api_page.public() for name, value in values.items()}
    assert [name for name, value in public.items() if not api_page.summary(value)] == []


def test_the_table_of_measures_is_the_catalogues():
    page = (ROOT / "docs" / "measures.md").read_text()
    for name, group, definition, needs_classes in fm.list_measures("core"):
        cells = f"`{name}`", group, "yes" * needs_classes, definition.replace("|", r"\|")
        assert f"| {' | '.join(cells)} |" in page


def test_the_catalogue_page_is_the_registrys():
    text = catalogue_page.PAGE.read_text("utf-8")
    assert text == catalogue_page.page(), "Run python -m tests.measures.catalogue_page"
    explained = text.partition(catalogue_page.MARK)[0]
    assert [m.cost for m in fm.list_measures("all") if f"\n| {m.cost} |" not in explained] == []
