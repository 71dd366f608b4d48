"""What a trial measures."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import main_outcome, outcomes_of
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.readers.outcomes import outcome_name, parse_outcome
from pdforecast.studies.trial.options import NOT_ON, STATES


@dataclass(frozen=True)
class Endpoint:
    outcome: Outcome
    state: str  # which matters only if medication changes the outcome

    def __str__(self) -> str:
        """Such as "Parts II+III (examined ON)"."""
        return f"{self.outcome.label} ({STATES[self.state]})" if self.outcome.medicated else self.outcome.label

    def measure(self, visits: Visits) -> Floats:
        """At each visit, NaN where a score is missing or was examined in another state."""
        if self.state == "on":
            return visits.outcomes.values(visits.scores_in(Medication.ON), self.outcome)
        excluded = {"off": [Medication.ON, Medication.UNKNOWN], NOT_ON: [Medication.ON]}.get(self.state, [])
        return np.where(np.isin(visits.state, excluded) & self.outcome.medicated, np.nan, visits.score(self.outcome))


def with_endpoint(outcomes: Outcomes, text: str | None) -> tuple[Outcomes, str]:
    """The outcomes with the endpoint among them, and its name. Without `text` it is the main one."""
    if text is None:
        return outcomes, main_outcome(outcomes).name
    with suppress(InputError):
        return outcomes, outcome_name(text, outcomes, "The endpoint is")
    outcome = parse_outcome(text)
    return outcomes_of([*outcomes, outcome]), outcome.name
