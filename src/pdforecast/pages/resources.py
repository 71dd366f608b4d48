"""The templates, styles and scripts that pages share. It is light to import, so that the app can serve them at once."""

import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2

ASSETS = Path(__file__).with_name("assets")


def asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def environment(folder: Path) -> jinja2.Environment:
    """Templates in which all text is escaped, and a misspelt name is an error."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def vega_lite_version() -> str:
    from altair import SCHEMA_VERSION

    return ".".join(SCHEMA_VERSION.split(".")[:2])


@cache
def vega_bundle() -> str:
    """Bundling takes a second, so the result is kept beside the bytecode if that can be written."""
    kept = Path(__file__).with_name("__pycache__") / f"vega-{version('vl-convert-python')}-{version('altair')}.js"
    with suppress(OSError):
        return kept.read_bytes().decode()
    import vl_convert

    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", vega_lite_version())
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        draft = kept.with_suffix(f".{os.getpid()}")
        draft.write_bytes(bundle.encode())
        draft.replace(kept)
    return bundle
