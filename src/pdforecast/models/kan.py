"""A Kolmogorov-Arnold network on lag features."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, State, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.splits import hold_out
from pdforecast.models.change import anchor, fit_scaling, standardise, training_changes
from pdforecast.models.features import Input, describe_features, lag_features
from pdforecast.models.neural import kan as engine


@dataclass(frozen=True)
class Kan:
    """forecast = decayed mean + output_scale × network(standardised features)."""

    hidden: tuple[int, ...] = (8,)
    grid: int = 5
    learning_rate: float = 0.003
    batch_size: int = 256
    max_epochs: int = 60
    patience: int = 8
    dropout: float = 0.0
    weight_decay: float = 1e-3
    smoothness: float = 1e-2

    def fit(self, train: Cohort, rng: Generator) -> State:
        state, features, change, patient = training_changes(train, rng)
        state |= fit_scaling(features)
        scale = np.sqrt((1 + np.nansum(change**2, axis=0)) / (1 + np.isfinite(change).sum(axis=0)))
        inputs, targets, held = self.encode(state, features), change / scale, hold_out(patient, 0.15, rng)
        network = engine.train(
            engine.Architecture(self.hidden, self.grid, skip=True),
            engine.Training(
                self.learning_rate,
                self.batch_size,
                self.max_epochs,
                self.patience,
                self.dropout,
                self.weight_decay,
                self.smoothness,
            ),
            engine.Examples(inputs[~held], targets[~held]),
            engine.Examples(inputs[held], targets[held]),
            rng,
        )
        return state | {"output_scale": scale} | nest("network", network)

    def predict(self, state: State, past: History, months_ahead: Floats) -> Floats:
        features = self.inputs(state, past, months_ahead)
        change = engine.predict(unnest("network", state), self.encode(state, features))
        return anchor(features) + state["output_scale"] * change

    def inputs(self, state: State, past: History, months_ahead: Floats) -> Floats:
        return lag_features(state, past, months_ahead)

    def encode(self, state: State, raw: Floats) -> Floats:
        return standardise(state, raw).astype(np.float32)

    def describe(self, state: State) -> list[Input]:
        return describe_features(state)
