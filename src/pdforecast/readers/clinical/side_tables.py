"""Measures that are kept apart from the visits, such as a file of MoCA scores, put on the visits' time axis."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from pdforecast.data.cohort import KNOWN_COVARIATES, KNOWN_MEASURES
from pdforecast.data.scales import PARTS
from pdforecast.data.visits import earliest_at_or_after, on_column
from pdforecast.readers.clinical.baseline import ENROLMENT_MONTHS, find_column
from pdforecast.readers.clinical.exams import Clinical, examinations, has_values
from pdforecast.readers.clinical.timing import Calendar, settle_untimed
from pdforecast.readers.columns import DATE, PATIENT, SCORES, SITE, TIMES
from pdforecast.readers.formats.spreadsheet import check_one_file
from pdforecast.readers.options import Options
from pdforecast.readers.reading import Reading
from pdforecast.readers.releases import newest
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_TELLING_NAME = re.compile("moca|montreal|cognit|ledd|dbs|hoehn|medication")


def with_side_tables(clinical: Clinical, calendar: Calendar, reading: Reading) -> Clinical:
    """Their rows become examinations without scores."""
    added = []
    for sheet, columns in _side_sheets(clinical, calendar, reading).items():
        table = reading.load(sheet)
        added.append((table, _examinations(table, columns, calendar, clinical.repeats)))
    return replace(clinical, exams=[*clinical.exams, *added]) if added else clinical


def _side_sheets(clinical: Clinical, calendar: Calendar, reading: Reading) -> dict[Sheet, list[str]]:
    """For what the visits lack. A measure that nobody named is looked for only in their workbook, or under its name."""
    options, own = reading.options, [table.sheet for table, _ in clinical.exams]
    timed = [
        sheet for sheet in reading.unused() if PATIENT in sheet and sheet.has_any(TIMES) and not sheet.has_any(SCORES)
    ]
    likely = [sheet for sheet in timed if sheet.path in {each.path for each in own} or _TELLING_NAME.search(sheet.stem)]
    found: dict[Sheet, list[str]] = {}
    for name, named in _wanted(options).items():
        if not any(find_column(table.sheet, name) for table in reading.tables) and not clinical.gives(name):
            sheets = newest([sheet for sheet in (timed if named else likely) if find_column(sheet, name)])
            sheets = [sheet for sheet in sheets if (calendar.patients(reading.peek(sheet, [PATIENT, SITE])) >= 0).any()]
            check_one_file(sheets, name)
            for sheet in sheets:
                found.setdefault(sheet, []).extend(
                    filter(None, (find_column(sheet, each) for each in (name, on_column(name))))
                )
    return found


def _wanted(options: Options) -> dict[str, bool]:
    """Each measure, and whether the user or a model has named it."""
    named = [*options.outcomes.names, *(options.covariates or ()), *options.also_covariates]
    usual = dict.fromkeys(KNOWN_MEASURES if options.covariates is None else (), False)
    return usual | dict.fromkeys((name for name in named if name not in (*PARTS, *KNOWN_COVARIATES)), True)


def _examinations(table: Table, columns: list[str], calendar: Calendar, of_study: bool) -> pd.DataFrame:
    """An outcome makes a visit of its own. A covariate waits for the next, so that no visit sees it early."""
    patient, is_outcome = calendar.patients(table), table.sheet.has_any(table.sheet.outcomes)
    table.drop(patient < 0, "patient has no visit")
    table.drop(~has_values(table, columns), "no value")
    month = calendar.months(table, patient, by_event=of_study)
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
    return exams.assign(patient=calendar.ids[patient], event=np.nan, rank=np.inf)
