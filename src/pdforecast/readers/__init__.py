"""Reading a cohort from files as researchers have them. docs/data-formats.md describes the formats.

`tables` turns files into cells, `formats` turns cells into examinations, `clinical` validates and merges
those into visits and covariates, and `assays` adds the samples.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdforecast.data.cohort import DIAGNOSIS, KNOWN_COVARIATES, Cohort
from pdforecast.data.outcomes import Outcomes
from pdforecast.errors import Ask, InputError, Remedy
from pdforecast.readers.account import make_account
from pdforecast.readers.assays import find_assays
from pdforecast.readers.assays.gathering import open_assays, open_tables, read_found, read_given
from pdforecast.readers.assays.samples import Samples, is_sample_sheet
from pdforecast.readers.clinical.baseline import Baseline
from pdforecast.readers.clinical.measures import Measures
from pdforecast.readers.clinical.side_tables import with_side_tables
from pdforecast.readers.clinical.timing import Calendar
from pdforecast.readers.clinical.visits import gather, merge_visits
from pdforecast.readers.formats import is_clinical, read_clinical, sdtm
from pdforecast.readers.options import Options
from pdforecast.readers.outcomes import parse_outcomes
from pdforecast.readers.reading import Reading, TableSource
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.unused import check_unused

__all__ = ["CohortSource", "TableSource", "as_cohort", "read_cohort"]

CohortSource: TypeAlias = Cohort | TableSource


def as_cohort(data: CohortSource, covariates: Sequence[str] | None = None, outcomes: Outcomes | None = None) -> Cohort:
    """The cohort itself, or what `read_cohort` makes of the data, with a model's `covariates` and `outcomes`."""
    if not isinstance(data, Cohort):
        data = read_cohort(data, outcomes=outcomes or (), model_covariates=covariates)
    return data.with_outcomes(outcomes or data.outcomes).with_covariates(covariates or ())


def _read_visits(sheets: list[Sheet], reading: Reading, data: TableSource) -> tuple[Measures, Calendar]:
    clinical = read_clinical(sheets, reading, data)
    ids, exams = gather(clinical)
    if (extended := with_side_tables(clinical, Calendar(ids, exams, clinical.schedule), reading)) is not clinical:
        ids, exams = gather(clinical := extended)
    calendar, visits = Calendar(ids, exams, clinical.schedule), merge_visits(exams, ids, clinical)
    return Measures(clinical, exams, visits, Baseline.of(clinical, calendar), reading.options), calendar


def _with_covariates(measures: Measures) -> Cohort:
    baseline, options = measures.baseline, measures.options
    wanted = baseline.wanted(options)
    cohort = Cohort(baseline.patients(wanted), measures.visits, batches=baseline.batches(), unread=measures)
    for name in sorted(wanted.keys() - {*KNOWN_COVARIATES, *options.outcomes.names}):
        if (values := measures.values_of(wanted[name])) is not None:
            cohort = cohort.with_measure(name, values)
    if DIAGNOSIS in wanted and (diagnoses := measures.if_changing(DIAGNOSIS)) is not None:
        cohort = cohort.with_measure(DIAGNOSIS, diagnoses)
    for name in wanted.keys() - {*cohort.patients, *options.outcomes.names} if options.covariates else ():
        baseline.require(wanted[name])
    return cohort


def _require_outcomes(cohort: Cohort) -> None:
    for outcome in cohort.outcomes:
        if np.isnan(cohort.visits.score(outcome)).all():
            name = (outcome.parts or [outcome.name])[0]
            unused = [column for column in cohort.account["column"].unique() if column]
            advice = f"Check its name, or say which column it is with --columns {name}=NAME."
            raise InputError(
                f"--outcome has {outcome.name}, but no visit has that score.",
                Remedy(advice, [Ask("columns", unused, [name])]),
            )


def read_cohort(
    data: TableSource,
    assays: TableSource | Sequence[TableSource] | None = None,
    *,
    outcomes: str | Sequence[str] | Outcomes = (),
    sample_sheet: TableSource | None = None,
    columns: Mapping[str, str] | None = None,
    covariates: Sequence[str] | None = None,
    date_order: str | None = None,
    events: Mapping[str, float] | None = None,
    missing: Sequence[str | float] = (),
    assay_scale: str | None = None,
    encoding: str | None = None,
    ignore: Sequence[str] = (),
    shared_ids: str | None = None,
    model_covariates: Sequence[str] | None = None,
) -> Cohort:
    """Read a folder, a zip, a file or a DataFrame in any format. `cohort.account` says what became of it all.

    assays: the assay tables, in place of those found with `data`. An empty list reads none.
    outcomes: what to forecast in place of the four parts and their total, such as `["moca", "mmse:30:0"]`.
    sample_sheet: a table of `sample`, `patient_id` and time, for assays that name only their samples.
    columns: your names for columns that are not recognised, such as `{"patient_id": "Hosp no"}`.
    covariates: the columns that models learn from, in place of the usual ones.
    date_order: "dmy", "mdy" or "ymd", where the dates leave it open.
    events: the month of each named event, where there are no dates, such as `{"visit_2_arm_1": 6}`.
    missing: further codes for a missing value, such as `[999]`.
    assay_scale: "linear" or "log2", for assay tables that do not say.
    encoding: that of text files, such as "gbk", where it is neither Unicode nor Windows-1252.
    ignore: columns, tabs and files to leave out.
    shared_ids: "same" or "separate", for whether one id in two tabs or at two sites is one person.
    model_covariates: a saved model's, to take where the data has them, in place of LEDD, DBS, stage and MoCA.
    """
    options = Options(
        columns=columns or {},
        covariates=None if covariates is None else _as_list(covariates),
        date_order=date_order,
        events=events or {},
        missing=_as_list(missing),
        assay_scale=assay_scale,
        encoding=encoding,
        ignore=_as_list(ignore),
        shared_ids=shared_ids,
        model_covariates=model_covariates,
        outcomes=outcomes if isinstance(outcomes, Outcomes) else parse_outcomes(_as_list(outcomes)),
    )
    try:
        with Reading(options) as reading:
            cohort = _read(data, None if assays is None else _as_list(assays), sample_sheet, reading)
    except MemoryError:
        raise InputError("The data does not fit in memory. Keep the patients and columns that you need.") from None
    if outcomes and not isinstance(outcomes, Outcomes):  # data may lack some of a model's
        _require_outcomes(cohort)
    return cohort


def _read(
    data: TableSource, assays: list[TableSource] | None, sample_sheet: TableSource | None, reading: Reading
) -> Cohort:
    sheets = reading.open(data, "cohort", is_clinical)
    given = [sheet for source in assays or () for sheet in open_assays(source, reading)]
    listed = None if sample_sheet is None else open_tables(sample_sheet, "sample sheet", reading)
    _check_mapping(reading)
    measures, calendar = _read_visits(sheets, reading, data)
    clinical, cohort = measures.clinical, _with_covariates(measures).with_outcomes(reading.options.outcomes)
    chosen = find_assays(sheets, reading) if assays is None else given
    found = [sheet for sheet in reading.sheets if is_sample_sheet(sheet) and sheet not in chosen]
    samples = Samples(calendar, listed or found, reading)
    if assays is None and listed is None:
        measured = read_found(chosen, samples, reading, editable=clinical.free_form)
    else:
        measured = read_given(chosen, samples, reading)
    check_unused(clinical, reading, calendar.ids, measures.visits)
    account = make_account(reading.tables, reading.skipped())
    return replace(cohort, assays=measured, files=reading.files(), account=account)


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | set | pd.Index) else [values]


def _check_mapping(reading: Reading) -> None:
    """In SDTM a total is named by its test code, which that reader checks."""
    for role, name in reading.options.columns.items():
        if (
            name
            and reading.sheets
            and not any(sheet.find(name) == role or sdtm.holds(sheet) for sheet in reading.sheets)
        ):
            sheet = max(reading.sheets, key=lambda sheet: len(sheet.claims))
            remedy = Remedy("Check the name.", [sheet.ask_for([role])])
            raise InputError(f"--columns has {role}={name}, but {sheet.name} has only {sheet.outline}.", remedy)
