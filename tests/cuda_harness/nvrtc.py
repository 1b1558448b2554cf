"""Compiles kernels for real GPUs, which NVRTC can do with no GPU and no driver."""

import pkgutil
import re
from importlib import import_module
from typing import NamedTuple

from fastmeta.backends import cuda
from fastmeta.backends.cuda.launch import OPTIONS, Module

ARCHITECTURES = ("sm_75", "sm_90", "sm_120")
# What CuPy adds to the options of a RawModule.
_CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")
_USAGE = re.compile(
    r"entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores, "
    r"(\d+) bytes spill loads.*?Used (\d+) registers",
    re.DOTALL,
)


def modules():
    """Every Module that the CUDA back end holds, by name."""
    files = pkgutil.walk_packages(cuda.__path__, f"{cuda.__name__}.")
    members = [member for file in files for member in vars(import_module(file.name)).values()]
    return {member.name: member for member in members if isinstance(member, Module)}


def is_installed():
    from cupy.cuda import nvrtc

    try:
        return nvrtc.getVersion() >= (12, 8)  # The first to know sm_120.
    except (ImportError, RuntimeError):
        return False


class Binary(NamedTuple):
    cubin: bytes
    log: str
    symbols: dict[str, str]
    """For each instantiation, its name in the binary."""


def compiled(module, architecture):
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(module.code, f"{module.name}.cu", [], [])
    try:
        for name in module.instantiations:
            nvrtc.addNameExpression(program, name)
        options = [*OPTIONS, *_CUPY_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v"]
        try:
            nvrtc.compileProgram(program, options)
        except nvrtc.NVRTCError:
            raise AssertionError(nvrtc.getProgramLog(program)) from None
        symbols = {name: nvrtc.getLoweredName(program, name) for name in module.instantiations}
        cubin = nvrtc.getCUBIN(program) + b"\0"  # CuPy drops its last byte, as if it were text.
        return Binary(cubin, nvrtc.getProgramLog(program), symbols)
    finally:
        nvrtc.destroyProgram(program)


def usage(binary):
    """For each instantiation, its registers and its bytes of stack and of spills."""
    by_symbol = {
        symbol: {"registers": int(used), "stack": int(stack), "spills": int(out) + int(back)}
        for symbol, stack, out, back, used in _USAGE.findall(binary.log)
    }
    return {name: by_symbol[symbol] for name, symbol in binary.symbols.items()}


def resources(module, architecture):
    return usage(compiled(module, architecture))


if __name__ == "__main__":
    import sys

    for chosen in sys.argv[1:] or modules():
        for target in ARCHITECTURES:
            for kernel, used in resources(modules()[chosen], target).items():
                print(f"{target:7}{kernel:45}{used}")
