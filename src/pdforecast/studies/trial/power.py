"""Power and size of a two-arm trial that is analysed by a two-sided t-test or ANCOVA."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import nctdtr, ndtri, stdtrit

from pdforecast.arrays import Floats

FEWEST_PER_ARM = 4  # leaves degrees of freedom for every design


def power_at(completers: ArrayLike, effect: ArrayLike, alpha: float, covariates: int = 0, ratio: float = 1) -> Floats:
    """Power with that many completers among the controls, and `ratio` times as many treated.

    `effect` is in residual standard deviations.
    """
    completers = np.asarray(completers, dtype=float)
    freedom = (1 + ratio) * completers - 2 - covariates
    # Covariates are never perfectly balanced, which costs a little precision.
    shift = np.asarray(effect) * np.sqrt(completers / (1 + 1 / ratio) / (1 + covariates / (freedom - 1)))
    critical = stdtrit(freedom, alpha / 2)
    return np.nan_to_num(nctdtr(freedom, shift, critical)) + np.nan_to_num(nctdtr(freedom, -shift, critical))


def fewest_completers(ratio: float) -> float:
    return np.ceil(FEWEST_PER_ARM / min(1, ratio))


def completers_needed(effect: ArrayLike, power: float, alpha: float, covariates: int = 0, ratio: float = 1) -> Floats:
    """The fewest completers among the controls that reach `power`, for each effect. Infinite unless it is positive."""
    effects = np.atleast_1d(effect)
    real = effects > 1e-4
    # The normal approximation falls short by only a few patients, which bounds a bisection.
    normal = np.ceil((1 + 1 / ratio) * ((ndtri(power) - ndtri(alpha / 2)) / effects[real]) ** 2)
    low, high = np.maximum(fewest_completers(ratio), np.floor(normal / 2)) - 1, normal + 64
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        enough = power_at(middle, effects[real], alpha, covariates, ratio) >= power
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    needed = np.full(len(effects), np.inf)
    needed[real] = high
    return needed
