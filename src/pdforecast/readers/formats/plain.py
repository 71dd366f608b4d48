"""The plain format, which `convert` writes: a spreadsheet known by its name."""

from pdforecast.readers.tables.sheet import Sheet

VISITS, ASSAYS = "visits", "assays"


def holds(sheet: Sheet) -> bool:
    return sheet.is_named(VISITS)
