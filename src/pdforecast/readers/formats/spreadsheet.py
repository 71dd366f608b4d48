"""Any table with a row for each visit or examination, such as a REDCap export or a clinic's spreadsheet."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.data.cohort import COVARIATE_PREFIX, KNOWN_COVARIATES
from pdforecast.data.scales import MOTOR, PARTS
from pdforecast.errors import Ask, InputError, Remedy
from pdforecast.readers.clinical.baseline import find_column
from pdforecast.readers.clinical.exams import (
    Clinical,
    examinations,
    has_values,
    read_ratings,
    read_states,
    settle_nameless,
)
from pdforecast.readers.clinical.identities import check_shared_ids, name_sites_after_tabs, patient_ids
from pdforecast.readers.clinical.timing import (
    count_from_first_date,
    elapsed_column,
    planned_months,
    settle_untimed,
    stated_months,
)
from pdforecast.readers.columns import DATE, EVENT, PATIENT, SCORES, TIMES
from pdforecast.readers.events import month_named
from pdforecast.readers.names import key, some
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import parse_text
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_ANY_PART = "the total, or all the items, of any MDS-UPDRS part"
_PERSON = re.compile(r"mrn|(patient|full)?name|(hospital|nhs|medicalrecord)(id|no|number)")


def holds(sheet: Sheet) -> bool:
    return PATIENT in _with_record_id(sheet) and sheet.has_any(TIMES) and sheet.has_outcome


def read(sheets: list[Sheet], reading: Reading) -> Clinical:
    """The tabs of one workbook complete each other, but two files may be two versions of one table."""
    with_parts = [sheet for sheet in sheets if sheet.has_any(SCORES)]
    if len({sheet.path for sheet in sheets}) > 1:
        sheets = with_parts or sheets  # a file of another outcome goes with them as a side table
    check_one_file(sheets)
    sheets = [_with_record_id(sheet) for sheet in sheets if holds(sheet)] or sheets
    return read_tables(sheets, reading)


def read_tables(sheets: list[Sheet], reading: Reading) -> Clinical:
    for sheet in sheets:
        check_columns(sheet)
    tables = [reading.load(sheet) for sheet in sheets]
    name_sites_after_tabs(tables)
    exams = [(table, _read_exams(table)) for table in tables]
    check_shared_ids(exams)
    count_from_first_date([(table, frame) for table, frame in exams if frame["month"].isna().all()])
    return Clinical(exams, free_form=True)


def check_one_file(sheets: list[Sheet], what: str = "the visits") -> None:
    if len({sheet.path for sheet in sheets}) > 1:
        names = [sheet.name for sheet in sheets]
        remedy = Remedy("Keep one in the folder, or give it alone.", [Ask("ignore", names)])
        raise InputError(f"Several files could hold {what}: {some(names)}.", remedy)


def check_one_file_per_score(sheets: list[Sheet]) -> None:
    for column in sorted(SCORES):
        check_one_file([sheet for sheet in sheets if column in sheet])


def check_keys(sheet: Sheet) -> None:
    sheet.require([PATIENT], "the patient")
    sheet.require(TIMES, "the time of a visit (a month, a date, or headings such as UPDRS III 12m)")


def check_columns(sheet: Sheet) -> None:
    check_keys(sheet)
    if not sheet.has_outcome:
        others = sorted(name for name in sheet.outcomes if name not in SCORES)
        if others:
            sheet.require(others, "that outcome")
        parts = list(dict.fromkeys([MOTOR, *PARTS]))
        sheet.require(parts, _ANY_PART, " For another scale, give --outcome.", Ask("outcome", sheet.header))
    if "updrs5" in sheet and "updrs6" in sheet:
        raise InputError(
            f"{sheet.name} has {sheet.heading('updrs5')}, so its columns are items of the older UPDRS and "
            "not parts. Give MDS-UPDRS totals as updrs_1 to updrs_4, without those items."
        )


def _with_record_id(sheet: Sheet) -> Sheet:
    """REDCap puts the record's id first, under any name."""
    is_redcap = key(sheet.heading(EVENT)) in ("redcapeventname", "eventname") or "redcaprepeatinstance" in sheet
    first = sheet.header[0] if sheet.header else ""
    if is_redcap and PATIENT not in sheet.mapped and next(iter(sheet.columns), "") == key(first):
        return replace(sheet, mapped={**sheet.mapped, PATIENT: first})
    return sheet


def _check_id_names_patients(table: Table) -> None:
    """A bare `id` may number the rows, which would make each visit a patient."""
    if key(table.sheet.heading(PATIENT)) not in ("id", "recordid") or PATIENT in table.options.columns:
        return
    rows = table.only(np.flatnonzero(table.kept))
    for column in filter(_PERSON.fullmatch, table.cells):
        if rows.text(PATIENT).value_counts().max() == 1 and parse_text(rows.cells[column]).value_counts().max() > 1:
            raise InputError(
                f"{table.sheet.name} has a new {table.sheet.heading(PATIENT)} in every row, but "
                f"{table.sheet.heading(column)} repeats.",
                Remedy("Say which is the patient with --columns patient_id=NAME.", [table.sheet.ask_for([PATIENT])]),
            )


def _read_exams(table: Table) -> pd.DataFrame:
    _check_id_names_patients(table)
    scores = [column for column in table.cells if column in SCORES or column in table.sheet.outcomes]
    settle_nameless(table, scores)
    ratings = read_ratings(table)
    scored = ratings.notna().any(axis=1).to_numpy() | has_values(table, table.sheet.outcomes)
    measured = scored | has_values(table, _followed(table))
    months, dates = stated_months(table), np.full(len(table), np.nan)
    if elapsed_column(table):
        months = _share_within_event(table, months, measured)
        with suppress(InputError):  # dates then serve only to place samples
            dates = table.dates(DATE)
    elif DATE in table and not table.options.events:
        dates = _share_within_event(table, table.dates(DATE), measured)
    else:
        months = planned_months(table, month_named)
    settle_untimed(table, np.isnan(months if elapsed_column(table) else np.fmin(months, dates)), scored)
    return examinations(table, ratings, months, dates, read_states(table))


def _share_within_event(table: Table, times: Floats, scored: Bools) -> Floats:
    """In REDCap a repeating form has a row of its own, and the time is on its event's main row."""
    if EVENT not in table or not (np.isnan(times) & scored).any():
        return times
    events = pd.Series(times).groupby([pd.Series(patient_ids(table)), pd.Series(table.keys(EVENT))])
    shared = events.transform("min").where(events.transform("nunique") == 1)
    return np.where(np.isnan(times) & scored, shared, times)


def _followed(table: Table) -> set[str]:
    """The columns of the covariates that may change."""
    options = table.options
    names = options.measures
    marked = {column for column in table.cells if column.startswith(key(COVARIATE_PREFIX))}
    return marked | {find_column(table.sheet, name) or "" for name in names if name not in KNOWN_COVARIATES}
