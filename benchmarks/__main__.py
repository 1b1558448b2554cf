"""``python -m benchmarks [--quick] [--saved | -k EXPRESSION] [SECTION ...]``"""

import argparse
import sys
from typing import Any

import pytest

from benchmarks import pages, report, results
from benchmarks.pages import SECTIONS


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time fastmeta beside its peers. As each section ends, it is kept in "
        ".benchmarks/ and written to docs/performance.md and docs/tuning.md.",
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="small sizes; writes no page")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--saved", action="store_true", help="run nothing; use the kept results")
    choice.add_argument(
        "-k",
        metavar="EXPRESSION",
        help="only the matching cases, as in pytest; they replace theirs in a kept section",
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}")
    return options


def publish(section: str, measured: dict[str, Any], options: argparse.Namespace) -> None:
    print("", *filter(None, report.texts(section, measured["cases"])), "", sep="\n\n", flush=True)
    if options.k:
        whole = results.load(section, options.quick)
        if not whole or whole["machine"] != measured["machine"]:
            return
        measured = whole | {"cases": whole["cases"] | measured["cases"]}
    results.save(section, options.quick, measured)
    if not options.quick:
        pages.update(section, measured)


def main(arguments: list[str] | None = None) -> int:
    options, problems, is_empty = parse(arguments), [], True
    for section in options.sections or SECTIONS:
        if options.saved:
            status, measured = 0, results.load(section, options.quick)
        else:
            status, measured = results.measure(section, options.quick, options.k)
        if measured:
            publish(section, measured, options)
        is_empty &= status == pytest.ExitCode.NO_TESTS_COLLECTED if options.k else not measured
        if measured and (failed := [name for name, case in measured["cases"].items() if not case]):
            problems.append(f"{section}: {', '.join(failed)} failed. Its other cases count.")
        elif status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            problems.append(f"{section}: pytest ended with status {status}.")
    if is_empty and (options.k or options.saved):
        problems.append(f"No case matches {options.k!r}." if options.k else "No results are kept.")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    raise SystemExit(main())
