"""Leaving out covariates that change but foretell nothing, since each would add its noise to every forecast."""

import math

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats
from pdforecast.data.cohort import KNOWN_MEASURES, Cohort
from pdforecast.engines.least_squares import apply_ridge, solve_ridge
from pdforecast.features.association import association_z
from pdforecast.features.changes import training_changes
from pdforecast.features.measures import SUMMARIES, changing_covariates
from pdforecast.features.scaling import fit_scale, standardise

FEW = 4  # so many cost little, and are kept untested, as the known ones are
FALSE_KEPT = 0.5  # measures, that chance alone is expected to let through


def uninformative(train: Cohort, rng: Generator) -> list[str]:
    """The measures whose last value and change tell nothing of any outcome's next change, given its history."""
    names = [name for name in changing_covariates(train) if name not in KNOWN_MEASURES]
    if len(names) <= FEW:
        return []
    params, features, change, patient = training_changes(train, rng)
    columns = params["measures/names"]
    history, measures = np.split(
        standardise(fit_scale(features), features), [features.shape[1] - len(SUMMARIES) * len(columns)], axis=1
    )
    tested = np.hstack([measures[:, : 2 * len(columns)], change])
    tested -= apply_ridge(solve_ridge(history, tested, 10.0), history)
    measures, errors = np.split(tested, [2 * len(columns)], axis=1)
    z = np.abs([association_z(measures, error, patient) for error in errors.T])
    return [name for name in names if _bonferroni(z[:, np.tile(columns == name, 2)]) * len(names) > FALSE_KEPT]


def _bonferroni(z: Floats) -> float:
    return z.size * math.erfc(z.max() / math.sqrt(2)) if z.size else 1.0
