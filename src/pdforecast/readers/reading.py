"""One act of reading: which files it found, which it loaded, and which it left out."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from pdforecast.errors import InputError
from pdforecast.readers import limits
from pdforecast.readers.folders import check_count, is_zip, list_folder, unzip
from pdforecast.readers.names import key
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import uniform
from pdforecast.readers.tables.containers import explaining, is_table, open_file, open_frame
from pdforecast.readers.tables.per_visit import by_visit
from pdforecast.readers.tables.sheet import Sheet, stem_of
from pdforecast.readers.tables.table import Table

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

IGNORED, UNREADABLE = "left out by --ignore", "not read: "

_CLINICAL = re.compile(r"^(visits|qs|dm)$|clinicaldata$|updrspart|^demographics|^participantstatus")
"""Files without which the rest would give another cohort, so that one which cannot be opened stops the run."""
_CLINICAL_BYTES, _ASSAY_BYTES, _LABEL_BYTES, _VALUE_BYTES = 480, 30, 8, 40  # of memory for a row, and for a cell


class Reading(ExitStack):
    """Leaving its block removes what it unpacked."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.sheets: list[Sheet] = []
        self.tables: list[Table] = []
        self.left_out: dict[str, str] = {}  # files, folders and tabs, with the reason
        self._zips: dict[Path, Path] = {}  # by the folder that each was unpacked into
        self._ignored = frozenset(map(key, options.ignore)) - {""}

    def open(self, source: TableSource, name: str, wanted: Callable[[Sheet], bool] = lambda sheet: True) -> list[Sheet]:
        """The sheets in a folder, a zip, a file or a DataFrame, which messages will call `name`.

        In a folder with no `wanted` sheet, a download is looked for in its subfolders and zips.
        """
        if isinstance(source, pd.DataFrame):
            return self._found([open_frame(source, f"{name} DataFrame", self.options)])
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"The {name} cannot be a {type(source).__name__}. Give a path or a DataFrame.")
        with explaining(str(source)):
            path = Path(source).expanduser()
            if not path.exists():
                raise InputError(f"{source} does not exist. Give the path of a folder or a file.")
        if not path.is_dir() and not is_zip(path):
            return self._found(open_file(path, self.options))
        folder = self._unzip(path) if is_zip(path) else path
        sheets = self._open_all(list_folder(folder, "*"), folder)
        return sheets if any(map(wanted, sheets)) else sheets + self._open_deeper(folder, wanted)

    def _open_deeper(self, folder: Path, wanted: Callable[[Sheet], bool]) -> list[Sheet]:
        """A study's download may be filed by topic, or lie zipped."""
        filed = list_folder(folder, "*/*", "*/*/*")
        zipped = not self._zips.keys().isdisjoint([folder, *folder.parents])
        if zipped or any("mdsupdrspart" in key(path.name) for path in filed):
            for name in {path.parent.relative_to(folder).as_posix() for path in filed}:
                self.left_out.pop(name, None)
            return self._open_all([path for path in filed if not path.is_dir()], folder)
        zips = [path for path in list_folder(folder, "*") if is_zip(path) and not self._is_ignored(path)]
        return [sheet for path in zips for sheet in self.open(path, path.name, wanted)]

    def _unzip(self, path: Path) -> Path:
        scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="pdforecast-")))
        self._zips[scratch] = path
        folder, others = unzip(path, scratch)
        self.left_out.pop(path.name, None)
        self.left_out |= dict.fromkeys(others, "not a table")
        return folder

    def _open_all(self, paths: list[Path], folder: Path) -> list[Sheet]:
        check_count(str(folder), sum(map(is_table, paths)))
        return [sheet for path in paths for sheet in self._try_file(path)]

    def _try_file(self, path: Path) -> list[Sheet]:
        if self._is_ignored(path):
            reason = IGNORED
        elif path.is_dir() or is_zip(path):
            reason = "not searched"
        elif not is_table(path):
            reason = "not a table"
        else:
            try:
                return self._found(open_file(path, self.options))
            except InputError as error:
                if _CLINICAL.search(stem_of(path)):
                    raise
                reason = f"{UNREADABLE}{error}"
        self.left_out[path.name] = reason
        return []

    def _is_ignored(self, path: Path) -> bool:
        return key(path.name) in self._ignored

    def _found(self, sheets: list[Sheet]) -> list[Sheet]:
        found = []
        for sheet in sheets:
            if sheet.hidden or not self._ignored.isdisjoint({key(sheet.tab), key(sheet.name)}):
                self.left_out[sheet.name] = "a hidden tab" if sheet.hidden else IGNORED
                continue
            with explaining(sheet.name):
                marked = replace(sheet, ignored=self._ignored, outcomes=self.options.outcome_columns)
                found.append(by_visit(marked, self.options))
        self.sheets += found
        return found

    def load(self, sheet: Sheet, columns: Sequence[str] | None = None, varied: Sequence[str] = ()) -> Table:
        """Load those columns that the sheet has, or all. `varied` are more, whose values seldom repeat."""
        table = self.peek(sheet, columns, varied)
        self._forget(sheet)
        self.tables.append(table)
        return table

    def peek(self, sheet: Sheet, columns: Sequence[str] | None = None, varied: Sequence[str] = ()) -> Table:
        """As `load`, for a table that is only looked at."""
        names = [name for name in dict.fromkeys([*(columns or sheet.columns), *varied]) if name in sheet]
        with explaining(sheet.name):
            _check_limits(sheet, len(names), len(varied))
            frame = sheet.fetch([sheet.columns[name] for name in names], {sheet.columns[name] for name in varied})
            cells = {name: uniform(frame[sheet.columns[name]]) for name in names}
        table = Table(sheet, cells, frame.index, self.options)
        table.drop_clutter()
        return table

    def leave_out(self, sheet: Sheet, reason: str) -> None:
        self._forget(sheet)
        self.left_out[sheet.name] = reason

    def _forget(self, sheet: Sheet) -> None:
        self.tables = [table for table in self.tables if table.sheet.identity != sheet.identity]

    def unused(self) -> list[Sheet]:
        """The sheets that were neither loaded nor left out for a reason of their own."""
        loaded = {table.sheet.identity for table in self.tables}
        return [sheet for sheet in self.sheets if sheet.identity not in loaded and sheet.name not in self.left_out]

    def skipped(self) -> dict[str, str]:
        """The name of each file or tab that was not loaded, and why."""
        return {sheet.name: "not part of this cohort" for sheet in self.unused()} | self.left_out

    def files(self) -> tuple[Path, ...]:
        """Those that were used. A zip stands for what it holds."""
        paths = (table.sheet.path for table in self.tables if table.sheet.path)
        return tuple(dict.fromkeys(next(filter(None, map(self._zips.get, path.parents)), path) for path in paths))


def _check_limits(sheet: Sheet, columns: int, varied: int) -> None:
    """Only assays have varied columns. Any other row may become a visit, which takes far more memory."""
    rows = sheet.count_rows()
    limits.check_rows(sheet.name, rows, limits.MOST_ASSAY_ROWS if varied else limits.MOST_CLINICAL_ROWS)
    per_row = (_ASSAY_BYTES if varied else _CLINICAL_BYTES) + _LABEL_BYTES * columns + _VALUE_BYTES * varied
    limits.check_memory(sheet.name, rows * per_row)
