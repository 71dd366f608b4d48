"""Putting the visits that followed each patient's entry on a common schedule."""

from typing import NamedTuple, Self

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.targets import match_window
from pdforecast.data.visits import Visits


class FollowUp(NamedTuple):
    """The scored visits after entry."""

    entrant: Ints
    row: Ints  # of the cohort's visits
    months: Floats  # since entry
    score: Floats
    entrants: int

    @classmethod
    def after(cls, visits: Visits, origins: Ints, scores: Floats) -> Self:
        """`origins` are the entry visits, at most one for each patient."""
        place = np.full(visits.patient.max() + 1, -1)
        place[visits.patient[origins]] = np.arange(len(origins))
        entrant = place[visits.patient]
        rows = np.flatnonzero((np.arange(len(visits)) > np.append(origins, len(visits))[entrant]) & np.isfinite(scores))
        months = visits.month[rows] - visits.month[origins[entrant[rows]]]
        return cls(entrant[rows], rows, months, scores[rows], len(origins))

    def take(self, chosen: Bools) -> Self:
        return type(self)(
            self.entrant[chosen], self.row[chosen], self.months[chosen], self.score[chosen], self.entrants
        )

    def between(self, first: float, last: float) -> Self:
        return self.take((self.months >= first - 1e-9) & (self.months <= last + 1e-9))

    def near(self, schedule: Floats, usual_gap: float) -> Self:
        """Without the visits that would stand in for a scheduled one only because it was missed."""
        slack = np.maximum(usual_gap / 2, [match_window(month) for month in schedule])
        return self.take(np.any(np.abs(self.months[:, None] - schedule) <= slack + 1e-9, axis=1))

    @property
    def counts(self) -> Ints:
        """Of each entrant's visits."""
        return np.bincount(self.entrant, minlength=self.entrants)

    def at(self, schedule: Floats) -> Floats:
        """(entrants, scheduled visits). A window reaches halfway to the next, and its nearest visit counts."""
        planned = np.r_[0, schedule, 2 * schedule[-1] - np.r_[0, schedule][-2]]
        window = np.searchsorted((planned[1:] + planned[:-1]) / 2, self.months - 1e-9)
        nearest_first = np.argsort(np.abs(self.months - planned[window]), kind="stable")
        cells, first = np.unique((self.entrant * len(planned) + window)[nearest_first], return_index=True)
        scores = np.full((self.entrants, len(planned)), np.nan)
        scores.flat[cells] = self.score[nearest_first[first]]
        return scores[:, 1:-1]
