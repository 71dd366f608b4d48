"""Standardising columns on what training saw."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Params


def fit_scale(values: Floats, limit: float = np.inf) -> Params:
    """Each column's `centre` and `spread`. The spread is 0 for one that is constant or never known.

    Past `limit` standard deviations, a value counts as no more extreme.
    """
    table = pd.DataFrame(values, copy=False)
    spread = table.std(ddof=0).where(table.max() - table.min() > 1e-9, 0.0)
    return {
        "centre": table.mean().fillna(0.0).to_numpy(float),
        "spread": spread.to_numpy(float),
        "limit": np.array(limit),
    }


def standardise(scale: Params, values: Floats) -> Floats:
    """A column that never varied in training is 0, since nothing was learnt about it."""
    limit = scale["limit"].item()
    return ((values - scale["centre"]) / np.where(scale["spread"] > 0, scale["spread"], np.inf)).clip(-limit, limit)
