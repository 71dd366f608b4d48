"""Cox's proportional hazards for events that are found at visits, with Efron's handling of the many ties.

The first axis is the trial, so that one call fits a real trial or a thousand simulated ones.
"""

from typing import Any, NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.engines.mmrm.estimation import Contrasts
from pdforecast.engines.mmrm.likelihood import steadied

MOST_STEPS = 12  # a likelihood without a maximum, as when an arm has no event, is still climbing after these
_TOLERANCE = 1e-6  # of the last step in any patient's log hazard, squared


class Events(NamedTuple):
    """Each field is (trials, patients), or has any one shape."""

    visit: Ints  # of the event, or else the last at which one could have been found
    happened: Bools

    def take(self, index: Any) -> "Events":
        return Events(self.visit[index], self.happened[index])


def fit_cox(covariates: Floats, events: Events) -> Contrasts:
    """Log hazard ratios (trials, covariates) with Wald's tests, or NaN. `covariates` is (trials, patients, them)."""
    columns = np.ascontiguousarray((covariates - covariates.mean(axis=1, keepdims=True)).mT)
    ties, coefficients = _Ties(events), np.zeros(columns.shape[:2])
    for _ in range(MOST_STEPS):
        score, information = ties.derivatives(columns, coefficients)
        variance = np.linalg.inv(steadied(information))
        step = np.matvec(variance, score)
        change = np.abs(np.vecmat(step, columns)).max(axis=1)
        coefficients += step / (change[:, None] / 4).clip(min=1)
        if (converged := change**2 < _TOLERANCE).all():
            break
    usable = (converged & events.happened.any(axis=1))[:, None]
    se = np.sqrt(np.abs(np.diagonal(variance, axis1=1, axis2=2)))
    return Contrasts(np.where(usable, coefficients, np.nan), np.where(usable, se, np.nan), np.full(se.shape, np.inf))


def event_free(events: Events, visits: int) -> tuple[Floats, Ints]:
    """Kaplan and Meier's share without an event at each visit, and the patients at risk there."""
    at_risk = np.bincount(events.visit, minlength=visits)[::-1].cumsum()[::-1]
    found = np.bincount(events.visit[events.happened], minlength=visits)
    return np.cumprod(1 - found / at_risk.clip(min=1)), at_risk


class _Ties:
    """A cell is a trial's visit. The k-th of its d events faces a risk set less k/d of each of those d patients."""

    def __init__(self, events: Events) -> None:
        self.shape = (len(events.visit), events.visit.max() + 1)
        cell = (np.arange(self.shape[0])[:, None] * self.shape[1] + events.visit).ravel()
        self.group, self.happened = 2 * cell + events.happened.ravel(), events.happened
        counts = np.bincount(cell[events.happened.ravel()], minlength=np.prod(self.shape))
        self.cell = np.arange(len(counts)).repeat(counts)  # of each event
        self.share = (np.arange(len(self.cell)) - (counts.cumsum() - counts)[self.cell]) / counts[self.cell]

    def derivatives(self, columns: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """The score and the information, from (trials, covariates, patients) columns."""
        risk = np.exp(np.vecmat(coefficients, columns))
        totals = np.array([self._by_group(each) for each in (risk, *(risk * columns.swapaxes(0, 1)))])
        tied, at_risk = totals[..., 1], totals.sum(axis=3)[..., ::-1].cumsum(axis=2)[..., ::-1]
        inverse = 1 / (at_risk[0].ravel()[self.cell] - self.share * tied[0].ravel()[self.cell])
        hazard = self._by_cell(inverse).cumsum(axis=1)
        exposure = np.stack([hazard, hazard - self._by_cell(self.share * inverse)], axis=2)
        expected = risk * exposure.ravel()[self.group].reshape(risk.shape)
        plain, linear, square = (self._by_cell(self.share**power * inverse**2) for power in range(3))
        everyone, own = at_risk[1:].swapaxes(0, 1), tied[1:].swapaxes(0, 1)
        means = (everyone * plain[:, None] - own * linear[:, None]) @ everyone.mT
        means += (own * square[:, None] - everyone * linear[:, None]) @ own.mT
        return np.matvec(columns, self.happened - expected), (columns * expected[:, None]) @ columns.mT - means

    def _by_group(self, values: Floats) -> Floats:
        """(trials, visits, 2): sums over those who leave the risk set there, without and with an event."""
        sums: Any = np.bincount(self.group, values.ravel(), 2 * np.prod(self.shape))
        return sums.reshape(*self.shape, 2)

    def _by_cell(self, of_events: Floats) -> Floats:
        return np.bincount(self.cell, of_events, np.prod(self.shape)).reshape(self.shape)
