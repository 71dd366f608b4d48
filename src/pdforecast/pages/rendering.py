"""Turning pages into HTML, and charts into pictures. Neither needs a browser or a network."""

import base64
import hashlib
import math
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import vl_convert

from pdforecast.pages.blocks import Block, Chart, Content
from pdforecast.pages.theme import CONFIG, VERMILION

PNG_SCALE, PNG_DPI = 3, 300
_VEGA_LITE = ".".join(alt.SCHEMA_VERSION.split(".")[:2])
_HEADING = {"anchor": "start", "fontSize": 15, "subtitleFontSize": 11, "offset": 12}
_SIMULATED = {"text": "Simulated data", "orient": "bottom", "anchor": "end", "fontSize": 11, "color": VERMILION}


def render_page(page: Content) -> str:
    sections = [section for section in page.sections if section]
    own = {block.script for section in sections for block in section.blocks if isinstance(block, Block)}
    scripts = [_vega(), *(_asset(name) for name in ("charts.js", "tables.js", *sorted(filter(None, own))))]
    return (
        _templates()
        .get_template("page.html")
        .render(
            page=page,
            sections=sections,
            style=_asset("page.css"),
            scripts=scripts,
            allowed=" ".join(map(_script_hash, scripts)),
            export={"scale": PNG_SCALE, "heading": _HEADING, "mark": _SIMULATED if page.simulated else None},
            version=version("pdforecast"),
        )
    )


def render_chart(chart: Chart, kind: str, simulated: bool) -> bytes:
    spec = specification(chart.chart)
    if chart.saved_heading:
        spec = _titled(spec, _HEADING | {"text": chart.saved_heading[0], "subtitle": list(chart.saved_heading[1:])})
    if simulated:
        spec = _titled(spec, _SIMULATED)
    options: dict[str, Any] = {"vl_version": _VEGA_LITE, "allowed_base_urls": []}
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


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


@cache
def _vega() -> str:
    """Bundling takes a second, so the result is kept beside the bytecode if that can be written."""
    kept = Path(__file__).with_name("__pycache__") / f"vega-{version('vl-convert-python')}-{_VEGA_LITE}.js"
    with suppress(OSError):
        return kept.read_bytes().decode()
    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", _VEGA_LITE)
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        draft = kept.with_suffix(f".{os.getpid()}")
        draft.write_bytes(bundle.encode())
        draft.replace(kept)
    return bundle


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("pdforecast.pages", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters["specification"] = specification
    return templates
