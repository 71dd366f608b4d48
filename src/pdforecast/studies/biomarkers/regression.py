"""Many weighted regressions at once, each with its own missing rows, tested with the patient as the unit.

With the adjusters regressed out of feature x and outcome y, patient i brings information bᵢ = Σ w x² and
the effect is Σ w x y / Σb. Its standard error is the sandwich, clustered by patient. Three things keep
the far tail of p honest, where false-discovery control works:

- the variance is scaled by patients / (patients − coefficients);
- t has (Σb)² / Σb² − 1 degrees of freedom (Satterthwaite), which counts the patients who inform the effect;
- p and the interval are never smaller than those of the classical test, which pools all patients'
  residuals, because the few patients who lack an analyte can agree with each other by chance.

The first grouping is absorbed by centring within its groups, which costs little however many they are. A second
becomes indicator columns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.forecasting.batch_effects import indicators

CONFIDENCE = 0.95
FEWEST_SPARE = 15  # patients beyond the number of coefficients
FEWEST_FREEDOM = 3.0
_MOST_PRODUCTS = 2**21  # values held at once


class Estimates(NamedTuple):
    """One value for each feature. All but `patients` are NaN where it cannot be tested."""

    effect: Floats
    se: Floats
    lower: Floats
    upper: Floats
    p: Floats
    patients: Ints

    def confirmed_by(self, other: "Estimates") -> "Estimates":
        """The intersection-union test that both effects lie on one side of zero, with an interval over both."""
        p = np.where(self.effect * other.effect < 0, 1, np.maximum(self.p, other.p))
        effect, se = np.where(np.isnan(p), np.nan, [self.effect, self.se])
        lower, upper = np.minimum(self.lower, other.lower), np.maximum(self.upper, other.upper)
        return Estimates(effect, se, lower, upper, p, self.patients)


@dataclass(frozen=True, eq=False)
class Regression:
    """An outcome and what to adjust it for. An intercept is implied."""

    outcome: Floats  # (rows,)
    adjusters: Floats  # (rows, columns), which may be collinear
    weight: Floats  # (rows,)
    patient: Ints  # (rows,)
    groups: tuple[Ints, ...] = ()  # (rows,) each, numbered from 0: a fixed effect for every site, plate and so on

    def test(self, features: Floats) -> Estimates:
        """Add each column of (rows, features) to the regression in turn, without the rows where it is NaN."""
        missing = np.isnan(features)
        # With nothing missing, one column of weights serves every feature, and so does one adjusted outcome.
        weight = self.weight[:, None] * ~(missing if missing.any() else missing[:, :1])
        features = np.where(missing, 0.0, features)
        x, y = self._adjust(features, weight)
        patients = np.count_nonzero(self._by_patient @ weight, axis=0) + np.zeros(x.shape[1], int)
        spare = patients - self._basis.shape[1] - self._absorbed(weight) - 1
        with np.errstate(divide="ignore", invalid="ignore"):  # in features that are then not tested
            effect, robust, pooled, freedom = self._estimate(x, y, weight, patients / spare)
        # A constant feature, or a constant outcome, leaves only rounding errors once it is adjusted.
        varies = _survives(x, features, weight) & _survives(y, self.outcome[:, None], weight)
        testable = varies & (freedom >= FEWEST_FREEDOM) & (spare >= FEWEST_SPARE)
        effect, robust, pooled = np.where(testable, [effect, robust, pooled], np.nan)
        errors, freedoms = np.array([robust, pooled]), np.array([np.minimum(freedom, spare), spare])
        margin = (errors * stdtrit(freedoms, (1 + CONFIDENCE) / 2)).max(axis=0)
        p = 2 * stdtr(freedoms, -np.abs(effect) / errors.clip(min=1e-300)).max(axis=0)
        return Estimates(effect, robust, effect - margin, effect + margin, p, patients)

    def _estimate(self, x: Floats, y: Floats, weight: Floats, inflation: Floats) -> list[Floats]:
        """The effect, its robust and classical standard errors, and the former's degrees of freedom."""
        total, weighted_x = self._by_patient, weight * x
        information = total @ (weighted_x * x)
        precision = information.sum(axis=0)
        effect = _sum(weighted_x, y) / precision
        residual, weight_sum = y - effect * x, total @ weight
        score, residual_sum, x_sum = total @ (weighted_x * residual), total @ (weight * residual), total @ weighted_x
        per_weight = np.where(weight_sum > 0, 1 / weight_sum, 0)
        noise = _sum(per_weight, residual_sum, residual_sum) / np.count_nonzero(weight_sum, axis=0)
        sandwich, pooled = _sum(score, score), noise * _sum(per_weight, x_sum, x_sum)
        errors = np.sqrt(inflation * np.array([sandwich, pooled])) / precision
        return [effect, *errors, precision**2 / _sum(information, information) - 1]

    @cached_property
    def _basis(self) -> Floats:
        """Orthonormal columns that, with the absorbed groups, span the intercept and the adjusters."""
        others = [indicators(group).toarray() for group in self.groups[1:]]
        design = np.column_stack([np.ones(len(self.outcome)), self.adjusters, *others])
        design = self._centred(design / np.linalg.norm(design, axis=0).clip(min=1e-12), self.weight[:, None])
        vectors, sizes, _ = np.linalg.svd(design, full_matrices=False)
        return vectors[:, sizes > 1e-8]

    @cached_property
    def _by_patient(self) -> csr_array:
        return indicators(np.unique(self.patient, return_inverse=True)[1]).T.tocsr()

    @cached_property
    def _by_group(self) -> csr_array:
        return indicators(self.groups[0]).T.tocsr()

    def _absorbed(self, weight: Floats) -> Floats | float:
        """The patients' worth of freedom that the absorbed groups take: one each, if patients keep to one group."""
        if not self.groups:
            return 0.0
        shared = (self._by_group * self.weight) @ self._by_patient.T  # the weight of each patient in each group
        overlap = (shared**2) @ (1 / (self._by_patient @ self.weight)) / (self._by_group @ self.weight)
        return overlap @ (self._by_group @ weight > 0)

    def _centred(self, values: Floats, weight: Floats) -> Floats:
        """Less the weighted mean of each absorbed group."""
        if not self.groups:
            return values
        return (
            values - (self._by_group @ (weight * values) / (self._by_group @ weight).clip(min=1e-300))[self.groups[0]]
        )

    def _gram(self, weight: Floats) -> Floats:
        """For each column of weights, the cross-products of the basis once that is centred within groups."""
        basis, size = self._basis, self._basis.shape[1]
        gram = np.zeros((weight.shape[1], size, size)) + 1e-12 * np.eye(size)
        for rows in np.array_split(np.arange(len(basis)), 1 + len(basis) * size**2 // _MOST_PRODUCTS):
            products = (basis[rows, :, None] * basis[rows, None, :]).reshape(len(rows), size**2)
            gram += (weight[rows].T @ products).reshape(gram.shape)
        if self.groups and size:
            sums = np.array([self._by_group @ (weight * column[:, None]) for column in basis.T])
            sums = (sums / np.sqrt(self._by_group @ weight).clip(min=1e-150)).transpose(2, 0, 1).copy()
            gram -= sums @ sums.swapaxes(1, 2)
        return gram

    def _adjust(self, features: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """The features and the outcome, less their fit by the adjusters on each feature's own rows."""
        basis, gram = self._basis, self._gram(weight)
        x, y = self._centred(features, weight), self._centred(self.outcome[:, None], weight)
        if len(gram) == 1:
            projection = np.linalg.solve(gram[0], (weight * basis).T)
            fits = basis @ (projection @ x), basis @ (projection @ y)
        else:
            slopes = np.linalg.solve(gram, np.stack([(weight * x).T @ basis, (weight * y).T @ basis], axis=2))
            fits = basis @ slopes[..., 0].T, basis @ slopes[..., 1].T
        return x - self._centred(fits[0], weight), y - self._centred(fits[1], weight)


def _sum(*factors: Floats) -> Floats:
    """The column sums of a product, without forming it."""
    return np.einsum(",".join(["i..."] * len(factors)) + "->...", *factors)


def _survives(adjusted: Floats, raw: Floats, weight: Floats) -> Bools:
    return _sum(weight, adjusted, adjusted) > 1e-12 * _sum(weight, raw, raw)
