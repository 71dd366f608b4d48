"""A mixture of processes over up to `WIDTH` outcomes: fitting it, and forecasting from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdforecast.arrays import Floats, Ints, Params
from pdforecast.data.history import History
from pdforecast.data.visits import Visits
from pdforecast.engines.mixed.estimation import estimate
from pdforecast.engines.mixed.kalman import COMPONENTS, SLOPE, WIDTH, run_filter
from pdforecast.engines.mixed.process import Process, blocks, design, loading, medication_contrast, softmax

_SHORTEST_STUDY = 12.0  # months; the priors expect years, so a shorter study is stretched to this
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_BELIEF = np.dtype(
    [("evidence", float), ("mean", float, (COMPONENTS, WIDTH)), ("covariance", float, (WIDTH, COMPONENTS, COMPONENTS))]
)


def fit_mixture(
    visits: Visits, covariates: Floats, outcomes: Ints, classes: int, iterations: int, shrinkage: float
) -> Params:
    """For those columns of the scores. `covariates` has a row for each patient."""
    time_scale = max(1, _SHORTEST_STUDY / (visits.elapsed.max() or _SHORTEST_STUDY))
    visits = _only(visits, outcomes, time_scale)
    processes, log_shares = estimate(visits, _design(visits, covariates), classes, iterations, shrinkage)
    stacked = dict(zip(Process._fields, map(np.array, zip(*processes, strict=True)), strict=True))
    return stacked | {"log_shares": log_shares, "outcomes": outcomes, "time_scale": np.array(time_scale, float)}


def forecast_mixture(
    params: Params,
    past: History,
    encode: Callable[[pd.DataFrame], Floats],
    months_ahead: Floats,
    medication: Floats,
    tempering: float,
) -> Floats:
    """(2, origins, outcomes): the expected scores at the horizon, and the patients' own slopes on the root scale."""
    outcomes, time_scale = params["outcomes"], params["time_scale"].item()
    elapsed, months_ahead = time_scale * (past.elapsed + months_ahead), time_scale * months_ahead
    future, evidence, by_class = design(elapsed, medication, past.baseline(encode)), [], []
    for process in map(Process, *(params[name] for name in Process._fields)):
        belief = past.running_with(encode, partial(_filter, process, outcomes, time_scale))
        mean, variance = _project(process, belief, elapsed, months_ahead)
        expected = _expected_score(future @ process.effects + mean, variance)
        evidence.append(belief["evidence"])
        by_class.append([expected, belief["mean"][:, SLOPE] + process.effects[1]])
    share, _ = softmax(tempering * np.array(evidence) + params["log_shares"].reshape(len(evidence), 1))
    return np.einsum("ko,kfop->fop", share, by_class)[..., : len(outcomes)]


def _only(visits: Visits, outcomes: Ints, time_scale: float) -> Visits:
    """The filter's width is fixed, so fewer outcomes are padded with ones that are never scored."""
    scores = np.pad(visits.scores[:, outcomes], [(0, 0), (0, WIDTH - len(outcomes))], constant_values=np.nan)
    return replace(visits, month=time_scale * visits.month, scores=scores, measures={})


def _design(visits: Visits, covariates: Floats) -> Floats:
    return design(visits.elapsed, medication_contrast(visits), covariates[visits.patient])


def _filter(process: Process, outcomes: Ints, time_scale: float, visits: Visits, covariates: Floats) -> NDArray[Any]:
    """After each visit: the log likelihood so far, and each outcome's hidden components."""
    visits = _only(visits, outcomes, time_scale)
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
    """The mean and variance of the random effects at the horizon, each (origins, WIDTH)."""
    loads, prior = loading(elapsed), _within_parts(process.covariance)
    lasting = loads * process.kept(months_ahead)
    learnt = np.einsum("oa,opab,ob->op", lasting, belief["covariance"] - prior, lasting)
    return np.einsum("oa,oap->op", lasting, belief["mean"]), np.einsum("oa,pab,ob->op", loads, prior, loads) + learnt


def _expected_score(mean: Floats, variance: Floats) -> Floats:
    """E[max(z, 1)² - 1] by Gauss-Hermite quadrature."""
    z = mean[..., None] + np.sqrt(variance)[..., None] * _NODES
    return (z.clip(min=1) ** 2 - 1) @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
