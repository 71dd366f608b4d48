"""The shares of an ensemble's members."""

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.targets import Pairs, followed_patients

_SHRINKAGE = 60.0  # with a few hundred patients, freely fitted weights do worse than equal ones


def ensemble_weights(forecasts: Floats, pairs: Pairs) -> Floats:
    """(members, scored) shares of each forecast, from (members, pairs, scored) out-of-fold forecasts."""
    errors = (forecasts - pairs.later.scores).T
    return np.column_stack(list(map(_best_shares, errors, followed_patients(pairs))))


def _best_shares(errors: Floats, patients: int) -> Floats:
    """Minimise relative squared error plus a penalty on unequal shares, which only a clear difference overcomes."""
    from scipy.optimize import nnls

    errors, count = errors[~np.isnan(errors[:, 0])], errors.shape[1]
    if not errors.any():
        return np.full(count, 1 / count)
    penalty = np.sqrt(_SHRINKAGE / patients) * (np.eye(count) - 1 / count)
    # Both terms scale with w², so a last row that asks for Σw = 1 gives the best shares up to a common factor.
    system = np.vstack([errors * np.sqrt(count) / np.linalg.norm(errors), penalty, np.ones(count)])
    best = nnls(system, np.arange(len(system)) == len(system) - 1)[0]
    return best / best.sum()
