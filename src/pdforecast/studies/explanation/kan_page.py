"""The explanation page's account of a KAN. Overall effects and single edges are kept apart."""

import altair as alt
import pandas as pd

from pdforecast.data.outcomes import Outcome, unit_of
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.pages.blocks import Chart, Section
from pdforecast.pages.charts import View, heat_map, lines, panels
from pdforecast.pages.theme import RULE
from pdforecast.prose import listing
from pdforecast.studies.explanation.kan_reading import DIRECT, KanReading
from pdforecast.studies.explanation.network import MOST_EDGES, network_diagram

MOST_EFFECTS = 12
MOST_LINKED = 10
FEW_VALUES = 4
STRAIGHT = 0.25  # points
_PANEL_HEIGHT, _DENSITY_HEIGHT = 160, 22
_DENSITY = "Grey bars show where the data lies; a curve is least certain where they are low."


def kan_sections(kan: KanReading, forecaster: Forecaster) -> list[Section]:
    if kan.effects.empty:
        return [Section("Learnt curves", "No input varies in this data, so there is no range to draw curves over.")]
    return [
        Section("Learnt curves", _role(kan, forecaster), _meaning(kan), _bends(kan), _effects(kan)),
        Section(
            "Inside the network",
            _structure(kan),
            getattr(kan.member.model, "output", None),
            _diagram(kan),
            _direct_links(kan),
            *_edge_charts(kan),
        ),
    ]


def _role(kan: KanReading, forecaster: Forecaster) -> str | None:
    if len(forecaster.members) == 1:
        return None
    weights = zip(forecaster.definitions.scored, kan.member.weights, strict=True)
    shares = listing(f"{weight:.0%} for {outcome.label}" for outcome, weight in weights if outcome in kan.outcomes)
    return (
        f"The {forecaster.name} includes a Kolmogorov-Arnold network (KAN), with a weight of {shares}. This "
        "section and the next describe that member alone, before its weight is applied."
    )


def _meaning(kan: KanReading) -> str:
    if len(kan.nodes) == 2:
        return "This KAN has no hidden layer, so its forecast is a constant plus one curve for each input."
    return (
        "This KAN has hidden layers, so an input's effect depends on the other inputs. Each curve is an "
        "average: it adds up how real forecasts change as that input alone moves a step (the accumulated "
        "local effect)."
    )


def _bends(kan: KanReading) -> str:
    """Say so when a linear model would have drawn the same."""
    most = kan.effects.loc[kan.effects["bend"].idxmax()]
    if most["bend"] < STRAIGHT:
        return (
            f"The curves are close to straight: none typically strays {STRAIGHT:g} {unit_of(kan.outcomes)} "
            "from a line. "
            "That does not show that the true effects are straight, since training shrinks weak bends away."
        )
    return (
        f"The curve of {most['input']} bends most, typically {most['bend']:.1f} {unit_of(kan.outcomes)} from a "
        "straight line."
    )


def _effects(kan: KanReading) -> Chart:
    inputs = kan.effects.groupby("input", sort=False)
    views = {
        name: _effect(rows, kan.outcomes)
        for rank, (name, rows) in enumerate(inputs)
        if rank < MOST_EFFECTS or rows["bend"].iloc[0] >= STRAIGHT
    }
    return Chart(
        "effects",
        f"Overall effect of the {len(views)} inputs that matter or bend most, of {len(inputs)}",
        panels(views, columns=3, height=_PANEL_HEIGHT),
        f"Zero is the input's average effect. {_DENSITY} A lone spike may be the stand-in for a missing "
        "value. Summaries of one history move together, so the model can trade one for another: read them "
        "as a set.",
    )


def _effect(rows: pd.DataFrame, outcomes: list[Outcome]) -> View:
    curves = pd.concat(
        pd.DataFrame({"value": rows["value"], "outcome": each.label, "effect": rows[each.name]}) for each in outcomes
    )
    return _curves(curves, "effect", f"Effect ({unit_of(outcomes)})", rows, colour="outcome")


def _curves(table: pd.DataFrame, y: str, title: str, rows: pd.DataFrame, colour: str | None = None) -> View:
    """An input with a few values, such as a yes or no, gets a dot and a tick at each."""
    unit, few = rows["unit"].iloc[0], len(rows) <= FEW_VALUES
    ticks = rows["value"].round(2).tolist() if few else None
    x_title = f"Value ({unit})" if unit else "Value"
    return _over_density(lines(table, "value", y, x_title, title, colour=colour, points=few, ticks=ticks), rows)


def _over_density(curves: View, rows: pd.DataFrame) -> View:
    """The bars are sized in pixels, in a strip that the curves' axis leaves free."""
    tops = _PANEL_HEIGHT - _DENSITY_HEIGHT * rows["share"] / rows["share"].max()
    density = alt.Chart(pd.DataFrame({"x": rows["value"], "top": tops})).mark_rule(color=RULE, strokeWidth=4)
    bars = density.encode(x="x:Q", y=alt.YValue(alt.ExprRef("datum.top")), y2=alt.Y2Value(_PANEL_HEIGHT))
    above = alt.Scale(range=[_PANEL_HEIGHT - _DENSITY_HEIGHT - 4, 8])
    zero = alt.Chart(pd.DataFrame({"y": [0]})).mark_rule(color=RULE).encode(y=alt.Y("y:Q", scale=above))
    stacked = curves.copy()
    stacked.layer = [bars, zero, *curves.layer]
    return stacked


def _structure(kan: KanReading) -> str:
    widths = listing(str(len(layer)) for layer in kan.nodes)
    direct = kan.edges.loc[kan.edges["layer"] == DIRECT, "importance"]
    bypass = f" Straight links from inputs to outputs, shown apart, carry {direct.sum():.0%} of the importance."
    return (
        f"The layers have {widths} nodes. Each edge is a learnt function of the node on its left, and each "
        f"node adds up its edges.{bypass if len(direct) else ''}"
    )


def _diagram(kan: KanReading) -> Chart:
    layers = [rows for layer, rows in kan.edges.groupby("layer", sort=False) if layer != DIRECT]
    weights = [
        rows["importance"].to_numpy().reshape(len(names), -1) for rows, names in zip(layers, kan.nodes, strict=False)
    ]
    cut = f" Only the {MOST_EDGES} strongest of a layer are drawn." if max(map(len, layers)) > MOST_EDGES else ""
    return Chart(
        "network",
        "The network, with edges weighted by importance",
        network_diagram(kan.nodes[0], kan.nodes[-1], weights, kan.nodes[1:-1]),
        "Importance flows back from the outputs, and each node shares it among its edges by how much they "
        f"vary over the data.{cut}",
    )


def _direct_links(kan: KanReading) -> Chart | None:
    links = kan.edges[kan.edges["layer"] == DIRECT]
    if links.empty:
        return None
    matrix = links.pivot_table("importance", "source", "target", sort=False)
    strongest = matrix.loc[matrix.sum(axis=1).nlargest(MOST_LINKED).index]
    return Chart(
        "straight-links",
        f"The {len(strongest)} inputs with the most important straight links",
        heat_map(strongest, "Share of all importance", spec=".1%"),
        "These links are linear, and bypass the splines.",
    )


def _edge_charts(kan: KanReading) -> list[Chart]:
    return [
        Chart(
            f"edges-layer-{layer}",
            f"Layer {layer}: the main edge from each of its most important nodes",
            panels(dict(map(_edge, _each_edge(edges))), columns=3, height=_PANEL_HEIGHT),
            "Each is one edge, in the network's own units, and not an effect on the forecast: other edges "
            f"can reshape, cancel or reverse it. {_DENSITY}",
        )
        for layer, edges in kan.edge_curves.groupby("layer", sort=False)
    ]


def _each_edge(edges: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for _, rows in edges.groupby(["source", "target"], sort=False)]


def _edge(rows: pd.DataFrame) -> tuple[str, View]:
    source, target = rows[["source", "target"]].iloc[0]
    return f"{source} → {target}", _curves(rows, "output", f"Added to {target}", rows)
