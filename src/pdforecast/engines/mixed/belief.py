"""What a process makes of a patient's visits, and what it then expects."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdforecast.arrays import Floats
from pdforecast.data.visits import Visits
from pdforecast.engines.mixed.kalman import COMPONENTS, WIDTH, run_filter
from pdforecast.engines.mixed.process import Process, blocks, loading

_SHORTEST_STUDY = 12.0  # months; the priors expect years, so a shorter study is stretched to this
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_BELIEF = np.dtype(
    [("evidence", float), ("mean", float, (COMPONENTS, WIDTH)), ("covariance", float, (WIDTH, COMPONENTS, COMPONENTS))]
)


def time_scale_of(visits: Visits) -> float:
    return max(1.0, _SHORTEST_STUDY / (visits.elapsed.max() or _SHORTEST_STUDY))


def for_filter(visits: Visits, scores: Floats, time_scale: float) -> Visits:
    """With those scores. The filter's width is fixed, so fewer columns are padded with ones that are never scored."""
    scores = np.pad(scores, [(0, 0), (0, WIDTH - scores.shape[1])], constant_values=np.nan)
    return replace(visits, month=time_scale * visits.month, scores=scores, measures={})


def beliefs(process: Process, visits: Visits, columns: Floats) -> NDArray[Any]:
    """After each visit: the log likelihood so far, and each column's hidden components."""
    belief = np.empty(len(visits), _BELIEF)
    for block in blocks(visits):
        trace = run_filter(process.series(visits.take(block), columns[block]), process.covariance)
        belief["evidence"][block] = trace.log_density
        belief["mean"][block] = trace.mean.reshape(-1, COMPONENTS, WIDTH)
        belief["covariance"][block] = within_columns(trace.covariance)
    belief["evidence"] = visits.accumulate(np.add, belief["evidence"])
    return belief


def within_columns(covariance: Floats) -> Floats:
    """(..., WIDTH, COMPONENTS, COMPONENTS)."""
    return np.einsum("...apbp->...pab", covariance.reshape(*covariance.shape[:-2], *(COMPONENTS, WIDTH) * 2))


def project(process: Process, belief: NDArray[Any], elapsed: Floats, months_ahead: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of the random effects at a new examination, each (origins, WIDTH)."""
    loads, prior = loading(elapsed), within_columns(process.covariance)
    lasting = loads * process.kept(months_ahead)
    products, lasting_products = (np.einsum("oa,ob->oab", each, each) for each in (loads, lasting))
    renewed = np.einsum("oab,pab->op", products - lasting_products, prior)
    variance = renewed + np.einsum("oab,opab->op", lasting_products, belief["covariance"])
    return np.einsum("oa,oap->op", lasting, belief["mean"]), variance


def expected_score(mean: Floats, variance: Floats) -> Floats:
    """E[max(z, 1)² - 1] by Gauss-Hermite quadrature."""
    z = mean[..., None] + np.sqrt(variance)[..., None] * _NODES
    return (z.clip(min=1) ** 2 - 1) @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
