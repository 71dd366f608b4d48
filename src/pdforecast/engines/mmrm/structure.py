"""What a fit is given: the data summed by pattern of gaps, the terms of the mean, and a basis for the covariance."""

from typing import NamedTuple, Self

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints

_ALIASED = 1e-9  # the share of a term's sum of squares that the earlier terms leave


class Sums(NamedTuple):
    """Products of covariates and scores, summed over the patients of each pattern. Covariate 0 is the constant."""

    seen: Bools  # (patterns, visits)
    products: Floats  # (trials, patterns, covariates + visits, covariates + visits)

    @classmethod
    def of(cls, covariates: Floats, scores: Floats) -> Self:
        """From (trials, patients, covariates) and (trials, patients, visits), in which a gap is NaN."""
        trials, patients, visits = scores.shape
        known = np.isfinite(scores).reshape(-1, visits)
        codes, pattern = np.unique(known @ (1 << np.arange(visits)), return_inverse=True)
        group = np.arange(trials).repeat(patients) * len(codes) + pattern
        rows = np.hstack([covariates.reshape(len(known), -1), np.where(known, scores.reshape(known.shape), 0)])
        groups = np.split(rows[group.argsort()], np.bincount(group, minlength=trials * len(codes)).cumsum()[:-1])
        products = np.array([each.T @ each for each in groups])
        return cls(codes[:, None] >> np.arange(visits) & 1 > 0, products.reshape(trials, -1, *products.shape[1:]))

    @property
    def patients(self) -> Floats:
        """(trials, patterns)."""
        return self.products[..., 0, 0]

    @property
    def seen_together(self) -> Bools:
        """(patterns, visits, visits)."""
        return self.seen[:, :, None] & self.seen[:, None, :]

    def take(self, trials: Ints) -> Self:
        return self._replace(products=self.products[trials])


class Terms(NamedTuple):
    """The columns of the mean's design. Each is a covariate times a profile over the visits."""

    covariate: Ints  # (terms,)
    profile: Floats  # (visits, terms)

    @classmethod
    def crossing(cls, covariates: Ints, profiles: Floats) -> Self:
        """Each of those covariates with each of the (visits, profiles)."""
        return cls(covariates.repeat(profiles.shape[1]), np.tile(profiles, len(covariates)))

    @classmethod
    def joining(cls, *parts: Self) -> Self:
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def take(self, terms: Bools) -> Self:
        return type(self)(self.covariate[terms], self.profile[:, terms])

    def design(self, covariates: Floats) -> Floats:
        """(patients, visits, terms), from (patients, covariates)."""
        return covariates[:, None, self.covariate] * self.profile

    def products(self, sums: Sums) -> tuple[Floats, Floats, Floats]:
        """By trial and pattern: each term's covariate with each other's and with the scores, and scores with scores."""
        own, scores = sums.products[:, :, self.covariate], np.s_[-len(self.profile) :]
        return own[..., self.covariate], own[..., scores], sums.products[..., scores, scores]

    def identified(self, sums: Sums) -> Bools:
        """The terms that the earlier ones do not already span, in all the trials together."""
        pooled = self.products(sums._replace(products=sums.products.sum(axis=0, keepdims=True)))[0][0]
        return independent_columns((pooled * (self.profile.T @ (sums.seen[:, :, None] * self.profile))).sum(axis=0))


def independent_columns(gram: Floats) -> Bools:
    """From X'X, the columns of X that are no combination of the earlier ones."""
    left, kept = gram.copy(), np.zeros(len(gram), bool)
    for column in range(len(gram)):
        kept[column] = left[column, column] > _ALIASED * gram[column, column] + 1e-18
        if kept[column]:
            left -= np.outer(left[column], left[column]) / left[column, column]
    return kept


def unstructured(visits: int) -> Floats:
    """(parameters, visits, visits): a variance for each visit, and a covariance for each two."""
    first, second = np.triu_indices(visits)
    basis = np.zeros((len(first), visits, visits))
    basis[np.arange(len(first)), first, second] = basis[np.arange(len(first)), second, first] = 1
    return basis
