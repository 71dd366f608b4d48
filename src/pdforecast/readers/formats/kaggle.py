"""The release for Kaggle's AMP Parkinson's Disease Progression Prediction."""

from dataclasses import replace

from pdforecast.data.cohort import SOURCE
from pdforecast.readers.clinical.exams import Clinical
from pdforecast.readers.formats.spreadsheet import check_one_file, read_tables
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.sheet import Sheet

_SOURCES = {"train_clinical_data": "main", "supplemental_clinical_data": "supplemental"}


def holds(sheet: Sheet) -> bool:
    return sheet.is_named(*_SOURCES)


def read(sheets: list[Sheet], reading: Reading) -> Clinical:
    named = {source: [sheet for sheet in sheets if sheet.is_named(name)] for name, source in _SOURCES.items()}
    for versions in named.values():
        check_one_file(versions)
    sources = {sheet: source for source, versions in named.items() for sheet in versions}
    clinical = read_tables(list(sources), reading)
    for table, _ in clinical.exams:
        if SOURCE not in table:
            table.fill(SOURCE, sources[table.sheet])
    return replace(clinical, free_form=False)
