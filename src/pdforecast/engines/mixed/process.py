"""The Gaussian process of one class of patients. With z = sqrt(score + 1), a vector over up to four outcomes:

    z(t) = fixed effects + level + slope × t + drift(t) + noise

Level and slope belong to the patient and are jointly normal. Drift is an Ornstein-Uhlenbeck process, and noise
is new at each visit. All are correlated between outcomes.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.medication import Medication
from pdforecast.data.visits import Visits
from pdforecast.engines.mixed.kalman import COMPONENTS, DRIFT, NOISE, SLOPE, Series, Trace, gradient

TIME_UNIT = 48.0  # months; slopes are then of the same size as levels
BLOCK_VISITS = 512  # the filter's trace of so many stays in cache


class Process(NamedTuple):
    effects: Floats  # (columns of `design`, WIDTH)
    covariance: Floats  # (SIZE, SIZE), by component and then part
    drift_months: float

    def series(self, visits: Visits, columns: Floats) -> Series:
        """What the filter needs, given the visits' `design`."""
        residual = np.sqrt(visits.scores + 1) - columns @ self.effects
        return Series(visits.rank == 0, residual, loading(visits.elapsed), self.kept(visits.gap))

    def gradient(self, visits: Visits, columns: Floats, series: Series, trace: Trace, weight: Floats) -> "Process":
        """Of the log likelihood in each field, with each patient's weighted by the `weight` of their visits."""
        by = gradient(series, self.covariance, trace, weight)
        by_drift = np.sum(by.kept[:, DRIFT] * series.kept[:, DRIFT] * visits.gap) / self.drift_months**2
        return Process(-columns.T @ by.residual, by.prior, by_drift)

    def kept(self, months: Floats) -> Floats:
        """The share of each component that lasts so many months."""
        kept = np.ones((len(months), COMPONENTS))
        kept[:, DRIFT], kept[:, NOISE] = np.exp(-months / self.drift_months), 0
        return kept


def loading(elapsed: Floats) -> Floats:
    loads = np.ones((len(elapsed), COMPONENTS))
    loads[:, SLOPE] = elapsed / TIME_UNIT
    return loads


def design(elapsed: Floats, medication: Floats, covariates: Floats) -> Floats:
    """Intercept, time, medication, and each covariate's effect on level and on slope."""
    time = elapsed[:, None] / TIME_UNIT
    return np.column_stack([np.ones(len(time)), time, medication, covariates, covariates * time])


def medication_contrast(visits: Visits) -> Floats:
    """+½ for ON and -½ for OFF or untreated. An unrecorded state lies between."""
    without = np.isin(visits.state, (Medication.OFF, Medication.UNTREATED))
    return 0.5 * (visits.state == Medication.ON) - 0.5 * without


def blocks(visits: Visits) -> Iterator[slice]:
    """Runs of whole patients."""
    edges = [*np.unique(visits.first[::BLOCK_VISITS]).tolist(), len(visits)]
    return (slice(start, stop) for start, stop in pairwise(edges))


def softmax(log_weights: Floats) -> tuple[Floats, Floats]:
    """Shares along the first axis, and the logarithm of what they were divided by."""
    total = np.logaddexp.reduce(log_weights, axis=0)
    return np.exp(log_weights - total), total
