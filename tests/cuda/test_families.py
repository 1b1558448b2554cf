"""What holds for every kernel family. A new one is found without being listed here."""

import inspect
from importlib.util import find_spec
from itertools import chain

import pytest

from fastmeta.backends.checks import compare, families
from fastmeta.backends.cuda import source
from fastmeta.backends.protocol import implementation
from tests.backend_fixture import BACKENDS, machine
from tests.cuda_harness import nvrtc, require
from tests.cuda_harness.build import sanitizing

FAMILIES = families()
MODULES = nvrtc.modules()


def kernels_of(family):
    return {name: member for name, member in vars(FAMILIES[family]).items() if name[0] != "_"}


def parameters(function):
    signature = inspect.signature(getattr(function, "py_func", function))
    return [(p.name, p.kind, p.default) for p in signature.parameters.values() if p.name != "self"]


@pytest.mark.parametrize("package", ["cpu", "cuda"])
@pytest.mark.parametrize("family", FAMILIES)
def test_signatures_follow_the_protocol(family, package):
    module = implementation(f"fastmeta.backends.{package}", FAMILIES[family])
    for name, declared in kernels_of(family).items():
        assert parameters(getattr(module, name)) == parameters(declared), name


def machines_for(family):
    """Taking dynamic shared memory away changes nothing for a family that uses none."""
    module = implementation("fastmeta.backends.cuda", FAMILIES[family])
    names = ["cuda-emulated", "cuda-emulated-reversed"]
    names += ["cuda-emulated-global"] * ("shared=" in inspect.getsource(module))
    return [(family, name) for name in names + ["cuda"] * ("cuda" in BACKENDS)]


@pytest.mark.parametrize(("family", "gpu"), [*chain(*map(machines_for, FAMILIES))])
def test_cuda_agrees_with_the_cpu_in_every_kernel(family, gpu):
    with machine(gpu) as card:
        outcomes = list(compare(family))
        if card and family in MODULES:
            launched = {name.partition("<")[0] for name in card.launches}
            assert set(MODULES[family].signatures) <= launched
    assert [outcome for outcome in outcomes if outcome.problem] == []
    assert {outcome.label.partition(",")[0] for outcome in outcomes} == set(kernels_of(family))


def test_every_source_is_a_module():
    sources = source.FOLDER.iterdir()
    assert {file.name[:-3] for file in sources if file.name.endswith(".cu")} == set(MODULES)


@pytest.mark.skipif(sanitizing(), reason="NVRTC is not sanitized")
@pytest.mark.parametrize("architecture", nvrtc.ARCHITECTURES)
@pytest.mark.parametrize("module", MODULES)
def test_compiles_without_spills_or_local_arrays(module, architecture):
    require(find_spec("cupy") and nvrtc.is_installed(), "cupy-cuda13x and nvidia-cuda-nvrtc")
    resources = nvrtc.resources(MODULES[module], architecture)
    assert resources
    assert {name: used for name, used in resources.items() if used["spills"] + used["stack"]} == {}


@pytest.mark.parametrize("header", sorted(source.FOLDER.glob("*.cuh")), ids=lambda path: path.name)
def test_a_header_may_be_included_twice(header):
    """Our loader pastes each once, but nvcc does not."""
    guard = f"FASTMETA_{header.stem.upper()}_CUH"
    lines = [line for line in header.read_text().splitlines() if not line.startswith("//")]
    assert [*lines[:2], lines[-1]] == [f"#ifndef {guard}", f"#define {guard}", "#endif"]
