"""Where and with which others a sample was taken or measured. Samples that share these are alike by artefact."""

from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from pdforecast.arrays import Ints

SITE, PLATE, BATCH = BATCH_COLUMNS = ("site", "plate", "batch")


@dataclass(frozen=True, eq=False)
class Batches:
    """A label for each value, since one sample lies on another plate for each panel."""

    labels: pd.DataFrame  # each distinct combination of BATCH_COLUMNS, with "" where one is not known
    code: Ints  # (samples, analytes) a row of `labels`, or -1 where there is no value

    def __getitem__(self, cells: Any) -> Self:
        return replace(self, code=self.code[cells])

    def columns(self, sample: Ints, analyte: Ints) -> dict[str, pd.Categorical]:
        """The labels of those values, without a kind that none has."""
        code = self.code[sample, analyte]
        known = {name: labels.where(labels != "") for name, labels in self.labels.items() if (labels != "").any()}
        return {name: pd.Categorical(labels)[code] for name, labels in known.items()}
