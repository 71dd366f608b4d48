"""The compiled loops: forward pass, backward pass and Adam. They trust every shape they are given.

All weights lie in one flat array, which a table of `LAYER` records describes. A layer's outputs are
padded with zeros to `width`, a whole number of vectors, and its weights are shaped
(inputs, width / LANES, knots, LANES): the four knots that a value touches are neighbours.
Rows pass through the whole network `TILE` at a time, so that their activations stay in cache.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pdforecast.arrays import Floats, Ints
from pdforecast.engines.compiling import entry_point, inlined, inner
from pdforecast.engines.lanes import LANES, clip, floor, item, load, spread, sqrt, store, total

SPAN = 3.0  # the grid covers -SPAN to SPAN
TILE = 64
GROUP = 4  # inputs taken in one sweep over a tile: few enough that their weights stay in cache
VALUES, SLOPES, BASIS_ROW = 0, 4 * LANES, 8 * LANES  # a row's place in `Work.basis`
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
TINY = 1e-15  # keeps Adam's moments from decaying into denormal numbers, which are slow

SPLINE, HEAD, SKIP = range(3)
# `start` is a place in the weights; a layer reads the activations `source` and writes `target`.
LAYER = np.dtype([(name, int) for name in ("kind", "inputs", "width", "knots", "start", "source", "target")])

Layer: TypeAlias = Any
Vector: TypeAlias = Any
Four: TypeAlias = tuple[float, float, float, float]


class Work(NamedTuple):
    """A network, and one thread's workspace to run a tile through it."""

    layers: Any
    weights: Floats
    activations: Floats  # (layers + 1, TILE, widest)
    cells: Ints  # for each row, one vector: where LANES inputs' first knots lie along their edges
    basis: Floats  # for each row, eight vectors: those inputs' four B-splines, and their slopes


class Tape(NamedTuple):
    """One thread's workspace for the backward pass."""

    gradient: Floats  # like the weights
    errors: Floats  # like the activations: half the derivative of the squared error by each
    keep: Floats  # like the activations: the factor that dropout gave each


class Adam(NamedTuple):
    gradients: Floats  # (threads, weights)
    moments: Floats  # (2, weights)
    rate: float
    decay: float
    smoothness: float


@inner
def _evaluate_basis(layer: Layer, work: Work, first: int, rows: int) -> None:
    """For LANES inputs from `first` on, find the grid cell and the four B-splines that reach it."""
    grid, basis = layer.knots - 3, work.basis
    for row in range(rows):
        position = load(work.activations, (layer.source, row, first)) * (grid / (2 * SPAN)) + grid / 2
        inside, cell = clip(position, 0.0, grid), floor(clip(position, 0.0, grid - 1))
        store(work.cells, row * LANES, cell * LANES)
        t, beyond = inside - cell, position - inside  # beyond the grid, follow the tangent
        s = 1.0 - t
        d0, d1, d2, d3 = -0.5 * s * s, t * (1.5 * t - 2.0), s * (2.0 - 1.5 * s), 0.5 * t * t
        at = row * BASIS_ROW + VALUES
        store(basis, at, d0 * (beyond - s * (1 / 3)))
        store(basis, at + LANES, d1 * beyond + (t * t * (0.5 * t - 1.0) + 2 / 3))
        store(basis, at + 2 * LANES, d2 * beyond + (s * s * (0.5 * s - 1.0) + 2 / 3))
        store(basis, at + 3 * LANES, d3 * (beyond + t * (1 / 3)))
        at = row * BASIS_ROW + SLOPES
        store(basis, at, d0)
        store(basis, at + LANES, d1)
        store(basis, at + 2 * LANES, d2)
        store(basis, at + 3 * LANES, d3)


@inlined
def _four(basis: Floats, at: int) -> Four:
    return item(basis, at), item(basis, at + LANES), item(basis, at + 2 * LANES), item(basis, at + 3 * LANES)


@inlined
def _blend(weights: Floats, at: int, factors: Four) -> Vector:
    """A weighted sum of four neighbouring knots' coefficients, for LANES outputs."""
    a, b, c, d = factors
    near = a * load(weights, at) + b * load(weights, at + LANES)
    return near + c * load(weights, at + 2 * LANES) + d * load(weights, at + 3 * LANES)


@inner
def _spline_forward(layer: Layer, work: Work, rows: int) -> None:
    weights, cells, basis, y = work.weights, work.cells, work.basis, work.activations[layer.target]
    width, knots, edges = layer.width, layer.knots, layer.width * layer.knots
    for i in range(0, layer.inputs, GROUP):
        lane, start = i % LANES, layer.start + i * edges
        if lane == 0:
            _evaluate_basis(layer, work, i, rows)
        for row in range(rows):
            cell, at = row * LANES + lane, row * BASIS_ROW + VALUES + lane
            a, a_values = start + item(cells, cell), _four(basis, at)
            b, b_values = start + edges + item(cells, cell + 1), _four(basis, at + 1)
            c, c_values = start + 2 * edges + item(cells, cell + 2), _four(basis, at + 2)
            d, d_values = start + 3 * edges + item(cells, cell + 3), _four(basis, at + 3)
            for out in range(0, width, LANES):
                block = out * knots
                ab = _blend(weights, a + block, a_values) + _blend(weights, b + block, b_values)
                cd = _blend(weights, c + block, c_values) + _blend(weights, d + block, d_values)
                store(y, (row, out), load(y, (row, out)) + (ab + cd))


@inner
def _spline_backward(layer: Layer, work: Work, tape: Tape, rows: int) -> None:
    gradient, dx, dy = tape.gradient, tape.errors[layer.source], tape.errors[layer.target]
    width, knots, inputs, start = layer.width, layer.knots, layer.inputs, layer.start
    hidden, cells_per_unit = layer.source > 0, np.float32((knots - 3) / (2 * SPAN))
    for first in range(0, inputs, GROUP):
        if first % LANES == 0:
            _evaluate_basis(layer, work, first, rows)
        for row in range(rows):
            for i in range(first, min(first + GROUP, inputs)):
                lane, gradient_in = i % LANES, spread(0.0)
                cell = start + i * width * knots + item(work.cells, row * LANES + lane)
                a, b, c, d = _four(work.basis, row * BASIS_ROW + VALUES + lane)
                slopes = _four(work.basis, row * BASIS_ROW + SLOPES + lane)
                for out in range(0, width, LANES):
                    error, at = load(dy, (row, out)), cell + out * knots
                    if hidden:
                        gradient_in += _blend(work.weights, at, slopes) * error
                    store(gradient, at, load(gradient, at) + a * error)
                    store(gradient, at + LANES, load(gradient, at + LANES) + b * error)
                    store(gradient, at + 2 * LANES, load(gradient, at + 2 * LANES) + c * error)
                    store(gradient, at + 3 * LANES, load(gradient, at + 3 * LANES) + d * error)
                if hidden:
                    dx[row, i] = total(gradient_in) * cells_per_unit


@inner
def _linear_forward(layer: Layer, work: Work, rows: int) -> None:
    """The bias follows the last input's weights. A skip's bias stays at zero."""
    x, y = work.activations[layer.source], work.activations[layer.target]
    width, inputs = layer.width, layer.inputs
    for out in range(0, width, LANES):
        start = layer.start + out
        for row in range(rows):
            value = load(work.weights, start + inputs * width)
            for i in range(inputs):
                value += x[row, i] * load(work.weights, start + i * width)
            store(y, (row, out), load(y, (row, out)) + value)


@inner
def _linear_backward(layer: Layer, work: Work, tape: Tape, rows: int) -> None:
    x, dx, dy = work.activations[layer.source], tape.errors[layer.source], tape.errors[layer.target]
    width, inputs, start = layer.width, layer.inputs, layer.start
    for i in range(inputs + (layer.kind == HEAD)):
        for out in range(0, width, LANES):
            value = load(tape.gradient, start + i * width + out)
            for row in range(rows):
                value += (x[row, i] if i < inputs else np.float32(1)) * load(dy, (row, out))
            store(tape.gradient, start + i * width + out, value)
    for row in range(rows if layer.source > 0 else 0):
        for i in range(inputs):
            gradient_in = spread(0.0)
            for out in range(0, width, LANES):
                gradient_in += load(work.weights, start + i * width + out) * load(dy, (row, out))
            dx[row, i] = total(gradient_in)


@inner
def _forward(layer: Layer, work: Work, rows: int) -> None:
    if layer.kind != SKIP:
        for out in range(0, layer.width, LANES):
            for row in range(rows):
                store(work.activations, (layer.target, row, out), spread(0.0))
    if layer.kind == SPLINE:
        _spline_forward(layer, work, rows)
    else:
        _linear_forward(layer, work, rows)


@entry_point("the KAN's forward pass")
def run(work: Work, inputs: Floats, outputs: Floats) -> None:
    """Fill `outputs` with the network's value at each row of `inputs`."""
    for first in range(0, len(inputs), TILE):
        rows = min(TILE, len(inputs) - first)
        for row in range(rows):
            for i in range(inputs.shape[1]):
                work.activations[0, row, i] = inputs[first + row, i]
        for layer in work.layers:
            _forward(layer, work, rows)
        for row in range(rows):
            for out in range(outputs.shape[1]):
                outputs[first + row, out] = work.activations[-1, row, out]


@inner
def _draw_dropout(layer: Layer, keep: Floats, examples: Ints, dropout: float, seed: int) -> None:
    """Zero for a dropped unit, else 1 / (1 - dropout), by a SplitMix64 hash of example and unit."""
    threshold, kept = np.uint64(dropout * 2.0**64), np.float32(1 / (1 - dropout))
    for row in range(len(examples)):
        counter = seed + (examples[row] * len(keep) + layer.target) * keep.shape[2]
        factors = keep[layer.target, row]
        for unit in range(layer.width):
            bits = np.uint64(counter + unit) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            factors[unit] = kept if bits >= threshold else np.float32(0)


@inner
def _drop(layer: Layer, values: Floats, keep: Floats, rows: int) -> None:
    for row in range(rows):
        for unit in range(0, layer.width, LANES):
            at = (layer.target, row, unit)
            store(values, at, load(values, at) * load(keep, at))


@inner
def _compare(work: Work, tape: Tape, targets: Floats, examples: Ints) -> tuple[float, int]:
    """Start the backward pass. Returns the sum of squared errors, and the targets observed."""
    squares, observed = 0.0, 0
    for row in range(len(examples)):
        for out in range(targets.shape[1]):
            target = targets[examples[row], out]
            known = target == target  # not NaN
            error = work.activations[-1, row, out] - target if known else np.float32(0)
            tape.errors[-1, row, out] = error
            squares, observed = squares + error * error, observed + known
    return squares, observed


@inner
def _add_gradient(
    work: Work, tape: Tape, inputs: Floats, targets: Floats, batch: Ints, dropout: float, seed: int
) -> tuple[float, int]:
    """Add half the gradient of the batch's summed squared error to the tape. Returns as `_compare`."""
    squares, observed = 0.0, 0
    undropped = len(work.activations) - 1 if dropout > 0 else 0  # the first activations that stay whole
    for first in range(0, len(batch), TILE):
        examples = batch[first : first + TILE]
        rows = len(examples)
        for row in range(rows):
            example = inputs[examples[row]]
            for i in range(len(example)):
                work.activations[0, row, i] = example[i]
        for layer in work.layers:
            _forward(layer, work, rows)
            if layer.target < undropped:
                _draw_dropout(layer, tape.keep, examples, dropout, seed)
                _drop(layer, work.activations, tape.keep, rows)
        more_squares, more_observed = _compare(work, tape, targets, examples)
        squares, observed = squares + more_squares, observed + more_observed
        for layer in work.layers[::-1]:
            if layer.target < undropped:
                _drop(layer, tape.errors, tape.keep, rows)
            if layer.kind == SPLINE:
                _spline_backward(layer, work, tape, rows)
            else:
                _linear_backward(layer, work, tape, rows)
    return squares, observed


@inner
def _penalise_bends(layer: Layer, weights: Floats, gradient: Floats, strength: float) -> None:
    """Add the gradient of strength / 2 times the squared second differences along each edge."""
    length = layer.knots * LANES
    for start in range(layer.start, layer.start + layer.inputs * layer.width * layer.knots, length):
        older = old = spread(0.0)
        for at in range(start, start + length, LANES):
            bend = spread(0.0)
            if at + 2 * LANES < start + length:
                bend = load(weights, at) - 2.0 * load(weights, at + LANES) + load(weights, at + 2 * LANES)
            store(gradient, at, load(gradient, at) + strength * (bend - 2.0 * old + older))
            older, old = old, bend


@inner
def _take_step(work: Work, adam: Adam, observed: int, step: int) -> None:
    """Move the weights down the threads' summed gradients and the penalties; zero the gradients."""
    observed = max(observed, 1)
    for layer in work.layers:
        if adam.smoothness > 0 and layer.kind == SPLINE:
            _penalise_bends(layer, work.weights, adam.gradients[0], adam.smoothness * observed)
    unbias = (1 - BETA_2 ** float(step)) ** 0.5
    rate, epsilon = adam.rate * unbias / (1 - BETA_1 ** float(step)), EPSILON * unbias
    for at in range(0, len(work.weights), LANES):
        weight = load(work.weights, at)
        slope = adam.decay * weight
        for thread in range(len(adam.gradients)):
            slope += (2 / observed) * load(adam.gradients, (thread, at))
            store(adam.gradients, (thread, at), spread(0.0))
        mean = BETA_1 * load(adam.moments, (0, at)) + (1 - BETA_1) * slope
        mean = mean - clip(mean, -TINY, TINY)
        square = BETA_2 * load(adam.moments, (1, at)) + ((1 - BETA_2) * slope * slope + TINY**2)
        store(work.weights, at, weight - rate * mean / (sqrt(square) + epsilon))
        store(adam.moments, (0, at), mean)
        store(adam.moments, (1, at), square)


@entry_point("the KAN's training loop")
def run_epoch(
    work: Work,
    tape: Tape,
    adam: Adam,
    inputs: Floats,
    targets: Floats,
    order: Ints,
    batch_size: int,
    dropout: float,
    seed: int,
    step: int,
) -> float:
    """Take a step for each batch of `order`, and return the sum of squared errors on the way."""
    squares = 0.0
    for first in range(0, len(order), batch_size):
        batch, step = order[first : first + batch_size], step + 1
        more_squares, observed = _add_gradient(work, tape, inputs, targets, batch, dropout, seed)
        _take_step(work, adam, observed, step)
        squares += more_squares
    return squares


# The two halves of a step, for threads that share a batch.
add_gradient = entry_point("the KAN's backward pass")(_add_gradient.py_func)
take_step = entry_point("the KAN's optimiser")(_take_step.py_func)
