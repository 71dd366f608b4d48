"""What a network learns from: pairs split by patient, with horizons and targets on a scale near 1."""

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.splits import hold_out
from pdforecast.data.targets import Pairs, training_pairs
from pdforecast.features.scaling import fit_scale, standardise

HELD_OUT_SHARE = 0.15
MOST_LEARNT, MOST_HELD_OUT = 20_000, 2_000  # pairs
HORIZON_SCALE = {"centre": [18.0], "spread": [12.0], "limit": 5.0}


def split_pairs(train: Cohort, rng: Generator) -> tuple[Pairs, Pairs]:
    """Pairs to learn from, and other patients' pairs to stop on. A lone patient has to serve for both."""
    pairs = training_pairs(train)
    held = hold_out(pairs.past.patient, HELD_OUT_SHARE, rng)
    return pairs.take(~held | held.all()).thin(MOST_LEARNT, rng), pairs.take(held).thin(MOST_HELD_OUT, rng)


def encode_horizon(params: Params, months_ahead: Floats) -> Floats:
    return standardise(unnest("horizon", params), months_ahead)


def fit_targets(train: Cohort) -> Params:
    """The scales of the scores and of the horizon."""
    horizon = {name: np.array(value) for name, value in HORIZON_SCALE.items()}
    return nest("targets", fit_scale(train.visits.scores)) | nest("horizon", horizon)


def encode_targets(params: Params, scores: Floats) -> Floats:
    """Targets keep their skew, so that a network learns the mean of the score itself."""
    return standardise(unnest("targets", params), scores)


def decode_targets(params: Params, outputs: Floats) -> Floats:
    scale = unnest("targets", params)
    return scale["centre"] + scale["spread"] * outputs
