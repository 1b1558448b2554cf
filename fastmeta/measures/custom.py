"""Measures that users write, as functions of X and y."""

import inspect
import sys
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, overload

import numpy as np

from fastmeta.engine.scheduler import Plan, Summaries, summary
from fastmeta.measures.costs import LINEAR, QUADRATIC
from fastmeta.measures.registry import CLASSES, CONTINUOUS, Measure, options_of
from fastmeta.measures.values import Value
from fastmeta.options import check_choice
from fastmeta.summaries.rows.attributes import labelled_arrays

GROUP = "custom"
_COSTS = {cost.name: cost for cost in (LINEAR, QUADRATIC)}


@summary
def _arrays(data: Summaries) -> Plan[tuple[Any, Any]]:
    way_out = "Raise the budget, or pass a sample of the rows."
    arrays = yield from labelled_arrays(data, "a measure of your own", way_out)
    for array in arrays:
        if array is not None:
            array.flags.writeable = False  # The next measure gets the same arrays.
    return arrays


class CustomMeasure:
    """What ``fastmeta.measure`` returns. It can still be called as the function was."""

    def __init__(
        self, function: Callable[..., Any], name: str, task: str | None, cost: str
    ) -> None:
        update_wrapper(self, function, updated=())
        self.function, self.name, self.task, self.cost = function, name, task, cost

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<fastmeta measure {self.name!r}>"

    def __reduce__(self) -> Any:
        # As a decorator it has taken the function's name, by which pickle would look for that.
        home, name = self.__module__, getattr(self, "__qualname__", "")
        if home != "__main__" and getattr(sys.modules.get(home), name, None) is self:
            return name
        return CustomMeasure, (self.function, self.name, self.task, self.cost)

    def as_measure(self) -> Measure:
        definition = (getattr(self.function, "__doc__", None) or "").strip().partition("\n")[0]
        how = self.task, _COSTS[self.cost], None, options_of(self.function)
        return Measure(self.name, GROUP, definition, self._value, (_arrays,), *how)

    def _value(self, arrays: tuple[Any, Any], **options: Any) -> Value:
        try:
            result = self.function(*arrays, **options)
        except Exception as error:
            error.add_note(f"In the measure {self.name!r}.")
            raise
        values = np.asarray(result)
        if values.dtype.kind not in "biuf" or values.ndim > 1:
            got = f"the shape {values.shape}" if values.ndim > 1 else f"{result!r:.60}"
            raise TypeError(
                f"The measure {self.name!r} must return a number or a vector of numbers, and NaN "
                f"where it is undefined; got {got}."
            )
        return values.astype(np.float64) if values.ndim else float(values)


@overload
def measure(
    function: Callable[..., Any], *, name: str | None = ..., task: str | None = ..., cost: str = ...
) -> CustomMeasure: ...
@overload
def measure(
    *, name: str | None = ..., task: str | None = ..., cost: str = ...
) -> Callable[[Callable[..., Any]], CustomMeasure]: ...
def measure(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    task: str | None = None,
    cost: str = "linear",
) -> Any:
    """Make a function into a measure, to pass in ``measures=``. Nothing is registered.

    Parameters
    ----------
    function : callable(X, y)
        Returns a number, or a vector for ``summary=`` to reduce. ``X`` is a read-only float64
        array of the attributes, whatever the input was: a level is its code, and a missing value is
        NaN. ``y`` holds the labels as given, or is None. Rows without a label are left out. A
        function that has a parameter ``bins`` or ``random_state`` gets the call's.
    name : str, optional
        Its key in a profile; by default the function's name.
    task : "classification" or "regression", optional
        The target that it needs. With any other it is not called, and is NaN with a note.
    cost : "linear" or "quadratic"
        How its time grows with the rows, for the progress bar.

    Examples
    --------
    >>> import fastmeta as fm
    >>> @fm.measure
    ... def zeros(X, y):
    ...     return (X == 0).mean()
    >>> dict(fm.characterize([[0, 1], [2, 3]], measures=["n_examples", zeros]))
    {'n_examples': 2.0, 'zeros': 0.25}
    """
    if function is None:
        return partial(measure, name=name, task=task, cost=cost)
    if not callable(function):
        raise TypeError(f"measure takes a function of X and y; got {function!r}.")
    if name is None:
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    if not (isinstance(name, str) and name):
        raise ValueError(f"A measure's name must be some text; got {name!r}.")
    try:
        inspect.signature(function).bind("X", "y", **dict.fromkeys(options_of(function)))
    except TypeError as error:
        raise TypeError(f"The measure {name!r} must take the arguments (X, y): {error}.") from None
    if task is not None:
        check_choice("task", task, (CLASSES, CONTINUOUS))
    custom = CustomMeasure(function, name, task, check_choice("cost", cost, _COSTS))
    custom.as_measure()  # Refuses a reserved name now, at the line that chose it.
    return custom
