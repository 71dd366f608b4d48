"""What worsening is measured from: a score in the same medication state, or else an estimate of one."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints, Params
from pdforecast.data.history import STALE_MONTHS, History
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.visits import Visits
from pdforecast.forecasting.course import ANY, Level, underlying_levels
from pdforecast.forecasting.distribution import root

_KINDS = ["", *(f"{how}{state}" for how in ("observed", "estimated") for state in ("", " ON", " OFF"))]


class Reference(NamedTuple):
    """Each field is (origins, scores), in steps."""

    score: Floats  # NaN if never scored
    month: Floats
    state: Ints  # in which a later score is like for like; `ANY` if it is unknown, or does not matter
    estimated: Bools
    level: Level

    def take(self, rows: Ints) -> "Reference":
        return self._part((rows,))

    def of(self, outcome: Outcome, outcomes: Outcomes) -> "Reference":
        """Only that outcome's scores, of which a sum has several."""
        return self._part(np.s_[:, outcomes.columns(outcome)])

    def _part(self, index: tuple[Any, ...]) -> "Reference":
        return Reference._make([*(each[index] for each in self[:-1]), Level(*(each[index] for each in self.level))])

    @property
    def total(self) -> Floats:
        return self.score.sum(axis=1)

    @property
    def compared_in(self) -> Ints:
        return self.state.max(axis=1)

    @property
    def kind(self) -> pd.Categorical:
        """Such as `observed OFF` or `estimated ON`."""
        codes = 1 + 3 * self.estimated.any(axis=1) + self.compared_in
        return pd.Categorical.from_codes(np.where(np.isnan(self.total), 0, codes), _KINDS)

    def level_interval(self, coverage: float) -> tuple[Floats, Floats, Floats]:
        """The underlying level, and the better and worse ends of its interval. A sum's doubts count as independent."""
        mean, tail = self.level.mean, (1 - coverage) / 2
        below, above = (
            (mean - self.level.quantile(tail)).clip(min=0),
            (self.level.quantile(1 - tail) - mean).clip(min=0),
        )
        total = mean.sum(axis=1)
        return total, total - np.linalg.norm(below, axis=1), total + np.linalg.norm(above, axis=1)


def reference_of(course: Params, past: History, state: Medication | None, nowcast: Floats | None) -> Reference:
    """Without a `state`, the last score and the state that it was examined in.

    `nowcast` is the model's forecast by state for no time ahead. The level lies halfway to it from the course's, which
    is more accurate than either, and keeps the rise from being mostly their disagreement.
    """
    score, age, examined = np.split(past.running(partial(_latest, state)), 3, axis=1)
    medicated = np.array([outcome.medicated for outcome in past.outcomes.scored])
    compared = np.full(score.shape, state) if state else np.nan_to_num(examined) * course["learnt"]
    states = np.where(medicated, compared, ANY).astype(np.int64)
    level = underlying_levels(course, past, states)
    if nowcast is not None:
        own = np.take_along_axis(nowcast, states[None], axis=0)[0]
        level = level._replace(centre=level.centre + (root(own) - root(level.mean)) / 2)
    estimated = ~(age <= STALE_MONTHS) & medicated & bool(state)
    score, age = np.where(estimated, level.mean, score), np.where(estimated, 0, age)
    if not course["learnt"]:
        level = level._replace(centre=level.centre * np.nan)
    return Reference(score, np.where(np.isnan(score), np.nan, past.month[:, None] - age), states, estimated, level)


def _latest(state: Medication | None, visits: Visits) -> Floats:
    scores = visits.scores_in(state)
    examined = np.where(np.isnan(scores), np.nan, visits.examined[:, None])
    return np.hstack([visits.carry_forward(scores), visits.months_since(scores), visits.carry_forward(examined)])
