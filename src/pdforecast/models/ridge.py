"""Ridge regression on lag features."""

from dataclasses import dataclass

from numpy.random import Generator

from pdforecast.arrays import Floats, State
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.engines.least_squares import apply_ridge, solve_ridge
from pdforecast.features.changes import anchor, training_changes
from pdforecast.features.lags import lag_features
from pdforecast.features.scaling import fit_scale, standardise


@dataclass(frozen=True)
class Ridge:
    """For each part, minimise |change - Xw|² + penalty |w|², with X standardised."""

    penalty: float = 1000.0

    def fit(self, train: Cohort, rng: Generator) -> State:
        state, features, change, _ = training_changes(train, rng)
        state |= fit_scale(features)
        return state | {"weights": solve_ridge(standardise(state, features), change, self.penalty)}

    def predict(self, state: State, past: History, months_ahead: Floats) -> Floats:
        features = lag_features(state, past, months_ahead)
        return anchor(features) + apply_ridge(state["weights"], standardise(state, features))
