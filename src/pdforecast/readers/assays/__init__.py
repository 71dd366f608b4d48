"""The assay formats. Each recognises a sheet by its header, and reads it as samples by analytes."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pdforecast.data.assays import Assays
from pdforecast.errors import InputError
from pdforecast.readers.assays import diann, long, maxquant, olink, wide
from pdforecast.readers.assays.matrix import join_assays
from pdforecast.readers.assays.samples import Samples
from pdforecast.readers.columns import PATIENT, SCORES
from pdforecast.readers.formats.plain import ASSAYS, VISITS
from pdforecast.readers.names import key
from pdforecast.readers.reading import Reading
from pdforecast.readers.releases import newest
from pdforecast.readers.tables.sheet import Sheet


class Format(NamedTuple):
    holds: Callable[[Sheet], bool]
    read: Callable[[Sheet, Samples, Reading], Assays]


PLATFORMS = {
    "Olink": Format(olink.holds, olink.read),
    "DIA-NN": Format(diann.holds, diann.read),
    "MaxQuant": Format(maxquant.holds, maxquant.read),
}
FORMATS = PLATFORMS | {"long": Format(long.holds, long.read), "wide": Format(wide.holds, wide.read)}

_TELLING_NAME = re.compile(r"assay|protein|peptide|proteom|analyte|npx")


def find_assays(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    """The assays among some sheets: those of a platform, and the likeliest of the others."""
    sheets = _candidates(sheets, reading)
    others = [sheet for sheet in sheets if not any(holds(sheet) for holds, _ in PLATFORMS.values())]
    platforms = [sheet for sheet in sheets if sheet not in others]
    of_ppmi = [sheet for sheet in platforms if sheet.stem.startswith("ppmi")]  # others may be dated batches
    return (
        [sheet for sheet in platforms if sheet not in of_ppmi]
        + newest(of_ppmi)
        + (
            [sheet for sheet in others if sheet.is_named("train_proteins", "train_peptides")]
            or [sheet for sheet in others if sheet.is_named(ASSAYS)]
            or [sheet for sheet in others if _is_likely(sheet)]
        )
    )


def _candidates(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    """Where the visits came from other files than `visits.csv`, an earlier run wrote it and `assays.csv`."""
    loaded, files = [table.sheet for table in reading.tables], reading.files()
    converted = bool(loaded) and any(sheet.is_named(VISITS) and sheet.path not in files for sheet in sheets)
    unread = [sheet for sheet in sheets if sheet not in loaded and not sheet.has_any(SCORES)]
    return [sheet for sheet in unread if not (converted and sheet.is_named(ASSAYS))]


def _is_likely(sheet: Sheet) -> bool:
    """Any table could be a wide one, so its name must say so. `group_key` marks Kaggle's test files."""
    named = _TELLING_NAME.search(key(sheet.tab) or sheet.stem) and wide.holds(sheet)
    return (
        PATIENT in sheet and "groupkey" not in sheet and (long.holds(sheet) or bool(named)) and Samples.can_place(sheet)
    )


def read_assays(sheets: list[Sheet], samples: Samples, reading: Reading) -> Assays:
    return join_assays({sheet: _read_sheet(sheet, samples, reading) for sheet in sheets}, samples.calendar.ids)


def _read_sheet(sheet: Sheet, samples: Samples, reading: Reading) -> Assays:
    for holds, read in FORMATS.values():
        if holds(sheet):
            return read(sheet, samples, reading)
    sheet.require([PATIENT, "sample"], "the patient or the sample")
    sheet.require(long.NAMES, "the analyte")
    sheet.require(["value"], "the measured value")
    raise InputError(f"{sheet.name} is not a table of assays. Give it patient_id, visit_month, analyte and value.")
