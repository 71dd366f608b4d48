"""Ridge regression on lag features."""

from dataclasses import dataclass

from numpy.random import Generator

from pdforecast.arrays import Floats, Params
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.engines.least_squares import apply_ridge, solve_ridge
from pdforecast.features.changes import anchor, training_changes
from pdforecast.features.lags import lag_features
from pdforecast.features.scaling import fit_scale, standardise


@dataclass(frozen=True)
class Ridge:
    """Ridge regression on summaries of the history.

    For each outcome, minimise |change - Xw|² + penalty |w|², with X standardised."""

    penalty: float = 1000.0

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params, features, change, _ = training_changes(train, rng)
        params |= fit_scale(features)
        return params | {"weights": solve_ridge(standardise(params, features), change, self.penalty)}

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        features = lag_features(params, past, months_ahead)
        return anchor(params, features) + apply_ridge(params["weights"], standardise(params, features))
