"""The vanilla RNN of the paper's Table 7."""

from dataclasses import dataclass

import jax
from jax import Array
from numpy.random import Generator

from pdforecast.arrays import Params
from pdforecast.data.scales import PARTS
from pdforecast.engines.recurrent import layers
from pdforecast.engines.recurrent.layers import Weights
from pdforecast.engines.recurrent.packing import Batch
from pdforecast.models.paper.recurrent import PaperRecurrent

HIDDEN, DENSE, DROPOUT = 64, 32, 0.2


@dataclass(frozen=True)
class DenseRnn:
    """One tanh layer, whose output at the origin goes through two dense layers."""

    def initial(self, inputs: int, rng: Generator) -> tuple[Params, Params]:
        weights = layers.new_recurrent("rnn", inputs, HIDDEN, 1, rng)
        weights |= layers.new_dense("dense", HIDDEN, DENSE, rng)
        return weights | layers.new_dense("output", DENSE, len(PARTS), rng), {}

    def apply(self, weights: Weights, moments: Weights, batch: Batch, key: Array | None) -> tuple[Array, Weights]:
        values = layers.recurrent(layers.tanh_cell, weights, "rnn", batch.inputs, batch.first)
        values = jax.nn.relu(layers.dense(weights, "dense", layers.dropout(values, DROPOUT, key)))
        return layers.dense(weights, "output", values), moments


@dataclass(frozen=True)
class Rnn(PaperRecurrent):
    """A vanilla RNN with dense connections, on the paper's inputs and trained like its LSTM."""

    network = DenseRnn()
