"""A Kolmogorov-Arnold network of cubic B-splines: train it, run it and read its edges."""

from pdforecast.models.neural.kan.edges import edge_values, layer_inputs, parameter_counts, skip_weights
from pdforecast.models.neural.kan.network import predict
from pdforecast.models.neural.kan.training import Architecture, Examples, Training, train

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
