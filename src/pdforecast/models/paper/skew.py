"""Removing skew from a column: the logarithm, the square root or Box-Cox, whichever leaves least."""

from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Floats

SKEWED = 1.0  # a column is skewed, and gets a transform, when its skewness is further from 0 than this
TRANSFORMS = ("log", "square root", "Box-Cox")
POWERS = np.linspace(-2, 2, 81)  # those that Box-Cox may take


class Remedy(NamedTuple):
    """The transform (x ** power - 1) / power, which is the logarithm at power 0."""

    name: str
    power: float
    skewness: float  # what it leaves


def skewness(values: Floats) -> Floats:
    """The third standardised moment of each column's known values, or 0 if they do not vary."""
    count = np.isfinite(values).sum(axis=0).clip(min=1)
    centred = np.nan_to_num(values - np.nansum(values, axis=0, dtype=float) / count)
    variance, third = np.square(centred).sum(axis=0) / count, (centred**2 * centred).sum(axis=0) / count
    varies = np.fmax.reduce(values, initial=-np.inf) > np.fmin.reduce(values, initial=np.inf)
    return np.where(varies, third / np.where(varies, variance, 1) ** 1.5, 0.0)


def power_transform(positive: Floats, power: Floats | float) -> Floats:
    logs = np.log(positive)
    return np.where(power == 0, logs, np.expm1(power * logs) / np.where(power == 0, 1, power))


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
        Remedy(name, power, float(skewness(power_transform(scaled, power))))
        for name, power in zip(TRANSFORMS, powers, strict=True)
    ]


def best_remedy(tried: list[Remedy]) -> Remedy:
    """The one that leaves least skew, and the simpler of a tie."""
    return min(tried, key=lambda remedy: round(abs(remedy.skewness), 9))


def box_cox_power(scaled: Floats) -> float:
    """The most likely power: for values of geometric mean 1, the one that leaves least variance."""
    return float(POWERS[np.argmin([power_transform(scaled, power).var() for power in POWERS])].round(2))
