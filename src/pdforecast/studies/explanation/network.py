"""A diagram of a layered network, with its edges drawn by importance."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.pages.charts import View, layered
from pdforecast.pages.theme import BLUE, INK, MUTED, WIDTH

MOST_EDGES = 150
"""In each layer; the strongest are kept."""

_X = alt.X("x:Q", axis=None, scale=alt.Scale(nice=False, zero=False))
_Y = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[1, 0]))


def network_diagram(
    inputs: Sequence[str], outputs: Sequence[str], weights: Sequence[Floats], hidden: Sequence[Sequence[str]] = ()
) -> View:
    """`weights` has a (nodes before, nodes after) matrix a layer, each drawn to its own scale.

    `hidden` names the nodes between, which are labelled where there is room.
    """
    widths = [len(inputs), *(matrix.shape[1] for matrix in weights)]
    height = max(240, 15 * len(inputs))
    edges = pd.concat([_edges(layer, np.abs(matrix)) for layer, matrix in enumerate(weights)])
    nodes = pd.concat([_nodes(layer, width, height) for layer, width in enumerate(widths)])
    counts = pd.DataFrame({"x": range(len(widths)), "y": 0, "label": list(map(str, widths))})
    return layered(
        alt.Chart(edges)
        .mark_rule(color=BLUE)
        .encode(
            _X,
            _Y,
            x2="x2:Q",
            y2="y2:Q",
            strokeWidth=alt.StrokeWidth("strength:Q", scale=_from_nothing(0.3, 3), legend=None),
            opacity=alt.Opacity("strength:Q", scale=_from_nothing(0.08, 0.85), legend=None),
        ),
        alt.Chart(nodes).mark_point(color=INK, opacity=1).encode(_X, _Y, size=alt.Size("size:Q", scale=None)),
        _labels(_nodes(0, len(inputs), height).assign(label=list(inputs)), align="right", dx=-8, limit=220),
        _labels(_nodes(len(weights), len(outputs), height).assign(label=list(outputs)), align="left", dx=8),
        *(
            _labels(_nodes(layer, len(names), height).assign(label=list(names)), dy=-11, fontWeight="bold")
            for layer, names in enumerate(hidden, 1)
            if 24 * len(names) <= height
        ),
        _labels(counts, dy=-10, color=MUTED),
        width=WIDTH - 80,
        height=height,
    )


def _from_nothing(least: float, most: float) -> alt.Scale:
    return alt.Scale(type="pow", exponent=1.2, domain=[0, 1], range=[least, most])


def _labels(data: pd.DataFrame, **style: Any) -> alt.Chart:
    return alt.Chart(data).mark_text(fontSize=11, **style).encode(_X, _Y, text="label:N")


def _places(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _nodes(layer: int, count: int, height: int) -> pd.DataFrame:
    return pd.DataFrame({"x": layer, "y": _places(count), "size": min(50, (0.8 * height / count) ** 2)})


def _edges(layer: int, matrix: Floats) -> pd.DataFrame:
    start, end = np.unravel_index(np.argsort(matrix, axis=None)[-MOST_EDGES:], matrix.shape)
    ends = {"x": layer, "y": _places(len(matrix))[start], "x2": layer + 1, "y2": _places(matrix.shape[1])[end]}
    return pd.DataFrame(ends | {"strength": matrix[start, end] / (matrix.max() or 1)})
