"""What can be forecast. Models see an outcome as its steps from the best score, so that one distribution serves all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pdforecast.arrays import Bools, Floats
from pdforecast.data.medication import Medication
from pdforecast.errors import InputError

MOST_STEPS = 300  # of a discrete outcome
CONTINUOUS_STEPS = 250  # on which a continuous one is calibrated
_USUAL_STEPS = (10, 5, 1, 0.5, 0.25, 0.1, 0.05, 0.01)


@dataclass(frozen=True)
class Outcome:
    name: str
    label: str
    best: float
    worst: float
    step: float | None = None  # between possible scores; None until `graded`
    threshold: float | None = None  # the least worsening that matters
    medicated: bool = False  # examined ON or OFF
    parts: tuple[str, ...] = ()  # of a sum
    subject: str = ""
    unit: str = "points"
    blank_is_best: bool = False  # left blank until it can apply, as complications are before treatment
    continuous: bool = False  # scores fall between the steps

    @property
    def sign(self) -> int:
        """Of a change for the worse."""
        return 1 if self.worst > self.best else -1

    @property
    def limits(self) -> tuple[float, float]:
        return min(self.best, self.worst), max(self.best, self.worst)

    @property
    def has_range(self) -> bool:
        """A trial's endpoint may be any column, and nothing then says which way is worse."""
        return bool(np.isfinite(self.worst))

    @property
    def stride(self) -> float:
        """What one step for the worse adds to a score."""
        return self.sign * (self.step or 1)

    @property
    def steps(self) -> int:
        return round((self.worst - self.best) / self.stride)

    @property
    def decimals(self) -> int:
        """That a mean deserves."""
        return max(1, 2 - int(np.floor(np.log10(abs(self.worst - self.best)))))

    def label_in(self, state: Medication | None) -> str:
        return f"{self.label} {state.name}" if state and self.medicated else self.label

    def to_steps(self, scores: Floats) -> Floats:
        return (scores - self.best) / self.stride + 0.0  # never minus zero

    def from_steps(self, steps: Floats) -> Floats:
        return (self.best + self.stride * steps).clip(*self.limits)

    def graded(self, scores: Floats) -> Self:
        """With the coarsest step that the training scores keep to, or else as continuous.

        A known step allows for more scores between, which prorating makes.
        """
        distance, span = np.abs(scores[~np.isnan(scores)] - self.best), abs(self.worst - self.best)
        usual = [step for step in _USUAL_STEPS if _is_whole(np.array(span / step)) and span / step <= MOST_STEPS]
        for step in [self.step] if self.step else usual:
            if _is_whole(distance / step).sum() >= (0.75 if self.step else 0.99) * len(distance):
                return replace(self, step=step, continuous=False)
        if not self.step and len(distance) and 0 < distance.std() < span / CONTINUOUS_STEPS:
            raise InputError(
                f"The scores of {self.name} lie from {np.nanmin(scores):g} to {np.nanmax(scores):g}, too small a "
                f"part of its range to tell them apart. Give --outcome a closer best and worst score."
            )
        return replace(self, step=self.step or span / CONTINUOUS_STEPS, continuous=True)


def _is_whole(values: Floats) -> Bools:
    return np.abs(values - values.round()) < 1e-4


@dataclass(frozen=True)
class Outcomes:
    """Those that were asked for, and the scores behind them."""

    reported: tuple[Outcome, ...]
    scored: tuple[Outcome, ...]  # the columns of `Visits.scores`: no sums, but all their parts

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self.reported)

    def __getitem__(self, name: str) -> Outcome:
        return self.by_name[name]

    @cached_property
    def by_name(self) -> dict[str, Outcome]:
        """Every score, and then the sums."""
        return {outcome.name: outcome for outcome in (*self.scored, *self.reported)}

    @property
    def names(self) -> list[str]:
        """Of the scored columns."""
        return [outcome.name for outcome in self.scored]

    @property
    def labels(self) -> dict[str, str]:
        return {name: outcome.label for name, outcome in self.by_name.items()}

    @property
    def separate(self) -> dict[str, Outcome]:
        """Those to draw and to average over: all but a sum whose parts are reported too."""
        names = {outcome.name for outcome in self}
        return {each.name: each for each in self if not (each.parts and names.issuperset(each.parts))}

    @property
    def unit(self) -> str:
        return unit_of(self)

    def one_by_one(self) -> Self:
        """With the scores behind them reported, and no sum."""
        return type(self)(self.scored, self.scored)

    @property
    def steps(self) -> list[int]:
        return [outcome.steps for outcome in self.scored]

    def columns(self, outcome: Outcome) -> list[int]:
        return [self.names.index(name) for name in outcome.parts or [outcome.name]]

    def values(self, scores: Floats | Bools, outcome: Outcome) -> Floats:
        """An outcome's column from (rows, scored) values. A sum with a part missing is missing."""
        return scores[:, self.columns(outcome)].sum(axis=1)

    def with_sums(self, scores: Floats | Bools) -> Floats:
        """(rows, scored) values with a column for each of `by_name`."""
        return np.column_stack([self.values(scores, outcome) for outcome in self.by_name.values()])

    def from_steps(self, steps: Floats) -> Floats:
        return np.column_stack([outcome.from_steps(each) for outcome, each in zip(self.scored, steps.T, strict=True)])

    def updated(self, outcomes: Iterable[Outcome]) -> Self:
        """With these in place of their namesakes."""
        new = self.by_name | {outcome.name: outcome for outcome in outcomes}
        return type(self)(*(tuple(new[outcome.name] for outcome in group) for group in (self.reported, self.scored)))

    def graded(self, scores: Floats) -> Self:
        return self.updated(outcome.graded(self.values(scores, outcome)) for outcome in self.by_name.values())

    def in_steps(self) -> Self:
        return self.updated(replace(each, best=0, worst=each.steps, step=1) for each in self.by_name.values())


def unit_of(outcomes: Iterable[Outcome]) -> str:
    """Of a figure that pools them."""
    units = {outcome.unit for outcome in outcomes}
    return units.pop() if len(units) == 1 else "units"
