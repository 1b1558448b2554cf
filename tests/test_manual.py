"""Every example in the manual and in the docstrings runs."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import fastmeta as fm
from tests.measures import catalogue_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = {"dask", "distributed", "lightgbm", "matplotlib", "pandas", "polars", "shap", "xgboost"}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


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


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_page(page):
    namespace = {"__name__": "example"}
    with fm.config_context():
        for code in examples(page):
            skip_without_what_it_uses(code)
            exec(compile(code, page.name, "exec"), namespace)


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
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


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
