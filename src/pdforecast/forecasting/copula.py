"""A Gaussian copula, which joins the forecast distributions of all horizons and outcomes into paths.

An outcome's normal score h years ahead is proportional to

    √lasting × U + √growing × W(h) + ε(h)

U is the doubt about where the patient stands, W is Brownian motion, and ε is new at each examination. All three
share one correlation between outcomes. The fit is by pairwise likelihood, in which a whole score is an interval.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, Params

MOST_COUPLES = 3_000
_NODES = (np.arange(4) + 0.5) / 4
_USUAL = np.log([0.4, 0.6])  # lasting, and growing by the median horizon
_WEAKEST = 0.01  # eigenvalue of the correlation


def couples_of(origins: Ints, rng: Generator) -> Ints:
    """(2, couples) of rows that have the same origin, which lie side by side."""
    found = [np.add.outer([0, apart], np.flatnonzero(origins[apart:] == origins[:-apart])) for apart in range(1, 6)]
    return rng.permutation(np.hstack(found), axis=1)[:, :MOST_COUPLES]


def fit_copula(bins: Mapping[str, Floats], months_ahead: Floats, couples: Ints) -> Params:
    """`bins` are, by outcome, (2, rows) chances of a score below, and of one up to, that observed."""
    correlation, names = np.eye(len(bins)), list(bins)
    for first, second in combinations(range(len(names)), 2):
        both = (bins[names[each]][:, :MOST_COUPLES] for each in (first, second))
        correlation[first, second] = correlation[second, first] = _fit_correlation(_Couples(*both))
    variances = [_fit_variances(each, months_ahead / 12, couples) for each in bins.values()]
    return {"names": np.array(names), "variances": np.array(variances), "correlation": _positive_definite(correlation)}


def draw_shares(copula: Params, horizons: Sequence[float], draws: int, rng: Generator) -> dict[str, Floats]:
    """By outcome, (draws, horizons) shares. Each column is an even grid, so a path's margins have no sampling error."""
    years, names = np.array(horizons) / 12, copula["names"].tolist()
    normal = rng.standard_normal((2 * len(years) + 1, draws, len(names))) @ np.linalg.cholesky(copula["correlation"]).T
    level, steps, noise = np.split(normal, [1, 1 + len(years)])
    wandering = np.cumsum(np.sqrt(np.diff(years, prepend=0))[:, None, None] * steps, axis=0)
    lasting, growing = np.sqrt(copula["variances"].reshape(len(names), 2).T)
    ranks = (lasting * level + growing * wandering + noise).argsort(axis=1).argsort(axis=1)
    return dict(zip(names, (ranks.T + 0.5) / draws, strict=True))


def over_time(variances: Floats, first: Floats, second: Floats) -> Floats:
    """The correlation of one outcome between two different times, in years."""
    lasting, growing = variances
    shared = lasting + growing * np.minimum(first, second)
    return shared / np.sqrt((1 + lasting + growing * first) * (1 + lasting + growing * second))


class _Couples:
    """Two bins for each couple. The chance of both is found by quadrature over the narrower."""

    def __init__(self, first: Floats, second: Floats) -> None:
        from scipy.special import ndtri

        self.known = np.isfinite(first + second).all(axis=0)
        first, second = first[:, self.known], second[:, self.known]
        narrow, wide = np.where(np.ptp(first, axis=0) < np.ptp(second, axis=0), [first, second], [second, first])
        self.nodes = ndtri((narrow[0] + _NODES[:, None] * (narrow[1] - narrow[0])).clip(1e-4, 1 - 1e-4))
        self.edges = ndtri(wide)[:, None]

    def loss(self, correlation: Floats | float) -> float:
        from scipy.special import ndtr

        lower, upper = ndtr((self.edges - correlation * self.nodes) / np.sqrt(1 - correlation**2))
        return -np.log((upper - lower).mean(axis=0) + 1e-5).sum()


def _fit_correlation(couples: _Couples) -> float:
    from scipy.optimize import minimize_scalar

    def loss(correlation: float) -> float:
        return couples.loss(correlation) + 2 * correlation**2

    return minimize_scalar(loss, bounds=(-0.99, 0.99), options={"xatol": 2e-3}).x


def _fit_variances(bins: Floats, years: Floats, rows: Ints) -> Floats:
    from scipy.optimize import minimize

    couples, usual = _Couples(bins[:, rows[0]], bins[:, rows[1]]), _USUAL - [0, np.log(np.median(years))]
    times = years[rows[:, couples.known]]

    def loss(logs: Floats) -> float:
        return couples.loss(over_time(np.exp(logs), *times)) + np.sum((logs - usual) ** 2) / 2

    return np.exp(minimize(loss, usual, bounds=np.add.outer(usual, [-5, 5]), options={"ftol": 1e-6}).x)


def _positive_definite(correlation: Floats) -> Floats:
    """Correlations that are fitted in pairs need not agree."""
    values, vectors = np.linalg.eigh(correlation)
    covariance = vectors * values.clip(min=_WEAKEST) @ vectors.T
    return covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
