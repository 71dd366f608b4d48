"""The regression problem that the models on lag features share: the change from the decayed mean."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, State
from pdforecast.data.cohort import Cohort
from pdforecast.data.targets import training_pairs
from pdforecast.models.features import fit_features, lag_features
from pdforecast.scale import PARTS

MOST_PAIRS = 150_000  # far past where these small models stop improving


class Changes(NamedTuple):
    state: State  # for `lag_features`
    features: Floats  # (pairs, inputs)
    change: Floats  # (pairs, 4), NaN where the part was not scored
    patient: Ints  # (pairs,)


def training_changes(train: Cohort, rng: Generator) -> Changes:
    state, pairs = fit_features(train), training_pairs(train).thin(MOST_PAIRS, rng)
    features = lag_features(state, pairs.past, pairs.months_ahead)
    return Changes(state, features, pairs.later.scores - anchor(features), pairs.past.patient)


def anchor(features: Floats) -> Floats:
    """The decayed means. A model that has learnt nothing forecasts these, which is already a fair forecast."""
    return features[:, : len(PARTS)]


def fit_scaling(features: Floats) -> State:
    spread = features.std(axis=0)
    return {"centre": features.mean(axis=0), "spread": np.where(spread > 1e-9, spread, np.inf)}


def standardise(state: State, features: Floats) -> Floats:
    """A column that was constant in training is always 0."""
    return (features - state["centre"]) / state["spread"]


def solve_ridge(inputs: Floats, targets: Floats, penalty: float) -> Floats:
    """(1 + inputs, outputs) weights, intercept first, each output fitted on the rows where it is known."""
    design = np.column_stack([np.ones(len(inputs)), inputs])
    ridge = np.diag([1e-6] + [penalty] * inputs.shape[1])
    columns = []
    for target in targets.T:
        known = ~np.isnan(target)
        rows = design[known]
        columns.append(np.linalg.solve(rows.T @ rows + ridge, rows.T @ target[known]))
    return np.column_stack(columns)


def apply_ridge(weights: Floats, inputs: Floats) -> Floats:
    return weights[0] + inputs @ weights[1:]
