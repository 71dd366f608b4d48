"""What an explanation can be asked."""

from dataclasses import dataclass
from typing import Annotated

from pdforecast.options import SEED, Help, Seed


@dataclass(frozen=True)
class ExplanationOptions:
    patient: Annotated[str | None, Help("Also show what moved this patient's forecast.", "ID")] = None
    horizon: Annotated[float, Help("Months after the last visit.")] = 12
    seed: Seed = SEED
