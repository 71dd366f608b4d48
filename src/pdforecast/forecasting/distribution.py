"""The predictive distribution of a score: whole steps from 0, the best, to the maximum, skewed, with extra mass at 0.

    P(Y ≤ k) = zero + (1 - zero) logistic((root(k + ½) - location) / scale)   for k below the maximum

A logistic curve on the square-root scale is skewed to the right in points, and wider at higher levels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdforecast.arrays import Bools, Floats
from pdforecast.engines.logistic import logistic

LOGISTIC_VARIANCE = np.pi**2 / 3
_BLOCK_VALUES = 2**14  # grids of this size stay in cache


def root(score: Floats) -> Floats:
    return np.sqrt(score + 1)


@dataclass(frozen=True, eq=False)
class ScoreDistribution:
    """One distribution for each row of its arrays."""

    location: Floats
    scale: Floats
    zero: Floats
    maximum: int
    continuous: bool = False  # scores are not rounded to whole steps

    def at_least(self, score: Floats) -> Floats:
        """P(Y ≥ score)."""
        edge = score if self.continuous else np.ceil(score - 1e-9) - 0.5
        above = (1 - self.zero) * logistic((self.location - root(edge.clip(min=0))) / self.scale)
        return np.where(edge <= 0, 1, np.where(edge > self.maximum, 0, above))

    def within(self, lower: Floats, upper: Floats) -> Floats:
        """P(lower ≤ Y ≤ upper)."""
        return self.at_least(lower) - self.at_least(upper + 1e-6)

    def quantile(self, share: Floats | float) -> Floats:
        """The smallest score with P(Y ≤ score) ≥ share."""
        rest = ((share - self.zero) / (1 - self.zero)).clip(1e-300, 1 - 1e-16)
        score = (self.location + self.scale * np.log(rest / (1 - rest))).clip(min=0) ** 2 - 1
        return np.abs((score if self.continuous else np.ceil(score - 0.5)).clip(0, self.maximum))

    def holds(self, observed: Floats, level: float) -> Bools:
        """Whether each score lies in the central interval."""
        lower, upper = self.quantile(np.array([[1 - level], [1 + level]]) / 2)
        return (lower <= observed) & (observed <= upper)

    def bins(self, observed: Floats) -> Floats:
        """(2, rows): the chances of a score below the step observed, and of one up to it."""
        whole = replace(self, continuous=False)
        return 1 - np.array([whole.at_least(observed.round()), whole.at_least(observed.round() + 1)])

    def mean(self) -> Floats:
        return (1 - self.zero) * self._over_scores(lambda above, _: above.sum(axis=1))

    def crps(self, observed: Floats) -> Floats:
        """The continuous ranked probability score, ∫ (F(x) - [x ≥ observed])² dx, in points."""

        def integral(above: Floats, rows: slice) -> Floats:
            above *= 1 - self.zero[rows, None]
            below_observed = (observed[rows, None] - np.arange(self.maximum)).clip(0, 1)
            return (above**2 + below_observed * (1 - 2 * above)).sum(axis=1)

        return self._over_scores(integral)

    def widened(self, variance: Floats | float, factor: Floats | float = 1.0) -> Self:
        """With that variance added on the root scale, and then the spread multiplied by `factor`."""
        return replace(self, scale=factor * np.sqrt(self.scale**2 + variance / LOGISTIC_VARIANCE))

    def with_mean(self, mean: Floats) -> Self:
        """The same shape, moved until its mean is the given one."""
        zero = np.minimum(self.zero, 0.99 * (1 - mean / self.maximum))  # more would put the mean out of reach
        goal = (mean / (1 - zero)).clip(1e-6, self.maximum - 1e-3)
        location = self.location.clip(1 - 4 * self.scale, np.sqrt(self.maximum))
        moving = np.arange(len(goal))
        for _ in range(40):
            part = replace(self, location=location[moving], scale=self.scale[moving])
            step = part._newton_step(goal[moving])
            location[moving] += step
            moving = moving[np.abs(step) > 1e-3 * part.scale]
            if not len(moving):
                break
        return replace(self, location=location, zero=zero)

    def _newton_step(self, goal: Floats) -> Floats:
        """On the logarithm of the mean, which is close to linear in the location even where the mean is tiny."""

        def step(above: Floats, rows: slice) -> Floats:
            mean = above.sum(axis=1) + 1e-12
            slope = (mean - np.einsum("ij,ij->i", above, above)) / self.scale[rows]
            return (np.log(goal[rows] / mean) * mean / slope.clip(min=1e-12)).clip(-1, 1)

        return self._over_scores(step)

    def _over_scores(self, reduce: Callable[[Floats, slice], Floats]) -> Floats:
        """Reduce the logistic part's P(Y > k), (rows, k from 0 to maximum - 1), a block of rows at a time."""
        edges, size = root(np.arange(self.maximum) + 0.5), _BLOCK_VALUES // self.maximum
        result = np.empty(len(self.location))
        for start in range(0, len(result), size):
            rows = slice(start, start + size)
            result[rows] = reduce(logistic((self.location[rows, None] - edges) / self.scale[rows, None]), rows)
        return result
