"""The schedule that a finished trial kept, as far as its visits show it."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.errors import InputError
from pdforecast.studies.trial.schedule import FollowUp

MOST_VISITS = 24
_COMMON = 0.1  # of the patients
_ON_SCHEDULE = 0.85  # of the visits


def schedule_of(follow_up: FollowUp) -> Floats:
    """The months that many patients share or, where visits have dates, those around which they gather."""
    for schedule, slack in ((_shared_months(follow_up), 1e-6), (_usual_months(follow_up), 0.3)):
        if 0 < len(schedule) <= MOST_VISITS and _share_near(follow_up.months, schedule, slack) >= _ON_SCHEDULE:
            return schedule
    first, last = np.percentile(follow_up.months, [5, 95])
    raise InputError(
        f"The visits lie from about month {first:.3g} to {last:.3g}, but keep to no plain schedule of up to "
        f"{MOST_VISITS}. Give the protocol's, as in --visits 3,6,9,12."
    )


def _shared_months(follow_up: FollowUp) -> Floats:
    months, counts = np.unique(follow_up.months.round(6), return_counts=True)
    return months[counts >= max(2, _COMMON * follow_up.entrants)]


def _usual_months(follow_up: FollowUp) -> Floats:
    """The median of each visit among those who had them all, in whole months if it is nearly that."""
    patients = np.bincount(follow_up.counts)
    full = max(np.flatnonzero(patients >= _COMMON * follow_up.entrants), default=0)
    rows = pd.Series(follow_up.months, follow_up.entrant)[follow_up.counts[follow_up.entrant] == full]
    months = rows.groupby(rows.groupby(level=0).cumcount().to_numpy()).median().to_numpy()
    is_whole = (np.abs(months - months.round()) < 0.1 * np.diff(months, prepend=0)).all()
    return np.unique(months.round(0 if is_whole else 2))


def _share_near(months: Floats, schedule: Floats, slack: float) -> float:
    """Of the visits, those within that share of the gap before a scheduled one."""
    return float((np.abs(months[:, None] - schedule) <= slack * np.diff(schedule, prepend=0) + 1e-6).any(axis=1).mean())
