"""Maximising the restricted likelihood, and testing contrasts with Satterthwaite's degrees of freedom."""

from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats
from pdforecast.engines.mmrm.likelihood import Likelihood, steadied
from pdforecast.engines.mmrm.structure import Sums, Terms

MOST_STEPS = 200
_SCORING_STEPS = 2  # Fisher's scoring is safest far from the maximum, and the average information quickest near it
_TOLERANCE = 1e-9  # of the fall in deviance that the next step promises
_SAFE = 1e-4  # so small a step needs no check, and rounding in the deviance could hide its gain
_SINGULAR = 1e-9  # the ratio of a covariance's least eigenvalue to its greatest
_SHORTEST_STEP = 2**-20


class Contrasts(NamedTuple):
    estimate: Floats
    se: Floats
    df: Floats

    @property
    def p(self) -> Floats:
        from scipy.special import stdtr

        return 2 * stdtr(self.df, -np.abs(self.estimate / self.se))

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        margin = self.se * stdtrit(self.df, 1 - alpha / 2)
        return self.estimate - margin, self.estimate + margin


class Fit(NamedTuple):
    at_maximum: Likelihood  # or at the best point found
    converged: Bools  # (trials,)

    def contrasts(self, weights: Floats) -> Contrasts:
        """Each field is (trials, contrasts), from (contrasts, terms) weights. All is NaN without convergence."""
        fitted = self.at_maximum
        spread = weights @ fitted.variance
        variance = np.vecdot(spread, weights)
        slopes = np.vecdot(spread[:, None] @ fitted.information_slopes, spread[:, None])
        doubt = (slopes * np.linalg.solve(steadied(fitted.hessian()), slopes)).sum(axis=1)
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = np.array([fitted.coefficients @ weights.T, np.sqrt(variance), variance**2 / doubt])
        # With no patients to spare for a variance, the likelihood is flat and the degrees of freedom vanish.
        return Contrasts(*np.where(self.converged[:, None] & (figures[2] > 0.5), figures, np.nan))


def fit_mmrm(sums: Sums, terms: Terms, basis: Floats) -> Fit:
    """Newton steps on the covariance, each halved until it stays positive definite and lowers the deviance."""
    covariance, widest = _starting_covariance(sums, basis), _widest_patterns(sums)
    step, length = np.zeros_like(covariance), np.ones(len(covariance))
    deviance, promised = np.full((2, len(covariance)), np.inf)
    for number in range(MOST_STEPS):
        if not len(moving := np.flatnonzero((promised > _TOLERANCE) & (length > _SHORTEST_STEP))):
            break
        tried = covariance[moving] + length[moving, None, None] * step[moving]
        valid = _is_positive_definite(tried, widest)
        length[moving] /= 2
        if not valid.any():
            continue
        moving, there = moving[valid], Likelihood(sums.take(moving[valid]), terms, basis, tried[valid])
        found, gradient = there.deviance, there.gradient
        newton = np.linalg.solve(steadied(there.curvature(number >= _SCORING_STEPS)), -gradient[..., None])[..., 0]
        better = (found <= deviance[moving]) | (promised[moving] < _SAFE)
        moved = moving[better]
        covariance[moved], deviance[moved], length[moved] = there.covariance[better], found[better], 1
        step[moved], promised[moved] = np.tensordot(newton[better], basis, 1), -np.vecdot(gradient, newton)[better]
    return Fit(Likelihood(sums, terms, basis, covariance), promised <= _TOLERANCE)


def _starting_covariance(sums: Sums, basis: Floats) -> Floats:
    """The scores' mean square at every visit, as nearly as the basis gives it."""
    visits = basis.shape[1]
    squares = np.trace(sums.products[..., -visits:, -visits:], axis1=2, axis2=3).sum(axis=1)
    mean_square = squares / (sums.patients @ sums.seen.sum(axis=1)).clip(min=1) + 1e-12
    identity = np.tensordot(np.linalg.lstsq(basis.reshape(len(basis), -1).T, np.eye(visits).ravel())[0], basis, 1)
    return mean_square[:, None, None] * identity


def _widest_patterns(sums: Sums) -> Bools:
    """(patterns, visits, visits) of those within no other. Visits that nobody has together need no valid covariance."""
    by_size, widest = sums.seen[np.argsort(-sums.seen.sum(axis=1))], []
    while len(by_size):
        widest.append(by_size[0])
        by_size = by_size[(by_size & ~by_size[0]).any(axis=1)]
    return sums._replace(seen=np.array(widest)).seen_together


def _is_positive_definite(covariance: Floats, patterns: Bools) -> Bools:
    finite = np.nan_to_num(covariance, nan=0, posinf=0, neginf=0)[:, None]
    values = np.linalg.eigvalsh(np.where(patterns, finite, finite * np.eye(covariance.shape[1])))
    return np.all(values[..., 0] > _SINGULAR * values[..., -1] + 1e-30, axis=1)
