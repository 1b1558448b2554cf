"""What chance alone would do. Each check shares FALSE_ALARMS among all the tests that it makes."""

from typing import Any

import numpy as np
from scipy import special

from fastmeta.summaries.moments import Floats

FALSE_ALARMS = 0.01


def most_errors(errors: Any, n_rows: Any, risk: float) -> Floats:
    """The Clopper-Pearson upper bound on a rate."""
    bound = special.betaincinv(errors + 1, np.maximum(n_rows - errors, 1), 1 - risk)
    return np.where(errors < n_rows, bound, 1.0)


def is_excess(observed: float, expected: float, risk: float) -> bool:
    """Whether a Poisson count is that high less often than ``risk``."""
    return observed >= 1 and bool(special.pdtrc(observed - 1, expected) < risk)


def share_p_values(ours: Any, n_ours: Any, theirs: Any, n_theirs: Any) -> Floats:
    """That two samples have the same share of an event: the G-test with Yates's correction."""
    total, n_all = ours + theirs, np.maximum(n_ours + n_theirs, 1)
    expected = total * n_ours / n_all
    excess = np.maximum(abs(ours - expected) - 0.5, 0) * np.sign(ours - expected)
    cells = (
        (expected, excess),
        (n_ours - expected, -excess),
        (total - expected, -excess),
        (n_theirs - total + expected, excess),
    )
    g = sum(special.rel_entr(np.maximum(e + d, 0), np.maximum(e, 1e-12)) for e, d in cells)
    return np.asarray(special.erfc(np.sqrt(np.maximum(g, 0))))
