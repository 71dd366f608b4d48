"""The clinical formats. Each recognises its sheets by name and header, and reads them as examinations."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pdforecast.errors import InputError
from pdforecast.readers.clinical.baseline import is_companion
from pdforecast.readers.clinical.exams import Clinical
from pdforecast.readers.columns import SCORES
from pdforecast.readers.formats import amp_pd, kaggle, plain, ppmi, ppmi_cut, sdtm, spreadsheet
from pdforecast.readers.reading import UNREADABLE, Reading, TableSource
from pdforecast.readers.tables.sheet import Sheet


class Format(NamedTuple):
    holds: Callable[[Sheet], bool]
    read: Callable[[list[Sheet], Reading], Clinical]


FORMATS = {
    "Kaggle AMP PD": Format(kaggle.holds, kaggle.read),
    "PPMI": Format(ppmi.holds, ppmi.read),
    "PPMI curated cut": Format(ppmi_cut.holds, ppmi_cut.read),
    "AMP PD": Format(amp_pd.holds, amp_pd.read),
    "SDTM": Format(sdtm.holds, sdtm.read),
    "plain": Format(plain.holds, spreadsheet.read),
    "spreadsheet": Format(spreadsheet.holds, spreadsheet.read),
}
"""In a folder the first format found wins, so a download is preferred to what was made from it."""


def is_clinical(sheet: Sheet) -> bool:
    return any(holds(sheet) for holds, _ in FORMATS.values())


def _with_companions(clinical: Clinical, sheets: list[Sheet], reading: Reading) -> Clinical:
    if clinical.companions:
        return clinical
    return replace(clinical, companions=[reading.load(sheet) for sheet in sheets if is_companion(sheet)])


def read_clinical(sheets: list[Sheet], reading: Reading, source: TableSource) -> Clinical:
    for sheet in sheets:
        if "mdsupdrspart" in sheet.stem and sheet.has_any(SCORES):
            spreadsheet.check_keys(sheet)  # or the rest of its download would be read without it
    for holds, read in FORMATS.values():
        if found := [sheet for sheet in sheets if holds(sheet)]:
            return _with_companions(read(found, reading), sheets, reading)
    nearly = [sheet for sheet in sheets if sheet.has_any(SCORES) or len({each.path for each in sheets}) == 1]
    if nearly:
        spreadsheet.check_columns(max(nearly, key=lambda sheet: len(sheet.claims)))
    problems = [
        reason.removeprefix(UNREADABLE) for reason in reading.left_out.values() if reason.startswith(UNREADABLE)
    ]
    raise InputError(
        f"{source} has no table of MDS-UPDRS scores. Give a folder with visits.csv, train_clinical_data.csv "
        "or a download of PPMI, AMP PD or SDTM, or give the file itself."
        + "".join(f" {problem}" for problem in problems[:1])
    )
