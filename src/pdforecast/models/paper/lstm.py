"""The paper's LSTM, as its Table 2 counts it."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array
from numpy.random import Generator

from pdforecast.arrays import Params
from pdforecast.data.scales import PARTS
from pdforecast.engines.recurrent import layers
from pdforecast.engines.recurrent.layers import Weights
from pdforecast.engines.recurrent.packing import Batch
from pdforecast.models.paper.recurrent import PaperRecurrent

DEPTH, HIDDEN, DROPOUT = 3, 64, 0.2


@dataclass(frozen=True)
class AttentiveLstm:
    """Three bidirectional layers of 64, attention over the visits, and a head that narrows to the four parts.

    Table 2 has a layer to 64 and then a batch normalisation of 32. A gated linear unit halves the width
    without weights of its own, and with it the total is the paper's 271,861.
    """

    def initial(self, inputs: int, rng: Generator) -> tuple[Params, Params]:
        weights: Params = {}
        for depth in range(DEPTH):
            for way in ("forward", "backward"):
                width = 2 * HIDDEN if depth else inputs
                weights |= layers.new_recurrent(f"lstm/{depth}/{way}", width, HIDDEN, 4, rng)
        weights |= layers.new_dense("attention/hidden", 2 * HIDDEN, 128, rng)
        weights |= layers.new_dense("attention/score", 128, 1, rng)
        weights |= layers.new_dense("dense_64", 2 * HIDDEN, 64, rng) | layers.new_batch_norm("norm_32", 32)
        weights |= layers.new_dense("dense_16", 32, 16, rng) | layers.new_batch_norm("norm_16", 16)
        weights |= layers.new_dense("output", 16, len(PARTS), rng)
        return weights, layers.new_moments("norm_32", 32) | layers.new_moments("norm_16", 16)

    def apply(self, weights: Weights, moments: Weights, batch: Batch, key: Array | None) -> tuple[Array, Weights]:
        values = _read_both_ways(weights, batch, key)
        scores = layers.dense(weights, "attention/score", jnp.tanh(layers.dense(weights, "attention/hidden", values)))
        values = jax.nn.glu(layers.dense(weights, "dense_64", layers.attend(values, scores, batch.owner)))
        origins = None if key is None else batch.last
        values, wide = layers.batch_norm(weights, "norm_32", values, moments["norm_32"], origins)
        values = layers.dense(weights, "dense_16", values)
        values, narrow = layers.batch_norm(weights, "norm_16", values, moments["norm_16"], origins)
        return layers.dense(weights, "output", jax.nn.relu(values)), {"norm_32": wide, "norm_16": narrow}


def _read_both_ways(weights: Weights, batch: Batch, key: Array | None) -> Array:
    """The backward pass starts at the origin, so it sees nothing later either."""
    values = jnp.asarray(batch.inputs)
    for depth in range(DEPTH):
        if depth:
            values = layers.dropout(values, DROPOUT, key, depth)
        forward = layers.recurrent(layers.lstm_cell, weights, f"lstm/{depth}/forward", values, batch.first)
        backward = layers.recurrent(
            layers.lstm_cell, weights, f"lstm/{depth}/backward", values, batch.last, backward=True
        )
        values = jnp.concatenate([forward, backward], axis=-1)
    return values


@dataclass(frozen=True)
class PaperLstm(PaperRecurrent):
    """The bidirectional LSTM with attention of Roy et al. (2024), on its 27 inputs."""

    network = AttentiveLstm()
