"""Moments of several classes or batches as those of one, up to the second."""

import numpy as np

from fastmeta.backends.protocol import moments as fields
from fastmeta.summaries.moments import Moments, empty_state, safe_scale


def pooled(*parts: Moments) -> Moments:
    scale, state = parts[0].scale, parts[0].state
    if len(parts) > 1:
        state = np.concatenate([part.state for part in parts], axis=1)
        scale = safe_scale(Moments(state, scale))
        factor = np.concatenate(
            [(scale / part.scale)[:, None] * (part.class_count > 0) for part in parts], axis=1
        )
        state[..., fields.MEAN] *= factor
        state[..., fields.M2] = state[..., fields.M2] * factor * factor
    whole, one = Moments(state, scale), empty_state(len(scale), 1)
    one[:, 0, fields.COUNT], one[:, 0, fields.INFINITE] = whole.count, whole.infinite
    one[:, 0, fields.MEAN], one[:, 0, fields.M2] = whole.mean, whole.m2 * whole.varies
    one[:, 0, fields.MINIMUM], one[:, 0, fields.MAXIMUM] = whole.minimum, whole.maximum
    return Moments(one, scale)
