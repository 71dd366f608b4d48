"""A state laid out in memory as the kernel wants it."""

import math
from typing import Any

import numpy as np

from pdforecast.arrays import Floats, State
from pdforecast.models.neural.kan import kernel
from pdforecast.models.neural.kan.lanes import LANES
from pdforecast.models.neural.kan.layers import as_rows, checked_widths, layer_names


def predict(state: State, inputs: Floats) -> Floats:
    """The network's outputs, shaped (rows, outputs). A ValueError if any shape or type is wrong."""
    return Network(state).predict(inputs)


class Network:
    """Padded weights, and room for one tile's activations. It serves one thread at a time."""

    def __init__(self, state: State) -> None:
        self.widths = checked_widths(state)
        self.layers, self.weights, self._views = _lay_out(state)
        for name, view in self._views.items():
            view[...] = state[name]
        self.activations = aligned_zeros(len(self.widths), kernel.TILE, _padded(max(self.widths), LANES))
        cells = aligned_zeros(kernel.TILE * LANES).view(np.int32)
        basis = aligned_zeros(kernel.TILE * kernel.BASIS_ROW)
        self.arrays = (self.layers, self.weights, self.activations, cells, basis)

    def predict(self, inputs: Floats) -> Floats:
        inputs = as_rows("inputs", inputs, self.widths[0])
        outputs = np.empty((len(inputs), self.widths[-1]), np.float32)
        kernel.run(*self.arrays, inputs, outputs)
        return outputs

    def state(self) -> State:
        """A copy of the weights, without their padding."""
        return {name: view.copy() for name, view in self._views.items()}


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line: a vector that straddles two takes twice as long to load."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -(spare.ctypes.data // spare.itemsize) % LANES
    return spare[start : start + size].reshape(shape)


def _padded(size: int, multiple: int) -> int:
    return size + -size % multiple


def _lay_out(state: State) -> tuple[Any, Floats, State]:
    """The table of layers, their flat weights at zero, and where each of the state's arrays goes."""
    names = layer_names(state)
    links = {name: (index, index + 1) for index, name in enumerate(names)}
    if "skip" in state:
        links["skip"] = (0, len(names))
    shapes = [_padded_shape(state[name]) for name in links]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    layers, weights, views = np.zeros(len(links), kernel.LAYER), aligned_zeros(starts[-1]), {}
    for index, (name, shape) in enumerate(zip(links, shapes, strict=True)):
        kind = {"head": kernel.HEAD, "skip": kernel.SKIP}.get(name, kernel.SPLINE)
        inputs, outputs = len(state[name]), state[name].shape[-1]
        layers[index] = (kind, inputs, *shape[1:], starts[index], *links[name])
        block = weights[starts[index] : starts[index + 1]].reshape(shape)[..., :outputs]
        views[name] = block[:inputs] if kind == kernel.SPLINE else block[:inputs, 0]
        if kind == kernel.HEAD:
            views["bias"] = block[inputs, 0]
    return layers, weights, views


def _padded_shape(array: Floats) -> tuple[int, int, int]:
    """A spline layer takes its inputs in whole groups; a linear one has a row for its bias."""
    width = _padded(array.shape[-1], LANES)
    if array.ndim == 3:
        return _padded(len(array), kernel.GROUP), array.shape[1], width
    return len(array) + 1, 1, width
