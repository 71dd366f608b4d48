"""The clinical tables of an AMP PD release: a file for each part, keyed by participant and visit."""

import numpy as np
import pandas as pd

from pdforecast.readers.clinical.baseline import is_companion
from pdforecast.readers.clinical.exams import Clinical, examinations, read_ratings, read_states
from pdforecast.readers.clinical.timing import planned_months, stated_months
from pdforecast.readers.columns import EVENT, PATIENT, SCORES
from pdforecast.readers.events import month_named
from pdforecast.readers.formats.spreadsheet import check_one_file_per_score
from pdforecast.readers.names import key
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import relabel, translate
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_DIAGNOSES = {
    "parkinsonsdisease": "Parkinson's disease",
    "idiopathicpd": "Parkinson's disease",
    "nopdnorotherneurologicaldisorder": "Healthy control",
}


def holds(sheet: Sheet) -> bool:
    keys = key(sheet.heading(PATIENT)), key(sheet.heading(EVENT))
    scores = (key(sheet.heading(column)) for column in SCORES.intersection(sheet.columns))
    return keys == ("participantid", "visitname") and any(
        name.startswith(("mdsupdrspart", "codeupd")) for name in scores
    )


def read(sheets: list[Sheet], reading: Reading) -> Clinical:
    sheets = [sheet for sheet in sheets if "mdsupdrs" in sheet.stem] or sheets
    check_one_file_per_score(sheets)
    tables = [reading.load(sheet) for sheet in sheets]
    companions = [reading.load(sheet) for sheet in reading.sheets if is_companion(sheet)]
    for table in (*tables, *companions):
        if "diagnosis" in table:
            names = relabel(table.text("diagnosis"), lambda name: _DIAGNOSES.get(key(name), name))
            table.put("diagnosis", names)
    return Clinical([(table, _read_exams(table)) for table in tables], repeats=True, companions=companions)


def _read_exams(table: Table) -> pd.DataFrame:
    table.drop(table.matches(EVENT, "^log"), "not a visit")
    stated = stated_months(table)
    months = np.where(np.isnan(stated), planned_months(table, month_named), stated)
    table.drop(np.isnan(months) | table.text(PATIENT).isna(), "no patient or no month")
    exams = examinations(
        table, read_ratings(table, coded=True), months, np.full(len(table), np.nan), read_states(table)
    )
    return exams.assign(rank=translate(table.text(EVENT), _rank, 0))


def _rank(visit: str) -> int:
    """`M12` goes before its repeat `M12#2`, and baseline before a screening in the same month."""
    repeat = visit.partition("#")[2]
    return (int(repeat) if repeat.isdecimal() else 0) + 100 * visit.upper().startswith("SC")
