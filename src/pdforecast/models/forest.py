"""A random forest on lag features, one of the comparators in the paper's Table 7."""

from dataclasses import dataclass

from numpy.random import Generator

from pdforecast.arrays import Floats, Params
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.engines.trees import fit_trees, predict_trees
from pdforecast.features.changes import anchor, training_changes
from pdforecast.features.lags import lag_features


@dataclass(frozen=True)
class Forest:
    """Each tree sees half of the pairs, and each split a third of the features."""

    trees: int = 100
    leaves: int = 48
    smallest_leaf: int = 30

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params, features, change, _ = training_changes(train, rng)
        parameters = {
            "boosting": "rf",
            "bagging_freq": 1,
            "bagging_fraction": 0.5,
            "feature_fraction_bynode": 1 / 3,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.smallest_leaf,
            "max_bin": 63,
        }
        return params | fit_trees(features, change, parameters, self.trees, rng)

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        features = lag_features(params, past, months_ahead)
        return anchor(features) + predict_trees(params, features)
