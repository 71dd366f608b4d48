"""The Kalman filter behind the mixed model, and the exact gradient of its likelihood.

The hidden state has a value for each component and part, with prior covariance S. A visit observes

    residual[part] = Σ_component loading[component] × state[component, part]

Between visits each component keeps a share `kept` of itself: 1 for a lasting trait, 0 for visit noise.
With D = diag(kept), the covariance then steps to S + D (P - S) D. Parts are observed one at a time, so a
missing one is simply skipped and no matrix is inverted. The cost is linear in visits.
"""

from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats
from pdforecast.engines.compiling import entry_point, inlined

WIDTH = 4  # outcomes that are filtered together
INTERCEPT, SLOPE, DRIFT, NOISE = range(4)
COMPONENTS = 4
SIZE = COMPONENTS * WIDTH  # known when compiling, so that loops over the state become a few vector operations
_REORDER = {"contract", "reassoc"}  # but NaN still marks a missing score


class Series(NamedTuple):
    """Visits in order of patient and time."""

    starts: Bools  # (visits,) True at a patient's first visit
    residual: Floats  # (visits, WIDTH) score less the fixed effects, NaN where missing
    loading: Floats  # (visits, components)
    kept: Floats  # (visits, components) since the visit before


class Trace(NamedTuple):
    """What the filter saw at each visit."""

    log_density: Floats  # (visits,) of its scores, given the earlier ones
    mean: Floats  # (visits, states) after the visit
    covariance: Floats  # (visits, states, states) after the visit
    gain: Floats  # (visits, WIDTH, states)
    scaled_innovation: Floats  # (visits, WIDTH) innovation ÷ its variance
    precision: Floats  # (visits, WIDTH) 1 ÷ that variance


class Gradient(NamedTuple):
    prior: Floats
    residual: Floats
    kept: Floats


def run_filter(series: Series, prior: Floats) -> Trace:
    visits = len(series.starts)
    shapes = [array.shape for array in (*series[1:], prior)]
    if shapes != [(visits, WIDTH), (visits, COMPONENTS), (visits, COMPONENTS), (SIZE, SIZE)]:
        raise ValueError("the arrays of the mixed model disagree in shape")
    sizes = ((), (SIZE,), (SIZE, SIZE), (WIDTH, SIZE), (WIDTH,), (WIDTH,))
    trace = Trace(*(np.empty((visits, *size)) for size in sizes))
    _forward(series, np.ascontiguousarray(prior, dtype=np.float64), trace, np.zeros((SIZE + 3, SIZE)))
    return trace


def gradient(series: Series, prior: Floats, trace: Trace, weight: Floats) -> Gradient:
    """Of the sum of log densities, each patient's weighted by the `weight` of their visits."""
    result = Gradient(np.zeros_like(prior), np.zeros_like(series.residual), np.zeros_like(series.kept))
    _backward(series, prior, weight, trace, result, np.zeros((SIZE + 3, SIZE)))
    return result


@inlined
def _fill_decay(series: Series, visit: int, decay: Floats) -> None:
    """The diagonal of D. Nothing is kept from one patient to the next."""
    for i in range(SIZE):
        decay[i] = 0.0 if series.starts[visit] else series.kept[visit, i // WIDTH]


@entry_point("the mixed model's filter", fastmath=_REORDER)
def _forward(series: Series, prior: Floats, trace: Trace, workspace: Floats) -> None:
    covariance, mean, decay, shared = workspace[:SIZE], workspace[SIZE], workspace[SIZE + 1], workspace[SIZE + 2]
    for visit in range(len(series.starts)):
        _fill_decay(series, visit, decay)
        for i in range(SIZE):
            mean[i] *= decay[i]
            for j in range(SIZE):
                covariance[i, j] = prior[i, j] + decay[i] * decay[j] * (covariance[i, j] - prior[i, j])
        trace.log_density[visit] = 0.0
        for part in range(WIDTH):
            if not np.isnan(series.residual[visit, part]):
                _observe(series, visit, part, mean, covariance, shared, trace)
        for i in range(SIZE):
            trace.mean[visit, i] = mean[i]
            for j in range(SIZE):
                trace.covariance[visit, i, j] = covariance[i, j]


@inlined
def _observe(
    series: Series, visit: int, part: int, mean: Floats, covariance: Floats, shared: Floats, trace: Trace
) -> None:
    """Condition the state on one score. `shared` becomes the covariance of the two."""
    innovation, variance, loads = series.residual[visit, part], 0.0, series.loading[visit]
    for j in range(SIZE):
        total = 0.0
        for component in range(COMPONENTS):
            total += loads[component] * covariance[component * WIDTH + part, j]
        shared[j] = total
    for component in range(COMPONENTS):
        innovation -= loads[component] * mean[component * WIDTH + part]
        variance += loads[component] * shared[component * WIDTH + part]
    precision = 1 / variance
    trace.scaled_innovation[visit, part], trace.precision[visit, part] = innovation * precision, precision
    trace.log_density[visit] -= 0.5 * (np.log(2 * np.pi * variance) + innovation**2 * precision)
    for i in range(SIZE):
        gain = trace.gain[visit, part, i] = shared[i] * precision
        mean[i] += gain * innovation
        for j in range(SIZE):
            covariance[i, j] -= gain * shared[j]


@entry_point("the mixed model's smoother", fastmath=_REORDER)
def _backward(series: Series, prior: Floats, weight: Floats, trace: Trace, by: Gradient, workspace: Floats) -> None:
    """The disturbance smoother of Durbin and Koopman.

    The log density of all later scores has gradient r in the state's mean and (r rᵀ - N) / 2 in its covariance.
    """
    n, r, decay, n_gain = workspace[:SIZE], workspace[SIZE], workspace[SIZE + 1], workspace[SIZE + 2]
    for visit in range(len(series.starts) - 1, -1, -1):
        for part in range(WIDTH - 1, -1, -1):
            if not np.isnan(series.residual[visit, part]):
                by.residual[visit, part] = -weight[visit] * _unobserve(series, visit, part, r, n, n_gain, trace)
        _fill_decay(series, visit, decay)
        before = max(visit - 1, 0)
        for i in range(SIZE):
            total = weight[visit] * r[i] * trace.mean[before, i]
            for j in range(SIZE):
                slope = weight[visit] * (r[i] * r[j] - n[i, j])
                by.prior[i, j] += 0.5 * slope * (1 - decay[i] * decay[j])
                total += slope * (trace.covariance[before, i, j] - prior[i, j]) * decay[j]
                n[i, j] *= decay[i] * decay[j]
            by.kept[visit, i // WIDTH] += 0.0 if series.starts[visit] else total
        for i in range(SIZE):
            r[i] *= decay[i]


@inlined
def _unobserve(series: Series, visit: int, part: int, r: Floats, n: Floats, n_gain: Floats, trace: Trace) -> float:
    """Carry r and N back over one score, and return its smoothing error."""
    smoothed, curvature = trace.scaled_innovation[visit, part], trace.precision[visit, part]
    gain, loads = trace.gain[visit, part], series.loading[visit]
    for i in range(SIZE):
        total = 0.0
        for j in range(SIZE):
            total += n[i, j] * gain[j]
        n_gain[i] = total
        smoothed -= gain[i] * r[i]
        curvature += gain[i] * total
    for component in range(COMPONENTS):  # folds the curvature term into the two updates below
        n_gain[component * WIDTH + part] -= 0.5 * curvature * loads[component]
    for component in range(COMPONENTS):
        row = component * WIDTH + part
        r[row] += loads[component] * smoothed
        for j in range(SIZE):
            n[row, j] -= loads[component] * n_gain[j]
        for j in range(SIZE):
            n[j, row] -= loads[component] * n_gain[j]
    return smoothed
