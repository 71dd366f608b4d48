"""What a trial measures, and what it must detect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pdforecast.errors import InputError
from pdforecast.forecasting.options import ENSEMBLE, LONGEST_HORIZON, checked_horizons, word_or_month
from pdforecast.options import Help
from pdforecast.studies.options import EntryOptions

NOT_ON, ANY = "not-on", "any"
STATES = {
    "off": "examined OFF or untreated",
    "on": "examined ON",
    NOT_ON: "examined OFF, untreated or with no state recorded",
    ANY: "examined in any state",
}
POLICY, HYPOTHETICAL = ESTIMANDS = ("policy", "hypothetical")
FOUND, NUMBERED_VISITS = "found", ("first", "second")
USUAL_MONTHS, MOST_VISITS = 24.0, 16
_SHARES = {"slowing": (0.01, 1), "power": (0.5, 0.9999), "dropout": (0, 0.9), "enrich": (0.01, 1)}
_NUMBERS = {
    "difference": (1e-6, 1e6),
    "hazard_ratio": (0.1, 0.99),
    "ratio": (0.2, 5),
    "per_arm": (5, 1_000_000),
    "trials": (100, 100_000),
}


@dataclass(frozen=True, kw_only=True)
class EndpointOptions:
    """Of a trial, whether planned or finished."""

    endpoint: Annotated[
        str | None, Help("An outcome, such as moca or updrs_2+updrs_3.", "NAME", "updrs_3, or the first --outcome")
    ] = None
    state: str | None = None
    estimand: Annotated[
        str, Help("Whether visits on symptomatic treatment count (policy) or not (hypothetical).", "|".join(ESTIMANDS))
    ] = POLICY
    visits: Annotated[
        Sequence[float], Help("The visit schedule, in months after randomisation.", "MONTHS", "that of the data")
    ] = ()
    milestone: Annotated[
        str | None,
        Help('The event to time, such as "updrs_3+5 confirmed".', "RULE", "a confirmed worsening of the endpoint"),
    ] = None
    arm: Annotated[str | None, Help("The column that gives each patient's arm.", "COLUMN", "one named like arm")] = None
    control: Annotated[str | None, Help("The control arm's label in that column.", "VALUE", "placebo")] = None
    baseline: Annotated[
        str | float,
        Help(
            "A finished trial's baseline: the first or second visit, or a month.",
            "first|second|MONTH",
            "by the visits' names or dates",
        ),
    ] = FOUND
    alpha: Annotated[float, Help("The two-sided significance level.")] = 0.05

    def __post_init__(self) -> None:
        if self.state is not None and self.state.lower() not in STATES:
            raise InputError(f"The state is {self.state!r}. Choose from {', '.join(STATES)}.")
        if self.estimand.lower() not in ESTIMANDS:
            raise InputError(f"The estimand is {self.estimand!r}. Choose from {', '.join(ESTIMANDS)}.")
        if not 1e-6 <= self.alpha <= 0.25:
            raise InputError(f"alpha is {self.alpha:g}. Give a share from 1e-06 to 0.25, such as 0.05 for 5%.")
        given = [self.visits] if isinstance(self.visits, int | float) else list(self.visits)
        later = [month for month in given if month != 0]  # people list the baseline too
        if given and not (later and all(0 < month <= LONGEST_HORIZON for month in later)):
            raise InputError(f"visits has {given}. Give months above 0 and up to {LONGEST_HORIZON:g}, such as 3,6,12.")
        object.__setattr__(self, "visits", checked_horizons(later) if later else ())
        words, remedy = (FOUND, *NUMBERED_VISITS), "Give first, second or a month such as 0."
        object.__setattr__(self, "baseline", word_or_month("baseline", self.baseline, words, remedy))


@dataclass(frozen=True, kw_only=True)
class TrialOptions(EntryOptions, EndpointOptions):
    state: Annotated[
        str | None,
        Help(
            "The medication state of the examination. not-on is OFF, untreated or not recorded.",
            "|".join(STATES),
            "not-on, or any if that leaves too few",
        ),
    ] = None
    model: Annotated[
        str, Help("The model that makes the forecasts: one to fit, a saved one, or starter.", "NAME|MODEL")
    ] = ENSEMBLE
    months: Annotated[float | None, Help("The trial's duration.", default="24, or the last of --visits")] = None
    slowing: Annotated[float, Help("The share of progression that treatment prevents.")] = 0.3
    difference: Annotated[float | None, Help("In place of --slowing: the benefit at the end.", "POINTS")] = None
    hazard_ratio: Annotated[float | None, Help("In place of --slowing: that of the milestone.")] = None
    power: Annotated[float, Help("The chance of detecting that effect.")] = 0.8
    per_arm: Annotated[int | None, Help("Also give the power with this many controls.", "PATIENTS")] = None
    ratio: Annotated[float, Help("Treated patients for each control.")] = 1.0
    dropout: Annotated[float, Help("The share of patients lost by the end.")] = 0.15
    enrich: Annotated[float, Help("The share of patients that the enriched design takes.")] = 0.5
    trials: Annotated[
        int | None, Help("How many trials to simulate for each design.", default="up to 2,000, by their size")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_ranges()
        if (self.slowing != TrialOptions.slowing) + bool(self.difference) + bool(self.hazard_ratio) > 1:
            raise InputError("The effect is given twice. Give one of slowing, difference and hazard_ratio.")
        if self.visits and self.visits[-1] > self.duration:
            raise InputError(
                f"A visit is at month {self.visits[-1]:g}, but months is {self.duration:g}. Leave one of them out."
            )
        if len({*self.visits, self.duration}) > MOST_VISITS:
            raise InputError(f"The schedule has over {MOST_VISITS} visits. Give those that the analysis will use.")

    @property
    def duration(self) -> float:
        return float(max(self.visits, default=USUAL_MONTHS) if self.months is None else self.months)

    @property
    def is_slowing(self) -> bool:
        """Whether the effect is a share of the progression."""
        return not (self.difference or self.hazard_ratio)

    def _check_ranges(self) -> None:
        if not 1 <= self.duration <= LONGEST_HORIZON:
            raise InputError(f"months is {self.duration:g}. Give a duration from 1 to {LONGEST_HORIZON:g}.")
        for name, (low, high) in _SHARES.items():
            if not low <= (value := getattr(self, name)) <= high:
                usual = getattr(TrialOptions, name)
                raise InputError(
                    f"{name} is {value:g}. Give a share from {low:g} to {high:g}, such as {usual} for {usual:.0%}."
                )
        for name, (low, high) in _NUMBERS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} is {value:g}. Give a number from {low:g} to {high:,.7g}.")
