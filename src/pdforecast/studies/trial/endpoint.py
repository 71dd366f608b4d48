"""What a trial measures, and which visits count."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.data.cohort import DBS, LEDD, Cohort
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import KNOWN, USUAL, main_outcome, outcomes_of
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.readers.outcomes import outcome_name, parse_outcome
from pdforecast.studies.milestones.definitions import Milestone, parse_milestones, usual_worsening
from pdforecast.studies.trial.options import ANY, HYPOTHETICAL, NOT_ON, STATES, EndpointOptions

TREATMENT_STARTED = "treatment_started"


@dataclass(frozen=True)
class Endpoint:
    outcome: Outcome
    state: str  # which matters only if medication changes the outcome
    until_treated: bool = False

    @classmethod
    def asked(cls, outcome: Outcome, options: EndpointOptions, usual_state: str) -> "Endpoint":
        until_treated = options.estimand.lower() == HYPOTHETICAL
        return cls(outcome, (options.state or (ANY if until_treated else usual_state)).lower(), until_treated)

    def __str__(self) -> str:
        """Such as "Parts II+III (examined ON)"."""
        named = self.outcome.medicated and self.state != ANY
        limits = [STATES[self.state]] * named + ["until treatment starts"] * self.until_treated
        return f"{self.outcome.label} ({', '.join(limits)})" if limits else self.outcome.label

    @property
    def estimand(self) -> str:
        if self.until_treated:
            return "Hypothetical: visits after symptomatic treatment starts are left out"
        if self.outcome.medicated and self.state != ANY:
            return f"Treatment policy: visits on treatment count too, if {STATES[self.state]}"
        return "Treatment policy: every visit counts, with or without symptomatic treatment"

    @property
    def medication(self) -> Medication:
        """The state to forecast."""
        return {"on": Medication.ON, "off": Medication.OFF}.get(self.state, Medication.UNKNOWN)

    def of(self, outcome: Outcome) -> "Endpoint":
        return replace(self, outcome=outcome)

    def measure(self, visits: Visits) -> Floats:
        """At each visit, NaN where a score is missing or does not count."""
        if self.state == "on":
            scores = visits.outcomes.values(visits.scores_in(Medication.ON), self.outcome)
        else:
            excluded = {"off": [Medication.ON, Medication.UNKNOWN], NOT_ON: [Medication.ON]}.get(self.state, [])
            scores = np.where(
                np.isin(visits.state, excluded) & self.outcome.medicated, np.nan, visits.score(self.outcome)
            )
        if self.outcome.blank_is_best:
            applies = visits.accumulate(np.maximum, np.isfinite(scores) | is_treated(visits)) > 0
            scores = np.where(visits.scored & ~applies & np.isfinite(scores).any(), self.outcome.best, scores)
        return np.where(is_treated(visits) & self.until_treated, np.nan, scores)

    def latest(self, visits: Visits) -> Floats:
        """At each visit, the last score by then that counts."""
        return visits.carry_forward(self.measure(visits)[:, None])[:, 0]


def is_treated(visits: Visits) -> Bools:
    return visits.column(TREATMENT_STARTED) > 0


def with_treatment_start(cohort: Cohort) -> Cohort:
    """Treatment starts with the first dose, stimulation or examination ON or OFF. OFF with no dose is untreated."""
    visits = cohort.visits
    dose, stimulated = (
        pd.to_numeric(pd.Series(cohort.recorded(name), range(len(visits))), errors="coerce").to_numpy(float)
        for name in (LEDD, DBS)
    )
    signs = (dose > 0) | (stimulated > 0) | (visits.state == Medication.ON)
    started = visits.accumulate(np.maximum, signs | ((visits.state == Medication.OFF) & (dose != 0)))
    return replace(cohort, visits=replace(visits, measures={**visits.measures, TREATMENT_STARTED: started}))


def outcomes_in_play(outcomes: Outcomes, options: EndpointOptions) -> tuple[Outcomes, str]:
    """The outcomes with the endpoint and the milestone's among them, and the endpoint's name.

    Unless it is given, the endpoint is the milestone's first outcome, or else the main one.
    """
    name = None
    if options.endpoint is not None:
        with suppress(InputError):
            name = outcome_name(options.endpoint, outcomes, "The endpoint is")
        if name is None:
            outcomes = outcomes_of([*outcomes, own := parse_outcome(options.endpoint)])
            name = own.name
    if options.milestone:
        known = [each for each in (*KNOWN.values(), *USUAL) if each.name not in outcomes.by_name]
        milestone = parse_milestones(options.milestone, outcomes_of([*outcomes.by_name.values(), *known]))[0]
        outcomes = outcomes_of([*outcomes, *(condition.outcome for condition in milestone.conditions)])
        name = name or milestone.outcomes[0]
    return outcomes, name or main_outcome(outcomes).name


def milestone_of(cohort: Cohort, outcome: Outcome, options: EndpointOptions, visits: int) -> Milestone:
    """The user's, or else a worsening by the least that matters, confirmed if the schedule leaves room for that."""
    size = usual_worsening(outcome)
    size = np.ceil(size / outcome.step - 1e-9) * outcome.step if outcome.step else size
    usual = f"{outcome.name}{outcome.sign * size:+f}".rstrip("0").rstrip(".") + " confirmed" * (visits > 2)
    return parse_milestones(options.milestone or usual, cohort.outcomes)[0]
