"""When a row's visit or sample was."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.errors import Ask, Contradiction, Remedy
from pdforecast.readers.clinical.identities import loosely, patient_ids
from pdforecast.readers.columns import DATE, ELAPSED, EVENT, MONTH, PATIENT
from pdforecast.readers.events import month_named, number_named
from pdforecast.readers.names import key
from pdforecast.readers.options import SEPARATE
from pdforecast.readers.tables.cells import translate
from pdforecast.readers.tables.dates import spell_date
from pdforecast.readers.tables.per_visit import NAMED_MONTH
from pdforecast.readers.tables.table import Table

UNTIMED = "no time and no scores"
FURTHEST_MONTH = 600
FURTHEST_FROM_PLAN = 9  # months: visits come late, but a mistyped year puts one 12 out

Schedule: TypeAlias = Callable[[str], float | None]
"""The planned month of an event, from its name."""


def elapsed_column(table: Table) -> str | None:
    """The column that counts time, unless dates say it better."""
    column = next((column for column in ELAPSED if column in table), None)
    if column is None or DATE not in table or table.sheet.heading(column) == NAMED_MONTH:
        return column
    stated = column in table.options.columns or key(table.sheet.heading(column)) == key(MONTH)
    return column if stated and DATE not in table.options.columns and table.text(column).notna().any() else None


def stated_months(table: Table) -> Floats:
    """Months from a column that counts time. NaN where there is none."""
    column = elapsed_column(table)
    if column is None:
        return np.full(len(table), np.nan)
    if "visit_year" in table and column not in table.options.columns and key(table.sheet.heading(column)) != key(MONTH):
        years = table.try_numbers("visit_year", month_named)[0]
        table.refuse(years > 1800, "visit_year", "a year of the calendar. Give the whole date as visit_date.")
    unit = ELAPSED[column]
    months = unit * table.numbers(column, lambda text: None if (month := month_named(text)) is None else month / unit)
    remedy = Remedy(
        "Count from baseline, or name it visit_day or visit_date.", [table.sheet.ask_for(["visit_day", DATE])]
    )
    table.refuse(np.abs(months) > FURTHEST_MONTH, column, f"which is over {FURTHEST_MONTH // 12} years.", remedy=remedy)
    if table.cells[column].dtype == np.float32:
        months = months.round(4)
    return (months if unit == 1 else months.round(2)) + 0.0  # never minus zero


def planned_months(table: Table, schedule: Schedule) -> Floats:
    """Months from the names of events, by the user's list or else the format's."""
    given = {key(event): month for event, month in table.options.events.items()}
    return translate(table.text(EVENT), lambda event: given.get(key(event), schedule(event)), None).astype(float)


def count_from_first_date(exams: Sequence[tuple[Table, pd.DataFrame]]) -> None:
    """Count `month` from each patient's first date, if any, which no later visit or other patient can move."""
    if not exams:
        return
    _check_dates_against_events(exams)
    dates = pd.concat([frame.loc[table.kept, ["patient", "date"]] for table, frame in exams])
    first = dates.groupby("patient")["date"].min()
    problem = f"over {FURTHEST_MONTH // 12} years after this patient's first visit. Correct one of the dates."
    for table, frame in exams:
        start = first.reindex(frame["patient"]).to_numpy(float)
        frame["month"] = np.where(np.isnan(start), frame["month"], (frame["date"] - start).round(2))
        table.refuse(frame["month"].to_numpy() > FURTHEST_MONTH, DATE, problem)


def _check_dates_against_events(exams: Sequence[tuple[Table, pd.DataFrame]]) -> None:
    """A patient's examinations must be dated in the order of their events, and about as far apart."""
    if not any(table.sheet.has_any([EVENT, *ELAPSED]) for table, _ in exams):
        return
    frames = [
        frame[["patient", "date"]].assign(
            planned=_months_beside_dates(table),
            number=translate(table.text(EVENT), number_named, None).astype(float),
            table=index,
            position=np.arange(len(table)),
        )[table.kept & frame["scored"]]
        for index, (table, frame) in enumerate(exams)
    ]
    dated = pd.concat(frames, ignore_index=True).dropna(subset="date")
    for order in ("planned", "number"):
        rows = dated.dropna(subset=order).sort_values(["patient", order, "date"])
        before = rows.groupby("patient").shift()
        step, gap = rows[order] - before[order], rows["date"] - before["date"]
        astray = (order == "planned") & (before[order] >= 0) & ((gap - step).abs() > FURTHEST_FROM_PLAN)
        for row in rows.index[(step > 0) & ((gap < -1) | astray)][:1]:  # a date without a day may be a month out
            (table, at), (other, other_at) = (
                (exams[int(each["table"][row])][0], int(each["position"][row])) for each in (rows, before)
            )
            problem = (
                f"but its date, {spell_date(rows['date'][row])}, is {abs(gap[row]):.0f} months "
                f"{'before' if gap[row] < 0 else 'after'} that of {other.text(_plan_column(other))[other_at]!r} in "
                f"{other.place(other_at)}."
            )
            table.refuse(np.arange(len(table)) == at, _plan_column(table), problem, remedy=_dates_or_events(table))


def _dates_or_events(table: Table) -> Remedy:
    return Remedy(
        "Correct a date or an event or, to go by one of the two columns alone, name the other in --ignore.",
        [Ask("ignore", [table.sheet.heading(column) for column in (_plan_column(table), DATE)])],
    )


def _plan_column(table: Table) -> str:
    return next((column for column in (EVENT, *ELAPSED) if column in table), EVENT)


def _months_beside_dates(table: Table) -> Floats:
    """From the events, or else from a count that starts at 0, as no month or day of the calendar does."""
    if (column := _plan_column(table)) == EVENT:
        return planned_months(table, month_named)
    counts = table.try_numbers(column, lambda _: None)[0]
    return np.where((counts == 0).any(), counts * ELAPSED[column], np.nan)


def settle_untimed(table: Table, untimed: Bools, filled: Bools) -> None:
    """Drop rows without a time if nothing is lost with them, and otherwise stop."""
    column = elapsed_column(table) or (DATE if DATE in table or EVENT not in table else EVENT)
    if column == EVENT and (untimed & filled).any():
        remedy = Remedy(
            "Add a visit_date column, give each event's month with --events NAME=MONTH,... or, if it counts "
            "months, say --columns visit_month=NAME.",
            [ask_months(table, untimed & filled), table.sheet.ask_for([DATE, MONTH])],
        )
        table.refuse(untimed & filled, column, "so the row has no time.", remedy=remedy)
    table.refuse(untimed & filled, column, "so the row has no time. Fill it in or delete the row.")
    table.drop(untimed, UNTIMED)


def ask_months(table: Table, untimed: Bools) -> Ask:
    """For the events of those rows."""
    return Ask("events", keys=table.text(EVENT)[untimed & table.kept].dropna().unique().tolist())


@dataclass(frozen=True, eq=False)
class Calendar:
    """Puts the rows of other tables, such as samples, on the time axis of the visits."""

    ids: pd.Index
    exams: pd.DataFrame  # patient (a position in `ids`), month, date and event, sorted by the first two
    schedule: Schedule

    def patients(self, table: Table) -> Ints:
        """Each row's position in the cohort, or -1. Laboratories put a prefix on PPMI's numbers."""
        ids = patient_ids(table)
        found = self.ids.get_indexer(ids.categories)
        bare = self.ids.get_indexer(ids.categories.str.replace(r"^(PPMI|PP)-", "", regex=True))
        found = np.where(found < 0, bare, found)
        if (found < 0).any():  # a spreadsheet turns 007 into 7, and those rows must not vanish in silence
            near = (found < 0) & _loosely(ids.categories).isin(_loosely(self.ids.delete(found[found >= 0])))
            problem = "but the visits spell that id with other capitals, spaces or zeros. Spell them alike."
            table.refuse(np.append(near, False)[ids.codes], PATIENT, problem, Contradiction)
        if table.options.shared_ids == SEPARATE:
            unsited = (found < 0) & ids.categories.isin(self.ids.str.partition("/", expand=False).str[2])
            problem = "but each site has its own ids. Give this table a site column."
            table.refuse(np.append(unsited, False)[ids.codes], PATIENT, problem, Contradiction)
        return np.append(found, -1)[ids.codes]

    def first(self, column: str) -> Floats:
        """The month or date of each patient's first visit."""
        return self.exams[column].to_numpy()[np.searchsorted(self.exams["patient"], np.arange(len(self.ids)))]

    def months(self, table: Table, patient: Ints) -> Floats:
        """By the stated month, else the date, else the visit with the same event, else the event's name."""
        months = stated_months(table)
        if DATE in table and np.isnan(months).any():
            dates = table.dates(DATE)
            from_first = (dates - self.first("date")[patient] + self.first("month")[patient]).round(2)
            months = _fill(_fill(months, self._visit_with("date", patient, dates)), from_first)
        if EVENT in table and np.isnan(months).any():
            months = _fill(_fill(months, self.of_event(table, patient)), planned_months(table, self.schedule))
        return months

    def of_event(self, table: Table, patient: Ints, wanted: str = "month") -> Floats:
        """The month or date of the visit that has each row's event."""
        return self._visit_with("event", patient, np.asarray(table.keys(EVENT), object), wanted)

    def batch_labels(self, column: str, patient: Ints, months: Floats) -> pd.Series:
        """The plate or batch that the visits give at those times."""
        if column not in self.exams:
            return pd.Series(np.nan, range(len(patient)), str)
        known = self.exams.dropna(subset=column).drop_duplicates(["patient", "month"]).set_index(["patient", "month"])
        return known[column].reindex(pd.MultiIndex.from_arrays([patient, months])).reset_index(drop=True).astype(str)

    def _visit_with(self, column: str, patient: Ints, values: Floats, wanted: str = "month") -> Floats:
        """The month of the one visit with that date or event, if there is only one."""
        visits = self.exams.dropna(subset=column).drop_duplicates(["patient", column, "month"])
        visits = visits.drop_duplicates(["patient", column], keep=False)
        keys = pd.MultiIndex.from_arrays([patient, values])
        return visits.set_index(["patient", column], drop=False)[wanted].reindex(keys).to_numpy()


def _loosely(ids: pd.Index) -> pd.Index:
    """Between files, also without the marks that group a number's thousands."""
    return loosely(ids).str.replace("[,.]", "", regex=True)


def _fill(values: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(values), fallback, values)
