"""How a finished trial is to be analysed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pdforecast.options import Help
from pdforecast.studies.trial.options import STATES, EndpointOptions


@dataclass(frozen=True, kw_only=True)
class EffectOptions(EndpointOptions):
    state: Annotated[
        str | None,
        Help("The medication state of the examinations that count.", "|".join(STATES), "that of most baselines"),
    ] = None
    model: Annotated[
        str | None, Help("A saved model, or starter, whose forecasts the analyses also adjust for.", "MODEL")
    ] = None
    adjust: Annotated[
        str | Sequence[str], Help("More baseline columns to adjust for, such as the strata.", "NAME,...")
    ] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.adjust.split(",") if isinstance(self.adjust, str) else self.adjust
        object.__setattr__(self, "adjust", tuple(dict.fromkeys(name.strip() for name in names if name.strip())))
