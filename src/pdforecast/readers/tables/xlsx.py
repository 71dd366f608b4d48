"""Two things that only the XML of an .xlsx workbook shows: formulas without a result, and cells far astray."""

import re
import zipfile
from collections.abc import Iterator
from typing import TypeAlias
from xml.etree import ElementTree

from pdforecast.errors import InputError
from pdforecast.readers.limits import check_tab

Cell: TypeAlias = tuple[int, int]  # row and column, from 0

MOST_EMPTY_CELLS = 2_000_000  # in the rectangle that holds a tab's values, which the library allocates whole

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_FILLED = re.compile(rb'c r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_FORMULA = re.compile(
    rb'c r="([A-Z]+)(\d+)"([^>]*)><(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)(?:<(?:\w+:)?v>([^<]*))?'
)


def uncomputed_cells(archive: zipfile.ZipFile, name: str) -> dict[str, list[Cell]]:
    """By tab. Programs that write formulas leave their results blank or 0, and ask Excel to compute them."""
    if _BOOK not in archive.namelist():
        return {}
    placeholders = {b""} | ({b"0"} if re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(_BOOK)) else set())
    found = {}
    for tab, xml in _tabs(archive):
        _check_extent(xml, f"{name} [{tab}]")
        formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >]", xml) else []
        found[tab] = [
            (int(row) - 1, _column_number(column) - 1)
            for column, row, attributes, result in formulas
            if result in placeholders and b't="str"' not in attributes  # a formula may give empty text
        ]
    return found


def _tabs(archive: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    files = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(archive.read(_LINKS))}
    for tab in ElementTree.fromstring(archive.read(_BOOK)).iterfind(".//{*}sheet"):
        if tab.get("state", "visible") != "visible":
            continue
        file = files[next(value for name, value in tab.items() if name.endswith("}id"))]
        yield tab.get("name", ""), archive.read(file[1:] if file.startswith("/") else f"xl/{file}")


def _check_extent(xml: bytes, name: str) -> None:
    if not (cells := _FILLED.findall(xml)):
        return
    right = max({column for column, _ in cells}, key=_column_number)
    lowest = max(cells, key=lambda cell: int(cell[1]))
    area = _column_number(right) * int(lowest[1])
    if area > max(MOST_EMPTY_CELLS, 20 * len(cells)):
        furthest = dict.fromkeys(b"".join(cell).decode() for cell in (lowest, next(c for c in cells if c[0] == right)))
        raise InputError(
            f"{name} has {len(cells):,} values, but they reach as far as cell {' and '.join(furthest)}. "
            "Delete what lies outside the table, or copy the table into a new workbook."
        )
    check_tab(name, area)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
