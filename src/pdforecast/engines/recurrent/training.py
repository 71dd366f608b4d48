"""Training and running any recurrent network: Adam on the masked squared error, with early stopping."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, Params, nest, unnest
from pdforecast.engines.recurrent.layers import Weights
from pdforecast.engines.recurrent.packing import Batch, Lanes, Sequences
from pdforecast.engines.stopping import train_until_stale

LANES = 16  # in a batch: 256 visits, which is about 64 origins of a study cohort
MOST_BATCHES = 32  # in an epoch: about as many origins as the paper had, however large the cohort


class Network(Protocol):
    """A frozen dataclass. JAX compiles once for each distinct one."""

    def initial(self, inputs: int, rng: Generator) -> tuple[Params, Params]:
        """The first weights, and the running moments of any batch normalisation."""

    def apply(self, weights: Weights, moments: Weights, batch: Batch, key: Array | None) -> tuple[Array, Weights]:
        """The outputs, from a layer named "output", and the new moments. Only training gives a key."""


@dataclass(frozen=True)
class Training:
    """Adam on MSE + weight_decay / 2 * sum(weights²)."""

    learning_rate: float
    weight_decay: float
    max_epochs: int
    patience: int


class Examples(NamedTuple):
    sequences: Sequences
    targets: Floats  # (origins, outputs) standardised, NaN where unobserved


def train(network: Network, training: Training, examples: Examples, held_out: Examples, rng: Generator) -> Params:
    """The weights of the epoch that did best on `held_out`, and `losses` shaped (epochs, 2)."""
    trainer = Trainer(network, training, examples, rng)
    judged = list(_batches(held_out.sequences))

    def validation_loss() -> float:
        errors = _run(network, *trainer.current(), judged, len(held_out.targets)) - held_out.targets
        return float(np.nansum(errors**2) / max(np.isfinite(errors).sum(), 1))

    (weights, moments), losses = train_until_stale(
        trainer.run_epoch, validation_loss, trainer.current, training.max_epochs, training.patience
    )
    weights = {name: np.asarray(weights[name]) for name in trainer.names}  # JAX sorts the layers by name
    return {**nest("weights", weights), **nest("moments", jax.device_get(moments)), "losses": losses}


def predict(network: Network, params: Params, sequences: Sequences) -> Floats:
    """The network's outputs, shaped (origins, outputs)."""
    weights, moments = jax.device_put((unnest("weights", params), unnest("moments", params)))
    return _run(network, weights, moments, _batches(sequences), len(sequences.end))


def parameter_counts(params: Params) -> dict[str, int]:
    """How many weights each layer has, from the inputs on."""
    counts: dict[str, int] = {}
    for name, array in unnest("weights", params).items():
        layer = name.partition("/")[0]
        counts[layer] = counts.get(layer, 0) + array.size
    return counts


class _Fit(NamedTuple):
    weights: Weights
    moments: Weights
    adam: Any


class Trainer:
    """Adam's progress with one network."""

    def __init__(self, network: Network, training: Training, examples: Examples, rng: Generator) -> None:
        self.network, self.training, self.targets, self.rng = network, training, examples.targets, rng
        self.lanes = Lanes.pack(examples.sequences, rng.permutation(len(examples.targets)))
        weights, moments = network.initial(examples.sequences.visits.shape[1] + 1, rng)
        self.names = list(weights)
        zeros = jax.tree.map(np.zeros_like, weights)
        fit = _Fit(weights, moments, optax.ScaleByAdamState(np.zeros((), np.int32), zeros, zeros))
        self.fit = jax.device_put(jax.tree.map(np.copy, fit))

    def current(self) -> tuple[Weights, Weights]:
        """A copy of the weights and the moments, because each step overwrites them."""
        return jax.device_put(jax.tree.map(np.array, (self.fit.weights, self.fit.moments)))

    def run_epoch(self) -> float:
        """Shuffled lanes, in batches of even size. Returns the mean squared error on the way."""
        order = self.rng.permutation(len(self.lanes))[: MOST_BATCHES * LANES]
        losses = [self.step(lanes) for lanes in np.array_split(order, math.ceil(len(order) / LANES))]
        return float(np.mean(jax.device_get(losses)))

    def step(self, lanes: Ints) -> Array:
        batch, ending = self.lanes.batch(lanes, LANES)
        targets = np.where(batch.last[..., None], self.targets[ending], np.nan).astype(np.float32)
        rates = np.array([self.training.learning_rate, self.training.weight_decay], np.float32)
        seed = self.rng.integers(2**32, dtype=np.uint32)
        self.fit, loss = _step(self.network, self.fit, batch, targets, rates, seed)
        return loss


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _step(network: Network, fit: _Fit, batch: Batch, targets: Array, rates: Array, seed: Array) -> tuple[_Fit, Array]:
    def loss_of(weights: Weights) -> tuple[Array, Weights]:
        outputs, moments = network.apply(weights, fit.moments, batch, jax.random.key(seed))
        observed = ~jnp.isnan(targets)
        errors = jnp.where(observed, outputs - targets, 0)
        return jnp.square(errors).sum() / jnp.maximum(observed.sum(), 1), moments

    (loss, moments), gradient = jax.value_and_grad(loss_of, has_aux=True)(fit.weights)
    learning_rate, weight_decay = rates
    gradient = optax.tree.add_scale(gradient, weight_decay, fit.weights)
    direction, adam = optax.scale_by_adam().update(gradient, fit.adam)
    return _Fit(optax.tree.add_scale(fit.weights, -learning_rate, direction), moments, adam), loss


@partial(jax.jit, static_argnums=0)
def _outputs(network: Network, weights: Weights, moments: Weights, batch: Batch) -> Array:
    return network.apply(weights, moments, batch, None)[0]


def _batches(sequences: Sequences) -> Iterator[tuple[Batch, Ints]]:
    lanes = Lanes.pack(sequences, np.argsort(-sequences.length, kind="stable"))
    for start in range(0, len(lanes), LANES):
        yield lanes.batch(np.arange(start, min(start + LANES, len(lanes))), LANES)


def _run(
    network: Network, weights: Weights, moments: Weights, batches: Iterable[tuple[Batch, Ints]], count: int
) -> Floats:
    outputs = np.empty((count, len(weights["output/bias"])))
    for batch, ending in batches:
        outputs[ending[batch.last]] = np.asarray(_outputs(network, weights, moments, batch))[batch.last]
    return outputs
