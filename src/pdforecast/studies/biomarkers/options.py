"""What a biomarker study can be asked."""

from dataclasses import dataclass
from typing import Annotated

from pdforecast.errors import InputError
from pdforecast.options import Help
from pdforecast.studies.options import EntryOptions

CONVINCING_P = 0.01
FEWEST_PERMUTATIONS, MOST_PERMUTATIONS = round(1 / CONVINCING_P) - 1, 100_000


@dataclass(frozen=True, kw_only=True)
class BiomarkerOptions(EntryOptions):
    fdr: Annotated[float, Help("The false-discovery rate.")] = 0.05
    permutations: Annotated[int, Help("How often to shuffle assays between patients.")] = 199

    def __post_init__(self) -> None:
        if not 0 < self.fdr < 1:
            raise InputError(f"fdr is {self.fdr:g}. Give a share between 0 and 1, such as 0.05 for 5%.")
        if not FEWEST_PERMUTATIONS <= self.permutations <= MOST_PERMUTATIONS:
            raise InputError(
                f"permutations is {self.permutations}. Give {FEWEST_PERMUTATIONS} to {MOST_PERMUTATIONS:,}: "
                f"with fewer, p cannot reach {CONVINCING_P}."
            )
