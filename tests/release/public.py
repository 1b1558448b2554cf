"""``python -m tests.release.public > tests/release/public.txt``: what users may rely on."""

import dataclasses
import inspect
from importlib import import_module

import typer

import fastmeta as fm
from fastmeta.cli import app

# Users get these from a call, and never construct them.
RESULTS = {"BoxCount", "Dataset", "KnowledgeBase", "Profile", "Recommendation"}


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def describe(title, value):
    if not inspect.isclass(value):
        yield title + (signature(value) if callable(value) else "")
        return
    if issubclass(value, BaseException):
        yield f"{title}: {value.__base__.__name__}"
        return
    yield title + ("" if value.__name__ in RESULTS else signature(value))
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    yield from (f"{title}.{field.name}" for field in fields if field.name[0] != "_")
    ours = (vars(base) for base in value.__mro__ if base.__module__.startswith("fastmeta"))
    for name in sorted({name for members in ours for name in members if name[0] != "_"}):
        if not name.endswith("_request") and name not in [field.name for field in fields]:
            member = getattr(value, name)
            yield f"{title}.{name}" + (
                signature(member) if inspect.isroutine(member) and callable(member) else ""
            )


def surface():
    for package in "", *fm._SUBPACKAGES:
        module = import_module(f"fastmeta.{package}".rstrip("."))
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    yield "core: " + " ".join(info.name for info in fm.list_measures("core"))
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        flags = (flag for option in command.params for flag in option.opts + option.secondary_opts)
        yield " ".join(["$ fastmeta", name, *flags])


if __name__ == "__main__":
    print(*surface(), sep="\n")
