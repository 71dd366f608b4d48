"""Reading a cohort from files as researchers have them. docs/data-formats.md describes the formats.

`tables` turns files into cells, `formats` turns cells into examinations, `clinical` validates and merges
those into visits and covariates, and `assays` adds the samples.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from pdforecast.data.assays import Assays
from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError
from pdforecast.readers.account import make_account
from pdforecast.readers.assays import find_assays, read_assays
from pdforecast.readers.assays.samples import Samples, is_sample_sheet
from pdforecast.readers.clinical.baseline import is_companion, read_baseline
from pdforecast.readers.clinical.timing import Calendar
from pdforecast.readers.clinical.visits import gather, merge_visits
from pdforecast.readers.formats import is_clinical, read_clinical, sdtm
from pdforecast.readers.options import Options
from pdforecast.readers.reading import Reading, TableSource
from pdforecast.readers.tables.sheet import Sheet

__all__ = ["CohortSource", "TableSource", "as_cohort", "read_cohort"]

CohortSource: TypeAlias = Cohort | TableSource


def as_cohort(data: CohortSource) -> Cohort:
    """The cohort itself, or what `read_cohort` makes of a path or a DataFrame."""
    return data if isinstance(data, Cohort) else read_cohort(data)


def read_cohort(
    data: TableSource,
    assays: TableSource | Sequence[TableSource] | None = None,
    *,
    sample_sheet: TableSource | None = None,
    columns: Mapping[str, str] | None = None,
    covariates: Sequence[str] | None = None,
    date_order: str | None = None,
    events: Mapping[str, float] | None = None,
    missing: Sequence[str | float] = (),
    assay_scale: str | None = None,
) -> Cohort:
    """Read a folder, a file or a DataFrame in any format. `cohort.account` says what became of each row.

    assays: the assay tables, in place of those found with `data`. An empty list reads none.
    sample_sheet: a table of `sample`, `patient_id` and time, for assays that name only their samples.
    columns: your names for columns that are not recognised, such as `{"patient_id": "MRN"}`.
    covariates: the columns to take from the first visit, in place of the usual ones.
    date_order: "dmy", "mdy" or "ymd", where the dates leave it open.
    events: the month of each named event, where there are no dates, such as `{"visit_2_arm_1": 6}`.
    missing: further codes for a missing value, such as `[999]`.
    assay_scale: "linear" or "log2", for assay tables that do not say.
    """
    wanted = None if covariates is None else _as_list(covariates)
    reading = Reading(Options(columns or {}, wanted, date_order, events or {}, _as_list(missing), assay_scale))
    sheets = reading.open(data, "cohort")
    sheets += [] if any(map(is_clinical, sheets)) else reading.open_subfolders(data)
    given = None if assays is None else [_open_assays(source, reading) for source in _as_list(assays)]
    listed = None if sample_sheet is None else reading.open(sample_sheet, "sample sheet")
    _check_mapping(reading)
    clinical = read_clinical(sheets, reading, data)
    ids, exams = gather(clinical)
    calendar = Calendar(ids, exams, clinical.schedule)
    visits = merge_visits(exams, ids, clinical)
    companions = clinical.companions or [reading.load(sheet) for sheet in sheets if is_companion(sheet)]
    patients = read_baseline(clinical, companions, calendar)
    measured = _read_assays(sheets, given, listed, calendar, reading)
    return Cohort(patients, visits, measured, reading.files(), make_account(reading.tables, reading.skipped()))


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | set | pd.Index) else [values]


def _open_assays(source: TableSource, reading: Reading) -> list[Sheet]:
    """One table is taken at the user's word. A folder or a workbook is searched."""
    sheets = reading.open(source, "assays")
    if found := sheets if len(sheets) == 1 else find_assays(sheets, reading):
        return found
    raise InputError(f"{source} has no table of assays. Give the file itself.")


def _check_mapping(reading: Reading) -> None:
    """In SDTM a total is named by its test code, which that reader checks."""
    for role, name in reading.options.columns.items():
        if (
            name
            and reading.sheets
            and not any(sheet.find(name) == role or sdtm.holds(sheet) for sheet in reading.sheets)
        ):
            sheet = max(reading.sheets, key=lambda sheet: len(sheet.claims))
            raise InputError(f"--columns has {role}={name}, but {sheet.name} has only {sheet.outline}. Check the name.")


def _read_assays(
    sheets: list[Sheet],
    given: list[list[Sheet]] | None,
    listed: list[Sheet] | None,
    calendar: Calendar,
    reading: Reading,
) -> Assays:
    chosen = find_assays(sheets, reading) if given is None else [sheet for found in given for sheet in found]
    if listed is None:
        listed = [sheet for sheet in reading.sheets if is_sample_sheet(sheet) and sheet not in chosen]
    assays = read_assays(chosen, Samples(calendar, listed, reading), reading)
    if given and not len(assays) and any(len(table) for table in reading.tables if table.sheet in chosen):
        raise InputError(
            f"{chosen[0].name} has no value for any patient of the cohort, such as {calendar.ids[0]!r}. "
            "Use the same ids as in the visits."
        )
    return assays
