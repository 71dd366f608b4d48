"""What a trial measures."""

import re
from dataclasses import dataclass

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.scale import MOTOR, OUTCOME_PARTS, TOTAL, Medication
from pdforecast.studies.trial.options import NOT_ON, STATES

NUMERALS = ("I", "II", "III", "IV")
_PART_NAMES = {name: part for part, numeral in enumerate(NUMERALS) for name in (numeral, str(part + 1))}


@dataclass(frozen=True)
class Endpoint:
    parts: tuple[int, ...]  # whose sum it is
    state: str  # of part III

    def __str__(self) -> str:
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
