"""The restricted likelihood and its derivatives.

With Σ = Σₖ θₖVₖ, W = Σ⁻¹ at a patient's visits, Φ = (X'WX)⁻¹ and r the residuals, the deviance is

    −2 log L = Σ log|Σ| + Σ r'Wr − log|Φ|

Sums are over patients. Its gradient is Σ tr((W − W(rr' + XΦX')W)Vₖ).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.engines.mmrm.structure import Sums, Terms

_RIDGE = 1e-11


def steadied(information: Floats) -> Floats:
    """A parameter that no patient informs then stays where it is, and stops no other trial of the batch."""
    return information + np.eye(information.shape[-1]) * (_RIDGE * np.abs(information) + 1e-100)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """At one positive definite covariance for each trial."""

    sums: Sums
    terms: Terms
    basis: Floats  # (parameters, visits, visits)
    covariance: Floats  # (trials, visits, visits)

    @cached_property
    def weights(self) -> Floats:
        """(trials, patterns, visits, visits): W, with zeros at the gaps."""
        return np.linalg.inv(self._padded) * self.sums.seen_together

    @cached_property
    def variance(self) -> Floats:
        """(trials, terms, terms): Φ, that of the coefficients."""
        information = (self._products[0] * (self.terms.profile.T @ self._weighted_profile)).sum(axis=1)
        return np.linalg.inv(steadied(information))

    @cached_property
    def coefficients(self) -> Floats:
        return np.matvec(self.variance, self._weighted_scores)

    @property
    def deviance(self) -> Floats:
        squares = (self.weights * self._products[2]).sum(axis=(1, 2, 3))
        squares -= np.vecdot(self.coefficients, self._weighted_scores)
        volume = np.vecdot(self.sums.patients, np.linalg.slogdet(self._padded).logabsdet)
        return volume + squares - np.linalg.slogdet(self.variance).logabsdet

    @property
    def gradient(self) -> Floats:
        return self._on_basis((self._expected - self._observed).sum(axis=1).reshape(len(self.covariance), -1))

    def curvature(self, observed: float) -> Floats:
        """The deviance's Hessian in large samples. `observed` is 0 for Fisher's, 1 for the average information."""
        left = observed * self._observed + (1 - observed) * self._expected
        trials, patterns, visits, _ = left.shape
        kronecker = left.reshape(trials, patterns, -1).mT @ self.weights.reshape(trials, patterns, -1)
        paired = kronecker.reshape(trials, *[visits] * 4).swapaxes(2, 3).reshape(kronecker.shape)
        return self._on_basis(self._on_basis(paired).mT)

    @cached_property
    def information_slopes(self) -> Floats:
        """(trials, parameters, terms, terms): X'WVₖWX, by which X'WX falls as θₖ grows."""
        weighted, flat = self._weighted_profile, (*self.weights.shape[:2], -1)
        rows = [
            weighted[..., term].mT @ (self._products[0][:, :, None, term] * weighted).reshape(flat)
            for term in range(weighted.shape[-1])
        ]
        by_visits = np.stack(rows, axis=1).reshape(len(weighted), len(rows), -1, len(rows))
        return (self.basis.reshape(len(self.basis), -1) @ by_visits).swapaxes(1, 2)

    def hessian(self) -> Floats:
        """The deviance's, exactly: `curvature` less what the coefficients take up."""
        shape = (len(self.covariance), len(self.basis), -1)
        moved = self.variance[:, None] @ self.information_slopes
        residuals = self._products[1] - self._products[0] @ self._fitted_profile.mT
        by_visits = self._weighted_profile.transpose(0, 3, 2, 1) @ (residuals @ self.weights).swapaxes(1, 2)
        score_slopes = self._on_basis(by_visits.reshape(*by_visits.shape[:2], -1))
        taken_up = (
            moved.reshape(shape) @ moved.mT.reshape(shape).mT + 2 * score_slopes.mT @ self.variance @ score_slopes
        )
        return self.curvature(2) - taken_up

    @cached_property
    def _padded(self) -> Floats:
        return np.where(self.sums.seen_together, self.covariance[:, None], np.eye(self.basis.shape[1]))

    @cached_property
    def _products(self) -> tuple[Floats, Floats, Floats]:
        return self.terms.products(self.sums)

    @cached_property
    def _weighted_profile(self) -> Floats:
        return self.weights @ self.terms.profile

    @cached_property
    def _weighted_scores(self) -> Floats:
        """X'Wy."""
        return np.einsum("bgpv,bgvp->bp", self._products[1], self._weighted_profile)

    @property
    def _fitted_profile(self) -> Floats:
        return self.terms.profile * self.coefficients[:, None, None]

    @cached_property
    def _expected(self) -> Floats:
        return self.sums.patients[..., None, None] * self.weights

    @cached_property
    def _observed(self) -> Floats:
        """W(rr' + XΦX')W by pattern, whose expectation is `_expected`."""
        own, with_scores, scores = self._products
        moments = self.variance + self.coefficients[:, :, None] * self.coefficients[:, None]
        crossed, profile = self._fitted_profile @ with_scores, self.terms.profile
        squares = scores - crossed - crossed.mT + profile @ (moments[:, None] * own) @ profile.T
        return self.weights @ squares @ self.weights

    def _on_basis(self, flattened: Floats) -> Floats:
        """The last axis, of visits × visits, becomes one of parameters."""
        return flattened @ self.basis.reshape(len(self.basis), -1).T
