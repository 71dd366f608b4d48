"""One outcome's forecast, from its distribution over steps to figures in its own units."""

from dataclasses import dataclass

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.forecasting.distribution import ScoreDistribution
from pdforecast.forecasting.options import Question
from pdforecast.readers.outcomes import outcome_name


@dataclass(frozen=True, eq=False)
class Prediction:
    """A row for each origin."""

    outcome: Outcome
    distribution: ScoreDistribution
    mean_steps: Floats
    last_steps: Floats  # of the score that worsening is measured from
    carried_forward: bool  # the mean is a past score, and stands for the median too

    @property
    def mean(self) -> Floats:
        return self.outcome.from_steps(self.mean_steps)

    def summary(self, level: float, threshold: float | None) -> dict[str, Floats]:
        """The columns that report it. The interval always holds the mean."""
        quantile, tail, mean = self.distribution.quantile, (1 - level) / 2, self.mean_steps
        lower, upper = [np.minimum(quantile(tail), mean), np.maximum(quantile(1 - tail), mean)][:: self.outcome.sign]
        median = mean if self.carried_forward else quantile(0.5)
        steps = {"mean": mean, "median": median, "lower": lower, "upper": upper, "last": self.last_steps}
        columns = {name: self.outcome.from_steps(values) for name, values in steps.items()}
        return columns | {"p_worse": self.distribution.at_least(self._worse_from(threshold))}

    def worsened(self, observed: Floats, threshold: float | None) -> Floats:
        """1 or 0, and NaN wherever `p_worse` is."""
        return np.heaviside(self.outcome.to_steps(observed) - self._worse_from(threshold) + 1e-9, 1)

    def crps(self, observed: Floats) -> Floats:
        return abs(self.outcome.stride) * self.distribution.crps(self.outcome.to_steps(observed))

    def _worse_from(self, threshold: float | None) -> Floats:
        return self.last_steps + (threshold or np.nan) / abs(self.outcome.stride)


def thresholds_of(outcomes: Outcomes, question: Question) -> dict[str, float | None]:
    """By outcome, the user's threshold or else its own, if it has one."""
    asked = (question.thresholds or {}).items()
    chosen = {outcome_name(name, outcomes, "A threshold is given for"): points for name, points in asked}
    return {outcome.name: outcome.threshold for outcome in outcomes} | chosen
