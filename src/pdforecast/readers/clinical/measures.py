"""Outcomes and covariates that are followed from visit to visit, read from the examinations when asked for."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.cohort import COVARIATE_PREFIX, Cohort, Columns
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome
from pdforecast.data.scales import HOEHN_YAHR, KNOWN, PARTS
from pdforecast.data.visits import Visits, latest_at_or_before, on_column
from pdforecast.errors import InputError
from pdforecast.readers.clinical.baseline import Baseline, find_column
from pdforecast.readers.clinical.covariates import Read, read_covariate, settle_type
from pdforecast.readers.clinical.exams import Clinical, derived
from pdforecast.readers.clinical.randomisation import protocol_months, randomisation_dates
from pdforecast.readers.clinical.side_tables import SIDE_RANK
from pdforecast.readers.clinical.values import known_range, read_values
from pdforecast.readers.clinical.visits import place_of
from pdforecast.readers.columns import STATE
from pdforecast.readers.items import HIGHEST_RATING, SUBSCORES
from pdforecast.readers.options import Options
from pdforecast.readers.tables.table import Table


@dataclass(frozen=True, eq=False)
class Measures:
    """A cohort's `Unread` columns."""

    clinical: Clinical
    exams: pd.DataFrame  # from `gather`
    visits: Visits  # with the four parts
    baseline: Baseline
    options: Options

    def covariate(self, name: str, cohort: Cohort) -> Columns:
        """Nothing, if the user has chosen other covariates."""
        allowed = self.options.covariates is None or name.removeprefix(COVARIATE_PREFIX) in cohort.covariates
        return self.column(name, cohort) if allowed else {}

    def column(self, name: str, cohort: Cohort) -> Columns:
        values = self.values_of(name)
        return {} if values is None else {name: values[self._rows_of(cohort)]}

    def outcome(self, outcome: Outcome, cohort: Cohort) -> tuple[Outcome, Columns]:
        self._check_not_deferred(outcome.name)
        if outcome.name in SUBSCORES:
            outcome, columns = self._subscore(outcome)
        elif outcome.name in PARTS:
            columns = {}  # every cohort has them
        else:
            if outcome.step is None and self._is_examined_both_ways(outcome):
                outcome = replace(outcome, medicated=True)
            columns = self._scores(outcome.name, outcome.limits, outcome.medicated)
        rows = self._rows_of(cohort)
        return outcome, {name: values[rows] for name, values in columns.items()}

    def trial_times(self, cohort: Cohort) -> tuple[Floats, Floats]:
        planned = [pd.Series(protocol_months(rows, self.clinical.schedule), index) for rows, index in self._tables]
        months = pd.concat(planned).groupby(level=0).first().reindex(self.exams.index).groupby(self._visit).first()
        dates, rows = randomisation_dates(self.baseline), self._rows_of(cohort)
        randomised = np.full(len(rows), np.nan) if dates is None else dates[self.visits.patient[rows]]
        return months.reindex(rows).to_numpy(float), randomised

    def _check_not_deferred(self, name: str) -> None:
        """As a covariate, a value in a table of its own was moved to the next visit. As an outcome it must not be."""
        for table, exams in self.clinical.exams if name not in self.options.outcomes.names else ():
            if (exams["rank"] == SIDE_RANK).any() and find_column(table.sheet, name):
                raise InputError(
                    f"{name} was read from {table.sheet.name} as a covariate, but is now an outcome. Give the "
                    f"data's path, or read it with outcomes=[{name!r}]."
                )

    def _is_examined_both_ways(self, outcome: Outcome) -> bool:
        read = self._reader(outcome.name, outcome.limits)
        if self._by_exam(on_column(outcome.name), read) is not None:
            return True
        rows = pd.DataFrame({"visit": self._visit, "on": self._is_on, "value": self._by_exam(outcome.name, read)})
        return bool((rows.dropna().groupby("visit").nunique() > 1).all(axis=1).any())

    def if_changing(self, name: str) -> NDArray[Any] | None:
        """A covariate that usually lasts, at every visit, if a later visit gives somebody another value."""
        values = self.values_of(name)
        return (
            values
            if values is not None and (pd.Series(values).groupby(self.visits.patient).nunique() > 1).any()
            else None
        )

    def values_of(self, name: str) -> NDArray[Any] | None:
        """A covariate at every visit. What a table of patients says holds until a visit says otherwise."""
        own = self._at_visits(name)
        first = None if name in (*PARTS, *SUBSCORES) else self.baseline.covariate(name, self._reader(name))
        if first is not None:
            lasting = first.iloc[self.visits.patient].reset_index(drop=True)
            own = lasting if own is None else own.where(own.notna() | (self.visits.rank > 0), lasting)
        if own is None or own.isna().all():
            return None
        return settle_type(own.dropna()).reindex(own.index).to_numpy()

    def _at_visits(self, name: str) -> pd.Series | None:
        values: NDArray[Any] | None
        if name in PARTS:
            values = self.visits.column(name)
        elif name in SUBSCORES:
            values = self._subscore(KNOWN[name])[1].get(name)
        elif name == HOEHN_YAHR:
            values = self._scores(name, KNOWN[name].limits, medicated=True).get(name)
        elif (found := self._by_exam(name, self._reader(name))) is not None:
            values = self._by_visit(found, name, self._is_on if pd.api.types.is_float_dtype(found) else None)
        else:
            return None
        series = pd.Series(values, range(len(self.visits)))
        return series if series.notna().any() else None

    def _reader(self, name: str, limits: tuple[float, float] | None = None) -> Read:
        if limits := limits or known_range(name):
            return partial(read_values, name=name, limits=limits, coded=self.clinical.repeats)
        return read_covariate

    def _scores(self, name: str, limits: tuple[float, float], medicated: bool) -> Columns:
        """The outcome's column and, if medication changes it, that of the ON scores beside OFF ones."""
        read = self._reader(name, limits)
        values = self._by_exam(name, read)
        if not medicated:
            return {} if values is None else {name: self._by_visit(values, name, False)}
        return self._by_state(name, values, self._by_exam(on_column(name), read))

    def _by_state(self, name: str, values: pd.Series | None, marked_on: pd.Series | None) -> Columns:
        if values is None and marked_on is None:
            return {}
        values, marked_on = (pd.Series(each, self.exams.index, float) for each in (values, marked_on))
        off = self._by_visit(values.mask(self._is_on), name, False)
        on = self._by_visit(marked_on.fillna(values.where(self._is_on)), name, False)
        only_on = np.isnan(off) & ((self.visits.state == Medication.UNKNOWN) | np.isnan(off).all())
        takes_on = ~np.isnan(on) & (only_on | (self.visits.state == Medication.ON))
        return {name: np.where(takes_on, on, off), on_column(name): np.where(takes_on, np.nan, on)}

    def _subscore(self, outcome: Outcome) -> tuple[Outcome, Columns]:
        """The mean of its items. Without items, a column of whole numbers is taken for their sum, and stays one."""
        name, count = outcome.name, sum(map(len, SUBSCORES[outcome.name]))
        mean, total = KNOWN[name].limits, (0, HIGHEST_RATING * count)
        daily, motor, on = (self.exams.get(f"{name} {piece}") for piece in ("daily", "motor", on_column("motor")))
        if daily is not None and (sums := self._by_state(name, motor, on)):
            divisor = count if outcome.limits == mean else 1
            columns = {each: (self._by_visit(daily, name, False) + values) / divisor for each, values in sums.items()}
            return replace(outcome, step=outcome.step or 1 / divisor), columns
        undecided = outcome == KNOWN[name]
        columns = self._scores(name, total if outcome.limits == mean else outcome.limits, medicated=True)
        known = pd.Series(columns.get(name), dtype=float).dropna()
        is_sum = (known % 1 == 0).all() or known.max() > HIGHEST_RATING
        if undecided and is_sum:
            return replace(outcome, worst=total[1], step=1, subject="sum of its items"), columns
        if outcome.limits == mean and known.max() > HIGHEST_RATING:
            raise InputError(f"The {name} column holds sums of items, but means are needed. Divide it by {count}.")
        if outcome.limits == total and not is_sum:
            raise InputError(f"The {name} column holds means of items, but sums are needed. Multiply it by {count}.")
        return replace(outcome, step=1 / count) if undecided else outcome, columns

    def _by_exam(self, name: str, read: Read) -> pd.Series | None:
        """From the tables' cells, or from what a format has worked out."""
        found = [self.exams[derived(name)].dropna()] if derived(name) in self.exams else []
        for rows, index in self._tables:
            if (column := find_column(rows.sheet, name)) and column in rows:
                found.append(pd.Series(np.asarray(read(rows, column)), index).dropna())
        values = pd.concat(found) if found else pd.Series()
        return values[~values.index.duplicated()].reindex(self.exams.index) if len(values) else None

    def _by_visit(self, values: pd.Series, name: str, apart: Bools | bool | None) -> NDArray[Any]:
        """Each visit's first value. Its examinations must agree, but for those `apart`. None lets any differ."""
        keys = {"visit": self._visit, "apart": apart, "side": self.exams["rank"] == SIDE_RANK}
        rows = pd.DataFrame(keys | {"value": values}).dropna(subset="value")
        repeated = rows["visit"].duplicated(keep=False)
        if apart is not None and not self.clinical.repeats:
            self._check_agreement(rows[repeated].drop_duplicates(), name)
        chosen = rows.drop_duplicates("visit")
        self._keep(chosen.index)
        return chosen.set_index("visit")["value"].reindex(range(len(self.visits))).to_numpy()

    def _check_agreement(self, distinct: pd.DataFrame, name: str) -> None:
        keys = ["visit", "apart", "side"]
        clashes = distinct[distinct.duplicated(keys, keep=False)].sort_values(keys)[:2]
        if len(clashes):
            places = " and ".join(dict.fromkeys(place_of(self.exams, row, self.clinical) for row in clashes.index))
            values = " and ".join(f"{value:g}" for value in clashes["value"])
            raise InputError(f"{places} give one visit {name} of both {values}. Delete or correct one.")

    def _keep(self, givers: pd.Index) -> None:
        """A row that repeats a visit's scores is of use after all, if it gives one of these values."""
        exams = self.exams[["table", "position"]].loc[givers]
        for number, (table, _) in enumerate(self.clinical.exams):
            gives = np.zeros(len(table), bool)
            gives[exams["position"][exams["table"] == number]] = True
            table.revive(gives & ~table.kept, "")

    @cached_property
    def _tables(self) -> list[tuple[Table, pd.Index]]:
        """The rows of each table that are examinations, and which these are."""
        found = []
        for number, positions in self.exams.groupby("table")["position"]:
            rows = self.clinical.exams[number][0].only(positions.to_numpy())
            rows.kept[:] = True
            found.append((rows, positions.index))
        return found

    @cached_property
    def _visit(self) -> Ints:
        patient, month = (self.exams[name].to_numpy() for name in ("patient", "month"))
        return latest_at_or_before(self.visits.patient, self.visits.month, patient, month)

    @cached_property
    def _is_on(self) -> Bools:
        return (self.exams[STATE] == Medication.ON).to_numpy()

    def _rows_of(self, cohort: Cohort) -> Ints:
        """It may be a selection from the cohort that was read."""
        patient = self.baseline.ids.get_indexer(cohort.patients.index)[cohort.visits.patient]
        return latest_at_or_before(self.visits.patient, self.visits.month, patient, cohort.visits.month)
