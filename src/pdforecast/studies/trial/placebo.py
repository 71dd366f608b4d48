"""What the entrants say of a placebo arm: its mean change, how much of that is progression, and its spread."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.splits import random_stream
from pdforecast.studies.trial.course import Completed, Course
from pdforecast.studies.trial.entrants import Entrants


class Moments(NamedTuple):
    """Each field has the entrants' own figure, and then one for each resample of them."""

    mean_change: Floats
    progression: Floats  # the mean change without any rebound
    residual_sd: Floats
    patients: Floats


@dataclass(frozen=True, eq=False)
class Placebo:
    entrants: Entrants
    forecast: Floats  # (entrants, scheduled visits)
    rise: Floats  # the worsening that the forecast foresees, by which patients are ranked
    usual_step: Floats | None  # where entry depends on a score: the `step` of those whom no score selected
    seed: int
    extra: float = 0.0  # added to the final change of all who left
    resamples: int = 0
    _known: dict[tuple[int, float], Moments] = field(default_factory=dict, init=False)

    @cached_property
    def baseline(self) -> Floats:
        """A milestone's other outcome that was not yet scored takes its forecast."""
        return np.where(np.isnan(self.entrants.baseline), self.forecast[:, 0], self.entrants.baseline)

    @cached_property
    def course(self) -> Course:
        return Course.of(self.entrants, self.baseline, np.column_stack([self.forecast[:, -1], self.rise]))

    def table(self) -> pd.DataFrame:
        cohort, origins = self.entrants.cohort, self.entrants.origins
        columns = {
            "patient_id": cohort.patients.index[cohort.visits.patient[origins]],
            "entry_month": cohort.visits.month[origins],
            "earlier_visits": cohort.visits.rank[origins],
            "baseline": self.baseline,
            "change": self.course.final_change.value.round(9),
            "forecast": self.forecast[:, -1],
            "predicted_rise": self.rise,
            "change_sd": np.sqrt(self.course.final_doubt.round(9)),
            "follow_up": self.entrants.fates.astype(str),
        }
        return pd.DataFrame(columns)

    def varied(self, **fields: Any) -> Self:
        """With the same fitted course."""
        other = replace(self, **fields)
        vars(other)["course"] = self.course
        return other

    def progression_interval(self) -> tuple[float, float, float]:
        """The estimate and its 95% limits."""
        estimate, *resampled = self.moments(0).progression
        margin = stdtrit(self.entrants.followed - 1, 0.975) * np.std(resampled)
        return estimate, estimate - margin, estimate + margin

    @property
    def progresses(self) -> bool:
        """Clearly, and by more than rounding could make."""
        outcome = self.entrants.endpoint.outcome
        least = min(outcome.sign * limit for limit in self.progression_interval())
        return least > 1e-9 * abs(outcome.worst - outcome.best) and not self.hides_rebound

    @property
    def rebounds(self) -> bool:
        return self.usual_step is not None

    @property
    def hides_rebound(self) -> bool:
        """Telling a rebound from progression takes two visits after entry."""
        return self.rebounds and self.course.steady_change is None

    @property
    def step(self) -> Floats:
        """In each resample, the part of the mean change that the slope after entry does not account for."""
        weights = self._copies / self._copies.sum(axis=1, keepdims=True)
        return self._mean(self.course.final_change, weights) - self._mean(self._steady, weights)

    def moments(self, covariates: int, share: float = 1.0) -> Moments:
        """Of the `share` with the greatest rise, after adjusting for the baseline and then the forecast."""
        if (covariates, share) not in self._known:
            self._known[covariates, share] = self.moments_among(np.ones(len(self.entrants), bool), covariates, share)
        return self._known[covariates, share]

    def moments_among(self, chosen: Bools, covariates: int, share: float = 1.0) -> Moments:
        everyone = self._copies * chosen
        patients = np.round(share * everyone.sum(axis=1, keepdims=True))
        taken = everyone if share == 1 else self._fastest(everyone, patients)
        weights, change = taken / patients, self._with_extra(self.course.final_change)
        # Ranking by forecast selects on scores too, so a subgroup's lead is always judged after entry.
        steady, whole = self._with_extra(self._steady), everyone / everyone.sum(axis=1, keepdims=True)
        step = self._mean(change, whole) - self._mean(steady, whole) if self.usual_step is None else self.usual_step
        progression = self._mean(steady, weights) + step[: len(whole)]
        variance = self._residual_variance(change, covariates, weights) + weights @ self.course.final_doubt
        count = patients[:, 0]
        residual_sd = np.sqrt(variance.clip(min=1e-12) * count / (count - 1 - covariates))
        return Moments(self._mean(change, weights), progression, residual_sd, count)

    @cached_property
    def _steady(self) -> Completed:
        return self.course.steady_change or self.course.final_change

    def _fastest(self, copies: Floats, patients: Floats) -> Floats:
        ranked, taken = copies[:, self._order], np.empty(copies.shape)
        taken[:, self._order] = (patients - (ranked.cumsum(axis=1) - ranked)).clip(0, ranked)
        return taken

    def _with_extra(self, completed: Completed) -> Completed:
        return completed._replace(value=completed.value + self.extra * self.entrants.left)

    def _mean(self, completed: Completed, weights: Floats) -> Floats:
        return weights @ completed.value + np.vecdot(weights @ completed.loading, self._shifts)

    def _residual_variance(self, change: Completed, covariates: int, weights: Floats) -> Floats:
        values = np.column_stack([self.course.covariates[:, 1 : 1 + covariates], *change])
        mean, size = weights @ values, values.shape[1]
        products = weights @ (values[:, :, None] * values[:, None, :]).reshape(len(values), -1)
        covariance = products.reshape(-1, size, size) - mean[:, :, None] * mean[:, None, :]
        adjusted, rest = np.s_[:covariates], np.s_[covariates:]
        inverse = np.linalg.pinv(covariance[:, adjusted, adjusted], rcond=1e-10)
        left = covariance[:, rest, rest] - covariance[:, rest, adjusted] @ inverse @ covariance[:, adjusted, rest]
        mix = np.column_stack([np.ones(len(weights)), self._shifts])  # a resample's change, from value and loading
        return np.vecdot(mix, np.matvec(left, mix))

    @cached_property
    def _order(self) -> Ints:
        """Ties are broken at random, since ids often follow site or date."""
        return np.lexsort((random_stream(self.seed, "ties").random(len(self.rise)), -self.rise))

    @cached_property
    def _copies(self) -> Floats:
        """(1 + resamples, entrants): how often each is held. All groups of one cohort share its resamples."""
        rng, cohort = random_stream(self.seed, "trial bootstrap"), self.entrants.cohort
        count, own = len(cohort.patients), cohort.visits.patient[self.entrants.origins]
        drawn = [np.bincount(rng.integers(count, size=count), minlength=count)[own] for _ in range(self.resamples)]
        return np.array([np.ones(len(own)), *drawn])

    @cached_property
    def _shifts(self) -> Floats:
        return self.course.coefficient_shifts(self._copies)
