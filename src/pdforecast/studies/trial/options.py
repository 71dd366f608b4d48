"""What a trial must detect."""

from dataclasses import dataclass
from typing import Annotated

from pdforecast.errors import InputError
from pdforecast.forecasting.options import LONGEST_HORIZON
from pdforecast.options import Help
from pdforecast.studies.options import EntryOptions

NOT_ON, ANY = "not-on", "any"
STATES = {
    "off": "examined OFF or untreated",
    "on": "examined ON",
    NOT_ON: "examined OFF, untreated or with no state recorded",
    ANY: "examined in any state",
}
_SHARES = {
    "slowing": (0.01, 1),
    "power": (0.5, 0.9999),
    "alpha": (1e-6, 0.25),
    "dropout": (0, 0.9),
    "enrich": (0.01, 1),
}


@dataclass(frozen=True, kw_only=True)
class TrialOptions(EntryOptions):
    endpoint: Annotated[
        str | None, Help("An outcome, such as moca or updrs_2+updrs_3.", "NAME", "updrs_3, or the first --outcome")
    ] = None
    state: Annotated[
        str | None,
        Help(
            "The medication state of the examination. not-on is OFF, untreated or not recorded.",
            "|".join(STATES),
            "not-on, or any if that leaves too few",
        ),
    ] = None
    months: Annotated[float, Help("The trial's duration.")] = 24
    slowing: Annotated[float, Help("The share of progression that treatment prevents.")] = 0.3
    power: Annotated[float, Help("The chance of detecting that slowing.")] = 0.8
    alpha: Annotated[float, Help("The two-sided significance level.")] = 0.05
    dropout: Annotated[float, Help("The share of patients lost by the end.")] = 0.15
    enrich: Annotated[float, Help("The share of patients that the enriched design takes.")] = 0.5

    def __post_init__(self) -> None:
        if self.state is not None and self.state.lower() not in STATES:
            raise InputError(f"The state is {self.state!r}. Choose from {', '.join(STATES)}.")
        if not 1 <= self.months <= LONGEST_HORIZON:
            raise InputError(f"months is {self.months:g}. Give a duration from 1 to {LONGEST_HORIZON:g}.")
        for name, (low, high) in _SHARES.items():
            if not low <= (value := getattr(self, name)) <= high:
                usual = getattr(TrialOptions, name)
                raise InputError(
                    f"{name} is {value:g}. Give a share from {low:g} to {high:g}, such as {usual} for {usual:.0%}."
                )
