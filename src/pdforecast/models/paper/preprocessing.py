"""The paper's preprocessing of numeric columns: remove skew, standardise, then fill what is missing."""

import numpy as np
from scipy.special import boxcox

from pdforecast.arrays import Floats, Ints, Params, nest, unnest
from pdforecast.features.scaling import fit_scale, standardise
from pdforecast.models.paper.imputation import SIGNIFICANCE, complete, fit_soft_impute, mcar_p_values
from pdforecast.models.paper.skew import best_remedy, remedies

FURTHEST = 5.0  # standard deviations


def fit_preprocessing(values: Floats, patient: Ints) -> Params:
    """Learn every step from (rows, columns) sorted by patient. Scores start at 0, so 1 is added to all."""
    powers = np.array([best_remedy(remedies(column + 1)).power for column in values.T])
    params = {"power": powers, **fit_scale(boxcox(values + 1, powers), FURTHEST)}
    imputer = fit_soft_impute(_standardise(params, values))
    return params | {"by_mean": mcar_p_values(values, patient) >= SIGNIFICANCE, **nest("imputer", imputer)}


def preprocess(params: Params, values: Floats) -> Floats:
    """Standardised values with nothing missing."""
    standard = _standardise(params, values)
    filled = complete(unnest("imputer", params), standard)
    return np.where(np.isnan(standard) & params["by_mean"], 0, filled).clip(-params["limit"], params["limit"])


def _standardise(params: Params, values: Floats) -> Floats:
    return standardise(params, boxcox(values + 1, params["power"]))
