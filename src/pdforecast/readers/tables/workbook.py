"""Excel and OpenDocument workbooks: a sheet for each tab."""

import zipfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pdforecast.readers.limits import MOST_WORKBOOK_BYTES, check_memory, check_size, check_tab
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import UNCOMPUTED, spell
from pdforecast.readers.tables.headers import HEADER_WITHIN, find_header, whole_header
from pdforecast.readers.tables.sheet import Sheet, empty_file
from pdforecast.readers.tables.xlsx import Cell, uncomputed_cells

_MEMORY_PER_BYTE = 5


def open_workbook(path: Path, options: Options) -> list[Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    uncomputed = _inspect(path)
    merges = path.suffix.lower() != ".ods"  # the library cannot list an ODS file's
    sheets = []
    with CalamineWorkbook.from_path(path) as book:
        for tab in (tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet):
            if tab.visible != SheetVisibleEnum.Visible:
                sheets.append(replace(_open_tab(path, tab.name, [[]], options), hidden=True))
                continue
            cells = book.get_sheet_by_name(tab.name, load_merged_cells=merges)
            check_tab(f"{path.name} [{tab.name}]", cells.total_height * cells.total_width)
            if rows := _rows(cells, merges, uncomputed.get(tab.name, ())):
                sheets.append(_open_tab(path, tab.name, rows, options))
    if not sheets:
        raise empty_file(path)
    return sheets if sheets[1:] or sheets[0].hidden else [replace(sheets[0], name=path.name)]


def _inspect(path: Path) -> dict[str, list[Cell]]:
    """Refuse what would exhaust the memory, since the library then aborts. Gives `uncomputed_cells`."""
    if not zipfile.is_zipfile(path):
        check_size(path.name, path.stat().st_size, MOST_WORKBOOK_BYTES)
        return {}
    with zipfile.ZipFile(path) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        check_size(path.name, size, MOST_WORKBOOK_BYTES, path.stat().st_size)
        check_memory(path.name, _MEMORY_PER_BYTE * size)
        return uncomputed_cells(archive, path.name)


def _rows(tab: Any, merges: bool, uncomputed: Sequence[Cell]) -> list[list[Any]]:
    """A cell merged downwards, such as an id beside its visits, holds for each of its rows."""
    rows = tab.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    if uncomputed and rows:
        height, width = (max(places) + 1 for places in zip(*uncomputed, strict=True))
        rows += [[None] * len(rows[0]) for _ in range(height - len(rows))]
        rows = [row + [None] * (width - len(row)) for row in rows]
        for row, column in uncomputed:
            rows[row][column] = UNCOMPUTED
    for (top, left), (bottom, _) in tab.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _open_tab(path: Path, tab: str, rows: list[list[Any]], options: Options) -> Sheet:
    from python_calamine import CellError

    def plain(cell: Any) -> Any:
        return cell.value if type(cell) is CellError else cell

    def fetch(columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        cells = {column: [plain(row[column]) for row in rows[bottom + 1 :]] for column in columns}
        return pd.DataFrame(cells, pd.RangeIndex(bottom + 2, len(rows) + 1), dtype=object)

    first = [["" if cell is None else spell(plain(cell)) for cell in row] for row in rows[:HEADER_WITHIN]]
    top = find_header(first, options.mapped)
    header, bottom = whole_header(first, top, options.mapped)
    name = f"{path.name} [{spell(tab)}]"
    return Sheet(name, header, fetch, lambda: len(rows), options.mapped, first[:top], path=path, tab=spell(tab))
