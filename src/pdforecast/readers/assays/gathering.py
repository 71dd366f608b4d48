"""Reading all of a cohort's assays, whether the user gave them or they were found beside the visits."""

from pdforecast.data.assays import Assays
from pdforecast.data.cohort import Cohort
from pdforecast.errors import Ask, Contradiction, InputError, Remedy
from pdforecast.readers.assays import KAGGLE, TELLING_NAME, find_assays, read_sheet
from pdforecast.readers.assays.joining import Disagreement, join_assays
from pdforecast.readers.assays.samples import Samples
from pdforecast.readers.formats.plain import ASSAYS
from pdforecast.readers.reading import UNREADABLE, Reading, TableSource
from pdforecast.readers.remedies import NO_ASSAYS
from pdforecast.readers.tables.headers import familiarity
from pdforecast.readers.tables.sheet import Sheet

LEFT_OUT = f"assays {UNREADABLE}"


def open_tables(source: TableSource, name: str, reading: Reading) -> list[Sheet]:
    """The sheets of a source that the user gave, without the notes that a workbook may have beside them."""
    sheets = reading.open(source, name)
    if len({sheet.path for sheet in sheets}) != 1:
        return sheets
    known = {sheet: familiarity(sheet.header, sheet.mapped) for sheet in sheets}
    return [sheet for sheet in sheets if known[sheet] > 1] or [
        max(sheets, key=lambda each: (known[each], each.count_rows()))
    ]


def open_assays(source: TableSource, reading: Reading) -> list[Sheet]:
    """One table is taken at the user's word. A folder or a workbook is searched."""
    sheets = open_tables(source, "assays", reading)
    if found := sheets if len(sheets) == 1 else find_assays(sheets, reading):
        return found
    raise InputError(f"{source} has no table of assays. Give the file itself.")


def read_given(sheets: list[Sheet], samples: Samples, reading: Reading) -> Assays:
    ids = samples.calendar.ids
    assays = join_assays({sheet: read_sheet(sheet, samples, reading) for sheet in sheets}, ids)
    given = {sheet.identity for sheet in sheets}
    if not len(assays) and any(len(table) for table in reading.tables if table.sheet.identity in given):
        raise InputError(
            f"{sheets[0].name} has no value for any patient of the cohort, such as {ids[0]!r}. "
            "Use the same ids as in the visits."
        )
    return assays


def read_found(sheets: list[Sheet], samples: Samples, reading: Reading, editable: bool) -> Assays:
    """A file that cannot be read is left out, so that the rest can be used.

    Not so a table named as the cohort's own, nor a contradiction in files that the user can correct.
    """
    read = {}
    for sheet in sheets:
        try:
            read[sheet] = read_sheet(sheet, samples, reading)
        except InputError as error:
            if sheet.is_named(ASSAYS, *KAGGLE) or (editable and isinstance(error, Contradiction)):
                advice = f"{error.remedy.text} To go on without the assays, give --assays none.".lstrip()
                asks = [*(ask for ask in error.remedy.asks if ask != NO_ASSAYS), NO_ASSAYS]
                raise InputError(error.problem, Remedy(advice, asks)) from error
            reading.leave_out(sheet, f"{LEFT_OUT}{error}")
    while True:
        try:
            return join_assays(read, samples.calendar.ids)
        except Disagreement as error:
            if editable or error.sheet.is_named(*KAGGLE):
                raise
            reading.leave_out(error.sheet, f"{LEFT_OUT}{error}")
            del read[error.sheet]


def require_all_assays(cohort: Cohort) -> None:
    """A study of the assays themselves must not go on without some of them."""
    for line in cohort.account.itertuples():
        unopened = line.reason.startswith(UNREADABLE) and TELLING_NAME.search(line.file.lower())
        if unopened or line.reason.startswith(LEFT_OUT):
            problem = line.reason.partition(UNREADABLE)[2]
            advice = f'To go on without it, give --ignore "{line.file}".'
            raise InputError(problem, Remedy(advice, [Ask("ignore", [line.file])]))
