"""Fitting a mixture of processes by penalised maximum likelihood."""

from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Floats, Ints
from pdforecast.data.visits import Visits
from pdforecast.engines.least_squares import solve_ridge
from pdforecast.engines.mixed import kalman
from pdforecast.engines.mixed.kalman import NOISE, SIZE, WIDTH
from pdforecast.engines.mixed.process import Process, blocks, softmax
from pdforecast.progress import raise_if_cancelled

_GROUP = np.repeat([0, 0, 1, 2], WIDTH)  # level and slope are correlated; drift and noise stand apart
_FREE = np.tril(_GROUP[:, None] == _GROUP)  # the entries of the covariance's Cholesky factor
_NOISE_FLOOR = np.diag(0.01 * (np.arange(SIZE) // WIDTH == NOISE))  # keeps a constant part finite
_FIRST_SPREADS = (0.6, 0.35, 0.35, 0.35)  # of the components, as shares of the part's spread
_FIRST_DRIFT_MONTHS = 24.0
_NEAR_NORMAL_SHARE = 0.12
_CLINICAL_COLUMNS = 3  # of the design; the rest are covariates


class Layout(NamedTuple):
    """A value for each parameter of a class, as one vector for the optimiser."""

    effects: Floats
    factor: Floats
    log_drift_months: float
    log_share: float

    def pack(self) -> Floats:
        return np.concatenate([self.effects.ravel(), self.factor[_FREE], [self.log_drift_months, self.log_share]])

    @classmethod
    def unpack(cls, vector: Floats) -> "Layout":
        effects, free = np.split(vector[:-2], [-_FREE.sum()])
        factor = np.zeros((SIZE, SIZE))
        factor[_FREE] = free
        return cls(effects.reshape(-1, WIDTH), factor, *vector[-2:])

    def process(self) -> Process:
        return Process(self.effects, self.factor @ self.factor.T + _NOISE_FLOOR, float(np.exp(self.log_drift_months)))


def estimate(
    visits: Visits, columns: Floats, classes: int, iterations: int, shrinkage: float
) -> tuple[list[Process], Floats]:
    """Each class's process, and the logarithms of their shares."""
    from scipy.optimize import minimize

    start = np.array([layout.pack() for layout in _first_guess(visits, columns, classes)])
    centre, precision, unit = _prior(Layout.unpack(start[0]), shrinkage)
    parts = [(visits.take(block), columns[block]) for block in blocks(visits)]
    patients = np.count_nonzero(visits.rank == 0)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        vectors = scaled.reshape(start.shape) * unit
        value, slope = log_likelihood(vectors, parts)
        penalty = precision * (vectors - centre)
        return (0.5 * np.sum(penalty * (vectors - centre)) - value) / patients, (
            (penalty - slope) * unit
        ).ravel() / patients

    options = {"maxiter": iterations, "maxcor": 20, "ftol": 1e-9}
    best = (
        minimize(loss, (start / unit).ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(start.shape)
        * unit
    )
    return [Layout.unpack(vector).process() for vector in best], best[:, -1] - softmax(best[:, -1])[1]


def log_likelihood(vectors: Floats, parts: list[tuple[Visits, Floats]]) -> tuple[float, Floats]:
    """The mixture's log likelihood over blocks of patients, and its gradient in the packed parameters."""
    raise_if_cancelled()
    layouts = [Layout.unpack(vector) for vector in vectors]
    values, slopes = zip(*(_block_likelihood(layouts, *part) for part in parts), strict=True)
    return sum(values), np.sum(slopes, axis=0)


def _block_likelihood(layouts: list[Layout], visits: Visits, columns: Floats) -> tuple[float, Floats]:
    processes = [layout.process() for layout in layouts]
    series = [process.series(visits, columns) for process in processes]
    traces = [kalman.run_filter(each, process.covariance) for each, process in zip(series, processes, strict=True)]
    patient = np.cumsum(visits.rank == 0) - 1
    share, _ = softmax(np.array([layout.log_share for layout in layouts]))
    evidence = np.array([np.bincount(patient, trace.log_density) for trace in traces])
    membership, total = softmax(evidence + np.log(share)[:, None])
    slopes = []
    for k, (layout, process) in enumerate(zip(layouts, processes, strict=True)):
        by = process.gradient(visits, columns, series[k], traces[k], membership[k, patient])
        by_share, by_log_drift = np.sum(membership[k] - share[k]), by.drift_months * process.drift_months
        slopes.append(Layout(by.effects, 2 * by.covariance @ layout.factor, by_log_drift, by_share).pack())
    return total.sum(), np.array(slopes)


def _first_guess(visits: Visits, columns: Floats, classes: int) -> list[Layout]:
    """A line through each band of severity, with the same variances for all."""
    z = np.sqrt(visits.scores + 1)
    spread = np.ma.masked_invalid(z).std(axis=0).filled(0).clip(min=0.1)
    factor = np.diag(np.outer(_FIRST_SPREADS, spread).ravel())
    band, shares = _severity_bands(visits.patient, z, classes)
    return [
        Layout(
            solve_ridge(columns[band == k, 1:], z[band == k], 10.0), factor, np.log(_FIRST_DRIFT_MONTHS), np.log(share)
        )
        for k, share in enumerate(shares)
    ]


def _severity_bands(patient: Ints, z: Floats, classes: int) -> tuple[Ints, Floats]:
    """The first band is the near-normal patients, and the others share the rest equally."""
    scores = np.ma.masked_invalid(z)
    excess = (scores - scores.mean(axis=0)).sum(axis=1).filled(0)
    rank = (np.bincount(patient, excess) / np.bincount(patient)).argsort(kind="stable").argsort()
    edges = np.linspace(_NEAR_NORMAL_SHARE, 1, classes) if classes > 1 else np.ones(1)
    return np.searchsorted(edges, rank / len(rank), side="right")[patient], np.diff(edges, prepend=0)


def _prior(guess: Layout, shrinkage: float) -> tuple[Floats, Floats, Floats]:
    """The centre and precision of a normal prior, and the step that suits each parameter."""
    ones = np.ones_like(guess.effects)
    effects = np.where(np.arange(len(ones)) < _CLINICAL_COLUMNS, 1.0, 100.0)[:, None] * ones
    effects[0] = 0
    centre = Layout(0 * ones, guess.factor, guess.log_drift_months, 0)
    precision = Layout(effects, np.full((SIZE, SIZE), shrinkage), 2, 0.01)
    unit = Layout(ones, np.full((SIZE, SIZE), 0.5), 3, 3)
    return centre.pack(), precision.pack(), unit.pack()
