"""A mixed-effects Gaussian process that separates a patient's course from the noise of an examination."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.targets import training_pairs
from pdforecast.data.visits import Visits
from pdforecast.engines.least_squares import apply_ridge, solve_ridge
from pdforecast.engines.mixed.estimation import estimate
from pdforecast.engines.mixed.kalman import COMPONENTS, SLOPE, WIDTH, run_filter
from pdforecast.engines.mixed.process import Process, blocks, design, loading, medication_contrast, softmax
from pdforecast.features.covariates import encode_covariates, fit_covariates
from pdforecast.features.lags import medication_flags

MOST_VISITS = 100_000  # a few hundred parameters gain nothing from more
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


class Outlook(NamedTuple):
    """What the filter makes of each origin."""

    expected: Floats  # (origins, 4) points at the horizon
    slope: Floats  # (origins, 4) the patient's own, on the root scale
    medication: Floats  # (origins,) the expected ON-OFF contrast at the horizon


@dataclass(frozen=True)
class Mixed:
    """A mixture of latent classes, each a `Process`. A patient's history sets their share in each class.

    The classes start as bands of severity and get few iterations, since the converged mixture overfits.
    `tempering` discounts the evidence for a class, because no class is exactly true.
    """

    classes: int = 3
    iterations: int = 25
    shrinkage: float = 2.0
    tempering: float = 0.5

    def fit(self, train: Cohort, rng: Generator) -> Params:
        if len(train.visits) > MOST_VISITS:
            train = train.select(rng.random(len(train.patients)) < MOST_VISITS / len(train.visits))
        levels, visits = fit_covariates(train.covariates), train.visits
        columns = _design(visits, encode_covariates(levels, train.covariates))
        processes, log_shares = estimate(visits, columns, self.classes, self.iterations, self.shrinkage)
        stacked = {
            name: np.array(values) for name, values in zip(Process._fields, zip(*processes, strict=True), strict=True)
        }
        return stacked | {"log_shares": log_shares, "medication": _fit_medication(train)} | nest("covariates", levels)

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        return self.outlook(params, past, months_ahead).expected

    def outlook(self, params: Params, past: History, months_ahead: Floats) -> Outlook:
        encode = partial(encode_covariates, unnest("covariates", params))
        medication = apply_ridge(params["medication"], _medication_inputs(past, months_ahead))[:, 0].clip(-0.5, 0.5)
        elapsed = past.elapsed + months_ahead
        future = design(elapsed, medication, past.baseline(encode))
        evidence, expected, slopes = [], [], []
        for process in map(Process, *(params[name] for name in Process._fields)):
            belief = past.running_with(encode, partial(_filter, process))
            mean, variance = _project(process, belief, elapsed, months_ahead)
            evidence.append(belief["evidence"])
            expected.append(_expected_score(future @ process.effects + mean, variance))
            slopes.append(belief["mean"][:, SLOPE] + process.effects[1])
        share, _ = softmax(self.tempering * np.array(evidence) + params["log_shares"].reshape(len(evidence), 1))
        return Outlook(np.einsum("ko,kop->op", share, expected), np.einsum("ko,kop->op", share, slopes), medication)


_BELIEF = np.dtype(
    [("evidence", float), ("mean", float, (COMPONENTS, WIDTH)), ("covariance", float, (WIDTH, COMPONENTS, COMPONENTS))]
)


def _design(visits: Visits, covariates: Floats) -> Floats:
    return design(visits.elapsed, medication_contrast(visits), covariates[visits.patient])


def _filter(process: Process, visits: Visits, covariates: Floats) -> NDArray[Any]:
    """After each visit: the log likelihood so far, and each part's hidden components."""
    belief, columns = np.empty(len(visits), _BELIEF), _design(visits, covariates)
    for block in blocks(visits):
        trace = run_filter(process.series(visits.take(block), columns[block]), process.covariance)
        belief["evidence"][block] = trace.log_density
        belief["mean"][block] = trace.mean.reshape(-1, COMPONENTS, WIDTH)
        belief["covariance"][block] = _within_parts(trace.covariance)
    belief["evidence"] = visits.accumulate(np.add, belief["evidence"])
    return belief


def _within_parts(covariance: Floats) -> Floats:
    return np.einsum(
        "...apbp->...pab", covariance.reshape(*covariance.shape[:-2], COMPONENTS, WIDTH, COMPONENTS, WIDTH)
    )


def _project(process: Process, belief: NDArray[Any], elapsed: Floats, months_ahead: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the random effects at the horizon, each (origins, 4)."""
    loads, prior = loading(elapsed), _within_parts(process.covariance)
    lasting = loads * process.kept(months_ahead)
    learnt = np.einsum("oa,opab,ob->op", lasting, belief["covariance"] - prior, lasting)
    return np.einsum("oa,oap->op", lasting, belief["mean"]), np.einsum("oa,pab,ob->op", loads, prior, loads) + learnt


def _expected_score(mean: Floats, variance: Floats) -> Floats:
    """E[max(z, 1)² - 1] by Gauss-Hermite quadrature."""
    z = mean[..., None] + np.sqrt(variance)[..., None] * _NODES
    return (z.clip(min=1) ** 2 - 1) @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()


def _fit_medication(train: Cohort) -> Floats:
    """The state of a future examination is unknown, so it is forecast from the earlier ones."""
    pairs = training_pairs(train)
    return solve_ridge(
        _medication_inputs(pairs.past, pairs.months_ahead), medication_contrast(pairs.later)[:, None], 10.0
    )


def _medication_inputs(past: History, months_ahead: Floats) -> Floats:
    history, time = past.running(medication_flags), np.log((months_ahead[:, None] + 1) / 12)
    return np.column_stack([history, time, history * time])
