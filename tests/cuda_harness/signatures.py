"""Checks a call against the signature that the real CuPy has for it."""

import ast
import inspect
import re
from functools import cache

import cupy


@cache
def check_call(real, n_positional, keywords):
    """Raise TypeError unless ``real`` takes that many positional arguments and those keywords."""
    name = getattr(real, "__name__", real)
    if isinstance(real, cupy.ufunc):
        if unknown := set(keywords) - {"out", "dtype", "casting"}:
            raise TypeError(f"cupy.{name} takes no {sorted(unknown)}")
    elif signature := _signature(real):
        try:
            signature.bind(*range(n_positional), **dict.fromkeys(keywords))
        except TypeError as error:
            raise TypeError(f"CuPy's {name}: {error}") from None


def function_like(name, parameters):
    """An empty function with the parameters of an ``ast.arguments``."""
    parameters.defaults = [ast.Constant(None) for _ in parameters.defaults]
    parameters.kw_defaults = [default and ast.Constant(None) for default in parameters.kw_defaults]
    for parameter in ast.walk(parameters):
        parameter.annotation = None
    function = eval(f"lambda {ast.unparse(parameters)}: None")
    function.__name__ = name
    return function


def _signature(real):
    try:
        return inspect.signature(real)
    except (TypeError, ValueError):
        pass
    # Cython writes the signature, with C types, on the first line of the docstring.
    if not (found := re.match(r"[\w.]+\((.*)\)", (real.__doc__ or "").partition(" -> ")[0])):
        return None
    untyped = re.sub(r"(^|, )\w+ (?=\w)", r"\1", found[1])
    parameters = ast.parse(f"def f({untyped}): pass").body[0].args
    return inspect.signature(function_like(real.__name__, parameters))
