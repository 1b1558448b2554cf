"""What one call costs in CuPy 14.2, as read from its source. It is a model: a composite function
that is not listed here is charged one launch and one kernel."""

from typing import NamedTuple

import numpy as np


class Cost(NamedTuple):
    launches: int = 0
    waits: int = 0
    variants: tuple[tuple[str, str], ...] = ()
    """Compiled kernels, as ("add(float64, scalar) -> float64", the layouts of its arrays)."""
    terms_per_result: int = 0
    """Of a reduction along an axis. CuPy shares out its results, so many terms mean few blocks."""


_FREE = {"empty", "empty_like", "upload", "set"}
_MEMSETS = {"zeros", "zeros_like"}
_FILLS = {"ones", "ones_like", "full", "full_like", "fill"}
_COPIES = {"copy", "astype", "array", "asarray", "ascontiguousarray", "asfortranarray", "copyto"}
_COPIES |= {"reshape", "ravel", "flatten", "setitem", "tile", "from_dlpack"}
_REDUCTIONS = {"sum", "mean", "var", "std", "min", "max", "any", "all", "count_nonzero"}
_JOINS = {"concatenate", "stack", "hstack", "vstack", "column_stack", "append"}
# Thrust, cuBLAS and cuSOLVER come compiled: (launches, waits).
_LIBRARIES = {
    **dict.fromkeys(("sort", "argsort", "lexsort"), (1, 1)),
    **dict.fromkeys(("matmul", "dot", "tensordot", "solve_triangular"), (1, 0)),
    **dict.fromkeys(("cholesky", "solve", "inv", "qr"), (2, 0)),
    **dict.fromkeys(("eigh", "eigvalsh", "svd"), (2, 1)),
}
# Functions made of several kernels. The wait is for a size, or for a check of the input.
_COMPOSITES = {
    "bincount": (5, 2),
    "unique": (5, 2),
    **dict.fromkeys(("nonzero", "flatnonzero", "argwhere", "mask"), (3, 1)),
    **dict.fromkeys(("var", "nanmean"), (2, 0)),
    **dict.fromkeys(("std", "nanvar", "nanstd", "norm"), (3, 0)),
    **dict.fromkeys(("nanmin", "nanmax"), (3, 1)),
}
_UFUNCS = {
    **{"sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide"},
    **{"mod": "remainder", "pow": "power", "neg": "negative", "abs": "absolute"},
    **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
    **{"lshift": "left_shift", "rshift": "right_shift", "eq": "equal", "ne": "not_equal"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
}


def cost_of(operation, arguments, result):
    """``arguments`` and ``result`` are in their NumPy form."""
    operation = _UFUNCS.get(operation, operation)
    arrays, outputs = _arrays(arguments), _arrays([result])
    if operation.startswith("launch "):  # A module is compiled whole.
        return Cost(1, 0, ((arguments[0], ""),))
    if operation == "synchronize":
        return Cost(waits=1)
    if operation == "get":
        return Cost(0, 1) if arrays[0].flags.forc else Cost(1, 1, _kernel("copy", arrays, arrays))
    if operation in ("getitem", "setitem"):
        return _indexing(operation, *arguments, result=result)
    if operation in _FREE or not any(output.size for output in outputs or arrays):
        return Cost()
    if operation in _MEMSETS:
        return Cost(1)
    if operation in _FILLS:
        return Cost(1, 0, _kernel("fill", [], outputs or arrays))
    if operation in _LIBRARIES:
        return Cost(*_LIBRARIES[operation])
    if _is_view(operation, arrays, outputs):
        return Cost()
    if operation in _JOINS:
        return _total(_copy(part, outputs[0], whole=False) for part in arrays)
    if operation in _COPIES:
        return _copy(arrays[-1], (outputs or arrays)[0])
    if operation == "where" and len(arguments) == 1:
        operation = "nonzero"
    return _computing(operation, arguments, outputs)


def _computing(operation, arguments, outputs):
    launches, waits = _COMPOSITES.get(operation, (1, 0))
    ((name, layout),) = _kernel(operation, arguments, outputs)
    steps = [f"{name}, step {step + 1}" for step in range(launches)] if launches > 1 else [name]
    along_axis = operation in _REDUCTIONS and outputs[0].ndim
    terms = _arrays(arguments)[0].size // outputs[0].size if along_axis else 0
    return Cost(launches, waits, tuple((step, layout) for step in steps), terms)


def _indexing(operation, array, key, *value, result):
    indices = _arrays([key]) or [np.asarray(k) for k in _flat([key], tuple) if isinstance(k, list)]
    if any(index.dtype == bool for index in indices):
        return _computing("mask", [array], [array])
    if indices:
        name = "take" if operation == "getitem" else "scatter"
        cost = Cost(1, 0, _kernel(name, [array, indices[0]], _arrays([result]) or [array]))
        # Several index arrays are first folded into one.
        extra = Cost(1, 0, _kernel("flat_index", indices[:1], indices[:1]))
        return _total([cost, *[extra] * (len(indices) if len(indices) > 1 else 0)])
    if operation == "getitem":
        return Cost()
    target = array[(*key, ...) if isinstance(key, tuple) and ... not in key else key]
    target = np.asarray(target)
    if not target.size:
        return Cost()
    if isinstance(value[0], np.ndarray):
        # After ``a[key] += b``, Python stores the view in itself, and CuPy sees that.
        same = value[0].__array_interface__ == target.__array_interface__
        return Cost() if same else _copy(value[0], target)
    is_memset = value[0] == 0 and target.flags.c_contiguous
    return Cost(1) if is_memset else Cost(1, 0, _kernel("fill", [], [target]))


def _copy(source, target, whole=True):
    alike = source.dtype == target.dtype and source.flags.forc
    if whole and alike and (source.shape, source.strides) == (target.shape, target.strides):
        return Cost(1)
    if not whole and alike and target.ndim == 1:
        return Cost(1)
    return Cost(1, 0, _kernel("copy", [source], [target]))


def _is_view(operation, arrays, outputs):
    if isinstance(getattr(np, operation, None), np.ufunc) or operation == "clip":
        return False
    return bool(outputs) and all(
        any(np.may_share_memory(output, array) for array in arrays) for output in outputs
    )


def _kernel(operation, arguments, outputs):
    is_ufunc = isinstance(getattr(np, operation, None), np.ufunc) or operation == "where"
    inputs = list(arguments) if is_ufunc else _arrays(arguments)
    if is_ufunc and operation != "where":
        inputs = inputs[: getattr(np, operation).nin]
    types = [str(value.dtype) if isinstance(value, np.ndarray) else "scalar" for value in inputs]
    name = f"{operation}({', '.join(types)}) -> {', '.join(str(o.dtype) for o in outputs)}"
    return ((name, _layout([*_arrays(inputs), *outputs])),)


def _layout(arrays):
    """Contiguous arrays of one shape are taken flat; otherwise each one's axes and order count."""
    if all(array.flags.c_contiguous and array.shape == arrays[0].shape for array in arrays):
        return "flat"
    return " ".join(f"{array.ndim}{'C' if array.flags.c_contiguous else 'S'}" for array in arrays)


def _total(costs):
    launches, waits, variants, _ = zip(*costs, strict=True)
    return Cost(sum(launches), sum(waits), sum(variants, ()))


def _flat(values, kinds=(list, tuple)):
    for value in values:
        yield from _flat(value, kinds) if isinstance(value, kinds) else [value]


def _arrays(values):
    return [np.asarray(v) for v in _flat(values) if isinstance(v, np.ndarray)]
