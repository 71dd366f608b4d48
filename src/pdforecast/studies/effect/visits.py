"""The schedule that a finished trial kept, as far as its visits show it."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.errors import InputError
from pdforecast.studies.trial.schedule import FollowUp

MOST_VISITS = 24
_COMMON = 0.1  # of the patients
_FEWEST_LATE = 20  # patients
_SLACK = 0.35  # of the gap before a visit
_ON_SCHEDULE = 0.85  # of the visits


def no_schedule(follow_up: FollowUp) -> InputError:
    first, last = np.percentile(follow_up.months, [5, 95])
    return InputError(
        f"The visits lie from about month {first:.3g} to {last:.3g}, but keep to no plain schedule of up to "
        f"{MOST_VISITS}. Give the protocol's, as in --visits 3,6,9,12."
    )


def kept_schedule(follow_up: FollowUp) -> Floats:
    """The months that many patients share or, where visits have dates, those around which they gather. Or none."""
    shared = _shared_months(follow_up)
    candidates = [(shared, 0.0), (_usual_months(follow_up), _SLACK)]
    for schedule, slack in candidates[1:] if _splits_a_visit(follow_up, shared) else candidates:
        near = np.abs(follow_up.months[:, None] - schedule) <= slack * np.diff(schedule, prepend=0) + 1e-6
        if len(schedule) <= MOST_VISITS and near.any(axis=1).mean() >= _ON_SCHEDULE:
            return schedule
    return np.empty(0)


def lies_near(own: Floats, asked: Floats) -> Bools:
    """Which of the data's own scheduled visits are one of those asked for."""
    return np.any(np.abs(own - asked[:, None]) <= _SLACK * np.diff(own, prepend=0), axis=0)


def _shared_months(follow_up: FollowUp) -> Floats:
    """Few may have reached the last visits, which no stray visit a little late must pass for."""
    months, counts = np.unique(follow_up.months.round(6), return_counts=True)
    schedule = [0, 0, *months[counts >= max(2, _COMMON * follow_up.entrants)]]
    for month in months[counts >= _FEWEST_LATE]:
        if len(schedule) > 2 and month - schedule[-1] >= (1 - _SLACK) * (schedule[-1] - schedule[-2]):
            schedule.append(month)
    return np.array(schedule[2:])


def _splits_a_visit(follow_up: FollowUp, months: Floats) -> bool:
    """Days 182 and 183 may both be common, but nobody has both."""
    has = np.zeros((follow_up.entrants, len(months) + 1), bool)
    has[follow_up.entrant, pd.Index(months).get_indexer(follow_up.months.round(6))] = True
    earlier, later = has[:, :-2], has[:, 1:-1]  # the last column gathers all other months
    return bool(np.any((earlier & later).sum(axis=0) < _COMMON * np.minimum(earlier.sum(axis=0), later.sum(axis=0))))


def _usual_months(follow_up: FollowUp) -> Floats:
    """The median of each visit among those who had them all, in whole months if it is nearly that."""
    patients = np.bincount(follow_up.counts)
    full = max(np.flatnonzero(patients >= _COMMON * follow_up.entrants), default=0)
    rows = pd.Series(follow_up.months, follow_up.entrant)[follow_up.counts[follow_up.entrant] == full]
    months = rows.groupby(rows.groupby(level=0).cumcount().to_numpy()).median().to_numpy()
    is_whole = (np.abs(months - months.round()) < 0.1 * np.diff(months, prepend=0)).all()
    return np.unique(months.round(0 if is_whole else 2))
