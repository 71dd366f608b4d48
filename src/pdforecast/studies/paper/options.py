"""What the paper's study can be asked."""

from dataclasses import dataclass
from typing import Annotated

from pdforecast.errors import InputError
from pdforecast.forecasting.options import HORIZONS, Horizons
from pdforecast.options import Help
from pdforecast.studies.options import FoldOptions

MOST_EPOCHS = 500


@dataclass(frozen=True, kw_only=True)
class PaperOptions(FoldOptions):
    horizons: Horizons = HORIZONS
    max_epochs: Annotated[int, Help("Fewer than the paper's give a quick look.")] = MOST_EPOCHS

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.max_epochs <= MOST_EPOCHS:
            raise InputError(f"max_epochs is {self.max_epochs}. Give 1 to the paper's {MOST_EPOCHS}.")
