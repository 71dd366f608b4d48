"""The regression problem that the models on lag features share: the change from the decayed mean."""

from typing import NamedTuple

from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, Params
from pdforecast.data.cohort import Cohort
from pdforecast.data.targets import training_pairs
from pdforecast.features.lags import fit_features, lag_features

MOST_PAIRS = 150_000  # far past where these small models stop improving


class Changes(NamedTuple):
    params: Params  # for `lag_features`
    features: Floats  # (pairs, inputs)
    change: Floats  # (pairs, outcomes), NaN where one was not scored
    patient: Ints  # (pairs,)


def training_changes(train: Cohort, rng: Generator) -> Changes:
    params, pairs = fit_features(train), training_pairs(train).thin(MOST_PAIRS, rng)
    features = lag_features(params, pairs.past, pairs.months_ahead)
    return Changes(params, features, pairs.later.scores - anchor(params, features), pairs.past.patient)


def anchor(params: Params, features: Floats) -> Floats:
    """The decayed means. A model that has learnt nothing forecasts these, which is already a fair forecast."""
    return features[:, : len(params["typical"])]
