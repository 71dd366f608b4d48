"""Reading cohorts from the Kaggle AMP PD files and the plain format."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from pdforecast.data.assays import ANALYTE_COLUMNS, LINEAR, PEPTIDE, PROTEIN, Assays
from pdforecast.data.cohort import SOURCE, Cohort
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.output import unguard_text
from pdforecast.scale import PARTS, Medication

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame
CohortSource: TypeAlias = Cohort | TableSource

_CLINICAL = {
    "train_clinical_data.csv": "main",
    "supplemental_clinical_data.csv": "supplemental",
    "visits.csv": "",
}
_ASSAYS = ("train_proteins.csv", "train_peptides.csv", "assays.csv")
_NAMES = {"upd23b_clinical_state_on_medication": "state", "NPX": "value", "PeptideAbundance": "value"}
_KEYS = ["patient_id", "visit_month"]


def as_cohort(data: CohortSource) -> Cohort:
    return data if isinstance(data, Cohort) else read_cohort(data)


def read_cohort(data: TableSource, assays: TableSource | None = None) -> Cohort:
    """Read a folder, a file or a DataFrame."""
    clinical, measured = _find(data, _CLINICAL), _find(data if assays is None else assays, _ASSAYS)
    if not clinical:
        raise InputError(f"{data} has no clinical file. Give a folder with one of {', '.join(_CLINICAL)}.")
    if assays is None and (isinstance(data, pd.DataFrame) or not Path(data).is_dir()):
        measured = []
    rows = pd.concat(map(_load, clinical)).sort_values(_KEYS)
    patients = rows.drop_duplicates("patient_id").set_index("patient_id")
    patients = patients.drop(
        columns=["visit_id", "visit_month", "state", "updrs_3_on", *PARTS], errors="ignore"
    )
    files = tuple(source for source in clinical + measured if isinstance(source, Path))
    return Cohort(patients, _visits(rows, patients.index), _assays(measured, patients.index), files)


def _find(source: TableSource, names: dict[str, str] | tuple[str, ...]) -> list[Path | pd.DataFrame]:
    if isinstance(source, pd.DataFrame):
        return [source]
    paths = [Path(source, name) for name in names] if Path(source).is_dir() else [Path(source)]
    return [path for path in paths if path.exists()]


def _load(source: Path | pd.DataFrame) -> pd.DataFrame:
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, dtype={"patient_id": str})
    if isinstance(source, Path) and _CLINICAL.get(source.name):
        table[SOURCE] = _CLINICAL[source.name]
    if "UniProt" in table:
        table["kind"] = PEPTIDE if "Peptide" in table else PROTEIN
        table = table.assign(
            analyte=table.get("Peptide", table["UniProt"]), protein=table["UniProt"], scale=LINEAR
        )
    codes, ids = pd.factorize(table["patient_id"].astype(str))
    return table.rename(columns=_NAMES).assign(patient_id=ids.map(unguard_text)[codes])


def _visits(rows: pd.DataFrame, ids: pd.Index) -> Visits:
    rows = rows.reindex(columns=[*_KEYS, *PARTS, "state", "updrs_3_on"])
    states = rows["state"].astype(str).str.upper().map({state.name: state.value for state in Medication})
    return Visits(
        ids.get_indexer(rows["patient_id"]),
        rows["visit_month"].to_numpy(float),
        np.ascontiguousarray(rows[list(PARTS)].to_numpy(float)),
        states.fillna(0).to_numpy(np.int8),
        rows["updrs_3_on"].to_numpy(float),
    )


def _assays(sources: list[Path | pd.DataFrame], ids: pd.Index) -> Assays:
    tables = [table for table in map(_load, sources) if len(table)]
    if not tables:
        return Assays.none()
    rows = pd.concat(tables)
    rows = rows.assign(patient=ids.get_indexer(rows["patient_id"])).query("patient >= 0")
    wide = rows.pivot(index=["patient", "visit_month"], columns="analyte", values="value")
    return Assays(
        wide.index.get_level_values(0).to_numpy(),
        wide.index.get_level_values(1).to_numpy(float),
        np.ascontiguousarray(wide.to_numpy(np.float32)),
        rows.groupby("analyte")[list(ANALYTE_COLUMNS)].first(),
    )
