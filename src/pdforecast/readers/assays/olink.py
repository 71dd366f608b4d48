"""Olink NPX, long or wide. It is already log2, so zero and negative values are valid."""

import re
from dataclasses import replace

import pandas as pd

from pdforecast.data.assays import LOG2, Assays
from pdforecast.readers.assays.matrix import Measurements, assemble_grid, assemble_rows, describe_analytes, read_values
from pdforecast.readers.assays.samples import SAMPLE, SAMPLE_COLUMNS, TISSUE, Samples, tissue_named
from pdforecast.readers.columns import PATIENT
from pdforecast.readers.names import key, snake
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_ANALYTE_COLUMNS = ("olinkid", "protein", "assay", "panel", "assaytype")
_QUALITY_COLUMNS = ("qcwarning", "sampleqc", "assayqc", "assaywarning", "cumulativeqc")
_CONTROL_SAMPLE = "controlsample|samplecontrol|^(neg(ative)?|plate)(ctrl|control)|^ipc"
_CONTROL_ASSAY = "^(inc(ubation)?|ext(ension)?|amp(lification)?|det(ection)?)(ctrl|control)"
_PROJECT = re.compile(r"(?:project_|ppea_)(d?\d+)")


def holds(sheet: Sheet) -> bool:
    marked = sheet.has_any(["olinkid", "panel", *_QUALITY_COLUMNS]) or "olink" in sheet.stem
    is_long = key(sheet.heading("value")) == "npx" and sheet.has_any(_ANALYTE_COLUMNS[:3]) and marked
    return (is_long and sheet.has_any([PATIENT, SAMPLE])) or bool(_assay_columns(sheet))


def read(sheet: Sheet, samples: Samples, reading: Reading) -> Assays:
    if _assay_columns(sheet):
        return _read_wide(sheet, samples, reading)
    labels = [*SAMPLE_COLUMNS, "sampletype", *_ANALYTE_COLUMNS, *_QUALITY_COLUMNS]
    table = reading.load(sheet, labels, varied=["value"])
    sample_rows, sample = table.grouped_by([*SAMPLE_COLUMNS, "sampletype"])
    placed = _place(sample_rows, samples)
    analyte_rows, analyte = table.grouped_by(_ANALYTE_COLUMNS)
    analyte_rows.drop(
        analyte_rows.matches("assaytype", "ctrl|control") | analyte_rows.matches("assay", _CONTROL_ASSAY),
        "control assay",
    )
    labels_of = {column: analyte_rows.text(column) for column in _ANALYTE_COLUMNS}
    analytes = _describe(pd.DataFrame(labels_of), sheet)
    analyte_rows.drop(analytes["analyte"].isna().to_numpy(), "no analyte")
    _apply_quality(table)
    found = Measurements(placed, analytes, sample, analyte, read_values(table, "value"), table.place)
    return assemble_rows(table, found, average=True)


def _assay_columns(sheet: Sheet) -> list[str]:
    return [column for column in sheet.columns if re.fullmatch(r"oid\d{5}", column)]


def _read_wide(sheet: Sheet, samples: Samples, reading: Reading) -> Assays:
    """Olink's workbook has rows for the panel, assay and protein over that of the ids, and samples below."""
    if not sheet.has_any([PATIENT, SAMPLE]):
        sheet = replace(sheet, mapped={**sheet.mapped, SAMPLE: sheet.header[0]})
    above = {key(row[0]): dict(enumerate(row)) for row in sheet.above if row}
    labels = pd.DataFrame(
        [
            {"olinkid": column.upper(), "panel": None}
            | {
                name: above.get(label, {}).get(sheet.columns[column]) or None
                for name, label in (("assay", "assay"), ("protein", "uniprotid"))
            }
            for column in _assay_columns(sheet)
        ],
        _assay_columns(sheet),
    )
    labels = labels[[not re.search(_CONTROL_ASSAY, key(str(assay))) for assay in labels["assay"]]]
    table = reading.load(sheet, [*SAMPLE_COLUMNS, "sampletype"], varied=list(labels.index))
    table.drop(table.matches(SAMPLE, "^(lod|missingdatafreq|normalization|assaywarning)"), "not a sample")
    placed = _place(table, samples)
    values = [read_values(table, column) for column in labels.index]
    return assemble_grid(table, placed, _describe(labels, sheet), values, average=True, samples_down=True)


def _place(rows: Table, samples: Samples) -> pd.DataFrame:
    control = rows.matches("sampletype", "control|ctrl|calibrator")
    rows.drop(
        control | rows.matches(SAMPLE, _CONTROL_SAMPLE) | rows.matches(PATIENT, _CONTROL_SAMPLE), "control sample"
    )
    if PATIENT in rows:
        rows.drop(rows.text(PATIENT).isna(), "no patient")
    placed = samples.of_rows(rows)
    return placed.assign(tissue=placed[TISSUE].replace("", tissue_named(rows.sheet.name) or ""))


def _describe(labels: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """A protein may be on several panels, and NPX compares only within a project: the name says both."""
    labels = labels.astype(str)
    label, version = labels["assay"].fillna(labels["protein"]), labels["olinkid"].fillna(labels["panel"])
    names = (label + "_" + version).fillna(label).fillna(labels["olinkid"])
    if project := _PROJECT.search(snake(sheet.name)):
        names += f"_{project[1].upper()}"
    return describe_analytes(names, labels["protein"].fillna(label).fillna(names), LOG2)


def _apply_quality(table: Table) -> None:
    for column in (column for column in _QUALITY_COLUMNS if column in table):
        table.drop(table.matches(column, "^(fail|exclude)"), "failed Olink's quality control")
        table.note(table.matches(column, "warn"), "has a warning from Olink's quality control")
