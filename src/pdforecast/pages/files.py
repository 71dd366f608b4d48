"""Pages and charts as files, which a later run can tell from a user's own."""

import zlib
from html import escape

from pdforecast.output import Kind, Output
from pdforecast.output.kinds import opening

_HTML = (".html", ".htm")
_TITLE_END = " · pdforecast</title>"
_PNG_HEADER = 33  # bytes, after which other chunks may stand
_PNG_MARK = b"tEXtSoftware\0pdforecast"
_SVG_MARK = b'version="1.1" class="marks"'  # as Vega draws it

REPORT = Kind("report", _HTML, lambda path: _TITLE_END.encode() in opening(path))
"""A study's report replaces that of any study, since a folder holds one."""


def page_kind(title: str) -> Kind:
    mark = f"<title>{escape(title)}{_TITLE_END}".encode()
    return Kind(f"page of {title.lower()}", _HTML, lambda path: mark in opening(path))


def chart_output(picture: bytes, kind: str) -> Output:
    mark = _SVG_MARK if kind == "svg" else _PNG_MARK
    if kind == "png":
        chunk = (len(mark) - 4).to_bytes(4) + mark + zlib.crc32(mark).to_bytes(4)
        picture = picture[:_PNG_HEADER] + chunk + picture[_PNG_HEADER:]
    return Output(picture, Kind("chart", (f".{kind}",), lambda path: mark in opening(path)))
