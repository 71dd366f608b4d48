"""A row for each sample and analyte: the plain `assays.csv`, Kaggle's tables, and their like."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.assays import LINEAR, LOG2, PEPTIDE, PROTEIN, Assays
from pdforecast.readers.assays.matrix import Measurements, apparent_scale, assemble_rows, read_values, without_zeros
from pdforecast.readers.assays.samples import SAMPLE, SAMPLE_COLUMNS, Samples
from pdforecast.readers.columns import PATIENT
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

NAMES = ("analyte", PEPTIDE, PROTEIN, "assay")
_ANALYTE_COLUMNS = (*NAMES, "kind", "scale")


def holds(sheet: Sheet) -> bool:
    return "value" in sheet and sheet.has_any(NAMES) and sheet.has_any([PATIENT, SAMPLE])


def read(sheet: Sheet, samples: Samples, reading: Reading) -> Assays:
    table = reading.load(sheet, [*SAMPLE_COLUMNS, *_ANALYTE_COLUMNS], varied=["value"])
    values = read_values(table, "value")
    analyte_rows, analyte = table.grouped_by(_ANALYTE_COLUMNS)
    analytes = _describe(analyte_rows, _default_scale(table, values))
    table.refuse(
        analytes["analyte"].isna().to_numpy()[analyte] & ~np.isnan(values),
        _name_column(table),
        "but the row has a value. Fill it in.",
    )
    values = without_zeros(table, "value", values, (analytes["scale"] == LINEAR).to_numpy()[analyte])
    table.drop(np.isnan(values), "no value, or not detected")
    sample_rows, sample = table.grouped_by(SAMPLE_COLUMNS)
    found = Measurements(samples.of_rows(sample_rows), analytes, sample, analyte, values, table.place)
    return assemble_rows(table, found, average=False)


def _name_column(table: Table) -> str:
    return next(column for column in NAMES if column in table)


def _default_scale(table: Table, values: Floats) -> str:
    """For the rows that state none."""
    stated = "scale" in table and not (table.text("scale").isna() & table.kept).any()
    return LINEAR if stated else apparent_scale(table, values)


def _describe(rows: Table, scale: str) -> pd.DataFrame:
    names = pd.Series(rows.text(_name_column(rows))).astype(str)
    kinds, scales = (pd.Series(rows.keys(column)).astype(str) for column in ("kind", "scale"))
    rows.refuse(
        (scales.notna() & ~scales.isin([LINEAR, LOG2])).to_numpy(),
        "scale",
        "but a scale is linear or log2. Correct it.",
    )
    kind = PEPTIDE if _name_column(rows) == PEPTIDE else PROTEIN
    return pd.DataFrame(
        {
            "analyte": names,
            "kind": kinds.where(kinds.isin([PROTEIN, PEPTIDE]), kind),
            "protein": pd.Series(rows.text(PROTEIN)).astype(str).fillna(names),
            "scale": scales.fillna(scale),
        }
    )
