"""A random forest on lag features, one of the comparators in the paper's Table 7."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.random import Generator

from pdforecast.arrays import Floats, Params
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.engines.trees import bag, fit_trees, predict_trees
from pdforecast.features.changes import anchor, training_changes
from pdforecast.features.lags import lag_features

MOST_PAIRS_A_TREE = 2_000


@dataclass(frozen=True)
class Forest:
    """A random forest on summaries of the history.

    Each tree sees a sample of the pairs, and each split a third of the features."""

    trees: int = 100
    leaves: int = 48
    smallest_leaf: int = 15

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params, features, change, _ = training_changes(train, rng)
        shape: dict[str, Any] = {
            "max_leaf_nodes": self.leaves,
            "min_samples_leaf": self.smallest_leaf,
            "max_features": 1 / 3,
        }
        grow = partial(bag, trees=self.trees, rows=MOST_PAIRS_A_TREE, rng=rng, **shape)
        return params | fit_trees(features, change, grow)

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        features = lag_features(params, past, months_ahead)
        return anchor(params, features) + predict_trees(params, features, len(past.outcomes.scored))
