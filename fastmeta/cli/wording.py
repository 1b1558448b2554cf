"""The engine speaks to a caller in Python. Here it comes to speak to the user of a command.

Which advice an error gets follows from its type and its ``cause``, never from what it says. The
text is only spelt anew for display: an argument becomes the running command's flag of that name.
"""

import os
import re
from collections.abc import Collection, Iterable
from contextvars import ContextVar

from fastmeta.errors import Cause, MemoryBudgetError, Refusal

running_flags: ContextVar[Collection[str]] = ContextVar("running_flags", default=())
typed_words: ContextVar[Collection[str]] = ContextVar("typed_words", default=())

_IF_CLASSES = "--task classification if each of its values is a class."
WAYS_OUT = {
    Cause.CONTINUOUS_TARGET: (
        "These take it: --method auto, boruta, information_gain, f_regression, relieff, cfs, mrmr, "
        "consistency, shap, importance or fractal, or genetic with --estimator ridge. "
        f"Pass {_IF_CLASSES}"
    ),
    Cause.CLASSIFIER_ON_QUANTITY: f"Use --estimator ridge, or pass {_IF_CLASSES}",
    Cause.REGRESSOR_ON_LABELS: "Use --estimator lda.",
    Cause.OVER_TWO_CLASSES: "Use --method sum_squares_ratio.",
    Cause.OVER_TWO_LEVELS: "Use --method information_gain, which takes any column, or --ignore it.",
    Cause.GAPS_IN_SEARCH: (
        "Impute them, or choose a --method that takes them, such as auto, cfs, relieff or shap."
    ),
    Cause.GAPS_IN_REDUCTION: (
        "Impute or drop the missing values, or use --method ppca, which takes them."
    ),
}
"""They replace Python's way out, in a command that has their flags."""

_FLAGS = {
    "y": "--target",
    "n_components": "--components",
    "max_features": "--k",
    "keep": "--require",  # The command's own --keep copies a column without using it.
    "dayfirst": "--dayfirst or --monthfirst",
}
# The ways in which a message writes an argument: name=value, the name option, or as its subject.
_ARGUMENTS = (
    r"""(?P<quoted>(?<![\w=])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w))"""
    r"""|(?<![^\s(])(?P<name>\w+)=(?P<value>"[^"]*"|'[^']*'|[\d.e+-]*\d|)(?=[.,;:)]?(?:\s|$))"""
    r"|\b[Tt]he (?P<options>\w+(?:(?:,| or) \w+)*) option\b"
    r"|(?P<subject>^\w+(?= must | is [\d,]+, )"
    r"|^(?:y|ignore|categorical|keep)(?=: )|(?<=or )skip_rows)"
    r"|(?<!\S)(?P<table>[Xy])(?= has | is empty)"
)


def for_command(error: BaseException) -> str:
    """The error, with a way out that the running command offers."""
    if isinstance(error, Refusal) and error.cause and _is_offered(WAYS_OUT[error.cause]):
        return f"{in_flags(error.problem)} {WAYS_OUT[error.cause]}"
    budget = " FASTMETA_MEMORY sets the budget." * isinstance(error, MemoryBudgetError)
    return in_flags(str(error)) + budget


def keep_as_typed(arguments: Iterable[str]) -> None:
    """A file called "a k=3 b.csv" names no argument, though messages do not quote it."""
    words = {word for one in arguments for word in (one, os.path.basename(one)) if " " in word}
    typed_words.set(sorted(words, key=len, reverse=True))


def in_flags(message: str) -> str:
    """The message with its arguments as flags. What it quotes stays as it is."""
    typed = "".join(f"{re.escape(word)}|" for word in typed_words.get())
    return re.sub(typed + _ARGUMENTS, _respelt, message)


def _respelt(found: re.Match[str]) -> str:
    if found["table"]:
        noun = "table" if found["table"] == "X" else "target"
        return f"the {noun}" if found.start() else f"The {noun}"
    if found["name"]:
        new = " ".join(filter(None, [flag_of(found["name"]), found["value"].strip("'\"")]))
    elif names := found["options"] or found["subject"]:
        new = re.sub(r"\b(?!or\b)\w+", lambda name: flag_of(name[0]), names)
    else:
        return found[0]
    return new if _is_offered(new) else found[0]


def flag_of(name: str) -> str:
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


def _is_offered(advice: str) -> bool:
    return all(flag in running_flags.get() for flag in re.findall(r"--[\w-]+", advice))
