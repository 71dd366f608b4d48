"""A finished trial as its analyses see it: each patient's arm, baseline and scores at the scheduled visits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import known_by
from pdforecast.data.visits import latest_at_or_before
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.readers.names import some
from pdforecast.studies.effect.options import EffectOptions
from pdforecast.studies.effect.visits import MOST_VISITS, schedule_of
from pdforecast.studies.trial.arms import MOST_ARMS, Arms, find_arms
from pdforecast.studies.trial.endpoint import Endpoint
from pdforecast.studies.trial.forecasts import Forecasts, require_fit_for_use, saved_forecasts
from pdforecast.studies.trial.schedule import FollowUp

FEWEST_PER_ARM = 3


@dataclass(frozen=True, eq=False)
class Participants:
    """Those who have an arm, and the endpoint by randomisation."""

    cohort: Cohort
    endpoint: Endpoint
    options: EffectOptions
    arms: Arms
    origins: Ints  # each one's last visit by randomisation

    @classmethod
    def of(cls, cohort: Cohort, endpoint: Endpoint, options: EffectOptions) -> Self:
        visits, scores = cohort.visits, endpoint.measure(cohort.visits)
        _require_scores(cohort, endpoint, scores, options.baseline)
        arms = _randomised_arms(
            cohort, options, visits.patient[np.isfinite(scores) & (visits.month > options.baseline)]
        )
        everyone = np.arange(len(cohort.patients))
        origins = latest_at_or_before(visits.patient, visits.month, everyone, np.full(len(everyone), options.baseline))
        baseline = np.append(visits.carry_forward(scores[:, None]), np.nan)[origins]
        participants = cls(cohort, endpoint, options, arms, origins[np.isfinite(baseline) & (arms.of_patient >= 0)])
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
        return np.array(self.options.visits) if self.options.visits else schedule_of(self.follow_up(self.endpoint))

    @cached_property
    def change(self) -> Floats:
        """(participants, visits)."""
        return self.scores(self.endpoint) - self.baseline(self.endpoint)[:, None]

    def baseline(self, endpoint: Endpoint) -> Floats:
        """The last score by randomisation."""
        return self.cohort.visits.carry_forward(endpoint.measure(self.cohort.visits)[:, None])[self.origins, 0]

    def scores(self, endpoint: Endpoint) -> Floats:
        return self.follow_up(endpoint).at(self.schedule)

    def follow_up(self, endpoint: Endpoint) -> FollowUp:
        visits = self.cohort.visits
        later = FollowUp.after(visits, self.origins, endpoint.measure(visits))
        return later._replace(months=visits.month[later.row] - self.options.baseline)

    def forecasts(self, forecaster: Forecaster, endpoints: list[Endpoint]) -> Forecasts:
        """From the cohort as it stood at randomisation, so that nothing later can reach them."""
        require_fit_for_use(forecaster, self.cohort, [each.outcome for each in endpoints])
        visits = self.cohort.visits
        chosen = np.isin(np.arange(len(self.cohort.patients)), visits.patient[self.origins])
        known = known_by(forecaster.read(self.cohort).select(chosen), self.options.baseline)
        return saved_forecasts(forecaster, known, np.unique(known.visits.last), self.schedule, endpoints)

    @cached_property
    def adjusters(self) -> Floats:
        """(participants, columns) as at randomisation. A missing number takes the mean, and a blank is a label."""
        columns = [self._adjuster(name) for name in self.options.adjust]
        return np.hstack([np.empty((len(self), 0)), *(each - each.mean(axis=0) for each in columns)])

    def _adjuster(self, name: str) -> Floats:
        recorded = pd.Series(self.cohort.recorded(name), range(len(self.cohort.visits)))
        values = recorded.groupby(self.cohort.visits.patient).ffill().iloc[self.origins]
        if values.isna().all():
            raise InputError(f"--adjust has {name!r}, but nobody has such a column by randomisation. Check its name.")
        if pd.api.types.is_float_dtype(values):
            return values.fillna(values.mean()).to_numpy()[:, None]
        if (levels := values.nunique()) > min(100, len(self) / 4):
            raise InputError(f"--adjust has {name!r}, which takes {levels} values in {len(self)} patients. Pool some.")
        return pd.get_dummies(values.fillna(""), drop_first=True).to_numpy(float)

    def _require_enough(self) -> None:
        followed = np.bincount(self.arm[self.follow_up(self.endpoint).counts > 0], minlength=len(self.arms.labels))
        if followed.min() < FEWEST_PER_ARM:
            raise InputError(
                f"The arm {self.arms.labels[followed.argmin()]!r} has {self.endpoint} at baseline and later in "
                f"{followed.min()} patients, but {FEWEST_PER_ARM} are needed. Correct its label, or leave its rows out."
            )
        for month in self.schedule[np.isnan(self.change).all(axis=0)][:1]:
            raise InputError(f"Nobody has {self.endpoint} near month {month:g}. Leave it out of --visits.")


def _require_scores(cohort: Cohort, endpoint: Endpoint, scores: Floats, randomised: float) -> None:
    if not len(months := cohort.visits.month[np.isfinite(scores)]):
        raise InputError(f"No visit has {endpoint}. Check the endpoint's name and the state.")
    if not months.min() <= randomised < months.max():
        raise InputError(
            f"{endpoint} was scored from month {months.min():g} to {months.max():g}, but is needed both by and after "
            f"randomisation at month {randomised:g}. Give that month with --baseline."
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
