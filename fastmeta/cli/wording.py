"""The engine's messages name Python's arguments. Here they come to name a command's flags.

An argument becomes the flag of the same name, and advice that needs a flag which the running
command lacks is left out.
"""

import re
from collections.abc import Collection
from contextvars import ContextVar

running_flags: ContextVar[Collection[str]] = ContextVar("running_flags", default=())

PHRASES = {
    "looks continuous. Pass": (
        "looks continuous. These take it: --method shap, importance or fractal, or genetic with "
        "--estimator ridge. Pass"
    ),
    " or another regressor": "",
    " or another classifier": "",
    "use an estimator that takes them, such as scikit-learn's histogram gradient boosting": (
        "choose a --method that takes them, such as cfs, relieff or shap"
    ),
    "probabilistic PCA, which": "--method ppca, which",
    "Use sum_squares_ratio, or set one class against the rest with y == label": (
        "Use --method sum_squares_ratio"
    ),
    "Use information_gain,": "Use --method information_gain,",
    "pass a fitted model, or choose information_gain": "or choose --method information_gain",
    "first with RankSelector": "first with --method information_gain",
    "lower sigma or the threshold, or scale X": "lower --sigma, or pass --standardize",
    "Raise max_iter or tol": "Fewer --components, or --standardize, may help",
    ' or "auto"': ", or leave it out",
    ", or None; got": "; got",
    "Let a race decide": "Let --race decide",
    "the dayfirst option": "--dayfirst or --monthfirst",
    "Raise the budget": "Raise FASTMETA_MEMORY",
    "with fm.set_config": "with FASTMETA_MEMORY",
}
"""Where a command's way out is more than another spelling of Python's."""

_RENAMED = {"y": "target", "n_components": "components", "max_features": "k"}
_TERMS = re.compile(
    r"""(?P<quoted>(?<![\w=])(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w))"""
    rf"|(?P<phrase>{'|'.join(map(re.escape, PHRASES))})"
    r"""|(?<![^\s(])(?P<name>\w+)=(?P<value>"[^"]*"|'[^']*'|[\d.e+-]*\d|)(?=[.,;:)]?(?:\s|$))"""
    r"|\b[Tt]he (?P<options>\w+(?:(?:,| or) \w+)*) option\b"
    r"|(?P<bare>^\w+(?= must | is [\d,]+, )|^(?:y|ignore|categorical)(?=: )|(?<=or )skip_rows)"
    r"|(?<!\S)(?P<table>[Xy])(?= has | is empty)"
)
_ADVICE = re.compile(r" (?:Or pass|Pass|Use|These take) (?:[^.']|\.(?=\S))*\.(?= |$)")


def in_flags(message: str) -> str:
    """The message in the words of the running command. What it quotes stays as it is."""
    flags, lacking = running_flags.get(), set()

    def flag(name: str) -> str:
        return "--" + _RENAMED.get(name, name).replace("_", "-")

    def reworded(found: re.Match[str]) -> str:
        if found["quoted"]:
            return found[0]
        if found["table"]:
            noun = "table" if found["table"] == "X" else "target"
            return f"the {noun}" if found.start() else f"The {noun}"
        if found["phrase"]:
            new = PHRASES[found[0]]
        elif found["name"]:
            new = " ".join(filter(None, [flag(found["name"]), found["value"].strip("'\"")]))
        else:
            words = found["options"] or found["bare"]
            new = re.sub(r"\b(?!or\b)\w+", lambda word: flag(word[0]), words)
        if all(one in flags for one in re.findall(r"--[\w-]+", new)):
            return new
        if found["name"]:
            lacking.add(found[0])
        return found[0]

    def unless_lacking(sentence: re.Match[str]) -> str:
        return "" if any(argument in sentence[0] for argument in lacking) else sentence[0]

    return _ADVICE.sub(unless_lacking, _TERMS.sub(reworded, message))
