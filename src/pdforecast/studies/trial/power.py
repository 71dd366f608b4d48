"""Power and size of a two-arm trial with equal arms, analysed by a two-sided t-test or ANCOVA."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import nct, norm, t

from pdforecast.arrays import Floats

FEWEST_PER_ARM = 4  # leaves degrees of freedom for every design


def power_at(completers: ArrayLike, effect: ArrayLike, alpha: float, covariates: int = 0) -> Floats:
    """Power with that many completers per arm. `effect` is in residual standard deviations."""
    completers = np.asarray(completers, dtype=float)
    freedom = 2 * completers - 2 - covariates
    # Covariates are never perfectly balanced, which costs a little precision.
    shift = np.asarray(effect) * np.sqrt(completers / 2 / (1 + covariates / (freedom - 1)))
    critical = t.isf(alpha / 2, freedom)
    return nct.sf(critical, freedom, shift) + nct.sf(critical, freedom, -shift)


def completers_needed(effect: ArrayLike, power: float, alpha: float, covariates: int = 0) -> Floats:
    """The fewest completers per arm that reach `power`, for each effect. Infinite unless it is positive."""
    effects = np.atleast_1d(effect)
    real = effects > 1e-4
    # The normal approximation falls short by only a few patients, which bounds a bisection.
    high = np.ceil(2 * ((norm.isf(alpha / 2) + norm.ppf(power)) / effects[real]) ** 2) + 64
    low = np.full(len(high), FEWEST_PER_ARM - 1.0)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        enough = power_at(middle, effects[real], alpha, covariates) >= power
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    needed = np.full(len(effects), np.inf)
    needed[real] = high
    return needed
