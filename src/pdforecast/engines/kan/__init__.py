"""A Kolmogorov-Arnold network of cubic B-splines: train it, run it and read its edges."""

from pdforecast.engines.kan.edges import edge_values, layer_inputs, parameter_counts, skip_weights
from pdforecast.engines.kan.network import predict
from pdforecast.engines.kan.training import Architecture, Examples, Training, train

__all__ = [
    "Architecture",
    "Examples",
    "Training",
    "edge_values",
    "layer_inputs",
    "parameter_counts",
    "predict",
    "skip_weights",
    "train",
]
