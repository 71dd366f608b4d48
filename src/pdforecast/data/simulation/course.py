"""Simulated people, their visits, and the true course of the four parts."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.medication import Medication
from pdforecast.data.scales import MOTOR, PARTS, USUAL
from pdforecast.data.visits import Visits, on_column

# Parts I to IV, on the square-root scale.
_CASE_LEVEL, _CONTROL_LEVEL = np.array([2.3, 2.3, 4.5, -0.5]), np.array([1.6, 0.3, 0.9, -2.0])
_LEVEL_SPREAD = np.array([0.75, 0.85, 0.95, 0.8])
_YEARLY_RISE, _RISE_SPREAD = np.array([0.14, 0.17, 0.22, 0.28]), np.array([0.09, 0.11, 0.13, 0.15])
_DRIFT, _DRIFT_MONTHS = np.array([0.3, 0.3, 0.4, 0.5]), 24.0
_NOISE = np.array([0.4, 0.35, 0.45, 0.5])
_CORRELATION = np.array([[1, 0.6, 0.3, 0.3], [0.6, 1, 0.55, 0.35], [0.3, 0.55, 1, 0.2], [0.3, 0.35, 0.2, 1]])
MAXIMA = np.array(USUAL.steps)
_MOTOR = PARTS.index(MOTOR)
ON_SHARE = 0.78  # of the OFF score that remains when medication works


class People(NamedTuple):
    control: Bools
    age: Floats
    male: Bools
    biomarker: Floats  # standard normal
    treated_from: Floats  # month


def draw_people(count: int, controls: float, rng: Generator) -> People:
    control = rng.random(count) < controls
    return People(
        control,
        age=rng.normal(63, 9, count).clip(35, 88).round(1),
        male=rng.random(count) < 0.62,
        biomarker=rng.standard_normal(count),
        treated_from=np.where(control, np.inf, rng.gamma(2, 10, count) - 4),
    )


def draw_schedule(people: People, visits: int | None, rng: Generator) -> tuple[Ints, Floats]:
    count = len(people.control)
    if visits is None:
        planned = np.array([0, 3, 6, 9, 12, 18, 24, 30, 36, 42, 48, 54, 60, 72, 84], dtype=float)
        leaves = rng.exponential(110 * np.exp((63 - people.age) / 40))
        attends = (planned <= leaves[:, None]) & (rng.random((count, len(planned))) > 0.1)
        attends &= ~people.control[:, None] | (planned % 12 == 0)
        attends[:, 0] = True
    else:
        planned = np.arange(visits) * min(6, 120 / visits)
        attends = np.ones((count, visits), dtype=bool)
    patient, step = np.nonzero(attends)
    slack = np.diff(planned, prepend=0).clip(max=3) / 3
    return patient, (planned[step] + slack[step] * rng.uniform(-1, 1, len(step))).round(2)


def _correlated(count: int, rng: Generator) -> Floats:
    return rng.standard_normal((count, len(PARTS))) @ np.linalg.cholesky(_CORRELATION).T


def draw_course(people: People, patient: Ints, month: Floats, extra: Floats, rng: Generator) -> Floats:
    """True severity on the square-root scale. Below zero is the margin before any symptom shows.

    `extra` is what planted effects have added to part III by each visit, in points.
    """
    count, case = len(people.control), ~people.control[:, None]
    spread = np.where(case, 1, 0.55)
    level = np.where(case, _CASE_LEVEL, _CONTROL_LEVEL) + spread * _LEVEL_SPREAD * _correlated(count, rng)
    pace = 1 + 0.02 * (people.age - 63) + 0.15 * (people.male - 0.62)
    rise = np.where(case, _YEARLY_RISE * pace[:, None] + _RISE_SPREAD * _correlated(count, rng), 0.01)
    years = month[:, None] / 12
    course = (
        level[patient]
        + rise[patient] * years
        + spread[patient] * persisting(_DRIFT * _correlated(len(month), rng), patient, month)
    )
    course[:, _MOTOR] = np.sqrt((course[:, _MOTOR].clip(0) ** 2 + extra).clip(0))
    return course


def examine(people: People, patient: Ints, month: Floats, course: Floats, paired: float, rng: Generator) -> Visits:
    count = len(month)
    treated = month >= people.treated_from[patient]
    on = treated & (rng.random(count) < rng.beta(2, 1.5, len(people.control))[patient])
    scores = (course + _NOISE * rng.standard_normal(course.shape)).clip(0) ** 2
    scores[:, _MOTOR] *= np.where(on, ON_SHARE, 1)
    scores = scores.round().clip(0, MAXIMA)
    scores[~treated, -1] = np.nan
    scores[rng.random(scores.shape) < 0.01] = np.nan
    recorded = rng.random(count) > 0.1
    state = np.select(
        [~recorded, on, treated], [Medication.UNKNOWN, Medication.ON, Medication.OFF], Medication.UNTREATED
    )
    again = rng.spawn(1)[0]
    both = (state == Medication.OFF) & ~np.isnan(scores[:, _MOTOR]) & (again.random(count) < paired)
    second = ON_SHARE * (course[:, _MOTOR] + _NOISE[_MOTOR] * again.standard_normal(count)).clip(0) ** 2
    measures = {on_column(MOTOR): np.where(both, second.round().clip(max=MAXIMA[_MOTOR]), np.nan)} if both.any() else {}
    return Visits(patient, month, scores, state.astype(np.int8), measures)


def persisting(shocks: Floats, patient: Ints, month: Floats) -> Floats:
    """An Ornstein-Uhlenbeck process for each column, as variable as these independent (visits, columns) shocks."""
    values, rank = shocks.copy(), np.arange(len(month)) - np.searchsorted(patient, patient)
    for step in range(1, rank.max() + 1):
        rows = np.flatnonzero(rank == step)
        kept = np.exp((month[rows - 1] - month[rows]) / _DRIFT_MONTHS)[:, None]
        values[rows] = kept * values[rows - 1] + np.sqrt(1 - kept**2) * values[rows]
    return values
