"""Reads the CUDA sources, and the signatures of the kernels in them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

DTYPES: dict[str, np.dtype[Any]] = {
    "float": np.dtype("float32"),
    "double": np.dtype("float64"),
    "bool": np.dtype("bool"),
    "int": np.dtype("int32"),
    **{
        f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)
    },
}
"""The types that a kernel's parameters may have. common.cuh defines i8 to u64."""

_INSTALLED, _CHECKED_OUT = (Path(__file__).parents[up] / "kernels" for up in (2, 3))
FOLDER = _INSTALLED if (_INSTALLED / "common.cuh").is_file() else _CHECKED_OUT
"""A wheel has the sources inside the package; a checkout or an editable install, beside it."""

_INCLUDE = re.compile(r'^#include "(\w+\.cuh)"$')
_KERNEL = re.compile(
    r"(?:template\s*<([^>]*)>\s*)?__global__\s+void\s+"
    r"(?:__launch_bounds__\([^)]*\)\s*)?(\w+)\s*\(([^)]*)\)"
)


class Parameter(NamedTuple):
    name: str
    type: str
    """A key of DTYPES, or the name of a template parameter."""
    is_array: bool


class Signature(NamedTuple):
    template: dict[str, str]
    """The kind of each template parameter: "typename", "bool" or "int"."""
    parameters: list[Parameter]


def read_source(file: str, included: set[str] | None = None) -> str:
    """A file of kernels/ with its headers pasted in, so that CuPy's cache sees edits to them."""
    included = set() if included is None else included
    lines = [f'#line 1 "{file}"']
    text = (FOLDER / file).read_text(encoding="utf-8")
    for number, line in enumerate(text.splitlines(), 1):
        if found := _INCLUDE.match(line):
            if found[1] not in included:
                included.add(found[1])
                lines.append(read_source(found[1], included))
            line = f'#line {number + 1} "{file}"'
        lines.append(line)
    return "\n".join(lines) + "\n"


def parse_signatures(code: str) -> dict[str, Signature]:
    code = re.sub(r"//.*", "", code)
    signatures = {}
    for template, kernel, parameters in _KERNEL.findall(code):
        kinds = {name: kind for kind, name in re.findall(r"(\w+)\s+(\w+)", template)}
        parsed = [_parameter(kernel, text, kinds) for text in parameters.split(",")]
        signatures[kernel] = Signature(kinds, parsed)
    if len(signatures) != code.count("__global__"):
        raise ValueError("Declare each kernel once, as `__global__ void name(...)`.")
    return signatures


def _parameter(kernel: str, text: str, template: dict[str, str]) -> Parameter:
    words = [word for word in re.findall(r"\w+", text) if word not in ("const", "__restrict__")]
    if len(words) != 2 or words[0] not in (*DTYPES, *template):
        raise ValueError(f"{kernel}: {text.strip()!r} must have one of the types {list(DTYPES)}.")
    return Parameter(words[1], words[0], "*" in text)
