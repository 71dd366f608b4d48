"""A fitted network taken apart, for explanations and charts. The kernel computes every value."""

import numpy as np

from pdforecast.arrays import Floats, Params
from pdforecast.engines.kan.layers import as_rows, checked_widths, layer_names
from pdforecast.engines.kan.network import predict


def layer_inputs(params: Params, inputs: Floats) -> list[Floats]:
    """The activations that enter each layer, starting with the inputs themselves."""
    activations = [as_rows("inputs", inputs, checked_widths(params)[0])]
    for name in layer_names(params)[:-1]:
        activations.append(predict({"spline_0": params[name]}, activations[-1]))
    return activations


def edge_values(params: Params, layer: int, x: Floats) -> Floats:
    """Every edge function of a layer at `x` (rows, inputs), shaped (rows, inputs, outputs).

    The layer's output is their sum over inputs, plus `params["bias"]` for a linear head.
    """
    checked_widths(params)
    weights = params[layer_names(params)[layer]]
    x = as_rows("inputs", x, len(weights))
    if weights.ndim == 2:
        return x[:, :, None] * weights
    return np.stack([predict({"spline_0": weights[[i]]}, x[:, [i]]) for i in range(len(weights))], axis=1)


def skip_weights(params: Params) -> Floats:
    """The linear map from inputs to outputs, shaped (inputs, outputs); zeros without a skip."""
    widths = checked_widths(params)
    return params.get("skip", np.zeros((widths[0], widths[-1]), np.float32))


def parameter_counts(params: Params) -> list[int]:
    """The parameters of each layer, and then those of the skip if there is one."""
    checked_widths(params)
    counts = [params[name].size + (params["bias"].size if name == "head" else 0) for name in layer_names(params)]
    return [*counts, params["skip"].size] if "skip" in params else counts
