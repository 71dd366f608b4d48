"""PPMI's curated data cut: one table, with part III as an OFF and an ON column."""

import numpy as np

from pdforecast.arrays import Ints
from pdforecast.data.cohort import LEDD
from pdforecast.data.medication import Medication
from pdforecast.data.scales import MOTOR
from pdforecast.readers.clinical.exams import Clinical, read_states
from pdforecast.readers.formats import ppmi
from pdforecast.readers.formats.spreadsheet import check_one_file
from pdforecast.readers.items import has_whole_part
from pdforecast.readers.names import key
from pdforecast.readers.reading import Reading
from pdforecast.readers.releases import newest
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table, number_with_unit


def holds(sheet: Sheet) -> bool:
    return ppmi.has_keys(sheet) and has_whole_part(sheet.columns)


def read(sheets: list[Sheet], reading: Reading) -> Clinical:
    sheets = newest(sheets)
    check_one_file(sheets)
    tables = [reading.load(sheet) for sheet in sheets]
    return ppmi.read_study(tables, [_states(table) for table in tables], reading)


def _states(table: Table) -> Ints:
    """`updrs3_score` is the OFF score, or the only one of someone untreated."""
    states = read_states(table)
    if key(table.sheet.heading(MOTOR)) != "updrs3score":
        return states
    untreated = states == Medication.UNTREATED
    if "pd_treatment" not in table:
        untreated = table.try_numbers(LEDD, number_with_unit)[0] == 0
    examined = table.recorded(MOTOR).notna()
    return np.select([untreated, examined], [Medication.UNTREATED, Medication.OFF], Medication.UNKNOWN)
