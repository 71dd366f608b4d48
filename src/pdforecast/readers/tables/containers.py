"""Opening a file or a DataFrame as sheets."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pdforecast.errors import InputError
from pdforecast.readers.columns import ELAPSED, EVENT, PATIENT, SCORES, STATE, meaning
from pdforecast.readers.tables.cells import NOT_RECORDED, spell
from pdforecast.readers.tables.delimited import open_delimited
from pdforecast.readers.tables.sheet import (
    HEADER_WITHIN,
    Mapped,
    Sheet,
    empty_file,
    familiarity,
    find_header,
    name_columns,
)

MOST_BYTES = 20 * 10**9
MOST_WORKBOOK_BYTES = 200 * 10**6

_STATISTICAL = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".sav": "sav", ".zsav": "sav", ".dta": "dta"}
_NOT_TABLES = (".zip", ".tar", ".tgz", ".7z", ".rds", ".rdata", ".pdf", ".docx", ".json", ".pkl")


def open_file(path: Path, mapped: Mapped) -> list[Sheet]:
    """A file of an unknown kind is taken for text."""
    if path.suffix.lower() in _NOT_TABLES:
        raise InputError(f"{path.name} is not a table that can be read. Unpack it, or save it as CSV.")
    opener = CONTAINERS.get(_suffix(path), open_delimited)
    with explaining(path.name):
        size, limit = path.stat().st_size, MOST_WORKBOOK_BYTES if opener is _open_workbook else MOST_BYTES
        if size > limit:
            raise InputError(
                f"{path.name} has {size / 1e6:,.0f} MB, but the limit for its kind is {limit / 1e6:,.0f} MB. "
                "Keep the rows and columns that you need, and save them as Parquet."
            )
        return opener(path, mapped)


def open_frame(frame: pd.DataFrame, name: str, mapped: Mapped) -> Sheet:
    if any(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)

    def fetch(columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        return frame.iloc[:, list(columns)].set_axis(columns, axis=1)

    return Sheet(name, name_columns([spell(label) for label in frame]), fetch, len(frame), mapped)


def is_table(path: Path) -> bool:
    return _suffix(path) in CONTAINERS


@contextmanager
def explaining(name: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
        raise InputError(
            f"{name} cannot be read ({reason}). Check that it is whole and is what its extension says, "
            "or save it as CSV in UTF-8."
        ) from error


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open_parquet(path: Path, mapped: Mapped) -> list[Sheet]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        names, rows = file.schema_arrow.names, file.metadata.num_rows

    def fetch(columns: Sequence[int], varied: Collection[int]) -> pd.DataFrame:
        labels = [names[column] for column in columns if column not in varied]
        with parquet.ParquetFile(path, read_dictionary=labels) as file:  # a column at a time, to stay lean
            cells = {column: file.read([names[column]]).column(0).to_pandas() for column in columns}
        return pd.DataFrame(cells, copy=False).set_axis(pd.RangeIndex(1, rows + 1))

    return [Sheet(path.name, name_columns([spell(name) for name in names]), fetch, rows, mapped, path=path)]


def _open_workbook(path: Path, mapped: Mapped) -> list[Sheet]:
    """The tabs that hold tables, as opposed to notes."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as book:
        merges = _suffix(path) != ".ods"  # the library cannot list an ODS file's
        tabs = {tab: _tab_rows(book, tab, merges) for tab in book.sheet_names}
    sheets = [_open_tab(path, tab, rows, mapped) for tab, rows in tabs.items() if rows]
    if not sheets:
        raise empty_file(path)
    tables = [sheet for sheet in sheets if familiarity(sheet.header, mapped) > 1]
    tables = tables or [max(sheets, key=lambda sheet: (familiarity(sheet.header, mapped), sheet.rows))]
    return tables if sheets[1:] else [replace(tables[0], name=path.name)]


def _tab_rows(book: Any, name: str, merges: bool) -> list[list[Any]]:
    """A cell merged downwards, such as an id beside its visits, holds for each of its rows."""
    tab = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows = tab.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in (merges and tab.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _open_tab(path: Path, tab: str, rows: list[list[Any]], mapped: Mapped) -> Sheet:
    first = [[spell(cell) for cell in row] for row in rows[:HEADER_WITHIN]]
    top = find_header(first, mapped)

    def fetch(columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        cells = {column: [spell(row[column]) or None for row in rows[top + 1 :]] for column in columns}
        return pd.DataFrame(cells, pd.RangeIndex(top + 2, len(rows) + 1), dtype=str)

    header = name_columns(first[top])
    return Sheet(f"{path.name} [{tab}]", header, fetch, len(rows), mapped, first[:top], path=path, tab=tab)


def _open_statistical(path: Path, mapped: Mapped) -> list[Sheet]:
    """SAS, SPSS and Stata."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{_STATISTICAL[_suffix(path)]}")
    about = read(str(path), metadataonly=True)[1]
    names = about.column_names

    def fetch(columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        frame = read(str(path), usecols=[names[column] for column in columns])[0]
        cells = {
            column: _label(frame[names[column]], about.variable_value_labels.get(names[column], {}))
            for column in columns
        }
        return pd.DataFrame(cells).set_axis(pd.RangeIndex(1, len(frame) + 1))

    return [Sheet(path.name, names, fetch, about.number_rows or 0, mapped, path=path)]


def _label(codes: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """Codes that stand for words as the words, judged by the labels alone so that every extract reads alike.

    Labels on no two neighbouring codes mark the ends of a scale, whose numbers stay.
    """
    if not labels:
        return codes
    blank = [code for code, label in labels.items() if label.casefold() in NOT_RECORDED - {"none"}]
    codes, role = codes.mask(codes.isin(blank)), meaning(str(codes.name))
    words = {code: label for code, label in labels.items() if code not in blank}
    listed = any(isinstance(code, str) or code + 1 in words for code in words)
    if role in ("sex", "diagnosis", STATE, EVENT) or (listed and role not in {PATIENT, *ELAPSED, *SCORES}):
        return codes.map(lambda code: words.get(code, code))
    return codes


CONTAINERS: dict[str, Callable[[Path, Mapped], list[Sheet]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab"), open_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _open_workbook),
    **dict.fromkeys((".parquet", ".pq"), _open_parquet),
    **dict.fromkeys(_STATISTICAL, _open_statistical),
}
