"""Visits as read-only arrays, sorted by patient and then by time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import USUAL

DATE = "visit_date"


def on_column(name: str) -> str:
    """The measure that holds the ON score of a visit that was examined both ways. `scores` then has the OFF one."""
    return f"{name}_on"


@dataclass(frozen=True, eq=False)
class Visits:
    patient: Ints  # (visits,) row of the cohort's patients
    month: Floats  # (visits,)
    scores: Floats  # (visits, scored outcomes), NaN where missing
    state: Ints  # (visits,) the `Medication` in which `scores` were examined
    measures: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # (visits,) each: all else that a visit recorded
    outcomes: Outcomes = USUAL

    def __post_init__(self) -> None:
        for array in (self.patient, self.month, self.scores, self.state, *self.measures.values()):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.month)

    def take(self, rows: Ints | Bools | slice) -> Self:
        measures = {name: values[rows] for name, values in self.measures.items()}
        return type(self)(
            self.patient[rows], self.month[rows], self.scores[rows], self.state[rows], measures, self.outcomes
        )

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """Scores and measures, by name."""
        return {**self.measures, **dict(zip(self.outcomes.names, self.scores.T, strict=True))}

    def column(self, name: str) -> NDArray[Any]:
        """A score or a measure. One that was never recorded is all NaN."""
        return columns[name] if name in (columns := self.columns) else np.full(len(self), np.nan)

    def score(self, outcome: Outcome) -> Floats:
        """A sum with a part missing is missing."""
        return np.sum([self.column(name) for name in outcome.parts or [outcome.name]], axis=0)

    def with_outcomes(self, outcomes: Outcomes, found: Mapping[str, NDArray[Any]]) -> Self:
        """Those become the scores, from what the visits have or was `found`. The other scores stay as measures."""
        columns = {name: values for name, values in {**self.columns, **found}.items() if not pd.isna(values).all()}
        scores = [columns.pop(name, np.full(len(self), np.nan)) for name in outcomes.names]
        return replace(self, scores=np.column_stack(scores), measures=columns, outcomes=outcomes)

    def in_steps(self, graded: Outcomes) -> Self:
        """As models see them: each score as its steps from the best."""
        names = [(name, outcome) for outcome in graded.scored for name in (outcome.name, on_column(outcome.name))]
        return self.with_outcomes(graded.in_steps(), {name: each.to_steps(self.column(name)) for name, each in names})

    @property
    def scored(self) -> Bools:
        """The visits that have any score."""
        return np.isfinite(self.scores).sum(axis=1) > 0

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

    @cached_property
    def follow_ups(self) -> Sequence[Ints]:
        """The rows of everyone's second visit, then third, and so on. Row - 1 is the visit before."""
        order = np.argsort(self.rank, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.rank))[:-1])[1:]

    @property
    def examined(self) -> Ints:
        """`state`, in which untreated counts as OFF."""
        return np.where(self.state == Medication.UNTREATED, Medication.OFF, self.state)

    def scores_in(self, state: Medication | None) -> Floats:
        """The scores, of which those that medication changes are kept only if examined in `state`. None keeps all."""
        if state is None:
            return self.scores
        scores = self.scores.copy()
        for column, outcome in enumerate(self.outcomes.scored):
            if outcome.medicated:
                otherwise = self.column(on_column(outcome.name)) if state == Medication.ON else np.nan
                scores[:, column] = np.where(self.examined == state, scores[:, column], otherwise)
        return scores

    def carry_forward(self, values: Floats) -> Floats:
        """Each column's latest known value within the patient, for (visits, columns) values."""
        rows = np.arange(len(self))[:, None]
        latest = np.maximum.accumulate(np.where(np.isnan(values), -1, rows), axis=0)
        return np.where(latest >= self.first[:, None], np.take_along_axis(values, latest, axis=0), np.nan)

    def previous(self, values: Floats) -> Floats:
        """The known value before the latest or, while there is only one, that one."""
        before = np.where(self.rank[:, None] > 0, np.roll(self.carry_forward(values), 1, axis=0), np.nan)
        return self.carry_forward(np.where(np.isnan(before) | np.isnan(values), values, before))

    def months_since(self, values: Floats) -> Floats:
        """How old the latest known value is."""
        return self.month[:, None] - self.carry_forward(np.where(np.isnan(values), np.nan, self.month[:, None]))

    @cached_property
    def usual_gap(self) -> float:
        """The median months between a patient's visits, or 0 if nobody has two."""
        return float(np.median(self.gap[self.rank > 0])) if self.rank.any() else 0.0

    def accumulate(self, operation: np.ufunc, values: Floats | Bools) -> Floats:
        """A running sum, maximum or the like within each patient."""
        running = values.astype(np.float64)
        for rows in self.follow_ups:
            running[rows] = operation(running.take(rows - 1, axis=0), running.take(rows, axis=0))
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
