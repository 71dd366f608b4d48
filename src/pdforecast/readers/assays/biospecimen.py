"""PPMI's long project files: a row for each test of a specimen, from any laboratory and on any scale."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.assays import LINEAR, LOG2, Assays
from pdforecast.readers.assays.matrix import Measurements, assemble_rows, describe_analytes, read_values
from pdforecast.readers.assays.samples import SAMPLE_COLUMNS, TISSUE, Samples, project_named
from pdforecast.readers.assays.scales import HIGHEST_LOG2
from pdforecast.readers.clinical.identities import label_series
from pdforecast.readers.columns import PATIENT
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import NEGATIVE_CODES
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_TEST, _VALUE, _UNITS, _PROJECT, _SPECIMEN = "testname", "testvalue", "units", "projectid", "type"


def holds(sheet: Sheet) -> bool:
    return all(column in sheet for column in (PATIENT, _TEST, _VALUE))


def read(sheet: Sheet, samples: Samples, reading: Reading) -> Assays:
    table = reading.load(sheet, [*SAMPLE_COLUMNS, _SPECIMEN, _TEST, _UNITS, _PROJECT], varied=[_VALUE])
    table.drop(table.text(PATIENT).isna() | table.text(_TEST).isna(), "no patient or no test")
    if TISSUE not in table:
        table.put(TISSUE, table.text(_SPECIMEN))
    sample_rows, sample = table.grouped_by(SAMPLE_COLUMNS)
    placed = samples.of_rows(sample_rows)
    values, unread = table.try_numbers(_VALUE, lambda _: None)
    table.drop(unread, "not a number, such as a genotype or a remark on the limit of detection")
    table.drop(np.isin(values, NEGATIVE_CODES), "a code for a missing value")
    values = read_values(table, _VALUE)
    tests, test = table.grouped_by([_TEST, _UNITS, _PROJECT])
    linear = _are_linear(tests, test, values)
    values[linear[test] & (values <= 0)] = np.nan
    table.drop(~linear[test] & (np.abs(values) > HIGHEST_LOG2), "too large for its test's log2 scale")
    analytes = describe_analytes(_names(tests), tests.text(_TEST), "").assign(scale=np.where(linear, LINEAR, LOG2))
    return assemble_rows(table, Measurements(placed, analytes, sample, test, values, table.place), average=True)


def _names(tests: Table) -> pd.Series:
    """Values compare only within a project, and within one unit."""
    name, units, project = (label_series(tests, column) for column in (_TEST, _UNITS, _PROJECT))
    name += ("_" + project.fillna(project_named(tests.sheet.name) or np.nan).astype(str)).fillna("")
    has_rival = units.where(tests.kept).str.casefold().groupby(name).transform("nunique") > 1
    return name + ("_" + units.str.casefold()).where(has_rival).fillna("")


def _are_linear(tests: Table, test: Ints, values: Floats) -> Bools:
    """A unit such as pg/ml makes amounts, and log or NPX logarithms. Without one, the values decide."""
    typical = pd.Series(values).groupby(test).median().reindex(range(len(tests))).to_numpy()
    signed = np.bincount(test, values < 0, len(tests)) > 0.05 * np.bincount(test, minlength=len(tests))
    amount = np.where(tests.text(_UNITS).isna(), typical > HIGHEST_LOG2, ~tests.matches(_UNITS, "log|npx"))
    return amount & ~signed
