"""A finished trial as its analyses see it: each patient's arm, baseline and scores at the scheduled visits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import COVARIATE_PREFIX, Cohort
from pdforecast.data.history import with_only
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.prose import counted
from pdforecast.readers.names import key, some
from pdforecast.studies.effect.adjusters import adjuster
from pdforecast.studies.effect.options import EffectOptions
from pdforecast.studies.effect.visits import MOST_VISITS, kept_schedule, lies_near, no_schedule
from pdforecast.studies.trial.analyses import RepeatedMeasures
from pdforecast.studies.trial.arms import MOST_ARMS, Arms, find_arms
from pdforecast.studies.trial.endpoint import Endpoint
from pdforecast.studies.trial.forecasts import Forecasts, require_fit_for_use, saved_forecasts
from pdforecast.studies.trial.options import ANY, NOT_ON
from pdforecast.studies.trial.randomisation import months_on_trial
from pdforecast.studies.trial.schedule import FollowUp

FEWEST_PER_ARM = 3
_BALANCE = 1e-5  # a p value


@dataclass(frozen=True, eq=False)
class Participants:
    """Those who have an arm, and the endpoint by randomisation."""

    cohort: Cohort
    endpoint: Endpoint
    options: EffectOptions
    arms: Arms
    months: Floats  # of each visit of the cohort, since randomisation
    origins: Ints  # each one's last visit by then

    @classmethod
    def of(cls, cohort: Cohort, outcome: Outcome, options: EffectOptions) -> Self:
        visits, months = cohort.visits, months_on_trial(cohort, options.baseline)
        endpoint = Endpoint.asked(outcome, options, _usual_state(visits, outcome, months))
        scored = np.isfinite(endpoint.measure(visits))
        _require_scores(endpoint, months[scored])
        arms = _randomised_arms(cohort, options, visits.patient[scored & (months > 0)])
        before = np.flatnonzero(visits.accumulate(np.maximum, months) <= 0)
        origins = before[np.diff(visits.patient[before], append=-1) != 0]
        known = np.isfinite(endpoint.latest(visits)[origins])
        origins = origins[known & (arms.of_patient[visits.patient[origins]] >= 0)]
        participants = cls(cohort, endpoint, options, arms, months, origins)
        participants._require_enough()
        return participants

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def arm(self) -> Ints:
        return self.arms.of_patient[self.cohort.visits.patient[self.origins]]

    @cached_property
    def schedule(self) -> Floats:
        """Months after randomisation."""
        if len(self.options.visits) > MOST_VISITS:
            raise InputError(f"The schedule has over {MOST_VISITS} visits. Give those that the analysis should use.")
        if not self.options.visits and not len(self._kept_schedule):
            raise no_schedule(self.follow_up(self.endpoint))
        return np.array(self.options.visits) if self.options.visits else self._kept_schedule

    @cached_property
    def _kept_schedule(self) -> Floats:
        return kept_schedule(self.follow_up(self.endpoint))

    @cached_property
    def change(self) -> Floats:
        """(participants, visits)."""
        return self.scores(self.endpoint) - self.baseline(self.endpoint)[:, None]

    def baseline(self, endpoint: Endpoint) -> Floats:
        """The last score by randomisation."""
        return endpoint.latest(self.cohort.visits)[self.origins]

    def scores(self, endpoint: Endpoint) -> Floats:
        """(participants, visits). A visit of the data that the schedule leaves out stands in for no other."""
        follow_up = self.follow_up(endpoint)
        if not len(own := self._kept_schedule):
            return follow_up.near(self.schedule, self.cohort.visits.usual_gap).at(self.schedule)
        windows = np.union1d(self.schedule, own[~lies_near(own, self.schedule)])
        return follow_up.at(windows)[:, np.isin(windows, self.schedule)]

    def follow_up(self, endpoint: Endpoint) -> FollowUp:
        later = FollowUp.after(self.cohort.visits, self.origins, endpoint.measure(self.cohort.visits))
        return later._replace(months=self.months[later.row])

    def forecasts(self, forecaster: Forecaster, endpoints: list[Endpoint]) -> Forecasts:
        """From the cohort as it stood at randomisation, so that nothing later can reach them."""
        require_fit_for_use(forecaster, self.cohort, [each.outcome for each in endpoints])
        visits, origin = self.cohort.visits, np.full(len(self.cohort.patients), -1)
        origin[visits.patient[self.origins]] = self.origins
        known = with_only(forecaster.read(self.cohort), np.arange(len(visits)) <= origin[visits.patient])
        forecasts = saved_forecasts(forecaster, known, np.unique(known.visits.last), self.schedule, endpoints)
        self._require_blind(forecaster, forecasts[self.endpoint.outcome.name][:, -1])
        return forecasts

    def _require_blind(self, forecaster: Forecaster, forecast: Floats) -> None:
        """A forecast that knows the arm takes the effect with it. Randomisation balances one that does not."""
        named = key(self.arms.column) in (key(name.removeprefix(COVARIATE_PREFIX)) for name in forecaster.covariates)
        baseline = self.baseline(self.endpoint)
        if (
            named
            or (RepeatedMeasures(self.arm[None], baseline[None], forecast[None, :, None]).effects().p < _BALANCE).any()
        ):
            why = f"reads {self.arms.column}" if named else "gives forecasts that differ by arm far beyond chance"
            raise InputError(
                f"The model {why}, so adjusting for it would remove the effect. Fit it without any covariate that "
                "reveals the arm, or leave the model out."
            )

    @cached_property
    def adjusters(self) -> Floats:
        """(participants, columns) as at randomisation."""
        columns = [adjuster(self.cohort, name, self.origins) for name in self.options.adjust]
        return np.hstack([np.empty((len(self), 0)), *columns])

    def _require_enough(self) -> None:
        followed = np.bincount(self.arm[self.follow_up(self.endpoint).counts > 0], minlength=len(self.arms.labels))
        if followed.min() < FEWEST_PER_ARM:
            raise InputError(
                f"The arm {self.arms.labels[followed.argmin()]!r} has {self.endpoint} at baseline and later in "
                f"{counted(followed.min(), 'patient')}, but {FEWEST_PER_ARM} are needed. Correct its label, or leave "
                "its rows out."
            )
        for month in self.schedule[np.isnan(self.change).all(axis=0)][:1]:
            raise InputError(f"Nobody has {self.endpoint} near month {month:g}. Leave it out of --visits.")


def _usual_state(visits: Visits, outcome: Outcome, months: Floats) -> str:
    """Like is compared with like. An ON score that stood in for a missing OFF one would pass for a benefit."""
    is_on, scored = visits.state == Medication.ON, np.isfinite(visits.score(outcome))
    if not outcome.medicated or len(np.unique(is_on[scored])) < 2:
        return ANY
    return "on" if 2 * is_on[scored & (months <= 0)].sum() > (scored & (months <= 0)).sum() else NOT_ON


def _require_scores(endpoint: Endpoint, months: Floats) -> None:
    if not len(months):
        raise InputError(f"No visit has {endpoint}. Check the endpoint's name and the state.")
    if not months.min() <= 0 < months.max():
        raise InputError(
            f"{endpoint} was scored from {months.min():g} to {months.max():g} months after randomisation, but is "
            "needed both by then and later. Give that month with --baseline."
        )


def _randomised_arms(cohort: Cohort, options: EffectOptions, followed: Ints) -> Arms:
    """A label under which nobody was followed, such as that of screening failures, is no arm."""
    if (arms := find_arms(cohort, options)) is None:
        raise InputError("The data has no column with two or more arms. Name it with --arm, as in --arm treatment.")
    kept = np.union1d(0, arms.of_patient[followed].clip(min=0))
    labels = [arms.labels[number] for number in kept]
    if not 2 <= len(labels) <= MOST_ARMS:
        raise InputError(
            f"The followed patients have {arms.column} {some(labels, MOST_ARMS)}, but 2 to {MOST_ARMS} arms are "
            "needed. Name the column of arms with --arm."
        )
    return Arms(arms.column, labels, pd.Index(kept).get_indexer(arms.of_patient))
