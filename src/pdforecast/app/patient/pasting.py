"""A table with a header, pasted or opened, as cells for the page. They stay as written, so a wrong one is marked."""

import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pdforecast.app.patient.cells import check_count
from pdforecast.app.patient.models import Column, columns_of, open_model
from pdforecast.app.uploads import Stored
from pdforecast.arrays import Floats
from pdforecast.data.cohort import SIMULATED, SOURCE
from pdforecast.data.scales import MOTOR, PARTS
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.prose import counted, listing
from pdforecast.readers.clinical.baseline import find_column
from pdforecast.readers.clinical.exams import read_ratings
from pdforecast.readers.clinical.timing import elapsed_column, stated_months
from pdforecast.readers.columns import DATE, EVENT, MONTH, PATIENT, STATE
from pdforecast.readers.items import MOTOR_OFF, MOTOR_ON, RATINGS, add_up
from pdforecast.readers.names import some
from pdforecast.readers.options import Options
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import spell
from pdforecast.readers.tables.table import Table


def read_pasted(model: Stored | None, file: Stored) -> dict[str, Any]:
    """It has no `rows` if no heading is known, and the page then fills in pasted cells by their places."""
    forecaster = open_model(model)
    table = _open(file, forecaster)
    cells = pd.DataFrame() if table is None else _cells(table, columns_of(forecaster))
    if table is None or (cells.columns.empty and not table.sheet.has_outcome):
        return {}
    name, simulated = _patient(table), bool(_text(table, SOURCE).eq(SIMULATED).any())
    rows = _with_state_rows(cells, table)
    check_count(len(rows))
    unused = [table.sheet.heading(column) for column in table.unused_columns()]
    remark = (
        f"Read {counted(len(rows), 'row')}."
        + f" Columns not used: {some(unused, 12)}. To use one, head it as above." * bool(unused)
    )
    whole = table.sheet.has_outcome and DATE in rows  # visits, as opposed to a column or two for those on the page
    return {"rows": rows.to_dict("records"), "whole": whole, "name": name, "simulated": simulated, "remark": remark}


def _open(file: Stored, forecaster: Forecaster) -> Table | None:
    """The readers tell a format by a file's name. Of a workbook's tabs, they know one best."""
    options = Options(outcomes=forecaster.definitions)
    with tempfile.TemporaryDirectory(dir=file.path.parent) as folder, Reading(options) as reading:
        (named := Path(folder, file.name.name)).hardlink_to(file.path)
        sheets = [sheet for sheet in reading.open(named, "visits") if sheet.claims]
        if not sheets:
            return None
        if len(scored := [sheet.name for sheet in sheets if sheet.has_outcome]) > 1:
            raise InputError(f"{listing(scored)} each have scores. Copy the rows that you want, and paste them.")
        return reading.load(max(sheets, key=lambda sheet: (sheet.has_outcome, len(sheet.claims))))


def _text(table: Table, column: str) -> pd.Series:
    """Unlike `Table.text`, it lets a spreadsheet's error through."""
    if column not in table:
        return pd.Series("", range(table.kept.sum()), str)
    table.comments(column)  # which marks it as used, and refuses two columns of one meaning
    return _as_text(table.cells[column][table.kept], lambda cell: re.sub(r"^(\d+)\.0$", r"\1", spell(cell)))


def _spelt(table: Table, numbers: Floats) -> pd.Series:
    return _as_text(numbers[table.kept], "{:g}".format)


def _as_text(cells: Iterable[Any], spelling: Callable[[Any], str]) -> pd.Series:
    return pd.Series(["" if pd.isna(cell) else spelling(cell) for cell in cells], dtype=str)


def _cells(table: Table, columns: Sequence[Column]) -> pd.DataFrame:
    found = {each.name: find_column(table.sheet, each.name) for each in columns}
    cells = {name: _text(table, column) for name, column in found.items() if column and column in table}
    if elapsed := elapsed_column(table):
        cells[DATE] = _text(table, MONTH) if elapsed == MONTH else _spelt(table, stated_months(table))
    elif DATE not in cells and EVENT in table:
        cells[DATE] = _text(table, EVENT)
    if table.sheet.has_any(RATINGS):
        totals = add_up(read_ratings(table)).scores
        cells |= {part: _spelt(table, totals[part]) for part in PARTS}
    return pd.DataFrame(cells, range(table.kept.sum()))


def _with_state_rows(cells: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Part III in columns for OFF and ON becomes a row for each, as the page has them."""
    off, on = _text(table, MOTOR_OFF), _text(table, MOTOR_ON)
    cells = cells.assign(**{name: cells.get(name, "") for name in (DATE, MOTOR, STATE)})
    cells.loc[off != "", [MOTOR, STATE]] = pd.DataFrame({MOTOR: off, STATE: "OFF"})
    only_on, paired = (on != "") & (cells[MOTOR] == ""), (on != "") & (cells[MOTOR] != "") & (cells[MOTOR] != on)
    cells.loc[only_on, [MOTOR, STATE]] = pd.DataFrame({MOTOR: on, STATE: "ON"})
    cells.loc[paired & (cells[STATE] == ""), STATE] = "OFF"
    second = pd.DataFrame({DATE: cells[DATE], MOTOR: on, STATE: "ON"})[paired]
    rows = pd.concat([cells, second]).sort_index(kind="stable").fillna("")
    return rows.loc[:, (rows != "").any()]


def _patient(table: Table) -> str:
    names = [name for name in _text(table, PATIENT).unique() if name]
    if len(names) > 1:
        raise InputError(
            f"That table has {len(names):,} patients: {some(names, 3)}. "
            "Give the rows of one, or open it under “A cohort”."
        )
    return names[0] if names else ""
