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
from pdforecast.features.lags import SUMMARIES, chosen_inputs, fit_features, lag_columns
from pdforecast.models.mixed import Mixed, noise_scale

FEWEST_LEAVES = 40  # that a small cohort's pairs are enough for
_SMOOTHER = Mixed(classes=1, shrinkage=30.0)


@dataclass(frozen=True)
class Boosting:
    """Gradient-boosted trees on the errors of a mixed-effects model.

    Trees are poor at the near-linear smoothing of a noisy history, so a one-class mixed model does that.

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
        smooth, columns = _columns(params, pairs.past, pairs.months_ahead)
        params["inputs"] = np.array(list(columns))
        leaf = self.subsample * min(self.smallest_leaf, 1 + len(pairs) / FEWEST_LEAVES)
        shape: dict[str, Any] = {
            "max_leaf_nodes": self.leaves,
            "min_samples_leaf": math.ceil(leaf),
        }
        steps: dict[str, Any] = {
            "rounds": self.rounds,
            "learning_rate": self.learning_rate,
            "subsample": self.subsample,
        }
        grow = partial(boost, rng=rng, max_features=0.3, **shape, **steps)
        errors = (pairs.later.scores - smooth) / noise_scale(smooth)
        return params | fit_trees(chosen_inputs(params, columns), errors, grow)

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        smooth, columns = _columns(params, past, months_ahead)
        return smooth + noise_scale(smooth) * predict_trees(params, chosen_inputs(params, columns), smooth.shape[1])


def _columns(params: Params, past: History, months_ahead: Floats) -> tuple[Floats, dict[str, Floats]]:
    """The mixed model's forecast, and features that say where the recent scores depart from it."""
    outlook = _SMOOTHER.outlook(unnest("mixed", params), past, months_ahead)
    lags, columns = lag_columns(params, past, months_ahead), {"expected medication": outlook.medication}
    for name, expected, slope in zip(past.outcomes.names, outlook.expected.T, outlook.slope.T, strict=True):
        own = {summary: lags.pop(f"{summary}:{name}") for summary in SUMMARIES}
        columns |= {f"expected:{name}": expected, f"slope:{name}": slope}
        columns |= {f"{summary} less expected:{name}": own[summary] - expected for summary in ("decayed mean", "last")}
    return outlook.expected, columns | lags
