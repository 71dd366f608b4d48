"""One act of reading: which files it found, and which rows it loaded."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from pdforecast.errors import InputError
from pdforecast.readers.names import key
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import spell
from pdforecast.readers.tables.containers import explaining, is_table, open_file, open_frame
from pdforecast.readers.tables.sheet import Sheet, stem_of
from pdforecast.readers.tables.table import Table

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

MOST_ROWS = 200_000_000
MOST_CELLS = 2_000_000_000
MOST_FILES = 5_000

_EXPECTED = re.compile(
    r"^(visits|assays|qs|dm|proteingroups)$|clinicaldata$|^train(proteins|peptides)$|updrspart|npx|olink"
    r"|pgmatrix|^demographics|^participantstatus"
)
"""Files that must not be passed over in silence when they cannot be opened."""


class Reading:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.sheets: list[Sheet] = []
        self.tables: list[Table] = []
        self.unreadable: dict[str, str] = {}  # with the reason

    def open(self, source: TableSource, name: str) -> list[Sheet]:
        """The sheets in a folder, a file or a DataFrame, which messages will call `name`."""
        if isinstance(source, pd.DataFrame):
            return self._found([open_frame(source, f"{name} DataFrame", self.options.columns)])
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"The {name} cannot be a {type(source).__name__}. Give a path or a DataFrame.")
        with explaining(str(source)):
            path = Path(source).expanduser()
            if not path.exists():
                raise InputError(f"{source} does not exist. Give the path of a folder or a file.")
        if path.is_dir():
            return self._open_all(_list_tables(path, "*"), path)
        return self._found(open_file(path, self.options.columns))

    def open_subfolders(self, source: TableSource) -> list[Sheet]:
        """The sheets of a study's download that is filed by topic, if `source` is one."""
        if isinstance(source, pd.DataFrame):
            return []
        folder = Path(source).expanduser()
        files = _list_tables(folder, "*/*", "*/*/*")
        return self._open_all(files, folder) if any("mdsupdrspart" in key(file.name) for file in files) else []

    def _open_all(self, files: list[Path], folder: Path) -> list[Sheet]:
        if len(files) > MOST_FILES:
            raise InputError(f"{folder} has {len(files):,} tables, but the limit is {MOST_FILES:,}. Give one file.")
        return self._found([sheet for file in files for sheet in self._try_file(file)])

    def _found(self, sheets: list[Sheet]) -> list[Sheet]:
        self.sheets += sheets
        return sheets

    def _try_file(self, path: Path) -> list[Sheet]:
        try:
            return open_file(path, self.options.columns)
        except InputError as error:
            if _EXPECTED.search(stem_of(path)):
                raise
            self.unreadable[path.name] = str(error)
            return []

    def load(self, sheet: Sheet, columns: Sequence[str] | None = None, varied: Sequence[str] = ()) -> Table:
        """Load those columns that the sheet has, or all. `varied` are more, whose values seldom repeat."""
        names = [name for name in dict.fromkeys([*(columns or sheet.columns), *varied]) if name in sheet]
        if sheet.rows > MOST_ROWS or sheet.rows * len(names) > MOST_CELLS:
            raise InputError(
                f"{sheet.name} has about {sheet.rows:,} rows of {len(names):,} columns, but the limits are "
                f"{MOST_ROWS:,} rows and {MOST_CELLS:,} cells. Keep the patients and analytes that you need."
            )
        with explaining(sheet.name):
            frame = sheet.fetch([sheet.columns[name] for name in names], {sheet.columns[name] for name in varied})
            cells = {name: _hashable(frame[sheet.columns[name]]) for name in names}
        table = Table(sheet, cells, frame.index, self.options)
        table.drop_clutter()
        self.tables.append(table)
        return table

    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(table.sheet.path for table in self.tables if table.sheet.path))

    def skipped(self) -> list[tuple[str, str]]:
        """The name of each file or tab that was not loaded, and why."""
        loaded = {(table.sheet.path, table.sheet.name) for table in self.tables}
        unused = dict.fromkeys(sheet.name for sheet in self.sheets if (sheet.path, sheet.name) not in loaded)
        return [(name, "not part of this cohort") for name in unused] + [
            (name, "not a readable table") for name in self.unreadable
        ]


def _hashable(cells: pd.Series) -> pd.Series:
    """A column of Python objects may hold anything, even lists."""
    mixed = cells.dtype == object and pd.api.types.infer_dtype(cells).startswith("mixed")
    return cells.map(spell, na_action="ignore") if mixed else cells


def _list_tables(folder: Path, *patterns: str) -> list[Path]:
    """Hidden files and the locks of open workbooks are left out."""
    with explaining(str(folder)):
        paths = (path for pattern in patterns for path in folder.glob(pattern))
        return sorted(path for path in paths if is_table(path) and path.name[0] not in ".~" and not path.is_dir())
