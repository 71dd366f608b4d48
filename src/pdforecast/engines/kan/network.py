"""A network laid out in memory as the kernel wants it, and the threads that may share its rows."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

import numpy as np

from pdforecast.arrays import Floats, Params
from pdforecast.engines.kan import kernel
from pdforecast.engines.kan.layers import as_rows, checked_widths, layer_names
from pdforecast.engines.lanes import LANES, aligned_zeros

Result = TypeVar("Result")

SMALLEST_SHARE = 10_000_000  # rows times weights: less is done sooner than a thread wakes


def predict(params: Params, inputs: Floats, threads: int = 1) -> Floats:
    """The network's outputs, shaped (rows, outputs). A ValueError if any shape or type is wrong."""
    return Network(params, threads).predict(inputs)


class Network:
    """Padded weights, and a workspace for each of its threads. It serves one caller at a time."""

    def __init__(self, params: Params, threads: int = 1) -> None:
        if threads < 1:
            raise ValueError(f"The KAN needs at least one thread, not {threads}.")
        self.widths = checked_widths(params)
        self._shapes = {name: params[name].shape for name in _links(params)}
        blocks = [_pack(params[name], params["bias"] if name == "head" else 0) for name in self._shapes]
        self.layers = _describe(params, blocks)
        self.weights = aligned_zeros(sum(block.size for block in blocks))
        for layer, block in zip(self.layers, blocks, strict=True):
            self._block(layer)[...] = block
        self.work = [self._workspace() for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)  # starts a thread only when given work

    def predict(self, inputs: Floats) -> Floats:
        inputs = as_rows("inputs", inputs, self.widths[0])
        outputs = np.empty((len(inputs), self.widths[-1]), np.float32)
        self.share(len(inputs), lambda thread, rows: kernel.run(self.work[thread], inputs[rows], outputs[rows]))
        return outputs

    def params(self) -> Params:
        """A copy of the weights, without their padding."""
        params = {}
        for layer, (name, shape) in zip(self.layers, self._shapes.items(), strict=True):
            block = self._block(layer).swapaxes(1, 2)
            padded = block.reshape(*block.shape[:2], -1)
            params[name] = padded[: shape[0], :, : shape[-1]].reshape(shape).copy()
            if name == "head":
                params["bias"] = padded[shape[0], 0, : shape[-1]].copy()
        return params

    def threads_for(self, rows: int) -> int:
        return max(1, min(len(self.work), rows * len(self.weights) // SMALLEST_SHARE))

    def share(self, rows: int, task: Callable[[int, slice], Result]) -> list[Result]:
        """Call `task(thread, its rows)` on as many threads as the rows are worth, the first being this."""
        threads = self.threads_for(rows)
        size = -(-rows // threads)
        others = [
            self._pool.submit(copy_context().run, task, thread, slice(thread * size, (thread + 1) * size))
            for thread in range(1, threads)
        ]
        return [task(0, slice(size)), *(other.result() for other in others)]

    def _block(self, layer: Any) -> Floats:
        shape = (_stored_inputs(layer["inputs"], layer["knots"]), layer["width"] // LANES, layer["knots"], LANES)
        return self.weights[layer["start"] :][: math.prod(shape)].reshape(shape)

    def _workspace(self) -> kernel.Work:
        activations = aligned_zeros(len(self.widths), kernel.TILE, _padded(max(self.widths), LANES))
        cells = aligned_zeros(kernel.TILE * LANES).view(np.int32)
        return kernel.Work(self.layers, self.weights, activations, cells, aligned_zeros(kernel.TILE * kernel.BASIS_ROW))


def _padded(size: int, multiple: int) -> int:
    return size + -size % multiple


def _stored_inputs(inputs: int, knots: int) -> int:
    """A spline layer takes its inputs in whole groups; a linear one has a row for its bias."""
    return _padded(inputs, kernel.GROUP) if knots > 1 else inputs + 1


def _links(params: Params) -> dict[str, tuple[int, int]]:
    """Which activations each layer reads and writes, in the order that they run."""
    links = {name: (index, index + 1) for index, name in enumerate(layer_names(params))}
    return {**links, "skip": (0, len(links))} if "skip" in params else links


def _pack(weights: Floats, bias: Floats | float) -> Floats:
    """A layer's weights in the kernel's layout, where a linear layer has one knot."""
    weights = weights.reshape(len(weights), -1, weights.shape[-1])
    inputs, knots, outputs = weights.shape
    padded = np.zeros((_stored_inputs(inputs, knots), knots, _padded(outputs, LANES)), np.float32)
    padded[:inputs, :, :outputs], padded[inputs:, :, :outputs] = weights, bias
    return padded.reshape(len(padded), knots, -1, LANES).swapaxes(1, 2)


def _describe(params: Params, blocks: list[Floats]) -> Any:
    """The kernel's table of layers."""
    records, start = [], 0
    for (name, link), block in zip(_links(params).items(), blocks, strict=True):
        kind = {"head": kernel.HEAD, "skip": kernel.SKIP}.get(name, kernel.SPLINE)
        records.append((kind, len(params[name]), block.shape[1] * LANES, block.shape[2], start, *link))
        start += block.size
    return np.array(records, kernel.LAYER)
