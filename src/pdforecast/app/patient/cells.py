"""Typed cells as a tidy table of visits. The readers judge each one, and every wrong one is found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.app.patient.models import Column, columns_of
from pdforecast.data.cohort import STATE_NAMES
from pdforecast.data.dates import spell_dates
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import PARTS
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.readers.clinical.covariates import read_covariate
from pdforecast.readers.clinical.exams import read_states, read_total
from pdforecast.readers.clinical.timing import FURTHEST_MONTH, stated_months
from pdforecast.readers.clinical.values import known_range, read_values
from pdforecast.readers.columns import DATE, MONTH, STATE
from pdforecast.readers.events import month_named
from pdforecast.readers.options import Options
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import parse_numbers
from pdforecast.readers.tables.table import Table

MOST_VISITS = 200


@dataclass
class Typed:
    """The rows that have anything in them, numbered from 1 as on the page."""

    visits: pd.DataFrame = field(default_factory=pd.DataFrame)
    errors: list[InputError] = field(default_factory=list)


def read_cells(forecaster: Forecaster, rows: Sequence[Mapping[str, str]], date_order: str | None) -> Typed:
    columns = columns_of(forecaster)
    texts = pd.DataFrame(rows, range(1, len(rows) + 1), [column.name for column in columns]).fillna("").astype(str)
    texts = texts[texts.map(str.strip).any(axis=1)]
    check_count(len(texts))
    typed = Typed(pd.DataFrame(index=texts.index))
    if len(texts):
        for column in columns:
            name = MONTH if column.name == DATE and _counts_months(texts[DATE]) else column.name
            table = _table_of(name, texts[column.name], date_order)
            typed.visits[name] = _read_column(table, column, forecaster.definitions, typed.errors)
    return typed


def check_count(rows: int) -> None:
    if rows > MOST_VISITS:
        raise InputError(f"There are {rows:,} rows, but the limit is {MOST_VISITS}. Give one patient's.")


def _counts_months(times: pd.Series) -> bool:
    """Such as 0, 6 and 12, or baseline and M6. Beside a date, a small number is an unfinished one."""
    texts = [text.strip().replace(",", ".") for text in times if text.strip()]
    numbers = pd.to_numeric(pd.Series(texts, dtype=str), errors="coerce").abs() <= FURTHEST_MONTH
    return bool(texts) and all(
        small or month_named(text) is not None for small, text in zip(numbers, texts, strict=True)
    )


def _table_of(name: str, texts: pd.Series, date_order: str | None) -> Table:
    with Reading(Options(date_order=date_order)) as reading:
        (sheet,) = reading.open(texts.to_frame(name), "typed")
        cells = dict.fromkeys(sheet.columns, texts.mask(texts == "").reset_index(drop=True))
        return Table(sheet, cells, texts.index, reading.options)


def _read_column(table: Table, column: Column, outcomes: Outcomes, errors: list[InputError]) -> Any:
    """A reader stops at the first wrong cell, so that one is set aside and it goes again."""
    while True:
        try:
            return _values(table, column, outcomes)
        except InputError as error:
            errors.append(error)
            error.cells = [cell._replace(column=column.name) for cell in error.cells]
            if not error.cells or any(ask.option == "date_order" for ask in error.remedy.asks):
                return np.nan
            table.drop(np.asarray(table.rows == error.cells[0].row), "wrong")


def _values(table: Table, column: Column, outcomes: Outcomes) -> Any:
    name, (role,) = column.name, table.cells
    if name == DATE:
        return stated_months(table) if role == MONTH else _past_dates(table)
    if name == STATE:
        return STATE_NAMES[read_states(table)]
    if name in PARTS:
        return read_total(table, role, int(outcomes[name].worst))
    if limits := outcomes[name].limits if name in outcomes.names else known_range(name):
        if limits[1] >= 1000:
            _refuse_thousands(table, role)
        return read_values(table, role, name, limits, coded=False)
    return np.asarray(read_covariate(table, role))


def _past_dates(table: Table) -> Any:
    """A study may have shifted its dates, but a typed one in the future is a slip."""
    spelt = pd.Series(spell_dates(table.dates(DATE))).astype(str)
    table.refuse((spelt > date.today().isoformat()).to_numpy(), DATE, "which is in the future.")
    return spelt.to_numpy()


def _refuse_thousands(table: Table, role: str) -> None:
    """Unlike a file, a typed cell does not show which mark is the decimal one."""
    unclear = [parse_numbers(table.cells[role], decimal_comma).ambiguous for decimal_comma in (True, False)]
    table.refuse(unclear[0] | unclear[1], role, "which may have decimals or thousands. Write it like 1250.")
