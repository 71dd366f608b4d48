"""Who takes part in a study: entry criteria such as `age<=75`, and leaving out probable controls."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.data.cohort import COVARIATE_PREFIX, YES_OR_NO, Cohort
from pdforecast.data.scales import KNOWN, MOTOR, PARTS, TOTAL
from pdforecast.data.visits import Visits, on_column
from pdforecast.errors import InputError
from pdforecast.prose import counted
from pdforecast.readers.columns import role_of
from pdforecast.readers.outcomes import parse_outcome
from pdforecast.studies.options import LEAST_MOTOR

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_CRITERION = re.compile(rf"([^<>=!]+)({'|'.join(_COMPARISONS)})([^<>=!]+)")


class Criterion(NamedTuple):
    name: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _CRITERION.fullmatch(text.replace("≤", "<=").replace("≥", ">=").strip())
        if not match:
            raise InputError(
                f"Cannot read the criterion {text!r}. Write a name, one of {' '.join(_COMPARISONS)} and a "
                "value, such as age<=75, with commas between criteria."
            )
        return cls(*(word.strip() for word in match.groups()))

    def __str__(self) -> str:
        return " ".join(self)

    def met(self, table: pd.DataFrame) -> Bools:
        """Which rows meet it. A missing value does not."""
        names = {name.casefold(): name for name in table}
        if self.name.casefold() not in names:
            raise InputError(f"The criterion {self} names no column. Choose from {', '.join(table)}.")
        column = table[names[self.name.casefold()]]
        compare = self._compare_numbers if pd.api.types.is_numeric_dtype(column) else self._compare_text
        return (compare(column) & column.notna()).to_numpy(bool)

    def _compare_numbers(self, column: pd.Series) -> pd.Series:
        value = pd.to_numeric(YES_OR_NO.get(self.value.casefold(), self.value), errors="coerce")
        if np.isnan(value):
            raise InputError(f"In the criterion {self}, {self.name} holds numbers. Compare it with a number.")
        return _COMPARISONS[self.sign](column, value)

    def _compare_text(self, column: pd.Series) -> pd.Series:
        text, value = column.str.casefold(), self.value.strip("'\"").casefold()
        if self.sign[0] in "<>" or not (text == value).any():
            levels = ", ".join(repr(level) for level in column.value_counts().index[:8])
            raise InputError(f"In the criterion {self}, use = or != with a value of {self.name}: {levels}.")
        return _COMPARISONS[self.sign](text, value)


@dataclass(frozen=True)
class Eligibility:
    criteria: tuple[Criterion, ...] = ()
    min_motor: float = LEAST_MOTOR

    @classmethod
    def parse(cls, criteria: str | Sequence[str] = (), min_motor: float = LEAST_MOTOR) -> Self:
        if not 0 <= min_motor <= KNOWN[MOTOR].worst:
            raise InputError(f"min_motor is {min_motor:g}. Give a part III score, or 0 to keep everyone.")
        texts = (criteria if isinstance(criteria, str) else ",".join(criteria)).split(",")
        return cls(tuple(Criterion.parse(text) for text in texts if text.strip()), min_motor)

    def controls(self, cohort: Cohort) -> Bools:
        """The patients whose first part III is too low for parkinsonism."""
        return first_motor(cohort) < self.min_motor

    def visits(self, cohort: Cohort) -> Bools:
        """The visits at which a patient is eligible."""
        table = self._table(cohort) if self.criteria else pd.DataFrame()
        met = [criterion.met(table) for criterion in self.criteria]
        return np.all([~self.controls(cohort)[cohort.visits.patient], *met], axis=0)

    def _table(self, cohort: Cohort) -> pd.DataFrame:
        """Each visit's parts, and every other score and covariate as last known then.

        A criterion may name any column of the data, which does not make it a model input.
        """
        visits, names = cohort.visits, [criterion.name.casefold() for criterion in self.criteria]
        table = cohort.visit_table().assign(history=visits.elapsed, **_scores_at_entry(visits, [TOTAL, *names]))
        cohort = cohort.with_covariates([name for name in names if name not in table.columns.str.casefold()])
        known = cohort.covariates_at(cohort.visits, cohort.covariates).groupby(visits.patient).ffill()
        return table.drop(columns=[COVARIATE_PREFIX + name for name in known], errors="ignore").assign(**known)

    def without_scores(self, cohort: Cohort) -> Self:
        """Without the criteria that name a rated score, by which a good or a bad day can decide who enters."""
        scores = {name.casefold() for name in (*KNOWN, TOTAL, *cohort.outcomes.by_name)}

        def is_score(name: str) -> bool:
            return name in scores or "+" in name or (role_of(name) or ("",))[0] in scores

        kept = (each for each in self.criteria if not is_score(each.name.casefold().removesuffix(on_column(""))))
        return replace(self, criteria=tuple(kept))

    def patients(self, cohort: Cohort) -> Bools:
        """The patients who are eligible at their first visit."""
        return self.visits(cohort)[cohort.visits.rank == 0]

    def describe(self, cohort: Cohort) -> str:
        """Such as "age <= 75; 12 probable controls left out (first part III below 5)"."""
        rules = [str(criterion) for criterion in self.criteria]
        if count := self.controls(cohort).sum():
            rules.append(f"{counted(count, 'probable control')} left out (first part III below {self.min_motor:g})")
        return "; ".join(rules) or "everyone is eligible"


def first_motor(cohort: Cohort) -> Floats:
    """Each patient's first part III, or NaN."""
    return pd.Series(cohort.visits.column(MOTOR)).groupby(cohort.visits.patient).first().to_numpy()


def _scores_at_entry(visits: Visits, names: Sequence[str]) -> dict[str, Floats]:
    """The outcomes, and any sums among the names. A part must be under a month old, as when a form follows by days."""
    scored = list(dict.fromkeys([*visits.outcomes.names, *(part for part in PARTS if part in visits.measures)]))
    values = np.column_stack([visits.column(name) for name in scored])
    stale = (visits.months_since(values) >= 1) & np.isin(scored, PARTS)
    scores = dict(zip(scored, np.where(stale, np.nan, visits.carry_forward(values)).T, strict=True))
    for name in (name for name in names if name == TOTAL or "+" in name):
        scores[name] = np.sum(
            [scores.get(part, np.full(len(visits), np.nan)) for part in parse_outcome(name).parts], axis=0
        )
    return scores
