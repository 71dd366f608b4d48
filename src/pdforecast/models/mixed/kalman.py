"""The Kalman filter behind the mixed model, and the exact gradient of its likelihood.

The hidden state has a value for each component and part, with prior covariance S. A visit observes

    residual[part] = Σ_component loading[component] × state[component, part]

Between visits each component keeps a share `kept` of itself: 1 for a lasting trait, 0 for visit noise.
With D = diag(kept), the covariance then steps to S + D (P - S) D. Parts are observed one at a time, so a
missing one is simply skipped and no matrix is inverted. The cost is linear in visits.
"""

from typing import NamedTuple

import numba
import numpy as np

from pdforecast.arrays import Bools, Floats
from pdforecast.scale import PARTS

WIDTH = len(PARTS)
_kernel = numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


class Series(NamedTuple):
    """Visits in order of patient and time."""

    starts: Bools  # (visits,) True at a patient's first visit
    residual: Floats  # (visits, 4) score less the fixed effects, NaN where missing
    loading: Floats  # (visits, components)
    kept: Floats  # (visits, components) since the visit before


class Trace(NamedTuple):
    """What the filter saw at each visit."""

    log_density: Floats  # (visits,) of its scores, given the earlier ones
    mean: Floats  # (visits, states) after the visit
    covariance: Floats  # (visits, states, states) after the visit
    gain: Floats  # (visits, 4, states)
    surprise: Floats  # (visits, 4) innovation ÷ its variance
    precision: Floats  # (visits, 4) 1 ÷ that variance


class Gradient(NamedTuple):
    prior: Floats
    residual: Floats
    kept: Floats


def run_filter(series: Series, prior: Floats) -> Trace:
    visits, size = len(series.starts), WIDTH * series.loading.shape[1]
    shapes = (series.residual.shape, series.loading.shape[0], series.kept.shape, prior.shape)
    if shapes != ((visits, WIDTH), visits, series.loading.shape, (size, size)):
        raise ValueError("the arrays of the mixed model disagree in shape")
    trace = Trace(
        *(
            np.empty((visits, *shape))
            for shape in ((), (size,), (size, size), (WIDTH, size), (WIDTH,), (WIDTH,))
        )
    )
    _forward(*series, np.ascontiguousarray(prior, dtype=np.float64), *trace)
    return trace


def gradient(series: Series, prior: Floats, trace: Trace, weight: Floats) -> Gradient:
    """Of the sum of log densities, each patient's weighted by the `weight` of their visits."""
    result = Gradient(np.zeros_like(prior), np.zeros_like(series.residual), np.zeros_like(series.kept))
    _backward(*series, prior, weight, *trace[1:], *result)
    return result


@_kernel
def _forward(
    starts: Bools, residual: Floats, loading: Floats, kept: Floats, prior: Floats,
    log_density: Floats, means: Floats, covariances: Floats, gains: Floats, surprise: Floats, precision: Floats,
) -> None:  # fmt: skip
    size, components = len(prior), loading.shape[1]
    decay, shared = np.empty(size), np.empty(size)
    mean, covariance = np.zeros(size), prior.copy()
    for visit in range(len(starts)):
        for i in range(size):
            decay[i] = 0.0 if starts[visit] else kept[visit, i // WIDTH]
        for i in range(size):
            mean[i] *= decay[i]
            for j in range(size):
                covariance[i, j] = prior[i, j] + decay[i] * decay[j] * (covariance[i, j] - prior[i, j])
        log_density[visit] = 0.0
        for part in range(WIDTH):
            innovation, variance = residual[visit, part], 0.0
            if np.isnan(innovation):
                continue
            shared[:] = 0.0  # the covariance of the state with this score
            for component in range(components):
                row, load = component * WIDTH + part, loading[visit, component]
                innovation -= load * mean[row]
                for j in range(size):
                    shared[j] += load * covariance[row, j]
            for component in range(components):
                variance += loading[visit, component] * shared[component * WIDTH + part]
            surprise[visit, part], precision[visit, part] = innovation / variance, 1 / variance
            log_density[visit] -= 0.5 * (np.log(2 * np.pi * variance) + innovation**2 / variance)
            for i in range(size):
                gain = gains[visit, part, i] = shared[i] * precision[visit, part]
                mean[i] += gain * innovation
                for j in range(size):
                    covariance[i, j] -= gain * shared[j]
        for i in range(size):
            means[visit, i] = mean[i]
            for j in range(size):
                covariances[visit, i, j] = covariance[i, j]


@_kernel
def _backward(
    starts: Bools, residual: Floats, loading: Floats, kept: Floats, prior: Floats, weight: Floats,
    means: Floats, covariances: Floats, gains: Floats, surprise: Floats, precision: Floats,
    by_prior: Floats, by_residual: Floats, by_kept: Floats,
) -> None:  # fmt: skip
    """The disturbance smoother of Durbin and Koopman.

    The log density of all later scores has gradient r in the state's mean and (r rᵀ - N) / 2 in its covariance.
    """
    size, components = len(prior), loading.shape[1]
    r, n, n_gain, decay = np.zeros(size), np.zeros((size, size)), np.empty(size), np.empty(size)
    for visit in range(len(starts) - 1, -1, -1):
        for part in range(WIDTH - 1, -1, -1):
            if np.isnan(residual[visit, part]):
                continue
            smoothed, curvature = surprise[visit, part], precision[visit, part]
            for i in range(size):
                total = 0.0
                for j in range(size):
                    total += n[i, j] * gains[visit, part, j]
                n_gain[i] = total
                smoothed -= gains[visit, part, i] * r[i]
                curvature += gains[visit, part, i] * total
            by_residual[visit, part] = -weight[visit] * smoothed
            for component in range(components):  # folds the curvature term into the two updates below
                n_gain[component * WIDTH + part] -= 0.5 * curvature * loading[visit, component]
            for component in range(components):
                row, load = component * WIDTH + part, loading[visit, component]
                r[row] += load * smoothed
                for j in range(size):
                    n[row, j] -= load * n_gain[j]
                for j in range(size):
                    n[j, row] -= load * n_gain[j]
        before = max(visit - 1, 0)
        for i in range(size):
            decay[i] = 0.0 if starts[visit] else kept[visit, i // WIDTH]
        for i in range(size):
            total = 0.0
            for j in range(size):
                slope = weight[visit] * (r[i] * r[j] - n[i, j])
                by_prior[i, j] += 0.5 * slope * (1 - decay[i] * decay[j])
                total += slope * (covariances[before, i, j] - prior[i, j]) * decay[j]
                n[i, j] *= decay[i] * decay[j]
            if not starts[visit]:
                by_kept[visit, i // WIDTH] += total + weight[visit] * r[i] * means[before, i]
        for i in range(size):
            r[i] *= decay[i]
