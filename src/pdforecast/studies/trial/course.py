"""The entrants' course, estimated from all their visits by a mixed model.

The change since entry is quadratic in time, and depends on each covariate by a line in time. Its covariance is that of
noise, a lasting level, a random walk and a slope of the patient's own. A score that was taken stands as it is. The
model fills the gaps, which is right if leaving depends only on what had been seen.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.engines.mmrm.estimation import fit_mmrm
from pdforecast.engines.mmrm.likelihood import steadied
from pdforecast.engines.mmrm.structure import Sums, Terms
from pdforecast.studies.trial.entrants import FEWEST_ENTRANTS, Entrants
from pdforecast.studies.trial.schedule import FollowUp

_BINS = 18  # of time, in which visits are taken as simultaneous


class Completed(NamedTuple):
    """A figure of each entrant's path with its gaps filled."""

    value: Floats  # (entrants,)
    loading: Floats  # (entrants, terms): how it moves with the model's coefficients


@dataclass(frozen=True, eq=False)
class Course:
    months: float
    grid: Floats  # the months of the columns, with the end among them
    change: Floats  # (entrants, grid), NaN at gaps
    covariates: Floats  # (entrants, covariates), the constant first
    repeats: int  # the most visits after entry that enough entrants have

    @classmethod
    def of(cls, entrants: Entrants, baseline: Floats, predictors: Floats) -> Self:
        follow_up, grid = _on_grid(entrants)
        change = follow_up.at(grid) - baseline[:, None]
        covariates = np.column_stack([baseline, predictors])
        covariates = np.column_stack([np.ones(len(baseline)), (covariates - covariates.mean(axis=0)).round(9)])
        repeats = np.sort(np.isfinite(change).sum(axis=1))[-FEWEST_ENTRANTS]
        return cls(entrants.months, grid, change, covariates, max(1, int(repeats)))

    @property
    def final_change(self) -> Completed:
        return self._completed(1.0 * (self.grid == self.months))

    @property
    def steady_change(self) -> Completed | None:
        """The slope of the visits after entry, times the duration. Luck on the day of entry plays no part in it."""
        if self.repeats < 2:
            return None
        counts = np.isfinite(self.change).sum(axis=0)
        centred = self.grid - np.average(self.grid, weights=counts)
        return self._completed(self.months * counts * centred / (counts @ centred**2))

    @property
    def final_doubt(self) -> Floats:
        """Each entrant's variance of the final change, given the visits that they had."""
        end = self.grid == self.months
        return (self._unexplained[:, end] @ self._covariance[:, end]).ravel().clip(min=0)

    def expected(self, entrant: Ints, months: Floats) -> Floats:
        """Row for row, the change that the covariates foretell, around the mean of the completed paths."""
        residual = self._residual - np.matvec(self._unexplained, self._residual)
        terms = self._terms_at(months).take(self._kept)
        own = (self.covariates[entrant][:, terms.covariate] * terms.profile) @ self._coefficients
        return own + np.interp(months, self.grid, residual.mean(axis=0))

    def coefficient_shifts(self, copies: Floats) -> Floats:
        """(resamples, terms): how the coefficients move when each entrant counts as often as `copies` says."""
        weighted = self._design.mT @ self._weights
        information = np.tensordot(copies, weighted @ self._design, 1)
        return np.linalg.solve(steadied(information), (copies @ np.matvec(weighted, self._residual))[..., None])[..., 0]

    def _completed(self, contrast: Floats) -> Completed:
        from_model = contrast @ self._unexplained
        value = np.vecdot(contrast - from_model, self._residual) + contrast @ self._design @ self._coefficients
        return Completed(value, np.vecmat(from_model, self._design))

    def _terms_at(self, months: Floats) -> Terms:
        powers = np.vander(months / self.months - 1, 3 if self.repeats > 2 else 2, increasing=True)
        others = np.arange(1, self.covariates.shape[1])
        return Terms.joining(
            Terms.crossing(np.array([0]), powers), Terms.crossing(others, powers[:, : self.repeats][:, :2])
        )

    @cached_property
    def _sums(self) -> Sums:
        """With an empty pattern that has every visit, so that the covariance is valid at the gaps too."""
        seen, products = Sums.of(self.covariates[None], self.change[None])
        return Sums(np.vstack([seen, np.ones_like(seen[0])]), np.hstack([products, 0 * products[:, :1]]))

    @cached_property
    def _kept(self) -> Bools:
        return self._terms_at(self.grid).identified(self._sums)

    @cached_property
    def _fitted(self) -> tuple[Floats, Floats]:
        time = self.grid / self.months
        basis = [np.eye(len(time)), np.ones((len(time),) * 2), np.minimum.outer(time, time), np.outer(time, time)]
        identifiable = np.array(basis[: self.repeats * (self.repeats + 1) // 2])
        fitted = fit_mmrm(self._sums, self._terms_at(self.grid).take(self._kept), identifiable).at_maximum
        return fitted.coefficients[0], fitted.covariance[0]

    @property
    def _coefficients(self) -> Floats:
        return self._fitted[0]

    @property
    def _covariance(self) -> Floats:
        return self._fitted[1]

    @cached_property
    def _design(self) -> Floats:
        return self._terms_at(self.grid).take(self._kept).design(self.covariates)

    @cached_property
    def _residual(self) -> Floats:
        return np.nan_to_num(self.change - self._design @ self._coefficients)

    @cached_property
    def _weights(self) -> Floats:
        return inverse_where_seen(self._covariance, np.isfinite(self.change))

    @cached_property
    def _unexplained(self) -> Floats:
        """(entrants, grid, grid): I − ΣW, which takes the residuals to the part of them that no visit shows."""
        return np.eye(len(self.grid)) - self._covariance @ self._weights


def inverse_where_seen(covariance: Floats, seen: Bools) -> Floats:
    """(patients, visits, visits): the inverse covariance of each one's visits, with zeros at the gaps."""
    together = seen[:, :, None] & seen[:, None]
    return np.linalg.inv(np.where(together, covariance, np.eye(len(covariance)))) * together


def _on_grid(entrants: Entrants) -> tuple[FollowUp, Floats]:
    """The visits with those near the end drawn to it, and the mean month of each bin of the others."""
    follow_up, end = entrants.follow_up, entrants.months
    is_last = np.isin(follow_up.row, follow_up.between(*entrants.window).row)
    others = follow_up.months[~is_last]
    bins = np.unique((others * _BINS / follow_up.months.max()).round() + 0.5 * (others > end), return_inverse=True)[1]
    grid = np.union1d(np.bincount(bins, others) / np.bincount(bins), [end])
    return follow_up._replace(months=np.where(is_last, end + 1e-6 * (follow_up.months - end), follow_up.months)), grid
