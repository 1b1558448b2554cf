"""``python -m tests.measures.catalogue_page`` writes the tables of docs/catalogue.md."""

from pathlib import Path

import fastmeta as fm

PAGE = Path(__file__).parents[2] / "docs" / "catalogue.md"
MARK = "<!-- The rest is generated: python -m tests.measures.catalogue_page -->\n"
TARGETS = {None: "", "classification": "classes", "regression": "continuous"}


def page():
    groups = {}
    for info in fm.list_measures("all"):
        name, definition = f"`{info.name}`", info.definition.replace("|", r"\|")
        cells = name, "yes" if info.vector else "", TARGETS[info.task], info.cost, definition
        groups.setdefault(info.group, []).append(f"| {' | '.join(cells)} |\n")
    header = "| measure | vector | target | cost | definition |\n| --- | --- | --- | --- | --- |\n"
    tables = (f"\n## {group}\n\n{header}{''.join(rows)}" for group, rows in groups.items())
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
