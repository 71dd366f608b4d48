"""When each visit of a finished trial was, counted from randomisation. A cohort with dates counts from screening."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.data.cohort import Cohort
from pdforecast.data.visits import DATE, Visits
from pdforecast.errors import InputError
from pdforecast.studies.trial.options import FOUND, NUMBERED_VISITS

_DAY = 0.035  # in months, rounded up
_LONGEST_SCREENING = 2.0


def months_on_trial(cohort: Cohort, baseline: str | float) -> Floats:
    """At each visit. It is 0 or less up to the baseline, and above 0 afterwards."""
    visits = cohort.visits
    if baseline in NUMBERED_VISITS:
        return visits.month - _of_patient(
            visits, visits.month, visits.rank == NUMBERED_VISITS.index(str(baseline)), np.inf
        )
    if baseline != FOUND:
        return visits.month - float(baseline)
    unknown = np.full(len(visits), np.nan)
    planned, randomised = cohort.unread.trial_times(cohort) if cohort.unread else (unknown, unknown)
    if ((planned := _from_day_1(planned)) == 0).any():
        return _by_protocol(visits, planned)
    if np.isfinite(since := visits.column(DATE) - randomised).any():
        return np.where(np.abs(since) < _DAY / 2, 0, np.nan_to_num(since, nan=-1).round(2))
    _require_no_screening(visits)
    return _from_day_1(visits.month)


def _from_day_1(months: Floats) -> Floats:
    """A trial that has no day 0 has its baseline on day 1."""
    return months if (months == 0).any() else np.where((months > 0) & (months < _DAY), 0, months)


def _by_protocol(visits: Visits, planned: Floats) -> Floats:
    """A visit without a planned month counts from the baseline or, failing that, from where the others put it."""
    start = _of_patient(visits, visits.month, planned == 0, np.nan)
    for months, rows in ((visits.month - planned, planned > 0), (visits.month, planned < 0)):
        start = np.where(np.isnan(start), _of_patient(visits, months, rows, np.nan), start)
    start = np.where(np.isnan(start), visits.month[visits.first] - _DAY, start)
    return np.where(np.isnan(planned), (visits.month - start).round(2), planned)


def _of_patient(visits: Visits, months: Floats, rows: Bools, otherwise: float) -> Floats:
    """At each visit, its patient's first of those rows' months."""
    return pd.Series(months).where(rows).groupby(visits.patient).transform("first").fillna(otherwise).to_numpy()


def _require_no_screening(visits: Visits) -> None:
    """Dates alone cannot tell screening and a baseline from a baseline and an early visit."""
    dates = visits.column(DATE)
    first, second = (pd.Series(visits.gap[visits.rank == rank]).median() for rank in (1, 2))
    is_dated = np.allclose(visits.month, dates - dates[visits.first], atol=0.011)
    if is_dated and first <= _LONGEST_SCREENING and abs(first - second) > second / 5:
        raise InputError(
            f"The visits have only dates, and the second is typically {first * 30.4:.0f} days after the first, so the "
            "first may be screening. Give --baseline as first or second to say which, or add a "
            "column of visit names or of randomisation dates."
        )
