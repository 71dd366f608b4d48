"""The plain format, which `convert` writes: a spreadsheet whose further columns are covariates."""

from pdforecast.readers.columns import DATE, MONTH, PATIENT
from pdforecast.readers.names import key
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.scale import PARTS

VISITS, ASSAYS = "visits", "assays"


def holds(sheet: Sheet) -> bool:
    return sheet.is_named(VISITS)


def is_plain(sheet: Sheet) -> bool:
    """Whether the patient, the time and a part go by their plain names."""
    names = set(map(key, sheet.header))
    return all(not names.isdisjoint(map(key, choices)) for choices in ([PATIENT], [MONTH, DATE], PARTS))
