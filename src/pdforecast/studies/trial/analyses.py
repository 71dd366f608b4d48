"""The analyses of a randomised trial. The same code analyses a finished trial and the simulated ones that size it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.engines.cox import Events, fit_cox
from pdforecast.engines.mmrm.estimation import Contrasts, Fit, fit_mmrm
from pdforecast.engines.mmrm.structure import Sums, Terms, independent_columns, unstructured


@dataclass(frozen=True, eq=False)
class RepeatedMeasures:
    """change ~ (arm + baseline) × visit + adjusters + each visit's own forecast, with an unstructured covariance.

    Of a single visit, this is the ANCOVA. Each array begins (trials, patients).
    """

    arm: Ints  # 0 is the control
    baseline: Floats
    change: Floats  # then visits; NaN at a gap
    forecast: Floats | None = None  # then visits
    adjusters: Floats | None = None  # then covariates

    def at(self, visit: int) -> Self:
        forecast = None if self.forecast is None else self.forecast[..., [visit]]
        return replace(self, change=self.change[..., [visit]], forecast=forecast)

    @property
    def converged(self) -> Bools:
        return self._fitted[0].converged

    @property
    def covariance(self) -> Floats:
        return self._fitted[0].at_maximum.covariance

    def effects(self) -> Contrasts:
        """(trials, arms but the control, visits): each arm less the control."""
        weights = np.eye(self._arms)
        return self._contrasts(weights[1:], (self.counts[:, 1:] > 0) & (self.counts[:, :1] > 0))

    def means(self) -> Contrasts:
        """(trials, arms, visits): the change of a patient with the average covariates."""
        weights = np.eye(self._arms)
        weights[:, 0] = 1
        return self._contrasts(weights, (self.counts > 0) & (self.counts[:, :1] > 0))

    @cached_property
    def counts(self) -> Floats:
        """(trials, arms, visits) of patients with a score."""
        return 1.0 * (self.arm[:, None] == np.arange(self._arms)[:, None]) @ np.isfinite(self.change)

    @cached_property
    def _arms(self) -> int:
        return int(self.arm.max()) + 1

    @cached_property
    def _fitted(self) -> tuple[Fit, Bools]:
        """The fit, and which terms it kept. A forecast that merely repeats the baseline is dropped."""
        visits = self.change.shape[2]
        crossed = np.dstack([np.ones(self.arm.shape), self.arm[..., None] == range(1, self._arms), self.baseline])
        shared, own = (crossed[..., :0] if each is None else each for each in (self.adjusters, self.forecast))
        ends = np.cumsum([each.shape[2] for each in (crossed, shared, own)])
        terms = Terms.joining(
            Terms.crossing(np.arange(ends[0]), np.eye(visits)),
            Terms.crossing(np.arange(ends[0], ends[1]), np.ones((visits, 1))),
            Terms(np.arange(ends[1], ends[2]), np.eye(visits)[:, : own.shape[2]]),
        )
        covariates = np.dstack([crossed, shared, own])
        covariates[..., self._arms :] -= covariates[..., self._arms :].mean(axis=1, keepdims=True)
        sums = Sums.of(covariates, self.change)
        kept = terms.identified(sums)
        return fit_mmrm(sums, terms.take(kept), unstructured(visits)), kept

    def _contrasts(self, of_arms: Floats, estimable: Bools) -> Contrasts:
        (fit, kept), visits = self._fitted, self.change.shape[2]
        weights = np.zeros((len(of_arms) * visits, len(kept)))
        weights[:, : self._arms * visits] = np.kron(of_arms, np.eye(visits))
        figures = np.reshape(fit.contrasts(weights[:, kept]), (3, *estimable.shape))
        return Contrasts(*np.where(estimable, figures, np.nan))


def log_hazard_ratios(arm: Ints, covariates: Floats, events: Events) -> Contrasts:
    """(trials, arms but the control), by Cox's model. Each array begins (trials, patients)."""
    others = int(arm.max())
    columns = np.dstack([np.ones(arm.shape), arm[..., None] == range(1, others + 1), covariates])
    pooled = columns.reshape(-1, columns.shape[2])
    kept = independent_columns(pooled.T @ pooled)
    kept[: others + 1] = np.arange(others + 1) > 0  # the baseline hazard stands for the constant
    return Contrasts(*(each[:, :others] for each in fit_cox(columns[..., kept], events)))
