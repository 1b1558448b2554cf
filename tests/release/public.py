"""``python -m tests.release.public``: writes what users may rely on into this version's folder."""

import dataclasses
import inspect
import json
import tempfile
from importlib import import_module
from pathlib import Path

import typer

import fastmeta as fm
from fastmeta.cli import app
from fastmeta.data.files.options import ReadOptions
from tests.release.calls import table
from tests.release.store import CURRENT, fitted, inputs

# Users get these from a call, and never construct them.
RESULTS = {"BoxCount", "Dataset", "KnowledgeBase", "Profile", "Recommendation"}
STREAM = "schema", "num_rows", "column_names", "batches"


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def is_public(name):
    return name[0] != "_" or name == "__call__"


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
    for name in sorted({name for members in ours for name in members if is_public(name)}):
        if not name.endswith("_request") and name not in [field.name for field in fields]:
            member = getattr(value, name)
            yield f"{title}.{name}" + (
                signature(member) if inspect.isroutine(member) and callable(member) else ""
            )


def results():
    """The fields of what calls return, and the attributes that ``fit`` sets."""
    X, y = table(40, 4)
    advice, heard = fm.recommend(X, y), []
    fm.selection.GeneticSelector(n_generations=0, callback=heard.append).fit(X, y)
    known = fm.metalearning.KnowledgeBase.load()
    judged = fm.metalearning.evaluate(dataclasses.replace(known, records=known.records[:3]))
    record, score = known.records[0], judged.scores["recommended"]
    returned = [fm.ops.correlated_pairs(X, 0.5), fm.list_measures()[0], heard[0], judged, score]
    returned += [score.regret, record, record.results["all"][0], known.protocol]
    returned += [advice.estimates["all"], advice.similar[0], advice.drivers[0]]
    for value in returned:
        yield " ".join([f"{type(value).__name__}:", *(getattr(value, "_fields", 0) or vars(value))])
    models = {type(model).__name__: model for _, model in fitted(inputs())}
    for name, model in sorted(models.items()):
        options = model.get_params() if hasattr(model, "get_params") else ()
        own = sorted(key for key in vars(model) if key[0] != "_" and key not in options)
        yield " ".join([f"fitted {name}:", *own])
    profile = fm.characterize(X, y)
    yield " ".join(["Profile.attributes:", *profile.attributes.column_names])
    yield " ".join(["Profile.settings:", *profile.settings])
    yield " ".join(["Recommendation.to_json:", *json.loads(advice.to_json())])
    yield " ".join(["read:", *ReadOptions.__annotations__])
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "one.csv").write_text("a,b\n1,2\n")
        stream = fm.read(path, stream=True)
        yield " ".join(["stream:", *(name for name in STREAM if hasattr(stream, name))])


def surface():
    for package in "", *fm._SUBPACKAGES:
        module = import_module(f"fastmeta.{package}".rstrip("."))
        for name in sorted(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    yield from results()
    yield "core: " + " ".join(info.name for info in fm.list_measures("core"))
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        flags = (flag for option in command.params for flag in option.opts + option.secondary_opts)
        yield " ".join(["$ fastmeta", name, *flags])


if __name__ == "__main__":
    CURRENT.mkdir(parents=True, exist_ok=True)
    (CURRENT / "public.txt").write_text("".join(f"{line}\n" for line in surface()))
