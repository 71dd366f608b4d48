"""A row for each sample and a column for each analyte, or the other way round with a sample sheet."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pdforecast.data.assays import LINEAR, PEPTIDE, PROTEIN, Assays
from pdforecast.readers.assays.long import NAMES
from pdforecast.readers.assays.matrix import (
    apparent_scale,
    assemble_grid,
    describe_analytes,
    read_values,
    without_zeros,
)
from pdforecast.readers.assays.samples import SAMPLE, SAMPLE_COLUMNS, Samples
from pdforecast.readers.columns import PATIENT, is_row_number, role_of
from pdforecast.readers.names import snake, some
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table, number_with_unit

_BOOKKEEPING = r"id|visit|plate|batch|well|site|qc|date|order|notes?|comments?"
_OUTCOMES = r"(mds)?updrs\w*|outcomes?|endpoint|progress\w*|slope|latest|(pheno)?converted|died|censor\w*|follow_?up"
_NOT_ANALYTE = re.compile(rf"(^|_)({_BOOKKEEPING}|{_OUTCOMES})(_|$)|(^|_)(group|target)$")
"""Narrower than the words that bar a covariate, since proteins have names such as MAX and death receptor 5."""


def holds(sheet: Sheet) -> bool:
    if sheet.has_any([PATIENT, SAMPLE]):
        return not sheet.has_any(["value", *NAMES]) and bool(_analyte_columns(sheet))
    return "value" not in sheet and sheet.has_any(NAMES)


def read(sheet: Sheet, samples: Samples, reading: Reading) -> Assays:
    if not sheet.has_any([PATIENT, SAMPLE]):
        name = next(column for column in NAMES if column in sheet)
        runs = {column: sheet.heading(column) for column in _analyte_columns(sheet)}
        table = reading.load(sheet, NAMES, varied=list(runs))
        analytes = describe_rows(
            table, name, PROTEIN if PROTEIN in sheet else name, PEPTIDE if name == PEPTIDE else PROTEIN
        )
        return read_runs(table, analytes, runs, samples, scale=None)
    candidates = _analyte_columns(sheet)
    table = reading.load(sheet, SAMPLE_COLUMNS, varied=candidates)
    columns = [column for column in candidates if _is_measured(table, column)]
    used = {*columns, *SAMPLE_COLUMNS}
    if others := [sheet.heading(column) for column in sheet.columns if column not in used]:
        table.remarks.append(f"columns that are not analytes: {some(others)}")
    names = [sheet.heading(column) for column in columns]
    return _read_grid(
        table, samples.of_rows(table), describe_analytes(names, names, ""), columns, None, samples_down=True
    )


def describe_rows(table: Table, name: str, protein: str, kind: str = PROTEIN) -> pd.DataFrame:
    """The analyte in each row. A group of proteins goes by its first member."""
    table.drop(np.asarray(table.text(name).isna()), "no analyte")
    names, proteins = (pd.Series(table.text(column)).astype(str) for column in (name, protein))
    return describe_analytes(names, proteins.fillna(names).str.replace(";.*", "", regex=True), "", kind)


def read_runs(
    table: Table, analytes: pd.DataFrame, runs: Mapping[str, str], samples: Samples, scale: str | None
) -> Assays:
    """Read a table with a row for each analyte. `runs` names the sample in each column of values."""
    placed = samples.named(list(runs.values()), table.sheet)
    known = placed["patient"].to_numpy() >= 0
    if unknown := [name for name, is_known in zip(runs.values(), known, strict=True) if not is_known]:
        table.remarks.append(f"columns not in the sample sheet, or whose patient has no visit: {some(unknown)}")
    columns = [column for column, is_known in zip(runs, known, strict=True) if is_known]
    return _read_grid(table, placed[known], analytes, columns, scale, samples_down=False)


def _read_grid(
    table: Table,
    samples: pd.DataFrame,
    analytes: pd.DataFrame,
    columns: list[str],
    scale: str | None,
    samples_down: bool,
) -> Assays:
    values = [read_values(table, column) for column in columns]
    scale = scale or apparent_scale(table, np.array(values))
    values = [without_zeros(table, *each, scale == LINEAR) for each in zip(columns, values, strict=True)]
    return assemble_grid(table, samples, analytes.assign(scale=scale), values, not samples_down, samples_down)


def _analyte_columns(sheet: Sheet) -> list[str]:
    headings = {column: sheet.heading(column) for column in sheet.columns if column not in sheet.claims}
    return [
        column
        for column, heading in headings.items()
        if not (role_of(heading) or is_row_number(heading) or _NOT_ANALYTE.search(snake(heading)))
    ]


def _is_measured(table: Table, column: str) -> bool:
    """A column of labels is passed over, but a slip among numbers is not."""
    values, unread = table.try_numbers(column, number_with_unit)
    return bool(unread.sum() <= np.isfinite(values).sum())
