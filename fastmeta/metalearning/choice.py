"""What a table's owner prefers, and the order of the candidates that follows from it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.options import check_number
from fastmeta.summaries.moments import Floats

COMPACTNESS = 0.1
MAX_LOSS = 0.01
TIE = 1e-9


def utility(accuracy: Any, share_kept: Any, compactness: float) -> Any:
    return (1 - compactness) * accuracy + compactness * (1 - share_kept)


class Preference(NamedTuple):
    compactness: float = COMPACTNESS
    max_loss: float = MAX_LOSS

    @classmethod
    def of(cls, compactness: float, max_loss: float | None) -> "Preference":
        check_number("compactness", compactness, least=0, most=1)
        if max_loss is None or max_loss == math.inf:
            return cls(float(compactness), math.inf)
        check_number("max_loss", max_loss, least=0, most=1)
        return cls(float(compactness), float(max_loss))

    def gain(self, accuracy_gain: Any, share_kept: Any) -> Any:
        """In utility, over keeping all features."""
        return utility(accuracy_gain, share_kept, self.compactness)

    def is_harmful(self, accuracy_gain: Any) -> Any:
        return accuracy_gain < -self.max_loss - TIE

    def order(self, places: Any, accuracy_gains: Floats, shares: Floats) -> NDArray[np.intp]:
        """These places by gain, with those that lose too much after all others."""
        places = np.asarray(places, np.intp)
        gains = self.gain(accuracy_gains[places], shares[places])
        return np.take(places, np.lexsort((-gains, self.is_harmful(accuracy_gains[places]))))
