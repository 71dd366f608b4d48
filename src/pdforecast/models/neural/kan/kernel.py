"""The compiled loops: forward pass, backward pass and Adam. They trust every shape they are given.

All weights lie in one flat array, which a table of `LAYER` records describes. A layer's weights
are shaped (inputs, knots, width), where `width` is its outputs padded with zeros to whole vectors.
Rows pass through the whole network `TILE` at a time, so that their activations stay in cache.
"""

from typing import Any, TypeAlias

import numpy as np

from pdforecast.arrays import Floats, Ints
from pdforecast.models.neural.kan.compiling import entry_point, inlined, inner
from pdforecast.models.neural.kan.lanes import LANES, clip, floor, load, spread, sqrt, store, total

SPAN = 3.0  # the grid covers -SPAN to SPAN
TILE = 64
GROUP = 4  # inputs taken in one sweep over a tile: few enough that their weights stay in cache
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
TINY = 1e-15  # Adam's moments are kept from decaying into denormal numbers, which are slow

SPLINE, HEAD, SKIP = range(3)
# `source` and `target` number the activations that a layer reads and adds to.
LAYER = np.dtype(
    [(name, np.int64) for name in ("kind", "inputs", "knots", "width", "start", "source", "target")]
)
# For each row of a tile, the basis array holds these vectors, whose lanes are inputs.
VALUES, SLOPES, BASIS_ROW = 0, 4 * LANES, 8 * LANES

Layer: TypeAlias = Any
Vector: TypeAlias = Any
Four: TypeAlias = tuple[float, float, float, float]


@inner
def _evaluate_basis(layer: Layer, x: Floats, first: int, rows: int, cells: Ints, basis: Floats) -> None:
    """For the inputs from `first` on, find the grid cell and the four B-splines that are not zero."""
    grid = layer.knots - 3
    for row in range(rows):
        position = load(x, (row, first)) * (grid / (2 * SPAN)) + grid / 2
        inside = clip(position, 0.0, grid)
        cell = floor(clip(position, 0.0, grid - 1))
        store(cells, row * LANES, cell)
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
    return (
        basis[np.uint64(at)],
        basis[np.uint64(at + LANES)],
        basis[np.uint64(at + 2 * LANES)],
        basis[np.uint64(at + 3 * LANES)],
    )


@inlined
def _blend(weights: Floats, at: int, width: int, factors: Four) -> Vector:
    """The weighted sum of four consecutive knots' coefficients."""
    a, b, c, d = factors
    near = a * load(weights, at) + b * load(weights, at + width)
    return near + c * load(weights, at + 2 * width) + d * load(weights, at + 3 * width)


@inner
def _spline_forward(
    layer: Layer, weights: Floats, x: Floats, y: Floats, rows: int, cells: Ints, basis: Floats
) -> None:
    width, edge = layer.width, layer.knots * layer.width
    for i in range(0, layer.inputs, GROUP):
        lane, start = i % LANES, layer.start + i * edge
        if lane == 0:
            _evaluate_basis(layer, x, i, rows, cells, basis)
        for row in range(rows):
            cell, at = row * LANES + lane, row * BASIS_ROW + VALUES + lane
            a, a_values = start + cells[np.uint64(cell)] * width, _four(basis, at)
            b, b_values = start + edge + cells[np.uint64(cell + 1)] * width, _four(basis, at + 1)
            c, c_values = start + 2 * edge + cells[np.uint64(cell + 2)] * width, _four(basis, at + 2)
            d, d_values = start + 3 * edge + cells[np.uint64(cell + 3)] * width, _four(basis, at + 3)
            for out in range(0, width, LANES):
                ab = _blend(weights, a + out, width, a_values) + _blend(weights, b + out, width, b_values)
                cd = _blend(weights, c + out, width, c_values) + _blend(weights, d + out, width, d_values)
                store(y, (row, out), load(y, (row, out)) + (ab + cd))


@inner
def _spline_backward(
    layer: Layer,
    weights: Floats,
    gradient: Floats,
    x: Floats,
    dx: Floats,
    dy: Floats,
    rows: int,
    cells: Ints,
    basis: Floats,
) -> None:
    width, knots, inputs, start, hidden = (
        layer.width,
        layer.knots,
        layer.inputs,
        layer.start,
        layer.source > 0,
    )
    per_cell = np.float32((knots - 3) / (2 * SPAN))
    for first in range(0, inputs, GROUP):
        if first % LANES == 0:
            _evaluate_basis(layer, x, first, rows, cells, basis)
        for row in range(rows):
            for i in range(first, min(first + GROUP, inputs)):
                lane = i % LANES
                cell = start + (i * knots + cells[np.uint64(row * LANES + lane)]) * width
                a, b, c, d = _four(basis, row * BASIS_ROW + VALUES + lane)
                for out in range(0, width, LANES):
                    error, at = load(dy, (row, out)), cell + out
                    store(gradient, at, load(gradient, at) + a * error)
                    store(gradient, at + width, load(gradient, at + width) + b * error)
                    store(gradient, at + 2 * width, load(gradient, at + 2 * width) + c * error)
                    store(gradient, at + 3 * width, load(gradient, at + 3 * width) + d * error)
                if hidden:
                    slopes, pull = _four(basis, row * BASIS_ROW + SLOPES + lane), spread(0.0)
                    for out in range(0, width, LANES):
                        pull += _blend(weights, cell + out, width, slopes) * load(dy, (row, out))
                    dx[row, np.uint64(i)] = total(pull) * per_cell


@inner
def _linear_forward(layer: Layer, weights: Floats, x: Floats, y: Floats, rows: int) -> None:
    """The bias follows the last input's weights. A skip's bias stays at zero."""
    width, inputs = layer.width, layer.inputs
    for out in range(0, width, LANES):
        start = layer.start + out
        for row in range(rows):
            value = load(weights, start + inputs * width)
            for i in range(inputs):
                value += x[row, i] * load(weights, start + i * width)
            store(y, (row, out), load(y, (row, out)) + value)


@inner
def _linear_backward(
    layer: Layer, weights: Floats, gradient: Floats, x: Floats, dx: Floats, dy: Floats, rows: int
) -> None:
    width, inputs, start = layer.width, layer.inputs, layer.start
    for i in range(inputs + (layer.kind == HEAD)):
        for out in range(0, width, LANES):
            at = start + i * width + out
            value = load(gradient, at)
            for row in range(rows):
                value += (x[row, i] if i < inputs else np.float32(1)) * load(dy, (row, out))
            store(gradient, at, value)
    for row in range(rows if layer.source > 0 else 0):
        for i in range(inputs):
            pull = spread(0.0)
            for out in range(0, width, LANES):
                pull += load(weights, start + i * width + out) * load(dy, (row, out))
            dx[row, i] = total(pull)


@inner
def _forward(
    layer: Layer, weights: Floats, activations: Floats, rows: int, cells: Ints, basis: Floats
) -> None:
    x, y = activations[layer.source], activations[layer.target]
    if layer.kind != SKIP:
        for out in range(0, layer.width, LANES):
            for row in range(rows):
                store(y, (row, out), spread(0.0))
    if layer.kind == SPLINE:
        _spline_forward(layer, weights, x, y, rows, cells, basis)
    else:
        _linear_forward(layer, weights, x, y, rows)


@entry_point("forward pass")
def run(
    layers: Any,
    weights: Floats,
    activations: Floats,
    cells: Ints,
    basis: Floats,
    inputs: Floats,
    outputs: Floats,
) -> None:
    """Fill `outputs` with the network's value at each row of `inputs`."""
    for first in range(0, len(inputs), TILE):
        rows = min(TILE, len(inputs) - first)
        for row in range(rows):
            for i in range(inputs.shape[1]):
                activations[0, row, i] = inputs[first + row, i]
        for layer in layers:
            _forward(layer, weights, activations, rows, cells, basis)
        for row in range(rows):
            for out in range(outputs.shape[1]):
                outputs[first + row, out] = activations[-1, row, out]


@inner
def _draw_dropout(keep: Floats, rows: int, width: int, dropout: float, seed: int) -> None:
    """Zero for a dropped unit and 1 / (1 - dropout) for a kept one, from a hash of its place."""
    threshold, kept = np.uint32(dropout * 2**32), np.float32(1 / (1 - dropout))
    for row in range(rows):
        for i in range(width):
            bits = np.uint64(seed + row * width + i) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            keep[row, i] = kept if np.uint32(bits >> np.uint64(32)) >= threshold else np.float32(0)


@inner
def _multiply(values: Floats, factors: Floats, rows: int, width: int) -> None:
    for row in range(rows):
        for i in range(0, width, LANES):
            store(values, (row, i), load(values, (row, i)) * load(factors, (row, i)))


@inner
def _penalise_bends(layer: Layer, weights: Floats, gradient: Floats, strength: float) -> None:
    """Add the gradient of strength / 2 times the squared second differences along each edge."""
    width, knots = layer.width, layer.knots
    for i in range(layer.inputs):
        for out in range(0, width, LANES):
            at = layer.start + i * knots * width + out
            older = old = spread(0.0)
            for knot in range(knots):
                bend = spread(0.0)
                if knot < knots - 2:
                    bend = load(weights, at) - 2.0 * load(weights, at + width) + load(weights, at + 2 * width)
                store(gradient, at, load(gradient, at) + strength * (bend - 2.0 * old + older))
                older, old, at = old, bend, at + width


@inner
def _adam(
    weights: Floats, gradient: Floats, moments: Floats, step: int, scale: float, rate: float, decay: float
) -> None:
    """One step on `scale * gradient + decay * weights`. It leaves the gradient at zero."""
    unbias = np.sqrt(1 - BETA_2 ** float(step))
    rate, epsilon = rate * unbias / (1 - BETA_1 ** float(step)), EPSILON * unbias
    for at in range(0, len(weights), LANES):
        weight = load(weights, at)
        slope = scale * load(gradient, at) + decay * weight
        mean = BETA_1 * load(moments, (0, at)) + (1 - BETA_1) * slope
        mean = mean - clip(mean, -TINY, TINY)
        square = BETA_2 * load(moments, (1, at)) + ((1 - BETA_2) * slope * slope + TINY**2)
        store(weights, at, weight - rate * mean / (sqrt(square) + epsilon))
        store(moments, (0, at), mean)
        store(moments, (1, at), square)
        store(gradient, at, spread(0.0))


@entry_point("training loop")
def run_epoch(
    layers: Any,
    weights: Floats,
    activations: Floats,
    cells: Ints,
    basis: Floats,
    gradient: Floats,
    moments: Floats,
    errors: Floats,
    keep: Floats,
    inputs: Floats,
    targets: Floats,
    order: Ints,
    batch_size: int,
    rate: float,
    dropout: float,
    decay: float,
    smoothness: float,
    step: int,
    seed: int,
) -> float:
    """Take a step for each batch of `order`, and return the sum of squared errors on the way."""
    squares, depth = 0.0, len(activations) - 1
    for batch in range(0, len(order), batch_size):
        end, observed = min(batch + batch_size, len(order)), 0
        for first in range(batch, end, TILE):
            rows = min(TILE, end - first)
            for row in range(rows):
                example = order[first + row]
                for i in range(inputs.shape[1]):
                    activations[0, row, i] = inputs[example, i]
            for layer in layers:
                _forward(layer, weights, activations, rows, cells, basis)
                if dropout > 0 and layer.target < depth:
                    _draw_dropout(keep[layer.target], rows, layer.width, dropout, seed)
                    _multiply(activations[layer.target], keep[layer.target], rows, layer.width)
                    seed += rows * layer.width
            for row in range(rows):
                for out in range(targets.shape[1]):
                    target = targets[order[first + row], out]
                    error = activations[depth, row, out] - target if target == target else np.float32(0)
                    errors[depth, row, out] = error
                    squares += error * error
                    observed += target == target
            for index in range(len(layers) - 1, -1, -1):
                layer = layers[index]
                x, dx, dy = activations[layer.source], errors[layer.source], errors[layer.target]
                if dropout > 0 and layer.target < depth:
                    _multiply(dy, keep[layer.target], rows, layer.width)
                if layer.kind == SPLINE:
                    _spline_backward(layer, weights, gradient, x, dx, dy, rows, cells, basis)
                else:
                    _linear_backward(layer, weights, gradient, x, dx, dy, rows)
        observed, step = max(observed, 1), step + 1
        for layer in layers:
            if smoothness > 0 and layer.kind == SPLINE:
                _penalise_bends(layer, weights, gradient, smoothness * observed)
        _adam(weights, gradient, moments, step, 2 / observed, rate, decay)
    return squares
