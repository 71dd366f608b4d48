"""The logistic curve, to within rounding. NumPy's exp and tanh take several times as long on most processors."""

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.engines.compiling import entry_point

_FLAT = 40.0  # further from 0, the curve is within rounding of 0 or 1
_HALVINGS = 8
_TAYLOR = tuple(1 / np.cumprod(np.arange(1.0, 12))[::-1])  # of exp(x) - 1, highest power first


def logistic(x: Floats) -> Floats:
    values = np.array(x, np.float64, order="C")
    _overwrite(values.reshape(-1))
    return values


@entry_point("the logistic curve")
def _overwrite(values: Floats) -> None:
    """exp(-x) - 1 by its series at a small fraction of x, then by doubling. With no call in it, the loop vectorises."""
    for i in range(len(values)):
        x = values[i]
        small, excess = -(_FLAT if x > _FLAT else x) / 2**_HALVINGS, 0.0
        for coefficient in _TAYLOR:
            excess = (excess + coefficient) * small
        for _ in range(_HALVINGS):
            excess *= excess + 2
        values[i] = 0.0 if x < -_FLAT else 1 / (2 + excess)
