"""Gradient-boosted trees that correct a mixed model."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.targets import training_pairs
from pdforecast.engines.trees import boost, fit_trees, predict_trees
from pdforecast.features.changes import MOST_PAIRS
from pdforecast.features.lags import SUMMARIES, fit_features, lag_features
from pdforecast.models.mixed import Mixed
from pdforecast.scale import PARTS

_SMOOTHER = Mixed(classes=1, shrinkage=30.0)


@dataclass(frozen=True)
class Boosting:
    """Trees are poor at the near-linear smoothing of a noisy history, so a one-class mixed model does that.

    They learn its errors, relative to the spread at that level, with the random cuts and large leaves that
    a few hundred patients call for.
    """

    rounds: int = 60
    learning_rate: float = 0.06
    leaves: int = 16
    smallest_leaf: int = 100
    subsample: float = 0.3  # of the pairs, that each tree sees

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params = fit_features(train) | nest("mixed", _SMOOTHER.fit(train, rng))
        pairs = training_pairs(train).thin(MOST_PAIRS, rng)
        smooth, features = _inputs(params, pairs.past, pairs.months_ahead)
        shape: dict[str, Any] = {
            "max_leaf_nodes": self.leaves,
            "min_samples_leaf": math.ceil(self.subsample * self.smallest_leaf),
        }
        steps: dict[str, Any] = {
            "rounds": self.rounds,
            "learning_rate": self.learning_rate,
            "subsample": self.subsample,
        }
        grow = partial(boost, rng=rng, max_features=0.3, **shape, **steps)
        errors = (pairs.later.scores - smooth) / _spread(smooth)
        return params | fit_trees(features, errors, grow)

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        smooth, features = _inputs(params, past, months_ahead)
        return smooth + _spread(smooth) * predict_trees(params, features)


def _inputs(params: Params, past: History, months_ahead: Floats) -> tuple[Floats, Floats]:
    """The mixed model's forecast, and features that say where the recent scores depart from it."""
    outlook = _SMOOTHER.outlook(unnest("mixed", params), past, months_ahead)
    summaries, others = np.split(lag_features(params, past, months_ahead), [len(SUMMARIES) * len(PARTS)], axis=1)
    decayed, last, *_ = np.split(summaries, len(SUMMARIES), axis=1)
    return outlook.expected, np.column_stack([*outlook, decayed - outlook.expected, last - outlook.expected, others])


def _spread(level: Floats) -> Floats:
    return np.sqrt(level + 2)
