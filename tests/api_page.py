"""``python -m tests.api_page`` writes docs/api.md from the signatures and docstrings."""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import fastmeta as fm

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MARK = "<!-- The rest is generated: python -m tests.api_page -->\n"
PACKAGES = (
    *("", "selection", "preprocessing", "explain", "decomposition", "ops", "metalearning"),
    *("compat", "plot"),
)
# Users get these from a call, and never construct them.
RESULTS = {"BoxCount", "Dataset", "KnowledgeBase", "Profile", "Recommendation"}
# The page's introduction says these once for all transformers.
USUAL = {"fit", "fit_transform", "transform", "get_feature_names_out"}
SKLEARN_METHODS = {"partial_fit", "inverse_transform", "score", "score_samples"}


def summary(value):
    """The first paragraph. Never an inherited one, which would vary with scikit-learn."""
    paragraph = inspect.cleandoc(value.__doc__ or "").partition("\n\n")[0]
    return " ".join(paragraph.replace("``", "`").split())


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "refused")]
    text = re.sub(r"<class '(\w+)'>", r"\1", str(inspect.Signature(bare)))
    return f"`{name}{text}`".replace("'", '"')


def methods(kind):
    """The public methods and properties that fastmeta itself defines."""
    bases = [base for base in reversed(kind.__mro__) if base.__module__.startswith("fastmeta")]
    members = {name: member for base in bases for name, member in vars(base).items()}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {
        name: getattr(kind, name)
        for name in sorted(members.keys() - {field.name for field in fields})
        if (name[0] != "_" or name == "__call__") and not name.endswith("_request")
    }


def attributes(kind):
    """The names in the docstring's section Attributes, and a dataclass's fields."""
    section = inspect.cleandoc(kind.__doc__ or "").partition("Attributes\n----------\n")[2]
    heads = re.findall(r"^(\w+(?:, \w+)*)(?: :|$)", section.partition("\n\n")[0], re.MULTILINE)
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = [name for head in heads for name in head.split(", ")] + [f.name for f in fields]
    return [name for name in names if name[0] != "_"]


def details(kind):
    members = methods(kind)
    routines = {
        name: one for name, one in members.items() if inspect.isroutine(one) and callable(one)
    }
    if hasattr(kind, "fit_transform"):
        fit = call("fit", routines["fit"])
        extras = [fit] * (fit != "`fit(X, y=None)`")
        extras += [f"`{name}`" for name in routines if name in SKLEARN_METHODS]
        if extras:
            yield f"Methods: {', '.join(extras)}."
        routines = {n: one for n, one in routines.items() if n not in USUAL | SKLEARN_METHODS}
    properties = [name for name, one in members.items() if not callable(one)]
    if names := dict.fromkeys(attributes(kind) + properties):
        yield f"Attributes: {', '.join(f'`{name}`' for name in names)}."
    for name, method in routines.items():
        yield ": ".join(filter(None, [call(name, method), summary(method)]))


def entry(name, value):
    is_class = inspect.isclass(value)
    is_error = is_class and issubclass(value, BaseException)
    lines = [f"### {name}", ""]
    if not is_error and name not in RESULTS:
        lines += [call(name, value), ""]
    lines.append(summary(value) + (f" A `{value.__base__.__name__}`." if is_error else ""))
    if is_class and not is_error and (more := [f"- {line}" for line in details(value)]):
        lines += ["", *more]
    return "\n".join(lines)


def public():
    """Each function and class once, under the first package that has it."""
    assert set(PACKAGES) == {"", *fm._SUBPACKAGES}
    seen = []
    for package in PACKAGES:
        module = import_module(f"fastmeta.{package}".rstrip("."))
        values = {name: getattr(module, name) for name in module.__all__}
        names = [name for name, one in values.items() if callable(one) and one not in seen]
        names.sort(key=lambda name: (name.endswith(("Error", "Warning")), name[0].isupper(), name))
        seen += values.values()
        yield module.__name__, {name: values[name] for name in names}


def page():
    index, parts = [], []
    for package, values in public():
        index.append(f"- [{package}](#{package.replace('.', '')})")
        parts += [f"## {package}", *(entry(name, value) for name, value in values.items())]
    introduction = PAGE.read_text("utf-8").partition(MARK)[0]
    return "\n\n".join([introduction + MARK.strip(), "\n".join(index), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
