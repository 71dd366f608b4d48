"""A small causal LSTM, sized for cohorts of a few hundred patients."""

from dataclasses import dataclass
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.targets import Pairs
from pdforecast.data.visits import Visits
from pdforecast.engines.recurrent import layers, training
from pdforecast.engines.recurrent.layers import Weights
from pdforecast.engines.recurrent.packing import Batch, Sequences
from pdforecast.features.covariates import covariates_at_origin
from pdforecast.features.examples import decode_targets, encode_horizon, encode_targets, fit_targets, split_pairs
from pdforecast.features.lags import MEMORY_MONTHS, decayed_mean
from pdforecast.features.measures import encode_measures, fit_covariate_inputs
from pdforecast.features.scaling import standardise

INPUT_BLOCK = 16  # inputs are padded to a multiple, so that folds with other covariates share compiled code


@dataclass(frozen=True)
class CausalLstm:
    """forecast = decayed mean + a linear map of the origin's inputs + a linear map of the LSTM's output.

    Both maps start at zero, so training sets out from a good forecast and early stopping falls back on it.
    """

    hidden: int
    dropout: float
    outputs: int

    def initial(self, inputs: int, rng: Generator) -> tuple[Params, Params]:
        weights = layers.new_recurrent("lstm", inputs, self.hidden, 4, rng)
        return weights | layers.new_dense("output", self.hidden + inputs, self.outputs, rng, gain=0), {}

    def apply(self, weights: Weights, moments: Weights, batch: Batch, key: Array | None) -> tuple[Array, Weights]:
        values = layers.recurrent(layers.lstm_cell, weights, "lstm", batch.inputs, batch.first)
        values = jnp.concatenate([layers.dropout(values, self.dropout, key), batch.inputs], axis=-1)
        return layers.dense(weights, "output", values) + batch.inputs[..., : self.outputs], moments


@dataclass(frozen=True)
class Lstm(training.Training):
    """An LSTM network on the visit sequence.

    It reads each visit's scores, medication state and time since the last, with covariates and horizon."""

    learning_rate: float = 0.002
    weight_decay: float = 5e-4
    max_epochs: int = 150
    patience: int = 10
    hidden: int = 32
    dropout: float = 0.4
    members: int = 4  # networks averaged; each stops on other patients, so that all are learnt from

    def fit(self, train: Cohort, rng: Generator) -> Params:
        params = fit_targets(train) | fit_covariate_inputs(train) | {"memory": np.array(MEMORY_MONTHS)}
        for member in range(self.members):
            examples, held_out = (_examples(params, pairs) for pairs in split_pairs(train, rng))
            params |= nest(f"network_{member}", training.train(self._network(params), self, examples, held_out, rng))
        return params

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        sequences = _sequences(params, past, months_ahead)
        networks = [unnest(f"network_{member}", params) for member in range(self.members)]
        outputs = [training.predict(self._network(params), network, sequences) for network in networks]
        return decode_targets(params, np.mean(outputs, axis=0))

    def _network(self, params: Params) -> CausalLstm:
        return CausalLstm(self.hidden, self.dropout, len(params["targets/centre"]))


def _examples(params: Params, pairs: Pairs) -> training.Examples:
    sequences = _sequences(params, pairs.past, pairs.months_ahead)
    return training.Examples(sequences, encode_targets(params, pairs.later.scores))


def _sequences(params: Params, past: History, months_ahead: Floats) -> Sequences:
    def encode(steps: History) -> Floats:
        lasting, changing = unnest("covariates", params), unnest("measures", params)
        covariates = standardise(lasting, covariates_at_origin(lasting, steps)), encode_measures(changing, steps)
        inputs = np.column_stack([steps.running(partial(_visit_inputs, params)), *covariates])
        return np.pad(inputs, [(0, 0), (0, -(inputs.shape[1] + 1) % INPUT_BLOCK)])

    return Sequences.up_to(past, encode_horizon(params, months_ahead), encode)


def _visit_inputs(params: Params, visits: Visits) -> Floats:
    """They start with the decayed means, on the scale of the targets."""
    scores = encode_targets(params, visits.scores)
    level = decayed_mean(visits, scores, params["memory"].item())
    years = np.column_stack([visits.gap, visits.elapsed]) / 12
    states = [visits.state == Medication.ON, visits.state == Medication.OFF]
    inputs = np.column_stack([level, scores - level, np.isnan(scores), np.isnan(level), *states, np.log1p(years)])
    return np.nan_to_num(inputs)
