"""Missing values: a test of whether they are missing completely at random, and soft-impute.

Soft-impute (Mazumder, Hastie and Tibshirani, 2010) minimises, over matrices Z,

    ½ ‖observed entries of (X − Z)‖² + penalty · (the sum of Z's singular values).

At the solution each row of Z is the ridge regression of that row's observed entries on the loadings V √D.
The loadings and the penalty therefore complete a new row exactly as they would a training row.
"""

import math

import numpy as np

from pdforecast.arrays import Floats, Ints, Params
from pdforecast.features.association import association_z

SIGNIFICANCE = 0.05
PENALTIES = 0.5 ** np.arange(1, 10)  # as shares of the largest singular value
MOST_ITERATIONS, TOLERANCE = 200, 1e-4


def mcar_p_values(values: Floats, patient: Ints) -> Floats:
    """For each column, a p-value for the claim that whether it is missing is unrelated to every other column.

    It is Bonferroni's bound over those columns. No test can see a dependence on the missing value itself.
    """
    missing = np.isnan(values)
    strongest = np.abs([association_z(missing, column, patient) for column in values.T]).max(axis=0)
    tails = np.array([math.erfc(z / math.sqrt(2)) for z in strongest])
    return (tails * max(values.shape[1] - 1, 1)).clip(max=1)


def fit_soft_impute(values: Floats) -> Params:
    """Loadings for centred columns. The penalty falls by halves, each solution starting the next.

    It needs no tuning: once no singular value is shrunk to 0, a smaller one fills the gaps just the same.
    """
    estimate, largest = np.zeros_like(values), float(np.linalg.norm(np.nan_to_num(values), 2)) or 1.0
    for penalty in largest * PENALTIES:
        estimate, loadings = soft_impute(values, penalty, estimate)
    return {"loadings": loadings, "penalty": np.array(penalty)}


def soft_impute(values: Floats, penalty: float, estimate: Floats) -> tuple[Floats, Floats]:
    """Fill the gaps from the estimate and shrink the singular values, until Z settles. Gives Z and V √D."""
    missing = np.isnan(values)
    for _ in range(MOST_ITERATIONS):
        filled = np.where(missing, estimate, values)
        # With few columns, the SVD is quickest by way of their cross-products.
        squares, directions = np.linalg.eigh(filled.T @ filled)
        singular = np.sqrt(squares.clip(min=penalty**2))
        before, estimate = estimate, filled @ (directions * (1 - penalty / singular) @ directions.T)
        if np.linalg.norm(estimate - before) <= TOLERANCE * np.linalg.norm(before):
            break
    return estimate, directions * np.sqrt((singular - penalty).clip(min=0))


def complete(params: Params, values: Floats) -> Floats:
    """The rows with their gaps filled, each from its own observed entries alone."""
    loadings, missing = params["loadings"], np.isnan(values)
    products, filled = loadings @ loadings.T, values.copy()
    patterns, pattern = np.unique(missing, axis=0, return_inverse=True)
    for index, gaps in enumerate(patterns):
        rows, seen = np.flatnonzero(pattern == index), ~gaps
        among_seen = products[np.ix_(seen, seen)] + params["penalty"] * np.eye(seen.sum())
        slopes = np.linalg.solve(among_seen, products[np.ix_(seen, gaps)])
        filled[np.ix_(rows, gaps)] = values[np.ix_(rows, seen)] @ slopes
    return filled
