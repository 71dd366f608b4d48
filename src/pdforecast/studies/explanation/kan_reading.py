"""Reading a fitted KAN: each input's overall effect, and each edge's curve, as the model computes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from string import ascii_uppercase
from typing import Protocol, cast, runtime_checkable

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Params, unnest
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.features.lags import Input
from pdforecast.forecasting.forecaster import Forecaster, Member

DIRECT = "direct"
"""The `layer` of the straight links from inputs to outputs."""
STEPS = 32  # along a curve
TAIL = 0.005  # the share of values at each end that a curve leaves out
EDGES_A_LAYER = 6
ROWS_FOR_EDGES = 500  # a wide layer has 16,000 edges to evaluate at each


@runtime_checkable
class Readable(Protocol):
    """A model whose parameters hold a KAN under "network"."""

    def inputs(self, params: Params, past: History, months_ahead: Floats) -> Floats: ...
    def encode(self, params: Params, raw: Floats) -> Floats: ...
    def from_inputs(self, params: Params, raw: Floats) -> Floats: ...
    def describe(self, params: Params, outcomes: Outcomes) -> list[Input]: ...


@dataclass(frozen=True, eq=False)
class KanReading:
    member: Member
    outcomes: list[Outcome]  # whose effects are read
    nodes: list[list[str]]  # the names in each layer, from inputs to outputs
    effects: pd.DataFrame  # a row per input and value, most important input first; a column per outcome, in its units
    edges: pd.DataFrame  # a row per edge, with its importance
    edge_curves: pd.DataFrame  # in each spline layer, the main edge of each of the main nodes


def readable_member(forecaster: Forecaster) -> Member | None:
    return next((member for member in forecaster.members if isinstance(member.model, Readable)), None)


def read_kan(
    member: Member, past: History, months_ahead: Floats, outcomes: Outcomes, names: Sequence[str]
) -> KanReading:
    """The curves of `member` for the scores behind those outcomes, over these forecasts in random order."""
    model, params = cast(Readable, member.model), member.params
    raw, inputs = model.inputs(params, past.in_steps(outcomes), months_ahead), model.describe(params, outcomes)
    columns = sorted({column for name in names for column in outcomes.columns(outcomes[name])})
    shown = [outcomes.scored[column] for column in columns]
    effects = _effect_table(lambda rows: model.from_inputs(params, rows)[:, columns], raw, inputs, shown)
    network = _Network(unnest("network", params), partial(model.encode, params), raw, inputs, outcomes)
    edges = network.edge_table(np.isin(range(len(outcomes.scored)), columns) / len(columns))
    return KanReading(member, shown, network.nodes, effects, edges, network.curve_table(edges))


def accumulated_effect(predict: Callable[[Floats], Floats], raw: Floats, column: int, knots: Floats) -> Floats:
    """The accumulated local effect of a column at its `knots`, (knots, outputs), averaging 0 over the rows.

    Each step is the mean change in the forecasts of the rows that lie in it, when that input alone crosses
    it. So the model is never asked about, say, a last score of 60 after a lifetime maximum of 10.
    """
    rows = raw[(raw[:, column] >= knots[0]) & (raw[:, column] <= knots[-1])]
    values, step = rows[:, column], np.searchsorted(knots, rows[:, column]).clip(min=1)
    before, after = (predict(_with_column(rows, column, knots[at])) for at in (step - 1, step))
    rises = pd.DataFrame(after - before).groupby(step).mean().to_numpy()
    curves = np.vstack([np.zeros(rises.shape[1]), rises.cumsum(axis=0)])
    return curves - [np.interp(values, knots, curve).mean() for curve in curves.T]


def where_data_lies(values: Floats) -> tuple[Floats, Floats]:
    """Values that occur in the data and span it, and the share of the data nearest to each."""
    ordered = np.sort(values[np.isfinite(values)]).astype(float)
    if not len(ordered):
        return ordered, ordered
    tail = int(TAIL * len(ordered))
    inner = ordered[tail : len(ordered) - tail]
    knots = _thinned(np.unique(inner))
    nearest = np.searchsorted((knots[1:] + knots[:-1]) / 2, inner)
    return knots, np.bincount(nearest, minlength=len(knots)) / len(ordered)


def _thinned(values: Floats) -> Floats:
    """Few values are all kept, so that a visit schedule's spikes stay in place."""
    if len(values) <= 2 * STEPS:
        return values
    return np.unique(values[np.searchsorted(values, np.linspace(values[0], values[-1], STEPS + 1))])


def _with_column(rows: Floats, column: int, values: Floats) -> Floats:
    changed = rows.copy()
    changed[:, column] = values
    return changed


def _effect_table(
    predict: Callable[[Floats], Floats], raw: Floats, inputs: list[Input], outcomes: list[Outcome]
) -> pd.DataFrame:
    """Importance is an effect's spread as a share of the forecasts' spread, averaged over the outcomes."""
    spread, names = predict(raw).std(axis=0).clip(min=1e-6), [outcome.name for outcome in outcomes]
    strides, tables = np.array([outcome.stride for outcome in outcomes]), []
    for column, described in enumerate(inputs):
        knots, shares = where_data_lies(raw[:, column])
        if len(knots) > 1:
            curves = accumulated_effect(predict, raw, column, knots)
            keys = {
                "input": described.label,
                "unit": described.unit,
                "importance": np.mean(np.sqrt(shares @ curves**2) / spread),
            }
            keys |= {
                "bend": _bend(knots, shares, curves * strides),
                "value": described.in_own_units(knots),
                "share": shares,
            }
            tables.append(pd.DataFrame(keys | dict(zip(names, (curves * strides).T, strict=True))).sort_values("value"))
    if not tables:
        return pd.DataFrame(columns=["input", "unit", "importance", "bend", "value", "share", *names])
    return pd.concat(tables).sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _bend(knots: Floats, shares: Floats, curves: Floats) -> float:
    """The root mean square distance of the most bent curve from its best straight line, over the data."""
    line = np.polynomial.polynomial.polyfit(knots - knots.mean(), curves, 1, w=np.sqrt(shares))
    return np.sqrt(shares @ (curves - line[0] - np.outer(knots - knots.mean(), line[1])) ** 2).max()


class _Network:
    """A network with the values that its nodes take in the data."""

    def __init__(
        self, params: Params, encode: Callable[[Floats], Floats], raw: Floats, inputs: list[Input], outcomes: Outcomes
    ) -> None:
        from pdforecast.engines import kan  # Numba loads only for a model that has a KAN

        self.edge_values, self.skip = partial(kan.edge_values, params), kan.skip_weights(params)
        self.encode, self.raw, self.inputs = encode, raw, inputs
        self.activations = kan.layer_inputs(params, encode(raw))
        self.spline_layers = len(self.activations) - ("head" in params)
        hidden = [
            [f"{letter}{number + 1}" for number in range(values.shape[1])]
            for letter, values in zip(ascii_uppercase, self.activations[1:], strict=False)
        ]
        self.nodes = [[each.label for each in inputs], *hidden, [outcome.label for outcome in outcomes.scored]]

    def edge_table(self, at_outputs: Floats) -> pd.DataFrame:
        """Importance flows back from the outputs. A node splits it by how much each edge varies."""
        layers = [values[:ROWS_FOR_EDGES] for values in self.activations]
        direct = layers[0][:, :, None] * self.skip
        paths = [direct.sum(axis=1), self.edge_values(len(layers) - 1, layers[-1]).sum(axis=1)]
        to_direct, to_nodes = _split(at_outputs, np.std(paths, axis=1))
        tables = [self._rows(DIRECT, 0, -1, _split(to_direct, direct.std(axis=0)))] if self.skip.any() else []
        for layer in reversed(range(len(layers))):
            flow = _split(to_nodes, self.edge_values(layer, layers[layer]).std(axis=0))
            tables.insert(0, self._rows(str(layer + 1), layer, layer + 1, flow))
            to_nodes = flow.sum(axis=1)
        return pd.concat(tables, ignore_index=True)

    def curve_table(self, edges: pd.DataFrame) -> pd.DataFrame:
        columns = ["layer", "source", "target", "unit", "value", "share", "output"]
        curves = [curve for layer in range(self.spline_layers) for curve in self._curves(layer, edges)]
        return pd.concat(curves, ignore_index=True)[columns] if curves else pd.DataFrame(columns=columns)

    def _rows(self, layer: str, start: int, end: int, importance: Floats) -> pd.DataFrame:
        ends = pd.MultiIndex.from_product([self.nodes[start], self.nodes[end]], names=["source", "target"])
        table = ends.to_frame(index=False).assign(importance=importance.ravel())
        table.insert(0, "layer", layer)
        return table

    def _curves(self, layer: int, edges: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """The first layer's curves run over the inputs in their own units, as the model encodes them."""
        importance = edges.loc[edges["layer"] == str(layer + 1), "importance"].to_numpy()
        importance = importance.reshape(len(self.nodes[layer]), -1)
        rows = self.activations[layer] if layer else self.raw
        for source in np.argsort(-importance.sum(axis=1), kind="stable")[:EDGES_A_LAYER]:
            target = importance[source].argmax()
            knots, shares = where_data_lies(rows[:, source])
            if len(knots) > 1:
                along = _with_column(rows[[0] * len(knots)], source, knots)
                output = self.edge_values(layer, along if layer else self.encode(along))[:, source, target]
                ends = {"source": self.nodes[layer][source], "target": self.nodes[layer + 1][target]}
                keys = {"layer": str(layer + 1), **ends, "unit": "" if layer else self.inputs[source].unit}
                yield pd.DataFrame(
                    keys
                    | {
                        "value": knots if layer else self.inputs[source].in_own_units(knots),
                        "share": shares,
                        "output": output,
                    }
                )


def _split(amounts: Floats, sizes: Floats) -> Floats:
    """Each column's amount, shared among its rows in proportion to their sizes."""
    return amounts * sizes / sizes.sum(axis=0).clip(min=1e-12)
