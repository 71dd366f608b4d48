"""What a network learns from: pairs split by patient, with horizons and targets on a scale near 1."""

from numpy.random import Generator

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.splits import hold_out
from pdforecast.data.targets import Pairs, training_pairs
from pdforecast.features.scaling import fit_scale, standardise
from pdforecast.scale import MAXIMA

HELD_OUT_SHARE = 0.15
MOST_LEARNT, MOST_HELD_OUT = 20_000, 2_000  # pairs
HORIZON_CENTRE, HORIZON_SPREAD = 18.0, 12.0  # months
FURTHEST = 5.0  # standard deviations


def split_pairs(train: Cohort, rng: Generator) -> tuple[Pairs, Pairs]:
    """Pairs to learn from, and other patients' pairs to stop on. A lone patient has to serve for both."""
    pairs = training_pairs(train)
    held = hold_out(pairs.past.patient, HELD_OUT_SHARE, rng)
    return pairs.take(~held | held.all()).thin(MOST_LEARNT, rng), pairs.take(held).thin(MOST_HELD_OUT, rng)


def encode_horizon(months_ahead: Floats) -> Floats:
    return ((months_ahead - HORIZON_CENTRE) / HORIZON_SPREAD).clip(max=FURTHEST)


def fit_targets(train: Cohort) -> Params:
    return nest("targets", fit_scale(train.visits.scores))


def encode_targets(params: Params, scores: Floats) -> Floats:
    """Targets keep their skew, so that a network learns the mean of the score itself."""
    return standardise(unnest("targets", params), scores)


def decode_targets(params: Params, outputs: Floats) -> Floats:
    scale = unnest("targets", params)
    return (scale["centre"] + scale["spread"] * outputs).clip(0, MAXIMA)
