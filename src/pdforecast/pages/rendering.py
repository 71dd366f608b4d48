"""Turning pages into HTML, and charts into pictures. Neither needs a browser or a network."""

import base64
import hashlib
import math
from functools import cache
from importlib.metadata import version
from typing import Any

import altair as alt
import jinja2
import vl_convert

from pdforecast.pages.blocks import Block, Chart, Content
from pdforecast.pages.resources import ASSETS, asset, environment, vega_bundle, vega_lite_version
from pdforecast.pages.theme import CONFIG, VERMILION

PNG_SCALE, PNG_DPI = 3, 300
_HEADING = {"anchor": "start", "fontSize": 15, "subtitleFontSize": 11, "offset": 12}
_SIMULATED = {"text": "Simulated data", "orient": "bottom", "anchor": "end", "fontSize": 11, "color": VERMILION}


def render_page(page: Content) -> str:
    sections = [section for section in page.sections if section]
    blocks = [block for section in sections for block in section.blocks if isinstance(block, Block)]
    names = dict.fromkeys(["charts.js", "tables.js", *(name for block in blocks for name in block.scripts)])
    scripts = [vega_bundle(), *map(asset, names)]
    return (
        _templates()
        .get_template("page.html")
        .render(
            page=page,
            sections=sections,
            style=asset("page.css"),
            scripts=scripts,
            allowed=" ".join(map(_script_hash, scripts)),
            export=export_settings(page.simulated),
            version=version("pdforecast"),
        )
    )


def render_blocks(*blocks: Block) -> str:
    """As part of a page that already has their styles and scripts."""
    return "".join(_templates().get_template(f"{block.template}.html").render(block=block) for block in blocks)


def export_settings(simulated: bool) -> dict[str, Any]:
    """How a browser is to save a chart."""
    return {"scale": PNG_SCALE, "heading": _HEADING, "mark": _SIMULATED if simulated else None}


def render_chart(chart: Chart, kind: str, simulated: bool) -> bytes:
    spec = specification(chart.chart)
    if chart.saved_heading:
        spec = _titled(spec, _HEADING | {"text": chart.saved_heading[0], "subtitle": list(chart.saved_heading[1:])})
    if simulated:
        spec = _titled(spec, _SIMULATED)
    options: dict[str, Any] = {"vl_version": vega_lite_version(), "allowed_base_urls": []}
    if kind == "svg":
        return vl_convert.vegalite_to_svg(spec, **options).encode()
    return vl_convert.vegalite_to_png(spec, scale=PNG_SCALE * 72 / PNG_DPI, ppi=PNG_DPI, **options)


def specification(chart: alt.TopLevelMixin) -> dict[str, Any]:
    """The chart as Vega-Lite in our theme, whatever Altair settings a notebook has."""
    with alt.data_transformers.enable("default", max_rows=None), alt.theme.enable("none"):
        spec = chart.to_dict(validate=False)
    del spec["$schema"]
    datasets = {name: list(map(_rounded, rows)) for name, rows in spec.get("datasets", {}).items()}
    return spec | {"config": CONFIG | spec.get("config", {}), "datasets": datasets}


def _rounded(row: dict[str, Any]) -> dict[str, Any]:
    return {name: _short(value) if isinstance(value, float) else value for name, value in row.items()}


def _short(number: float) -> float | None:
    """JSON has no NaN."""
    return float(f"{number:.6g}") if math.isfinite(number) else None


def _titled(spec: dict[str, Any], title: dict[str, Any]) -> dict[str, Any]:
    """A picture leaves its page, so it carries what the page said of it."""
    view = dict(spec)
    shared = {key: view.pop(key) for key in ("config", "datasets", "params") if key in view}
    return shared | {"vconcat": [view], "title": title}


def _script_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


@cache
def _templates() -> jinja2.Environment:
    templates = environment(ASSETS)
    templates.filters["specification"] = specification
    return templates
