"""Runs the manual's ``fastmeta`` commands, on small tables made under the names that they use."""

import re
import shlex
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastmeta.cli import main

# These need a cluster or a GPU, or compile every kernel. Each has tests of its own.
NOT_RUN = {"--scheduler", "--check", "warmup"}
N_ROWS = 80


def commands(text):
    """The arguments of each command, without its [optional] parts, and with two files for a *."""
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    lines = re.findall(r"^fastmeta (.*)", blocks.replace("\\\n", ""), re.MULTILINE)
    lines = [re.sub(r"\*(\.\w+)", r"one\1 two\1", line) for line in lines]
    found = [shlex.split(re.sub(r"\[.*?\]", "", line), comments=True) for line in lines]
    return [words for words in found if not NOT_RUN.intersection(words)]


def values_of(flags, page_commands):
    pairs = (pair for words in page_commands for pair in pairwise(words))
    return list(dict.fromkeys(value for flag, value in pairs if flag in flags))


def table_for(path, page_commands):
    """Four features, and every column that a command of the page names. The targets come last."""
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 4)).round(3), columns=[*"abcd"])
    for name in values_of({"--ignore", "--keep", "--groups", "--sample-weight"}, page_commands):
        table[name] = rng.integers(1, 9, N_ROWS)
    for name in values_of({"--by", "--categorical", "--require"}, page_commands):
        table[name] = rng.integers(2, size=N_ROWS)
    for name in [*values_of({"--target"}, page_commands), "class"]:
        response = table["a"] + rng.normal(size=N_ROWS)
        table[name] = response if name == "price" else (response > 0).astype(int)
    return table


def write_table(path, page_commands):
    table = table_for(path, page_commands)
    if path.suffix == ".parquet":
        table.to_parquet(path)
        return
    if path.suffix == ".arff":
        attributes = "".join(f"@attribute {name} numeric\n" for name in table)
        path.write_text(f"@relation r\n{attributes}@data\n")
    table.to_csv(path, mode="a", header=path.suffix != ".arff", index=False)


def make_inputs(words, page_commands):
    for before, name in pairwise(words):
        if not re.search(r"\.(csv|arff|parquet)$", name) or Path(name).exists():
            continue
        if before in ("learn", "--manifest"):
            files = [f"set_{k}.csv" for k in range(3)]
            pd.DataFrame({"file": files, "target": "class"}).to_csv(name, index=False)
            for file in files:
                write_table(Path(file), [])
        elif before != "--output":
            write_table(Path(name), page_commands)


def run_commands(text):
    page_commands = commands(text)
    for words in page_commands:
        if {"--plot", "--report", "--scree"}.intersection(words):
            pytest.importorskip("matplotlib")
        make_inputs(words, page_commands)
        assert main(words) == 0, shlex.join(["fastmeta", *words])
        for name in values_of({"--output", "--plot", "--report", "--save"}, [words]):
            assert name == "-" or Path(name).stat().st_size
