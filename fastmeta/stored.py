"""The format number of a pickled model."""

from typing import Any

FORMAT = 1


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
