"""Visits as read-only arrays, sorted by patient and then by time."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.scale import MOTOR, Medication


@dataclass(frozen=True, eq=False)
class Visits:
    patient: Ints  # (visits,) row of the cohort's patients
    month: Floats  # (visits,)
    scores: Floats  # (visits, 4), NaN where missing
    state: Ints  # (visits,) the `Medication` of part III in `scores`
    on_score: Floats  # (visits,) the ON examination where `scores` holds an OFF one too, else NaN

    def __post_init__(self) -> None:
        for field in fields(self):
            getattr(self, field.name).flags.writeable = False

    def __len__(self) -> int:
        return len(self.month)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def first(self) -> Ints:
        """For each visit, the row of its patient's first visit."""
        return np.searchsorted(self.patient, self.patient, side="left")

    @cached_property
    def last(self) -> Ints:
        """For each visit, the row of its patient's last visit."""
        return np.searchsorted(self.patient, self.patient, side="right") - 1

    @cached_property
    def rank(self) -> Ints:
        """For each visit, how many of its patient's visits came before."""
        return np.arange(len(self)) - self.first

    @cached_property
    def elapsed(self) -> Floats:
        """For each visit, the months since its patient's first."""
        return self.month - self.month[self.first]

    @cached_property
    def gap(self) -> Floats:
        """For each visit, the months since its patient's visit before, or 0."""
        return np.diff(self.elapsed, prepend=0).clip(min=0)

    def follow_ups(self) -> Iterator[Ints]:
        """The rows of everyone's second visit, then third, and so on. Row - 1 is the visit before."""
        order = np.argsort(self.rank, kind="stable")
        yield from np.split(order, np.cumsum(np.bincount(self.rank))[:-1])[1:]

    def scores_in(self, state: Medication | None) -> Floats:
        """The scores, with part III kept only where it was examined in `state`. None keeps them all."""
        if state is None:
            return self.scores
        scores = self.scores.copy()
        otherwise = self.on_score if state == Medication.ON else np.nan
        scores[:, MOTOR] = np.where(self.state == state, scores[:, MOTOR], otherwise)
        return scores

    def carry_forward(self, values: Floats) -> Floats:
        """Each column's latest known value within the patient, for (visits, columns) values."""
        rows = np.arange(len(self))[:, None]
        latest = np.maximum.accumulate(np.where(np.isnan(values), -1, rows), axis=0)
        return np.where(latest >= self.first[:, None], np.take_along_axis(values, latest, axis=0), np.nan)

    def accumulate(self, operation: np.ufunc, values: Floats) -> Floats:
        """A running sum, maximum or the like within each patient."""
        running = values.astype(np.float64)
        for rows in self.follow_ups():
            running[rows] = operation(running[rows - 1], running[rows])
        return running


def latest_at_or_before(patient: Ints, month: Floats, of_patient: Ints, at_month: Floats) -> Ints:
    """Search rows sorted by patient and month. Gives -1 where that patient has no row so early."""
    rows = np.searchsorted(sort_key(patient, month), sort_key(of_patient, at_month), side="right") - 1
    return np.where(np.append(patient, -1)[rows] == of_patient, rows, -1)


def earliest_at_or_after(patient: Ints, month: Floats, of_patient: Ints, at_month: Floats) -> Ints:
    """Search rows sorted by patient and month. Gives -1 where that patient has no row so late."""
    rows = np.searchsorted(sort_key(patient, month), sort_key(of_patient, at_month))
    return np.where(np.append(patient, -1)[rows] == of_patient, rows, -1)


def sort_key(patient: Ints, month: Floats) -> NDArray[np.complex128]:
    """NumPy orders complex numbers by real part and then by imaginary part, which gives an exact two-key search."""
    return patient + 1j * month
