"""A Kolmogorov-Arnold network on lag features."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Bools, Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.splits import hold_out
from pdforecast.engines import kan as engine
from pdforecast.features.changes import anchor, training_changes
from pdforecast.features.lags import Input, describe_features, lag_features
from pdforecast.features.scaling import fit_scale, standardise

HELD_OUT = 0.15
PAIRS_FOR_ALL_NETWORKS = 200_000  # in a large cohort the networks hardly differ, so fewer are trained
FURTHEST = 8.0  # standard deviations


@dataclass(frozen=True)
class Kan:
    """A Kolmogorov-Arnold network on summaries of the history.

    forecast = decayed mean + output_scale × network(standardised features)

    Several networks each stop on other held-out patients. Their mean is kept as one wider network.
    """

    hidden: tuple[int, ...] = (8,)
    grid: int = 8
    networks: int = 10
    learning_rate: float = 0.001
    batch_size: int = 64
    max_epochs: int = 60
    patience: int = 10
    dropout: float = 0.05
    weight_decay: float = 1e-2
    smoothness: float = 3e-4

    output = (
        "The network forecasts each outcome's change from its decayed mean, an average that favours recent "
        "visits. The decayed means therefore look weak here, though they lead the overall effects above."
    )

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params, features, change, patient = training_changes(train, rng)
        params |= fit_scale(features, FURTHEST)
        scale = np.sqrt((1 + np.nansum(change**2, axis=0)) / (1 + np.isfinite(change).sum(axis=0)))
        count = min(self.networks, max(2, PAIRS_FOR_ALL_NETWORKS // len(features)))
        examples = engine.Examples(self.encode(params, features), change / scale)
        networks = [self._train(examples, hold_out(patient, HELD_OUT, rng), rng) for _ in range(count)]
        return params | {"output_scale": scale} | nest("network", side_by_side(networks))

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        return self.from_inputs(params, self.inputs(params, past, months_ahead))

    def inputs(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        return lag_features(params, past, months_ahead)

    def from_inputs(self, params: Params, raw: Floats) -> Floats:
        change = engine.predict(unnest("network", params), self.encode(params, raw))
        return anchor(params, raw) + params["output_scale"] * change

    def encode(self, params: Params, raw: Floats) -> Floats:
        return standardise(params, raw).astype(np.float32)

    def describe(self, params: Params, outcomes: Outcomes) -> list[Input]:
        return describe_features(params, outcomes)

    def _train(self, examples: engine.Examples, held: Bools, rng: Generator) -> Params:
        training = engine.Training(
            self.learning_rate,
            self.batch_size,
            self.max_epochs,
            self.patience,
            self.dropout,
            self.weight_decay,
            self.smoothness,
        )
        learn, stop = (engine.Examples(examples.inputs[rows], examples.targets[rows]) for rows in (~held, held))
        return engine.train(engine.Architecture(self.hidden, self.grid, skip=True), training, learn, stop, rng)


def side_by_side(networks: list[Params]) -> Params:
    """One network that computes the mean of several: they share inputs and outputs, and keep their hidden units."""
    count, layers = len(networks), [name for name in networks[0] if name.startswith("spline_")]
    merged = {"skip": np.mean([network["skip"] for network in networks], axis=0)}
    for name in layers:
        edges = np.einsum("nicj,nm->nicmj", [network[name] for network in networks], np.eye(count, dtype=np.float32))
        if name == layers[0]:
            edges = edges.sum(axis=0, keepdims=True)
        if name == layers[-1]:
            edges = edges.sum(axis=3, keepdims=True) / count
        merged[name] = np.ascontiguousarray(edges.reshape(-1, edges.shape[2], edges.shape[3] * edges.shape[4]))
    return merged
