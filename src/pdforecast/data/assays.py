"""Protein and peptide measurements, a row per sample."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.batches import Batches

LINEAR, LOG2 = "linear", "log2"
PROTEIN, PEPTIDE = "protein", "peptide"
ANALYTE_COLUMNS = ("kind", "protein", "scale")
GENE, PROTEIN_NAME = NAME_COLUMNS = ("gene", "protein_name")


@dataclass(frozen=True, eq=False)
class Assays:
    """Samples sorted by patient and month. NaN is an analyte absent from a sample that was taken."""

    patient: Ints  # (samples,) row of the cohort's patients
    month: Floats  # (samples,)
    values: Floats  # (samples, analytes) float32, each on its analyte's scale; linear values are positive
    analytes: pd.DataFrame  # indexed by sorted name, with ANALYTE_COLUMNS and any NAME_COLUMNS that the files gave
    batches: Batches | None = None

    def __post_init__(self) -> None:
        for array in (self.patient, self.month, self.values):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.month)

    @classmethod
    @cache
    def none(cls) -> Self:
        analytes = pd.DataFrame(columns=ANALYTE_COLUMNS, index=pd.Index([], dtype=str, name="analyte"), dtype=str)
        return cls(np.empty(0, np.int64), np.empty(0), np.empty((0, 0), np.float32), analytes)

    def take(self, rows: Ints | Bools) -> Self:
        batches = self.batches and self.batches[rows]
        return replace(
            self, patient=self.patient[rows], month=self.month[rows], values=self.values[rows], batches=batches
        )

    def log2(self, columns: Ints | slice = slice(None)) -> Floats:
        """The values of those analytes, all as log2."""
        values = np.array(self.values[:, columns], order="C")
        return np.log2(values, out=values, where=self._linear[columns])

    @cached_property
    def _linear(self) -> Bools:
        return (self.analytes["scale"] == LINEAR).to_numpy()
