"""How a finished trial is to be analysed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pdforecast.errors import InputError
from pdforecast.options import Help
from pdforecast.studies.trial.options import ANY, STATES, EndpointOptions


@dataclass(frozen=True, kw_only=True)
class EffectOptions(EndpointOptions):
    state: Annotated[
        str | None, Help("The medication state of the examinations that count.", "|".join(STATES), ANY)
    ] = None
    model: Annotated[
        str | None, Help("A saved model, or starter, whose forecasts the analyses also adjust for.", "MODEL")
    ] = None
    adjust: Annotated[
        str | Sequence[str], Help("More baseline columns to adjust for, such as the strata.", "NAME,...")
    ] = ()
    baseline: Annotated[float, Help("The month of randomisation.", "MONTH")] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not math.isfinite(self.baseline):
            raise InputError(f"baseline is {self.baseline}. Give the month of randomisation, such as 0.")
        names = self.adjust.split(",") if isinstance(self.adjust, str) else self.adjust
        object.__setattr__(self, "adjust", tuple(dict.fromkeys(name.strip() for name in names if name.strip())))
