"""Counts a kernel's sm_90 instructions, which needs no GPU: only NVRTC, and nvdisasm from the CUDA
toolkit or ``pip install nvidia-cuda-nvdisasm``.

It lists the kernel's loops. Told how often each runs, it also counts what one thread executes on
the shortest route that takes those loops and meets the most instructions named by ``--through``.

    python -m benchmarks.machine_code gram "fill_fused<float, true>"
"""

import argparse
import math
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from fastmeta.backends.cuda import source
from tests.cuda_harness import nvrtc

_LINE = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(@!?U?P\w+ )?\s*([\w.]+)([^;]*);|^(\.L_\w+):", re.M)


class Instruction(NamedTuple):
    opcode: str
    is_conditional: bool
    target: int | None
    """Where a branch goes, as a position in the kernel."""


def find_nvdisasm():
    in_wheels = (path for folder in sys.path for path in Path(folder).glob("nvidia/*/bin/nvdisasm"))
    if not (found := shutil.which("nvdisasm") or next(in_wheels, None)):
        sys.exit("nvdisasm is missing. Run: pip install nvidia-cuda-nvdisasm")
    return found


def disassemble(binary, instantiation):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(binary.cubin)
        text = subprocess.check_output([find_nvdisasm(), "--print-code", file.name], text=True)
    return text.split(f"\n.text.{binary.symbols[instantiation]}:")[1].split("\n//-----")[0]


def parse(listing):
    lines, labels = [], {}
    for guard, opcode, operands, label in _LINE.findall(listing):
        if label:
            labels[label] = len(lines)
        else:
            lines.append((guard, opcode, operands))
    code = []
    for guard, opcode, operands in lines:
        jump = re.search(r"\.L_\w+", operands) if opcode.startswith("BRA") else None
        is_conditional = bool(guard or (jump and "," in operands))
        code.append(Instruction(opcode, is_conditional, labels[jump[0]] if jump else None))
    return code


def loops_of(code):
    """The positions from each target of a conditional backward branch to the last such branch."""
    branches = [(at, one.target) for at, one in enumerate(code) if one.is_conditional]
    ends = {target: at for at, target in branches if target in range(at)}
    return [range(start, ends[start] + 1) for start in sorted(ends)]


def route(code, trips, through):
    """How often each position is executed. A loop of no trips, and any call, is avoided."""
    loops = list(zip(loops_of(code), chain(trips, repeat(0)), strict=False))
    times = [math.prod(n for loop, n in loops if at in loop) for at in range(len(code))]
    heads = {loop.start for loop, _ in loops}
    best = {}  # From each position to an exit: (instructions met, -instructions, the next position)
    for at in reversed(range(len(code))):
        opcode, is_conditional, target = code[at]
        ways = [(0, 0, None)] if opcode == "EXIT" else []
        goes_back = target is not None and target <= at
        goes_on = is_conditional or (target is None and opcode not in ("EXIT", "RET"))
        for after in (None if goes_back else target), (at + 1 if goes_on else None):
            if after in best:
                ways.append((*best[after][:2], after))
        if ways and times[at] and not opcode.startswith(("CALL", "RET")):
            met, length, after = max(ways, key=lambda way: way[:2])
            met += times[at] * (at in heads or opcode.startswith(through))
            best[at] = met, length - times[at], after
    if 0 not in best:
        sys.exit("No route through the kernel avoids its calls and the loops of no trips.")
    at, executed = 0, {}
    while at is not None:
        executed[at], at = times[at], best[at][2]
    return executed


def mix(code, executed):
    counts = Counter()
    for at, times in executed.items():
        name, *variant = code[at].opcode.split(".")
        counts[name + ".128" * ("128" in variant)] += times
    return ", ".join(f"{count} {name}" for name, count in counts.most_common(12))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n\n")[0])
    parser.add_argument("module", help="a file of kernels/, without .cu")
    parser.add_argument("kernel", help='with its template values, as in "finish<float, true>"')
    parser.add_argument("--sources", type=Path, help="another version's kernels/, to compare with")
    parser.add_argument("--trips", type=int, nargs="+", help="of the first loops; the rest get 0")
    parser.add_argument("--through", nargs="+", default=["STG"], metavar="OPCODE")
    parser.add_argument("--results", type=int, default=1, help="that a thread gives on its route")
    parser.add_argument("--listing", action="store_true", help="print the machine code too")
    options = parser.parse_args()
    source.FOLDER = options.sources or source.FOLDER
    binary = nvrtc.compiled(nvrtc.modules()[options.module], "sm_90")
    if options.kernel not in binary.symbols:
        parser.error(f"choose a kernel from: {'; '.join(binary.symbols)}")
    code = parse(listing := disassemble(binary, options.kernel))
    print(listing if options.listing else "", end="")
    print(f"{options.kernel}: {len(code)} instructions, {nvrtc.usage(binary)[options.kernel]}")
    for loop in (loops := loops_of(code)):
        depth = sum(loop.start in other for other in loops)
        print(f"{'  ' * depth}a loop of {len(loop)}: {mix(code, dict.fromkeys(loop, 1))}")
    if options.trips:
        executed = route(code, options.trips, tuple(options.through))
        total = sum(executed.values())
        print(f"A thread executes {total}, {total / options.results:.1f} for each result:")
        print(f"  {mix(code, executed)}")


if __name__ == "__main__":
    main()
