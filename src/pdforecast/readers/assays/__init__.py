"""The assay formats. Each recognises a sheet by its header, and reads it as samples by analytes."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pdforecast.data.assays import Assays
from pdforecast.errors import InputError
from pdforecast.readers.assays import biospecimen, diann, fragpipe, long, maxquant, olink, somascan, wide
from pdforecast.readers.assays.samples import Samples, is_sample_sheet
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
    "SomaScan": Format(somascan.holds, somascan.read),
    "Olink": Format(olink.holds, olink.read),
    "PPMI project": Format(biospecimen.holds, biospecimen.read),
    "AMP PD mass spectrometry": Format(long.is_of_amp_pd, long.read),
    "FragPipe": Format(fragpipe.holds, fragpipe.read),
    "DIA-NN": Format(diann.holds, diann.read),
    "MaxQuant": Format(maxquant.holds, maxquant.read),
}
FORMATS = PLATFORMS | {"long": Format(long.holds, long.read), "wide": Format(wide.holds, wide.read)}

KAGGLE = ("train_proteins", "train_peptides")
TELLING_NAME = re.compile(r"assay|protein|peptide|proteom|analyte|npx|olink|adat$")


def find_assays(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    """The assays among some sheets: those of a platform, and the likeliest of the others."""
    sheets = _candidates(sheets, reading)
    others = [sheet for sheet in sheets if not any(holds(sheet) for holds, _ in PLATFORMS.values())]
    platforms = [sheet for sheet in sheets if sheet not in others]
    of_ppmi = [sheet for sheet in platforms if sheet.stem.startswith("ppmi") or biospecimen.holds(sheet)]
    listed = not platforms and any(map(is_sample_sheet, reading.sheets))  # a platform writes many lists of proteins
    return _without_twins(
        [sheet for sheet in platforms if sheet not in of_ppmi]  # whose dates may tell batches apart
        + newest(of_ppmi)
        + (
            [sheet for sheet in others if sheet.is_named(*KAGGLE)]
            or [sheet for sheet in others if sheet.is_named(ASSAYS)]
            or [sheet for sheet in others if _is_likely(sheet, listed)]
        ),
        reading,
    )


def _candidates(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    """Where the visits came from other files than `visits.csv`, an earlier run wrote it and `assays.csv`."""
    paths, unused = {table.sheet.path for table in reading.tables}, reading.unused()
    converted = bool(paths) and any(sheet.is_named(VISITS) and sheet.path not in paths for sheet in sheets)
    unread = [sheet for sheet in sheets if sheet in unused and not sheet.has_any(SCORES)]
    return [sheet for sheet in unread if not (converted and sheet.is_named(ASSAYS))]


def _is_likely(sheet: Sheet, listed: bool) -> bool:
    """Any table could be a wide one, so its name must say so. `group_key` marks Kaggle's test files."""
    name = key(sheet.tab) if sheet.name.endswith("]") else sheet.stem  # a workbook's only tab goes by the file
    named = TELLING_NAME.search(name) and not sheet.stem.endswith(("samples", "samplesheet"))
    placed = Samples.can_place(sheet) or (listed and PATIENT not in sheet)
    return placed and "groupkey" not in sheet and (long.holds(sheet) or (bool(named) and wide.holds(sheet)))


def _without_twins(sheets: list[Sheet], reading: Reading) -> list[Sheet]:
    """A study may give one project both long and as a matrix, or both with and without batch correction."""

    def project(sheet: Sheet) -> str:
        return re.sub(r"matrix|batchcorrected|\dof\d|\d\d[a-z]{3}20\d\d$", "", sheet.stem)

    def rank(sheet: Sheet) -> tuple[bool, bool]:
        return "batchcorrected" not in sheet.stem, "matrix" in sheet.stem

    best = {project(sheet): sheet for sheet in sorted(sheets, key=rank, reverse=True)}
    for sheet in sheets:
        if rank(sheet) > rank(best[project(sheet)]):
            reading.leave_out(sheet, f"the same values are in {best[project(sheet)].name}")
    return [sheet for sheet in sheets if rank(sheet) == rank(best[project(sheet)])]


def read_sheet(sheet: Sheet, samples: Samples, reading: Reading) -> Assays:
    for holds, read in FORMATS.values():
        if holds(sheet):
            return read(sheet, samples, reading)
    sheet.require([PATIENT, "sample"], "the patient or the sample")
    sheet.require(long.NAMES, "the analyte")
    sheet.require(["value"], "the measured value")
    raise InputError(f"{sheet.name} is not a table of assays. Give it patient_id, visit_month, analyte and value.")
