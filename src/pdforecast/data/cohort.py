"""A validated, read-only cohort."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Ints
from pdforecast.data.assays import Assays
from pdforecast.data.visits import Visits
from pdforecast.prose import counted
from pdforecast.scale import PARTS, Medication

SOURCE = "source"
"""The patient column that names a study or file. It labels subgroups and is never a model input."""
KNOWN_COVARIATES = ("age", "sex", "education", "disease_duration", "diagnosis")
COVARIATE_PREFIX = "covariate_"
"""Makes any other column a model input."""
SIMULATED = "simulated"
STATE_NAMES = np.array(["" if state == Medication.UNKNOWN else state.name.lower() for state in Medication])


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Patients, their visits and their assays. Missing stays missing, and every patient has a visit."""

    patients: pd.DataFrame  # indexed by sorted text id; float or text columns known at baseline
    visits: Visits
    assays: Assays = field(default_factory=Assays.none)
    files: tuple[Path, ...] = ()  # what was read, so that nothing overwrites it
    account: pd.DataFrame = field(default_factory=pd.DataFrame)  # what became of all that was read
    batches: pd.DataFrame = field(default_factory=pd.DataFrame)  # by id, any site, plate and batch, as text
    find_covariate: Callable[[str], pd.Series | None] | None = None  # reads a column that was not taken

    def __getstate__(self) -> dict[str, Any]:
        """Columns that nobody asked for, such as telephone numbers, never travel to a cluster or a pickle."""
        return self.__dict__ | {"find_covariate": None}

    def __repr__(self) -> str:
        counts = f"{counted(len(self.patients), 'patient')}, {counted(len(self.visits), 'visit')}"
        if len(self.assays):
            counts += f", {counted(len(self.assays), 'sample')} of {counted(len(self.assays.analytes), 'analyte')}"
        return f"{'Simulated cohort' if self.simulated else 'Cohort'} of {counts}"

    @property
    def simulated(self) -> bool:
        return SOURCE in self.patients and bool((self.patients[SOURCE] == SIMULATED).any())

    @property
    def covariates(self) -> pd.DataFrame:
        return self.patients.drop(columns=SOURCE, errors="ignore")

    def with_covariates(self, names: Sequence[str]) -> Self:
        """The cohort with those covariates too, under those names, where its data has them."""
        patients = self.patients
        for name in (name for name in names if name not in self.covariates):
            if (bare := name.removeprefix(COVARIATE_PREFIX)) in self.covariates and bare not in names:
                patients = patients.rename(columns={bare: name})
            elif self.find_covariate and (values := self.find_covariate(name)) is not None:
                patients = patients.assign(**{name: values})
        return replace(self, patients=patients)

    def select(self, chosen: Bools) -> Self:
        """The cohort of the chosen patients alone."""
        renumbered: Ints = np.cumsum(chosen) - 1
        visits = self.visits.take(chosen[self.visits.patient])
        assays = self.assays.take(chosen[self.assays.patient])
        return replace(
            self,
            patients=self.patients[chosen],
            visits=replace(visits, patient=renumbered[visits.patient]),
            assays=replace(assays, patient=renumbered[assays.patient]),
        )

    def without_assays(self) -> Self:
        return replace(self, assays=Assays.none())

    def visit_table(self) -> pd.DataFrame:
        """A row per visit in the plain format, covariates included."""
        visits = self.visits
        table = pd.DataFrame(visits.scores, columns=PARTS)
        table.insert(0, "patient_id", self.patients.index[visits.patient])
        table.insert(1, "visit_month", visits.month)
        table["state"] = STATE_NAMES[visits.state]
        if np.isfinite(visits.on_score).any():
            table["updrs_3_on"] = visits.on_score
        others = self.covariates.columns.difference(KNOWN_COVARIATES)
        marked = {name: COVARIATE_PREFIX + name.removeprefix(COVARIATE_PREFIX) for name in others}
        return table.join(self.patients.rename(columns=marked).join(self.batches), on="patient_id")

    def assay_table(self) -> pd.DataFrame:
        """A row per measured value in the plain format."""
        assays = self.assays
        sample, analyte = np.nonzero(~np.isnan(assays.values))
        table = {
            "patient_id": pd.Categorical.from_codes(assays.patient[sample], self.patients.index),
            "visit_month": assays.month[sample],
            "analyte": pd.Categorical.from_codes(analyte, assays.analytes.index),
            "value": assays.values[sample, analyte],
        }
        table |= {name: pd.Categorical(column)[analyte] for name, column in assays.analytes.items()}
        return pd.DataFrame(table | (assays.batches.columns(sample, analyte) if assays.batches else {}))

    def checksum(self) -> str:
        """SHA-256 of the content, whatever files it came in."""
        digest = hashlib.sha256(pd.util.hash_pandas_object(self.visit_table(), index=False).to_numpy().tobytes())
        digest.update("\n".join(self.assays.analytes.index).encode())
        for array in (self.assays.patient.astype(np.int64), self.assays.month, self.assays.values):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
