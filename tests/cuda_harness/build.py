"""Builds the emulator and kernels with g++, into a cache that processes share."""

import hashlib
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from fastmeta.config import cache_directory

_HERE = Path(__file__).parent
_CACHE = cache_directory() / "emulator"
_COMMON = ["-std=c++17", "-fPIC", "-fno-gnu-unique", "-ffp-contract=off", "-U_FORTIFY_SOURCE"]
_WARNINGS = ["-Werror=return-type", "-Werror=uninitialized"]
_RACE_HOOKS = ["-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"]
_SANITIZERS = [
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "--param=asan-use-after-return=0",
]
_DYNAMIC_SHARED = re.compile(r"extern __shared__ (?:__align__\(\d+\) )?(\w+) (\w+)\[\];")
_STATIC_SHARED = re.compile(r"__shared__ (__align__\(\d+\) )?([\w<> ]+?) (\w+)((?:\[[^]]+\])*);")


def sanitizing():
    """Whether this process was started by ``python -m tests.cuda_harness.sanitize``."""
    return "libasan" in os.environ.get("LD_PRELOAD", "")


def run_tool(*command, text=None):
    environment = {**os.environ, "LD_PRELOAD": ""}
    done = subprocess.run(command, input=text, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[:6000]}")
    return done.stdout


@cache
def runtime_library():
    source = "".join(f'#include "{name}"\n' for name in ("scheduler.cpp", "memory.cpp"))
    return _library(source, ["-O2", "-fno-semantic-interposition"], ["-ldl"])


def kernel_library(code, names):
    """A library with ``entry_N`` and ``signature_N`` for the Nth of the names."""
    exports = "".join(
        f'extern "C" void entry_{index}(void** given) {{ emulator::call({name}, given); }}\n'
        f'extern "C" const char* signature_{index}() {{ return emulator::signature({name}); }}\n'
        for index, name in enumerate(names)
    )
    source = f'#include "device.h"\n{_with_emulated_shared_memory(code)}\n{exports}'
    checks, linked = (_SANITIZERS, _SANITIZERS) if sanitizing() else (_RACE_HOOKS, [])
    return _library(
        source, ["-O1", "-g1", "-gdwarf-4", *_WARNINGS, *checks], [runtime_library(), *linked]
    )


def _with_emulated_shared_memory(code):
    """Shared arrays become references to memory that is guarded, and garbage in each block."""
    code = _DYNAMIC_SHARED.sub(r"\1* \2 = (\1*)emulator::dynamic_shared();", code)
    code = _STATIC_SHARED.sub(
        r"typedef \2 \3_type\4; static char \3_key; \3_type& \3 = "
        r"*(\3_type*)emulator::static_shared(&\3_key, sizeof(\3_type), alignof(\2));",
        code,
    )
    return "#define __shared__ declare_one_shared_variable_in_a_statement\n" + code


@cache
def _own_sources():
    files = sorted([*_HERE.glob("*.h"), *_HERE.glob("*.cpp")])
    return [run_tool("g++", "--version"), *(file.read_text() for file in files)]


def _library(source, compile_flags, link_flags):
    key = repr((source, _COMMON, compile_flags, link_flags, _own_sources()))
    path = _CACHE / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.so"
    if not path.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as folder:
            unlinked, linked = Path(folder, "code.o"), Path(folder, "code.so")
            flags = [*_COMMON, *compile_flags, f"-I{_HERE}"]
            run_tool("g++", *flags, "-c", "-xc++", "-", "-o", unlinked, text=source)
            run_tool("g++", "-shared", "-Wl,-Bsymbolic", unlinked, *link_flags, "-o", linked)
            linked.replace(path)
    return path
