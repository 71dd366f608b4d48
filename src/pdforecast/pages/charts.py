"""Charts that several pages share. Each takes a table and the names of its columns; `panels` joins them.

Columns are copied under fixed names, because Vega-Lite reads dots and brackets in a field's name as syntax.
"""

from collections.abc import Collection, Mapping, Sequence
from math import ceil
from typing import Any, TypeAlias

import altair as alt
import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.pages.theme import BLUE, DASHES, GREY, HEIGHT, INK, PAGE_WIDTH, PALETTE, WIDTH

View: TypeAlias = alt.Chart | alt.LayerChart

ROW_HEIGHT = 24
MOST_BINS = 40
_PLAIN = ",.9~g"
_AXIS_ROOM = 72  # what a panel's axis and the gap beside it take


def panels(views: Mapping[str, View], columns: int = 2, height: int | None = None, labels: int = 0) -> Any:
    """Small multiples under their titles, filling the page's width. `labels` is room for long row labels."""
    width = min(WIDTH, PAGE_WIDTH // columns - _AXIS_ROOM - labels)
    size = {"width": width} | ({"height": height} if height else {})
    return alt.concat(*(view.properties(title=title, **size) for title, view in views.items()), columns=columns)


def intervals(
    table: pd.DataFrame,
    label: str,
    estimate: str,
    lower: str,
    upper: str,
    title: str,
    *,
    reference: float | None = None,
    strong: Collection[str] | None = None,
    spec: str = ".2f",
) -> View:
    """A forest plot, in the table's order. Rows outside `strong` are grey."""
    data = _pick(table, label=label, estimate=estimate, lower=lower, upper=upper)
    data["strong"] = True if strong is None else data["label"].isin(strong)
    axis = _axis(spec)
    base = alt.Chart(data).encode(
        y=_rows(data["label"]),
        color=alt.condition("datum.strong", alt.value(BLUE), alt.value(GREY)),
        tooltip=_tips(spec, label="Row", estimate="Estimate", lower="From", upper="To"),
    )
    x = alt.X("estimate:Q", title=title, scale=alt.Scale(zero=False, padding=10), axis=axis)
    layers = [
        *guides(x=reference),
        base.mark_rule(strokeWidth=2).encode(x=alt.X("lower:Q", title=title, axis=axis), x2="upper:Q"),
        base.mark_point(size=60, opacity=1).encode(x=x),
    ]
    return layered(*layers, width=WIDTH - 80, height=ROW_HEIGHT * len(data))


def bars(table: pd.DataFrame, label: str, value: str, title: str, *, spec: str = ".2f") -> View:
    """Horizontal bars with their values, in the table's order."""
    data = _pick(table, label=label, value=value)
    axis = _axis(spec)
    base = alt.Chart(data).encode(y=_rows(data["label"]), x=alt.X("value:Q", title=title, axis=axis))
    values = base.mark_text(align="left", dx=4, fontSize=11).encode(text=alt.Text("value:Q", format=spec))
    return layered(base.mark_bar(size=14), values, width=WIDTH - 80, height=ROW_HEIGHT * len(data))


def lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    x_title: str,
    y_title: str,
    *,
    colour: str | None = None,
    series: Sequence[str] | None = None,
    band: tuple[str, str] | None = None,
    reference: float | None = None,
    points: bool = False,
    steps: bool = False,
    zero: bool = False,
    ticks: Sequence[float] | None = None,
    spec: str = ".2f",
) -> View:
    """A line for each value of `colour`, with a `band` between two columns and a level `reference` line.

    `series` are all the values of `colour`, where panels share a legend.
    """
    lower, upper = band or (None, None)
    data = _pick(table, x=x, y=y, series=colour, lower=lower, upper=upper)
    across = alt.Axis(grid=False, format=_PLAIN, values=list(ticks) if ticks else alt.Undefined)
    up = {"title": y_title, "axis": _axis(spec)}
    base = alt.Chart(data).encode(
        x=alt.X("x:Q", title=x_title, axis=across, scale=alt.Scale(zero=False, nice=False, padding=8 * points))
    )
    names = data.get("series") if series is None else pd.Series(series)
    base = base.encode(color=_series_colour(names)) if colour else base
    line = base.encode(y=alt.Y("y:Q", scale=alt.Scale(zero=zero), **up))  # type: ignore[arg-type]
    layers = guides(y=reference)
    if band:
        # At a single x a band has no width.
        limits = base.mark_area(opacity=0.16) if data["x"].nunique() > 1 else base.mark_rule(strokeWidth=5, opacity=0.3)
        layers.append(limits.encode(y=alt.Y("lower:Q", **up), y2="upper:Q"))  # type: ignore[arg-type]
    dashes = {"strokeDash": _series_dash(names)} if colour else {}
    layers.append(line.mark_line(strokeWidth=2, interpolate="step-after" if steps else "linear").encode(**dashes))
    if points:
        layers.append(line.mark_point(size=36, opacity=1).encode(tooltip=_tips(spec, y="Value")))
    return layered(*layers)


def predicted_against_observed(predicted: Floats, observed: Floats, unit: str) -> View:
    """Counts on a square grid, with the line of perfect agreement. Its size does not grow with the rows."""
    known = np.isfinite(predicted) & np.isfinite(observed)
    values = np.stack([predicted[known], observed[known]])
    low, high = (values.min(), values.max()) if values.size else (0, 1)
    common = np.sort(pd.Series(values[1]).value_counts().index[:10])
    grain = np.diff(common).min() if len(common) > 1 else 1  # so that cells are centred on scores, with none between
    step = grain * max(1, ceil((high - low) / grain / MOST_BINS))
    start = grain * (np.floor(low / grain) - 0.5)
    edges = start + step * np.arange((high - start) // step + 2)
    counts = np.histogram2d(values[0], values[1], [edges, edges])[0]
    across, up = np.nonzero(counts)
    data = pd.DataFrame({"x": edges[across], "x2": edges[across + 1], "y": edges[up], "y2": edges[up + 1]})
    scale = alt.Scale(domain=[edges[0], edges[-1]], nice=False, zero=False)
    cells = alt.Chart(data.assign(count=counts[across, up])).mark_rect()
    legend = alt.Legend(title="Forecasts", format=",d", gradientLength=160, titleOrient="left")
    return layered(
        cells.encode(
            x=alt.X("x:Q", title=f"Predicted ({unit})", scale=scale, axis=alt.Axis(grid=False)),
            y=alt.Y("y:Q", title=f"Observed ({unit})", scale=scale, axis=alt.Axis(grid=False)),
            x2="x2:Q",
            y2="y2:Q",
            color=alt.Color("count:Q", scale=alt.Scale(type="log"), legend=legend),
            tooltip=_tips(",d", count="Forecasts"),
        ),
        diagonal(edges[0], edges[-1]),
        width=HEIGHT,
    )


def reliability(table: pd.DataFrame, forecast: str, observed: str, count: str) -> View:
    """Observed shares against forecast chances, as dots sized by `count`."""
    shares: dict[str, Any] = {"scale": alt.Scale(domain=[0, 1]), "axis": alt.Axis(format="%", values=[0, 0.5, 1])}
    base = alt.Chart(_pick(table, x=forecast, y=observed, count=count)).encode(
        x=alt.X("x:Q", title="Forecast chance", **shares), y=alt.Y("y:Q", title="Share observed", **shares)
    )
    dots = base.mark_point(opacity=1).encode(
        size=alt.Size("count:Q", scale=alt.Scale(range=[10, 130]), legend=None),
        tooltip=[*_tips(".0%", x="Forecast", y="Observed"), *_tips(",d", count="Forecasts")],
    )
    return layered(base.mark_line(strokeWidth=1), dots, diagonal(0, 1), width=HEIGHT)


def heat_map(matrix: pd.DataFrame, title: str, *, limit: float | None = None, spec: str = ".2f") -> View:
    """A matrix under its labels. With `limit`, colours diverge from 0 to plus or minus that."""
    rows, columns = list(map(str, matrix.index)), list(map(str, matrix.columns))
    values = matrix.to_numpy(float).ravel()
    data = pd.DataFrame({"row": np.repeat(rows, len(columns)), "column": columns * len(rows), "value": values})
    data = data.dropna().assign(dark=lambda cells: cells["value"].abs() > 0.55 * (limit or cells["value"].max()))
    scale = alt.Scale(domain=[-limit, limit], domainMid=0, interpolate="lab") if limit else alt.Scale(zero=True)
    cell = max(14, min(64, (WIDTH - 80) // len(columns)))
    slant = 0 if 7 * max(map(len, columns)) <= cell else -40
    base = alt.Chart(data).encode(
        x=alt.X("column:N", sort=columns, title=None, axis=alt.Axis(labelAngle=slant, domain=False, ticks=False)),
        y=alt.Y("row:N", sort=rows, title=None),
        tooltip=_tips(spec, row="Row", column="Column", value="Value"),
    )
    legend = alt.Legend(title=title, format=spec, gradientLength=180, tickCount=3, titleLimit=320)
    layers = [base.mark_rect(stroke="white").encode(color=alt.Color("value:Q", scale=scale, legend=legend))]
    if cell >= 36:
        ink = alt.condition("datum.dark", alt.value("white"), alt.value(INK))
        layers.append(base.mark_text(fontSize=11).encode(text=alt.Text("value:Q", format=spec), color=ink))
    return alt.LayerChart(layer=layers, width=alt.Step(cell), height=alt.Step(min(cell, 30)))


def layered(*layers: Any, width: int = WIDTH, height: int = HEIGHT) -> alt.LayerChart:
    return alt.LayerChart(layer=list(layers), width=width, height=height)


def guides(x: float | None = None, y: float | None = None) -> list[Any]:
    """Dashed lines at those values, as layers."""
    rule = alt.Chart(pd.DataFrame({"one": [1]})).mark_rule(strokeDash=[4, 3], color=INK, opacity=0.6)
    places = [(alt.XDatum, x), (alt.YDatum, y)]  # Altair would search its schema for the channel of a bare datum
    return [rule.encode(channel(float(at))) for channel, at in places if at is not None]


def diagonal(low: float, high: float) -> alt.Chart:
    line = alt.Chart(pd.DataFrame({"x": [low, high], "y": [low, high]}))
    return line.mark_line(strokeDash=[4, 3], strokeWidth=1, color=INK, opacity=0.7).encode(x="x:Q", y="y:Q")


def _series_colour(series: pd.Series) -> alt.Color:
    """Colour by the field `series`, in order of appearance."""
    scale = alt.Scale(domain=series.unique().tolist(), range=list(PALETTE))
    legend = alt.Legend(symbolOpacity=1, symbolType="stroke", symbolSize=500)
    return alt.Color("series:N", title=None, scale=scale, legend=legend)


def _series_dash(series: pd.Series) -> alt.StrokeDash:
    scale = alt.Scale(domain=series.unique().tolist(), range=list(DASHES))
    return alt.StrokeDash("series:N", title=None, scale=scale)


def _axis(spec: str) -> alt.Axis:
    return alt.Axis(format="~%" if spec.endswith("%") else _PLAIN)


def _rows(labels: pd.Series) -> alt.Y:
    return alt.Y("label:N", title=None, scale=alt.Scale(domain=labels.unique().tolist()))


def _pick(table: pd.DataFrame, **columns: str | None) -> pd.DataFrame:
    data = pd.DataFrame({name: table[column].to_numpy() for name, column in columns.items() if column})
    return data.astype({name: str for name in ("label", "series") if name in data})


def _tips(spec: str, **titles: str) -> list[alt.Tooltip]:
    return [
        alt.Tooltip(f"{name}:N", title=title)
        if name in ("label", "row", "column")
        else alt.Tooltip(f"{name}:Q", title=title, format=spec)
        for name, title in titles.items()
    ]
