"""One outcome as linked series: its course without medication, and the patient's own benefit. With z = √(score + 1):

    course(t)  = intercept + rise × t + level + slope × t + drift(t)
    benefit(t) = relief × (course(t) - 1) + growth × t + response + its drift(t)
    z(t)       = course(t) - dosed × benefit(t) + noise

`dosed` is 1 for ON and 0 for OFF or untreated, and is learnt for an unrecorded state. Each state is a column of a
`Process`, so both examinations of a pair count. The priors let a cohort without pairs allow for a large response.
"""

from typing import Any, NamedTuple

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.visits import Visits
from pdforecast.engines.mixed import kalman
from pdforecast.engines.mixed.kalman import COMPONENTS, DRIFT, INTERCEPT, NOISE, SIZE, SLOPE, WIDTH
from pdforecast.engines.mixed.process import TIME_UNIT, Process, blocks
from pdforecast.progress import raise_if_cancelled


class Linked(NamedTuple):
    """Unconstrained parameters. Spreads and times are logarithms, and shares are log odds."""

    intercept: float
    rise: float
    level_spread: float
    slope_spread: float
    correlation: float  # of level and slope, as Fisher's z
    drift_spread: float
    drift_months: float
    noise_unrecorded: float
    noise_on: float
    noise_off: float
    relief: float
    growth: float
    response_spread: float
    response_drift_spread: float
    dosed_unrecorded: float

    def process(self) -> Process:
        """Its columns are the states, in the order of `Medication`."""
        return Process(*(field[0] for field in _processes(np.array([self]))))


def _processes(vectors: Floats) -> tuple[Floats, Floats, Floats]:
    """The fields of a process for each row of parameters."""
    by: Any = Linked(*vectors.T[..., None])  # each a column
    dosed = _share(by.dosed_unrecorded) * [1, 0, 0, 0] + [0, 1, 0, 0]
    kept = 1 - _share(by.relief) * dosed
    effects = np.stack([1 + kept * (by.intercept - 1), kept * by.rise - dosed * by.growth], axis=1)
    return effects, _covariances(Linked(*vectors.T), np.array([kept, dosed])), np.exp(by.drift_months[:, 0])


def _covariances(by: Linked, loads: Floats) -> Floats:
    """Each parameter is an array. `loads` (2, processes, states) are those of the course and of the response."""
    course, response = sources = np.zeros((2, COMPONENTS, COMPONENTS, loads.shape[1]))
    level, slope, drift = np.exp([by.level_spread, by.slope_spread, by.drift_spread])
    course[INTERCEPT, INTERCEPT], course[SLOPE, SLOPE], course[DRIFT, DRIFT] = level**2, slope**2, drift**2
    course[INTERCEPT, SLOPE] = course[SLOPE, INTERCEPT] = np.tanh(by.correlation) * level * slope
    response[INTERCEPT, INTERCEPT] = np.exp(2 * by.response_spread)
    response[DRIFT, DRIFT] = np.exp(2 * by.response_drift_spread)
    covariances = np.einsum("sabn,snp,snq->napbq", sources, loads, loads).reshape(-1, SIZE, SIZE)
    noise, noisy = np.exp([by.noise_unrecorded, by.noise_on, by.noise_off, 0 * level]), NOISE * WIDTH + np.arange(WIDTH)
    covariances[:, noisy, noisy] = noise.T**2 + _NOISE_FLOOR
    return covariances


_NOISE_FLOOR = 1e-3  # keeps a constant score finite
_NARROWEST_RESPONSE = 0.3  # below the prior; however alike a cohort's responses, the next patient's may not be
_PRIOR_SPREAD = Linked(10, 3, 1, 1, 0.7, 1, 0.7, 1, 1, 1, 0.7, 0.3, 0.15, 0.5, 1)


def prior(typical: float) -> Linked:
    """For an outcome whose mean is so many steps. The figures suit part III, and scale with the root of the mean."""
    root = np.sqrt(typical + 1)
    level, slope, drift, noise, response, its_drift = np.log(root * np.array([0.2, 0.1, 0.08, 0.09, 0.11, 0.04]))
    return Linked(
        root, 0.1 * root, level, slope, 0, drift, np.log(24), noise, noise, noise, -2, 0, response, its_drift, -1
    )


def design(elapsed: Floats) -> Floats:
    return np.column_stack([np.ones(len(elapsed)), elapsed / TIME_UNIT])


def estimate(visits: Visits, start: Linked) -> Linked:
    """The mode of the posterior, for visits whose scores have a column for each state."""
    from scipy.optimize import minimize

    parts = [(each := visits.take(block), design(each.elapsed)) for block in blocks(visits)]
    centre, spread, count = np.array(start), np.array(_PRIOR_SPREAD), len(visits)

    def loss(vector: Floats) -> tuple[float, Floats]:
        value, slope = log_likelihood(vector, parts)
        distance = (vector - centre) / spread
        return (distance @ distance / 2 - value) / count, (distance / spread - slope) / count

    bounds = np.column_stack([centre - 6 * spread, centre + 6 * spread])
    bounds[Linked._fields.index("response_spread"), 0] = start.response_spread - _NARROWEST_RESPONSE
    options = {"maxiter": 60, "maxcor": 20, "ftol": 1e-6}
    return Linked(*minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)


def log_likelihood(vector: Floats, parts: list[tuple[Visits, Floats]]) -> tuple[float, Floats]:
    """The filter gives the gradient in the process. That of the process in its few parameters is by differences."""
    raise_if_cancelled()
    step = 1e-7
    fields = _processes(np.vstack([vector, vector + step * np.eye(len(vector))]))
    process, flat = (
        Process(*(field[0] for field in fields)),
        np.hstack([each.reshape(len(each), -1) for each in fields]),
    )
    value, slope = 0.0, np.zeros(flat.shape[1])
    for visits, columns in parts:
        series = process.series(visits, columns)
        trace = kalman.run_filter(series, process.covariance)
        value += trace.log_density.sum()
        slope += _flat(process.gradient(visits, columns, series, trace, np.ones(len(visits))))
    return value, (flat[1:] - flat[0]) / step @ slope


def _flat(process: Process) -> Floats:
    return np.concatenate([np.ravel(field) for field in process])


def _share(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))
