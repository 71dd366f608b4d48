"""Layers as pure functions of named weights, with PyTorch's equations and first values."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator

from pdforecast.arrays import Bools, Ints, Params, nest

Weights: TypeAlias = dict[str, Any]
Cell: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""From the gates' inputs and the memory to the output and the new memory."""

MOMENTUM, EPSILON = 0.1, 1e-5  # of batch normalisation


def new_dense(name: str, inputs: int, outputs: int, rng: Generator, gain: float = 1.0) -> Params:
    return nest(name, _uniform(gain * inputs**-0.5, rng, weight=(inputs, outputs), bias=(outputs,)))


def dense(weights: Weights, name: str, values: Any) -> Array:
    return _times(values, weights[f"{name}/weight"]) + weights[f"{name}/bias"]


def new_recurrent(name: str, inputs: int, hidden: int, gates: int, rng: Generator) -> Params:
    """There are two biases, as in PyTorch, whose count the paper's Table 2 gives."""
    width = gates * hidden
    shapes = {"weight": (inputs, width), "bias": (width,), "loop": (hidden, width), "loop_bias": (width,)}
    return nest(name, _uniform(hidden**-0.5, rng, **shapes))


def recurrent(cell: Cell, weights: Weights, name: str, values: Any, fresh: Bools, backward: bool = False) -> Array:
    """The cell's output at each step, (steps, lanes, hidden). It forgets all wherever `fresh` is set."""
    drive = dense(weights, name, values) + weights[f"{name}/loop_bias"]
    return _recur(cell, backward, weights[f"{name}/loop"], drive, 1.0 - fresh[..., None])


def lstm_cell(gates: Array, memory: Array) -> tuple[Array, Array]:
    admit, retain, candidate, reveal = jnp.split(gates, 4, axis=-1)
    memory = _sigmoid(retain) * memory + _sigmoid(admit) * jnp.tanh(candidate)
    return _sigmoid(reveal) * jnp.tanh(memory), memory


def tanh_cell(gates: Array, memory: Array) -> tuple[Array, Array]:
    return jnp.tanh(gates), memory


def attend(values: Array, scores: Array, owner: Ints) -> Array:
    """Each sequence's values, averaged by the softmax of their scores, at the place of its last step."""
    flat, scores, places = values.reshape(owner.size, -1), scores.ravel(), owner.ravel()
    highest = jax.ops.segment_max(jax.lax.stop_gradient(scores), places, owner.size)
    share = jnp.exp(scores - highest[places])
    share /= jax.ops.segment_sum(share, places, owner.size)[places]
    return jax.ops.segment_sum(share[:, None] * flat, places, owner.size).reshape(values.shape)


def dropout(values: Array, rate: float, key: Array | None, layer: int = 0) -> Array:
    """Only training gives a key."""
    if key is None:
        return values
    return values * jax.random.bernoulli(jax.random.fold_in(key, layer), 1 - rate, values.shape) / (1 - rate)


def new_batch_norm(name: str, width: int) -> Params:
    return nest(name, {"scale": np.ones(width, np.float32), "shift": np.zeros(width, np.float32)})


def new_moments(name: str, width: int) -> Params:
    """The running mean and variance of a batch normalisation."""
    return {name: np.stack([np.zeros(width, np.float32), np.ones(width, np.float32)])}


def batch_norm(weights: Weights, name: str, values: Array, moments: Array, real: Bools | None) -> tuple[Array, Array]:
    """The normalised values and the new running moments. Training gives `real`, the places that count."""
    mean, variance = moments
    if real is not None:
        count = real.sum()
        mean = values.mean((0, 1), where=real[..., None])
        variance = jnp.square(values - mean).mean((0, 1), where=real[..., None])
        unbiased = variance * count / jnp.maximum(count - 1, 1)
        moments += MOMENTUM * (jnp.stack([mean, unbiased]) - moments)
    standard = (values - mean) * jax.lax.rsqrt(variance + EPSILON)
    return standard * weights[f"{name}/scale"] + weights[f"{name}/shift"], moments


def _uniform(bound: float, rng: Generator, **shapes: tuple[int, ...]) -> Params:
    return {name: rng.uniform(-bound, bound, shape).astype(np.float32) for name, shape in shapes.items()}


def _times(values: Any, matrix: Array) -> Array:
    return (values.reshape(-1, len(matrix)) @ matrix).reshape(*values.shape[:-1], -1)


def _sigmoid(values: Array) -> Array:
    """By way of tanh, which XLA computes faster than an exponential and a division."""
    return 0.5 + 0.5 * jnp.tanh(0.5 * values)


def _scan(cell: Cell, backward: bool, loop: Array, drive: Array, keep: Array) -> Array:
    def step(carried: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (output, memory), (drive, keep) = carried, now
        carried = cell(drive + (keep * output) @ loop, keep * memory)
        return carried, carried[0]

    zeros = jnp.zeros((drive.shape[1], len(loop)), drive.dtype)
    return jax.lax.scan(step, (zeros, zeros), (drive, keep), reverse=backward)[1]


def _scan_forward(cell: Cell, backward: bool, loop: Array, drive: Array, keep: Array) -> tuple[Array, Any]:
    outputs, pull_back = jax.vjp(partial(_scan, cell, backward, loop, keep=keep), drive)
    padded = jnp.pad(outputs, [(1, 1), (0, 0), (0, 0)])
    return outputs, (pull_back, keep * (padded[2:] if backward else padded[:-2]))


def _scan_backward(cell: Cell, backward: bool, saved: Any, errors: Array) -> tuple[Array, Array, None]:
    """The loop's gradient is one large product after the scan, rather than a small one at every step."""
    pull_back, fed_back = saved
    (drive_errors,) = pull_back(errors)
    return jnp.tensordot(fed_back, drive_errors, ((0, 1), (0, 1))), drive_errors, None


_recur = jax.custom_vjp(_scan, nondiff_argnums=(0, 1))
_recur.defvjp(_scan_forward, _scan_backward)
