"""Gradient-boosted trees on lag features."""

from dataclasses import dataclass

from numpy.random import Generator

from pdforecast.arrays import Floats, State
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.models.change import anchor, training_changes
from pdforecast.models.features import lag_features
from pdforecast.models.trees import fit_trees, predict_trees


@dataclass(frozen=True)
class Boosting:
    """Small trees with random cuts and large leaves, since a few hundred patients support little more."""

    rounds: int = 150
    learning_rate: float = 0.05
    leaves: int = 8
    smallest_leaf: int = 60

    def fit(self, train: Cohort, rng: Generator) -> State:
        state, features, change, _ = training_changes(train, rng)
        parameters = {
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.smallest_leaf,
            "extra_trees": True,
            "feature_fraction": 0.5,
            "max_bin": 63,
        }
        return state | fit_trees(features, change, parameters, self.rounds, rng)

    def predict(self, state: State, past: History, months_ahead: Floats) -> Floats:
        features = lag_features(state, past, months_ahead)
        return anchor(features) + predict_trees(state, features)
