"""What the stored formats share: strict JSON's floats, and a pickled model's format number."""

import math
from typing import Any

FORMAT = 1


def strict_float(value: float | None, digits: int | None = None) -> float | str | None:
    """JSON has no NaN or infinity: they are stored as the strings that ``float`` reads back."""
    if value is None or math.isfinite(value):
        return value if value is None or digits is None else float(f"{value:.{digits}g}")
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


class Stored:
    """Pickles its attributes beside the number that a later release needs to migrate them."""

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT, "attributes": dict(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (found := state.get("format")) != FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was pickled in format {found}, and this version of "
                f"fastmeta reads format {FORMAT}. Upgrade fastmeta."
            )
        vars(self).update(state["attributes"])
