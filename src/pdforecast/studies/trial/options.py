"""What a trial measures, and what it must detect. Checked once."""

import re
from dataclasses import dataclass

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.scale import LONGEST_HORIZON, MOTOR, OUTCOME_PARTS, TOTAL, Medication

NOT_ON, ANY = "not-on", "any"
STATES = {
    "off": "examined OFF or untreated",
    "on": "examined ON",
    NOT_ON: "examined OFF, untreated or with no state recorded",
    ANY: "examined in any state",
}
NUMERALS = ("I", "II", "III", "IV")
_PART_NAMES = {name: part for part, numeral in enumerate(NUMERALS) for name in (numeral, str(part + 1))}
_SHARES = {  # the range of each, and an example
    "slowing": (0.01, 1, 0.3),
    "power": (0.5, 0.9999, 0.8),
    "alpha": (1e-6, 0.25, 0.05),
    "dropout": (0, 0.9, 0.15),
    "enrich": (0.01, 1, 0.5),
}


@dataclass(frozen=True)
class Protocol:
    parts: tuple[int, ...] = (MOTOR,)  # whose sum is the endpoint
    state: str | None = None  # of part III; None chooses from the cohort
    months: float = 24.0
    slowing: float = 0.3
    power: float = 0.8
    alpha: float = 0.05  # two-sided
    dropout: float = 0.15
    enrich: float = 0.5  # the share of eligible patients that the enriched design takes

    def __post_init__(self) -> None:
        if self.state is not None and self.state not in STATES:
            raise InputError(f"The state is {self.state!r}. Choose from {', '.join(STATES)}.")
        if not 1 <= self.months <= LONGEST_HORIZON:
            raise InputError(f"months is {self.months:g}. Give a duration from 1 to {LONGEST_HORIZON:g}.")
        for name, (low, high, example) in _SHARES.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(
                    f"{name} is {value:g}. Give a share from {low:g} to {high:g}, such as {example} for {example:.0%}."
                )

    @property
    def endpoint(self) -> str:
        """Such as "Parts II+III (examined ON)"."""
        name = f"Part{'s' * (len(self.parts) > 1)} {'+'.join(NUMERALS[part] for part in self.parts)}"
        return f"{name} ({STATES[self.state]})" if self.state and MOTOR in self.parts else name

    def total(self, scores: Floats) -> Floats:
        return scores[:, self.parts].sum(axis=1)

    def measure(self, visits: Visits) -> Floats:
        """The endpoint at each visit, NaN where a part is missing or part III was in another state."""
        if self.state == "on":
            return self.total(visits.scores_in(Medication.ON))
        excluded = {"off": [Medication.ON, Medication.UNKNOWN], NOT_ON: [Medication.ON]}.get(self.state or "", [])
        return np.where(np.isin(visits.state, excluded) & (MOTOR in self.parts), np.nan, self.total(visits.scores))


def parse_endpoint(text: str) -> tuple[int, ...]:
    """The parts in "updrs_3", "II+III", "2+3" or "total"."""
    if text.strip().lower() == TOTAL:
        return OUTCOME_PARTS[TOTAL]
    words = [re.sub(r"^(UPDRS|PARTS?)[ _]*", "", word.strip()) for word in re.split("[+,]", text.upper())]
    parts = {_PART_NAMES[word] for word in words if word in _PART_NAMES}
    if len(parts) < len(words):
        raise InputError(
            f"The endpoint is {text!r}. Give a part (updrs_1 to updrs_4), a sum of different parts "
            "such as updrs_2+updrs_3, or total."
        )
    return tuple(sorted(parts))
