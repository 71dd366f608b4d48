"""The cohort's stand-in for a placebo arm: every patient who was ever eligible, from the visit at which they were."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.targets import match_window
from pdforecast.engines.cox import Events, event_free
from pdforecast.errors import InputError
from pdforecast.studies.omissions import usual_gap
from pdforecast.studies.trial.endpoint import Endpoint, is_treated
from pdforecast.studies.trial.options import ANY
from pdforecast.studies.trial.schedule import FollowUp

FEWEST_ENTRANTS = 30
FATES = (
    "Scored at the end",
    "Not scored at the end, but later",
    "Seen at the end or later, but not in a way that counts",
    "Last seen before the end",
    "Not seen again",
)
SEEN, STAYED = FATES[0], FATES[:2]


@dataclass(frozen=True, eq=False)
class Entrants:
    """Nothing that came after a visit decides whether the patient enters there."""

    cohort: Cohort
    endpoint: Endpoint
    months: float
    origins: Ints  # the entry visits

    @classmethod
    def enrol(cls, cohort: Cohort, endpoint: Endpoint, months: float, eligible: Bools) -> Self:
        rows = np.flatnonzero(eligible & np.isfinite(endpoint.measure(cohort.visits)))
        return cls(cohort, endpoint, months, rows[np.unique(cohort.visits.patient[rows], return_index=True)[1]])

    def __len__(self) -> int:
        return len(self.origins)

    @cached_property
    def scores(self) -> Floats:
        """At every visit of the cohort."""
        return self.endpoint.measure(self.cohort.visits)

    @property
    def baseline(self) -> Floats:
        """The latest score by entry, which a milestone's other outcomes may lack."""
        return self.endpoint.latest(self.cohort.visits)[self.origins]

    @property
    def window(self) -> tuple[float, float]:
        """The months at which a visit counts as the last."""
        return self.months - match_window(self.months), self.months + match_window(self.months)

    @cached_property
    def follow_up(self) -> FollowUp:
        """Up to a little past the end, since such a visit says much about one that was missed."""
        reach = self.months + max(self.months / 2, 1.25 * self.cohort.visits.usual_gap)
        return FollowUp.after(self.cohort.visits, self.origins, self.scores).between(0, reach)

    @property
    def followed(self) -> int:
        """How many show the course up to the end: some visit must lie on each side of it, or at it."""
        sides = self.follow_up.between(0, self.window[1]), self.follow_up.between(self.window[0], np.inf)
        return min(int(np.count_nonzero(side.counts)) for side in sides)

    @cached_property
    def fates(self) -> pd.Categorical:
        visits = self.cohort.visits
        seen = FollowUp.after(visits, self.origins, np.where(visits.scored, 0, np.nan))
        counted = FollowUp.after(visits, self.origins, self.scores).between(self.window[0], np.inf)
        tests = [counted.between(*self.window), counted, seen.between(self.window[0], np.inf), seen]
        return pd.Categorical.from_codes(np.select([each.counts > 0 for each in tests], range(4), 4), FATES)

    @property
    def left(self) -> Bools:
        """Who has no score that counts at the end or later."""
        return ~self.fates.isin(STAYED)

    def untreated_at(self, schedule: Floats) -> Floats:
        """Kaplan and Meier's share whose treatment has not started."""
        visits = self.cohort.visits
        seen = FollowUp.after(visits, self.origins, 1.0 * is_treated(visits))
        rows = pd.DataFrame({"entrant": seen.entrant, "months": seen.months, "treated": seen.score > 0})
        last = rows[rows.groupby("entrant")["treated"].cumsum() - rows["treated"] == 0].groupby("entrant").last()
        times, visit = np.unique(last["months"], return_inverse=True)
        shares = np.append(1, event_free(Events(visit, last["treated"].to_numpy()), len(times))[0])
        return shares[np.searchsorted(times, schedule + [match_window(month) for month in schedule], side="right")]

    def require_enough(self, entry: str) -> None:
        if np.isnan(self.scores).all():
            raise InputError(f"No visit has {self.endpoint}. Choose an endpoint and state that the cohort records.")
        if self.followed < FEWEST_ENTRANTS:
            raise InputError(
                f"{self.followed} eligible patients have {self.endpoint} at entry and about {self.months:g} months "
                f"later, but {FEWEST_ENTRANTS} are needed. Entry: {entry}. {usual_gap(self.cohort)} "
                "Choose months that suit the visit schedule, another endpoint or state, or looser criteria."
            )

    def or_in_any_state(self, eligible: Bools) -> Self:
        """ON examinations mask progression, but are better than too few."""
        if self.followed >= FEWEST_ENTRANTS:
            return self
        return self.enrol(self.cohort, replace(self.endpoint, state=ANY), self.months, eligible)
