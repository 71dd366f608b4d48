"""Measures that are kept apart from the visits, such as a file of MoCA scores, put on the visits' time axis."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import KNOWN_COVARIATES, LEDD
from pdforecast.data.scales import PARTS
from pdforecast.data.visits import earliest_at_or_after, on_column
from pdforecast.readers.clinical.baseline import ENROLMENT_MONTHS, find_column
from pdforecast.readers.clinical.exams import Clinical, examinations, has_values
from pdforecast.readers.clinical.timing import Calendar, settle_untimed, stated_months
from pdforecast.readers.columns import DATE, PATIENT, SCORES, SITE, TIMES
from pdforecast.readers.formats.spreadsheet import check_one_file
from pdforecast.readers.names import key
from pdforecast.readers.reading import Reading
from pdforecast.readers.releases import newest
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

SIDE_RANK = np.inf  # after any examination at the same visit
_TELLING_NAME = re.compile("moca|montreal|cognit|ledd|dbs|hoehn|medication")
_DRUG = re.compile("(drug|medicine|medication|ledtrt)(name)?")


def with_side_tables(clinical: Clinical, calendar: Calendar, reading: Reading) -> Clinical:
    """Their rows become examinations without scores."""
    added = []
    for sheet, columns in _side_sheets(clinical, calendar, reading).items():
        table = reading.load(sheet)
        added.append((table, _examinations(table, columns, calendar, clinical.repeats)))
    return replace(clinical, exams=[*clinical.exams, *added]) if added else clinical


def _side_sheets(clinical: Clinical, calendar: Calendar, reading: Reading) -> dict[Sheet, list[str]]:
    """A measure that nobody named is looked for only in the visits' workbook, or in a file that is named for it."""
    options, paths = reading.options, {table.sheet.path for table, _ in clinical.exams}
    timed = [sheet for sheet in reading.unused() if _could_hold_measures(sheet)]
    likely = [sheet for sheet in timed if sheet.path in paths or _TELLING_NAME.search(sheet.stem)]
    named = [*options.outcomes.names, *(options.covariates or options.model_covariates or ())]
    found: dict[Sheet, list[str]] = {}
    for name in dict.fromkeys([*options.measures, *named]):
        if name not in (*PARTS, *KNOWN_COVARIATES) and not _study_has(clinical, name, reading):
            sheets = newest([sheet for sheet in (timed if name in named else likely) if find_column(sheet, name)])
            sheets = [sheet for sheet in sheets if _is_about_cohort(sheet, name, calendar, reading)]
            check_one_file(sheets, name)
            for sheet in sheets:
                columns = (find_column(sheet, each) for each in (name, on_column(name)))
                found.setdefault(sheet, []).extend(filter(None, columns))
    return found


def _could_hold_measures(sheet: Sheet) -> bool:
    return PATIENT in sheet and sheet.has_any(TIMES) and not sheet.has_any(SCORES)


def _study_has(clinical: Clinical, name: str, reading: Reading) -> bool:
    """A study keeps a measure in one place. A clinic may have some of it with the visits and the rest apart."""
    return clinical.gives(name) or (clinical.repeats and any(find_column(each.sheet, name) for each in reading.tables))


def _is_about_cohort(sheet: Sheet, name: str, calendar: Calendar, reading: Reading) -> bool:
    if find_column(sheet, name) == LEDD and any(_DRUG.fullmatch(key(heading)) for heading in sheet.header):
        reading.leave_out(sheet, "it has a row for each drug; give the day's total LEDD for each date")
        return False
    return bool((calendar.patients(reading.peek(sheet, [PATIENT, SITE])) >= 0).any())


def _months(table: Table, patient: Ints, calendar: Calendar, of_study: bool) -> Floats:
    """A study's form belongs to the visit of its event, unless it was filled in later."""
    months = calendar.months(table, patient)
    if not of_study:
        return months
    delay = np.nan_to_num(table.dates(DATE) - calendar.of_event(table, patient, "date")).clip(min=0).round(2)
    at_event = calendar.of_event(table, patient) + delay
    return np.where(np.isnan(at_event) | np.isfinite(stated_months(table)), months, at_event)


def _examinations(table: Table, columns: list[str], calendar: Calendar, of_study: bool) -> pd.DataFrame:
    """An outcome makes a visit of its own. A covariate waits for the next, so that no visit sees it early."""
    patient, is_outcome = calendar.patients(table), table.sheet.has_any(table.sheet.outcomes)
    table.drop(patient < 0, "patient has no visit")
    table.drop(~has_values(table, columns), "no value")
    month = _months(table, patient, calendar, of_study)
    settle_untimed(table, np.isnan(month), np.full(len(table), is_outcome and not of_study))
    times = (calendar.exams["patient"].to_numpy(), calendar.exams["month"].to_numpy())
    next_visit = np.append(times[1], np.nan)[earliest_at_or_after(*times, patient, month)]
    first = calendar.first("month")[patient]
    placed = np.fmax(month, first) if is_outcome else next_visit
    table.drop((first - month > ENROLMENT_MONTHS) & is_outcome, "long before the first visit")
    table.drop(np.isnan(placed), "after the last visit")
    latest = pd.Series(month).where(table.kept).groupby([patient, placed]).transform("max").to_numpy()
    table.drop(month < latest, "a later value comes by the same visit")
    date = table.dates(DATE) if is_outcome and not of_study else np.full(len(table), np.nan)
    blank = pd.DataFrame(index=pd.RangeIndex(len(table)))
    exams = examinations(table, blank, placed, np.where(placed == month, date, np.nan), np.zeros(len(table), np.int8))
    return exams.assign(patient=calendar.ids[patient], event=np.nan, rank=SIDE_RANK)
