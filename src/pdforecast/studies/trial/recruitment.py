"""From a cohort to its placebo arms: one for the estimand asked, for each other one, and for a milestone's outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.targets import TRAINING_GAPS
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.studies.eligibility import Eligibility
from pdforecast.studies.metrics import RESAMPLES
from pdforecast.studies.milestones.definitions import Milestone
from pdforecast.studies.trial.arms import Arms, find_arms
from pdforecast.studies.trial.endpoint import Endpoint, milestone_of, with_treatment_start
from pdforecast.studies.trial.entrants import FATES, FEWEST_ENTRANTS, Entrants
from pdforecast.studies.trial.forecasts import Forecasts, cross_fitted_forecasts, require_fit_for_use, saved_forecasts
from pdforecast.studies.trial.options import ANY, NOT_ON, TrialOptions
from pdforecast.studies.trial.placebo import Placebo
from pdforecast.studies.trial.randomisation import months_on_trial

_MOST_USUAL_VISITS = 8


@dataclass(frozen=True, eq=False)
class Recruitment:
    everyone: int  # patients, in all arms
    cohort: Cohort  # the control arm, if there are arms
    arms: Arms | None
    outcome: str
    options: TrialOptions
    forecaster: Forecaster | None  # unless a model is to be fitted

    @classmethod
    def of(cls, cohort: Cohort, outcome: str, options: TrialOptions, forecaster: Forecaster | None) -> Self:
        cohort = with_treatment_start(cohort)
        arms = find_arms(cohort, options)
        controls = cohort.select(arms.of_patient == 0) if arms else cohort
        return cls(len(cohort.patients), controls, arms, outcome, options, forecaster)

    @cached_property
    def eligibility(self) -> Eligibility:
        return Eligibility.parse(self.options.entry, self.options.min_motor)

    @cached_property
    def eligible(self) -> Bools:
        return self._meeting(self.eligibility)

    @cached_property
    def entrants(self) -> Entrants:
        asked = self._enrol(Endpoint.asked(self.cohort.outcomes[self.outcome], self.options, NOT_ON))
        entrants = asked if self.options.state else asked.or_in_any_state(self.eligible)
        entrants.require_enough(self.eligibility.describe(self.cohort))
        return entrants

    @cached_property
    def schedule(self) -> Floats:
        """The user's, or else as often as the cohort was seen."""
        end = self.options.duration
        if self.options.visits:
            return np.union1d(self.options.visits, [end])
        later = self.cohort.visits.gap[self.entrants.follow_up.row]
        count = int(np.clip(round(end / np.median(later)), 1, _MOST_USUAL_VISITS))
        return np.linspace(0, end, count + 1)[1:]

    @cached_property
    def milestone(self) -> Milestone:
        return milestone_of(self.cohort, self.entrants.endpoint.outcome, self.options, len(self.schedule))

    @cached_property
    def by_outcome(self) -> dict[str, Placebo]:
        """The endpoint's first, and then those of the milestone's other outcomes, of the same entrants."""
        own = [replace(self.entrants, endpoint=endpoint) for endpoint in self._endpoints]
        for entrants in own[1:]:
            entrants.require_enough(self.eligibility.describe(self.cohort))
        return {each.endpoint.outcome.name: self.placebo(each) for each in own}

    @cached_property
    def other_estimands(self) -> list[Entrants]:
        """Those that would count other visits."""
        outcome, found = self.entrants.endpoint.outcome, [self.entrants]
        for each in map(self._enrol, [Endpoint(outcome, ANY), Endpoint(outcome, NOT_ON), Endpoint(outcome, ANY, True)]):
            if not any(np.array_equal(each.scores, other.scores, equal_nan=True) for other in found):
                found.append(each)
        return found[1:]

    def placebo(self, entrants: Entrants) -> Placebo:
        origins, forecasts, fold = self._forecasts
        rows = np.searchsorted(origins, entrants.origins)
        own = forecasts[entrants.endpoint.outcome.name][rows]
        rise = _rise(entrants.endpoint.outcome.sign * (own[:, -1] - own[:, 0]), fold[rows])
        return Placebo(entrants, own[:, 1:], rise, self._usual_step(entrants), self.options.seed, resamples=RESAMPLES)

    def attrition(self) -> pd.DataFrame:
        """The patients who remain after each step, and then what became of the entrants."""
        cohort, fates = self.cohort, self.entrants.fates.value_counts()
        remaining = {
            "In the data": self.everyone,
            **({f"In the arm “{self.arms.labels[0]}”": len(cohort.patients)} if self.arms else {}),
            "Not a probable control": np.count_nonzero(~self.eligibility.controls(cohort)),
            "Eligible at some visit": len(np.unique(cohort.visits.patient[self.eligible])),
            "With the endpoint at such a visit: the entrants": len(self.entrants),
        }
        counts = remaining | {fate: fates[fate] for fate in FATES}
        stage = ["entry"] * len(remaining) + ["follow-up"] * len(FATES)
        return pd.DataFrame({"stage": stage, "step": list(counts), "patients": list(counts.values())})

    def _meeting(self, eligibility: Eligibility) -> Bools:
        """Visits. Those that screened for a trial are its patients' history."""
        visits, eligible = self.cohort.visits, eligibility.visits(self.cohort)
        if self.arms is None:
            return eligible
        next_month = np.roll(months_on_trial(self.cohort, self.options.baseline), -1)
        return eligible & ((next_month > 0) | (np.arange(len(visits)) == visits.last))

    def _usual_step(self, entrants: Entrants) -> Floats | None:
        """A course that bends looks like a rebound, but bends for those whom no score selected too."""
        if (looser := self.eligibility.without_scores(self.cohort)) == self.eligibility:
            return None
        pool = Entrants.enrol(self.cohort, entrants.endpoint, entrants.months, self._meeting(looser))
        nothing = np.zeros(len(pool))
        return Placebo(pool, nothing[:, None], nothing, None, self.options.seed, resamples=RESAMPLES).step

    def _enrol(self, endpoint: Endpoint) -> Entrants:
        return Entrants.enrol(self.cohort, endpoint, self.options.duration, self.eligible)

    @cached_property
    def _endpoints(self) -> list[Endpoint]:
        names = dict.fromkeys([self.outcome, *self.milestone.outcomes])
        return [self.entrants.endpoint.of(self.cohort.outcomes[name]) for name in names]

    @cached_property
    def _forecasts(self) -> tuple[Ints, Forecasts, Ints]:
        """Every estimand's entry visits, their forecasts for soon after and for each visit, and their folds."""
        usable = [each for each in self.other_estimands if each.followed >= FEWEST_ENTRANTS]
        origins = np.unique(np.concatenate([each.origins for each in (self.entrants, *usable)]))
        months = np.append(min(TRAINING_GAPS[0], self.options.duration / 2), self.schedule)
        asked = self.cohort, origins, months, self._endpoints
        if self.forecaster is None:
            return origins, *cross_fitted_forecasts(self.options.model, *asked, self.options.seed)
        require_fit_for_use(self.forecaster, self.cohort, [each.outcome for each in self._endpoints])
        return origins, saved_forecasts(self.forecaster, *asked), np.zeros(len(origins), np.int64)


def _rise(worsening: Floats, fold: Ints) -> Floats:
    """It is taken from the forecast for soon after entry, since one from the baseline would favour a good day.

    A fold of fast progressors is forecast from slower ones, so only differences within a fold count.
    """
    rise = pd.Series(worsening)
    rise += rise.median() - rise.groupby(fold).transform("median")
    return rise.round(9).to_numpy()  # rounding errors must break no ties
