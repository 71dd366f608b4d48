"""What a simulation can be asked."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from pdforecast.options import SEED, Help, Seed


@dataclass(frozen=True)
class SimulationOptions:
    patients: Annotated[int, Help("How many patients to simulate.")] = 300
    seed: Seed = SEED
    _: KW_ONLY
    analytes: Annotated[int, Help("How many peptides each sample measures.")] = 60
    biomarker: Annotated[float, Help("Plant one: part III points a year for each SD of the first peptide.")] = 0.0
