"""The Kalman filter behind the mixed model, and the exact gradient of its likelihood.

The hidden state has a value for each component and part, with prior covariance S. A visit observes

    residual[part] = Σ_component loading[component] × state[component, part]

Between visits each component keeps a share `kept` of itself: 1 for a lasting trait, 0 for visit noise.
With D = diag(kept), the covariance then steps to S + D (P - S) D. Parts are observed one at a time, so a
missing one is simply skipped and no matrix is inverted. The cost is linear in visits.
"""

from typing import Any, NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats
from pdforecast.engines.compiling import entry_point, inlined
from pdforecast.engines.lanes import LANES, aligned_empty, aligned_zeros, load, store, total

INTERCEPT, SLOPE, DRIFT, NOISE = range(4)
COMPONENTS = 4
SIZE = LANES  # of the state, so that it and each row of its covariance is one vector
WIDTH = SIZE // COMPONENTS  # outcomes that are filtered together
_OF_COMPONENT = np.repeat(np.eye(COMPONENTS), WIDTH, axis=1)  # a row for each: 1 at its states
_OF_PART = np.tile(np.eye(WIDTH), COMPONENTS)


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
    trace = Trace(*(aligned_empty(visits, *size, dtype=float) for size in sizes))
    _forward(series, np.ascontiguousarray(prior, dtype=np.float64), trace)
    return trace


def gradient(series: Series, prior: Floats, trace: Trace, weight: Floats) -> Gradient:
    """Of the sum of log densities, each patient's weighted by the `weight` of their visits."""
    by_prior, workspace = (aligned_zeros(rows, SIZE, dtype=float) for rows in (SIZE, SIZE + 2))
    result = Gradient(by_prior, np.zeros_like(series.residual), np.zeros_like(series.kept))
    _backward(series, np.ascontiguousarray(prior, dtype=np.float64), weight, trace, result, workspace)
    return result


@inlined
def _by_state(values: Floats, visit: int) -> Any:
    """A visit's value for each component, repeated for its parts."""
    vector = values[visit, 0] * load(_OF_COMPONENT, (0, 0))
    for component in range(1, COMPONENTS):
        vector += values[visit, component] * load(_OF_COMPONENT, (component, 0))
    return vector


@entry_point("the mixed model's filter")
def _forward(series: Series, prior: Floats, trace: Trace) -> None:
    for visit in range(len(series.starts)):
        if series.starts[visit] or visit == 0:
            _start(visit, prior, trace)
        else:
            _advance(series, visit, prior, trace)
        trace.log_density[visit] = 0.0
        for part in range(WIDTH):
            if not np.isnan(series.residual[visit, part]):
                _observe(series, visit, part, trace)


@inlined
def _start(visit: int, prior: Floats, trace: Trace) -> None:
    """Nothing is kept from one patient to the next."""
    for i in range(SIZE):
        trace.mean[visit, i] = 0.0
        store(trace.covariance, (visit, i, 0), load(prior, (i, 0)))


@inlined
def _advance(series: Series, visit: int, prior: Floats, trace: Trace) -> None:
    decay = _by_state(series.kept, visit)
    store(trace.mean, (visit, 0), decay * load(trace.mean, (visit - 1, 0)))
    for i in range(SIZE):
        learnt = load(trace.covariance, (visit - 1, i, 0)) - load(prior, (i, 0))
        store(trace.covariance, (visit, i, 0), load(prior, (i, 0)) + series.kept[visit, i // WIDTH] * decay * learnt)


@inlined
def _observe(series: Series, visit: int, part: int, trace: Trace) -> None:
    """Condition the state on one score. `shared` is the covariance of the two."""
    mean, loads = load(trace.mean, (visit, 0)), _by_state(series.loading, visit) * load(_OF_PART, (part, 0))
    shared = series.loading[visit, 0] * load(trace.covariance, (visit, part, 0))
    for component in range(1, COMPONENTS):
        shared += series.loading[visit, component] * load(trace.covariance, (visit, component * WIDTH + part, 0))
    innovation, variance = series.residual[visit, part] - total(loads * mean), total(loads * shared)
    precision = 1 / variance
    store(trace.gain, (visit, part, 0), shared * precision)
    store(trace.mean, (visit, 0), mean + shared * precision * innovation)
    for i in range(SIZE):
        row = load(trace.covariance, (visit, i, 0))
        store(trace.covariance, (visit, i, 0), row - trace.gain[visit, part, i] * shared)
    trace.scaled_innovation[visit, part], trace.precision[visit, part] = innovation * precision, precision
    trace.log_density[visit] -= 0.5 * (np.log(2 * np.pi * variance) + innovation**2 * precision)


@entry_point("the mixed model's smoother")
def _backward(series: Series, prior: Floats, weight: Floats, trace: Trace, by: Gradient, workspace: Floats) -> None:
    """The disturbance smoother of Durbin and Koopman.

    The log density of all later scores has gradient r in the state's mean and (r rᵀ - N) / 2 in its covariance.
    """
    n, r, n_gain = workspace[:SIZE], workspace[SIZE], workspace[SIZE + 1]
    for visit in range(len(series.starts) - 1, -1, -1):
        for part in range(WIDTH - 1, -1, -1):
            if not np.isnan(series.residual[visit, part]):
                by.residual[visit, part] = -weight[visit] * _unobserve(series, visit, part, r, n, n_gain, trace)
        _retreat(series, visit, prior, weight[visit], r, n, trace, by)


@inlined
def _retreat(
    series: Series, visit: int, prior: Floats, weight: float, r: Floats, n: Floats, trace: Trace, by: Gradient
) -> None:
    """Carry r and N back to the visit before, and add what the step between them owes to its parameters."""
    follows, before = 0.0 if series.starts[visit] else 1.0, max(visit - 1, 0)
    decay, by_mean = follows * _by_state(series.kept, visit), load(r, 0)
    for component in range(COMPONENTS):
        both = series.kept[visit, component] * decay
        by_kept = by_mean * load(trace.mean, (before, 0)) * load(_OF_COMPONENT, (component, 0))
        for i in range(component * WIDTH, (component + 1) * WIDTH):
            slope = r[i] * by_mean - load(n, (i, 0))
            store(by.prior, (i, 0), load(by.prior, (i, 0)) + 0.5 * weight * (1 - both) * slope)
            by_kept += slope * (load(trace.covariance, (before, i, 0)) - load(prior, (i, 0))) * decay
            store(n, (i, 0), both * load(n, (i, 0)))
        by.kept[visit, component] = follows * weight * total(by_kept)
    store(r, 0, decay * by_mean)


@inlined
def _unobserve(series: Series, visit: int, part: int, r: Floats, n: Floats, n_gain: Floats, trace: Trace) -> float:
    """Carry r and N back over one score, and return its smoothing error."""
    gain, loads = load(trace.gain, (visit, part, 0)), _by_state(series.loading, visit) * load(_OF_PART, (part, 0))
    product = trace.gain[visit, part, 0] * load(n, (0, 0))
    for i in range(1, SIZE):  # N is symmetric, so its rows serve as columns
        product += trace.gain[visit, part, i] * load(n, (i, 0))
    smoothed = trace.scaled_innovation[visit, part] - total(gain * load(r, 0))
    curvature = trace.precision[visit, part] + total(gain * product)
    store(r, 0, load(r, 0) + smoothed * loads)
    store(n_gain, 0, product)
    for i in range(SIZE):
        store(n, (i, 0), load(n, (i, 0)) - n_gain[i] * loads)
    for component in range(COMPONENTS):
        row = (component * WIDTH + part, 0)
        store(n, row, load(n, row) - series.loading[visit, component] * (product - curvature * loads))
    return smoothed
