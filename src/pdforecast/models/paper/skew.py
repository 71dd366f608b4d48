"""Removing skew from a column: the logarithm, the square root or Box-Cox, whichever leaves least."""

from typing import NamedTuple

import numpy as np
from scipy.special import boxcox

from pdforecast.arrays import Floats

SKEWED = 1.0  # a column is skewed, and gets a transform, when its skewness is further from 0 than this
TRANSFORMS = ("log", "square root", "Box-Cox")


class Remedy(NamedTuple):
    """The transform (x ** power - 1) / power, which is the logarithm at power 0."""

    name: str
    power: float
    skewness: float  # what it leaves


def skewness(values: Floats) -> Floats:
    """Of each column's known values, or 0 if they do not vary."""
    varies = np.fmax.reduce(values, initial=-np.inf) > np.fmin.reduce(values, initial=np.inf)
    result = np.zeros(varies.shape)
    columns = values.T[varies].astype(float)
    centred = columns - np.nanmean(columns, axis=-1, keepdims=True)
    result[varies] = np.nanmean(centred**2 * centred, axis=-1) / np.nanmean(centred**2, axis=-1) ** 1.5
    return result


def remedies(column: Floats) -> list[Remedy]:
    """Leaving the column alone and then, if it is skewed, each of the three transforms."""
    known = column[~np.isnan(column)].astype(float)
    alone = Remedy("none", 1.0, float(skewness(known)))
    if abs(alone.skewness) <= SKEWED:
        return [alone]
    positive = known + 1 - known.min() if known.min() <= 0 else known
    # Dividing by the geometric mean changes no skewness, and keeps large values precise at negative powers.
    scaled = positive / np.exp(np.log(positive).mean())
    powers = (0.0, 0.5, box_cox_power(scaled))
    return [alone] + [
        Remedy(name, power, float(skewness(boxcox(scaled, power))))
        for name, power in zip(TRANSFORMS, powers, strict=True)
    ]


def best_remedy(tried: list[Remedy]) -> Remedy:
    """The one that leaves least skew, and the simpler of a tie."""
    return min(tried, key=lambda remedy: round(abs(remedy.skewness), 9))


def box_cox_power(positive: Floats) -> float:
    """The most likely power from -2 to 2."""
    from scipy.optimize import minimize_scalar

    mean_log = np.log(positive).mean()

    def loss(power: float) -> float:
        """The negative profile log likelihood, for each value."""
        return np.log(boxcox(positive, power).var()) / 2 - (power - 1) * mean_log

    return round(float(minimize_scalar(loss, bounds=(-2, 2)).x), 2)
