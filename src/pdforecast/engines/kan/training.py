"""Fitting a KAN: its settings, its first weights, and Adam with early stopping."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, Params
from pdforecast.engines.kan import kernel
from pdforecast.engines.kan.layers import as_rows
from pdforecast.engines.kan.network import Network
from pdforecast.engines.lanes import aligned_zeros
from pdforecast.engines.stopping import train_until_stale
from pdforecast.errors import InputError


@dataclass(frozen=True)
class Architecture:
    """Spline layers from the inputs through `hidden` to the outputs, with `grid` cells an edge.

    `linear_head` makes the last layer linear; `skip` adds a linear map from inputs to outputs.
    """

    hidden: tuple[int, ...]
    grid: int
    linear_head: bool = False
    skip: bool = False

    def __post_init__(self) -> None:
        if min((self.grid, *self.hidden)) < 1:
            raise InputError(f"The grid and every width must be at least 1: {self}.")


@dataclass(frozen=True)
class Training:
    """Adam on: MSE + weight_decay / 2 * sum(weights²) + smoothness * sum(second differences²)."""

    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int
    dropout: float = 0.0
    weight_decay: float = 0.0
    smoothness: float = 0.0

    def __post_init__(self) -> None:
        if min(self.batch_size, self.max_epochs) < 1 or not 0 <= self.dropout < 1:
            raise InputError(f"Training needs a batch, an epoch, and dropout from 0 to below 1: {self}.")
        if not all(0 <= value < math.inf for value in (self.learning_rate, self.weight_decay, self.smoothness)):
            raise InputError(f"The learning rate and the penalties must be finite and not negative: {self}.")


class Examples(NamedTuple):
    """Standardised inputs (rows, inputs) and targets (rows, outputs), NaN where unobserved."""

    inputs: Floats
    targets: Floats


def train(
    architecture: Architecture,
    training: Training,
    examples: Examples,
    held_out: Examples,
    rng: Generator,
    threads: int = 1,
) -> Params:
    """The weights of the epoch that did best on `held_out`, and `losses` shaped (epochs, 2).

    If `held_out` has no observed target, the training examples stand in for it.
    More `threads` share any batch that is large enough, which changes only how its sums round.
    """
    start = initial_params(architecture, examples.inputs.shape[-1], examples.targets.shape[-1], rng)
    network = Network(start, threads)
    trainer = Trainer(network, training, examples, rng)
    held_out = _checked(held_out, network)
    judged = trainer.examples if np.isnan(held_out.targets).all() else held_out
    best, losses = train_until_stale(
        trainer.run_epoch, lambda: _loss(network, judged), network.params, training.max_epochs, training.patience
    )
    return {**best, "losses": losses.astype(np.float32)}


def initial_params(architecture: Architecture, inputs: int, outputs: int, rng: Generator) -> Params:
    """Hidden edges start as random straight lines that keep unit variance, and the output at zero."""
    grid, widths = architecture.grid, (inputs, *architecture.hidden)
    identity = (np.arange(-1, grid + 2) * 2 / grid - 1) * kernel.SPAN  # the coefficients of f(x) = x
    params = {
        f"spline_{index}": rng.normal(0, fan_in**-0.5, (fan_in, 1, fan_out)) * identity[:, None]
        for index, (fan_in, fan_out) in enumerate(pairwise(widths))
    }
    if architecture.linear_head:
        params |= {"head": np.zeros((widths[-1], outputs)), "bias": np.zeros(outputs)}
    else:
        params[f"spline_{len(params)}"] = np.zeros((widths[-1], grid + 3, outputs))
    if architecture.skip:
        params["skip"] = np.zeros((inputs, outputs))
    return {name: array.astype(np.float32) for name, array in params.items()}


class Trainer:
    """Adam's memory of one network, whose weights each epoch changes in place."""

    def __init__(self, network: Network, training: Training, examples: Examples, rng: Generator) -> None:
        self.network, self.rng, self.steps = network, rng, 0
        self.examples = _checked(examples, network)
        self.observed = max(int(np.count_nonzero(~np.isnan(self.examples.targets))), 1)
        # Numba compiles anew for each type of number, so every setting gets one type.
        self.batch_size, self.dropout = int(training.batch_size), float(training.dropout)
        settings = map(float, (training.learning_rate, training.weight_decay, training.smoothness))
        threads = network.threads_for(min(self.batch_size, len(self.examples.inputs)))
        gradients, moments = (aligned_zeros(copies, len(network.weights)) for copies in (threads, 2))
        self.adam = kernel.Adam(gradients, moments, *settings)
        shape = network.work[0].activations.shape
        self.tapes = [kernel.Tape(gradient, aligned_zeros(*shape), aligned_zeros(*shape)) for gradient in gradients]

    def run_epoch(self) -> float:
        """One pass over the shuffled examples. Returns their mean squared error on the way."""
        order, seed = self.rng.permutation(len(self.examples.inputs)), int(self.rng.integers(2**62))
        run = self._run_shared if len(self.tapes) > 1 else self._run_alone
        return run(order, seed) / self.observed

    def _run_alone(self, order: Ints, seed: int) -> float:
        """The whole epoch is one call, so that fits side by side do not queue for the GIL."""
        workspace, before = (self.network.work[0], self.tapes[0], self.adam), self.steps
        self.steps += math.ceil(len(order) / self.batch_size)
        return kernel.run_epoch(*workspace, *self.examples, order, self.batch_size, self.dropout, seed, before)

    def _run_shared(self, order: Ints, seed: int) -> float:
        batches = np.split(order, range(self.batch_size, len(order), self.batch_size))
        return sum(self._share_step(batch, seed) for batch in batches)

    def _share_step(self, batch: Ints, seed: int) -> float:
        def add_gradient(thread: int, rows: slice) -> tuple[float, int]:
            workspace = (self.network.work[thread], self.tapes[thread])
            return kernel.add_gradient(*workspace, *self.examples, batch[rows], self.dropout, seed)

        squares, observed = map(sum, zip(*self.network.share(len(batch), add_gradient), strict=True))
        self.steps += 1
        kernel.take_step(self.network.work[0], self.adam, observed, self.steps)
        return squares


def _checked(examples: Examples, network: Network) -> Examples:
    inputs = as_rows("inputs", examples.inputs, network.widths[0])
    targets = as_rows("targets", examples.targets, network.widths[-1])
    if len(inputs) != len(targets):
        raise ValueError(f"The KAN has {len(inputs)} rows of inputs but {len(targets)} of targets.")
    if not np.isfinite(inputs).all() or np.isinf(targets).any():
        raise ValueError("The KAN trains only on finite inputs, and on targets that are finite or NaN.")
    return Examples(inputs, targets)


def _loss(network: Network, examples: Examples) -> float:
    errors = (network.predict(examples.inputs) - examples.targets)[~np.isnan(examples.targets)]
    return float(np.square(errors, dtype=np.float64).sum() / max(errors.size, 1))
