"""Who a row is about, and when."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.readers.columns import DATE, ELAPSED, EVENT, MONTH, PATIENT
from pdforecast.readers.names import key, snake
from pdforecast.readers.tables.cells import relabel, translate
from pdforecast.readers.tables.table import Table

FURTHEST_MONTH = 600
SCREENING_MONTH = -1.0

Schedule: TypeAlias = Callable[[str], float | None]
"""The planned month of an event, from its name."""

_UNITS = {"m|mo|months?": MONTH, "d|days?": "visit_day", "w|wk|weeks?": "visit_week", "y|yr|years?": "visit_year"}
_AROUND = r"_arm_\d.*|^(?:visit|follow_?up)_(?:\d+_(?=[a-z]{3,}_\d))?|_(?:visit|follow_?up|fu)\b"


def month_named(event: str) -> float | None:
    """The month that a name such as `baseline`, `M12`, `6 months` or `year_2_arm_1` states."""
    name = re.sub(_AROUND, "", re.sub(r"_arm_\d.*", "", snake(event.partition("#")[0])))
    if re.fullmatch(r"bl|baseline|enroll?ment|randomi[sz]ation", name):
        return 0.0
    if re.fullmatch(r"sc|screen(ing)?", name):
        return SCREENING_MONTH
    sign = -1 if re.search(r"(^|\s)-\d", event) else 1
    for unit, column in _UNITS.items():
        if found := re.fullmatch(rf"(?:{unit})_?(\d+(?:_\d)?)|(\d+(?:_\d)?)_?(?:{unit})", name):
            return sign * round(float((found[1] or found[2]).replace("_", ".")) * ELAPSED[column], 2)
    return None


def patient_ids(table: Table) -> pd.Categorical:
    """Ids as text. A column of whole numbers that passed through floats loses its `.0`."""
    ids = table.text(PATIENT)
    if ids.categories.str.endswith(".0").any() and ids.categories.str.fullmatch(r"\d+(\.0)?").all():
        return relabel(ids, lambda name: name.removesuffix(".0"))
    return ids


def elapsed_column(table: Table) -> str | None:
    """The column that counts time, unless dates say it better."""
    column = next((column for column in ELAPSED if column in table), None)
    if column is None or DATE not in table:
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
    problem = f"which is over {FURTHEST_MONTH // 12} years. Count from baseline, or name it visit_day or visit_date."
    table.refuse(np.abs(months) > FURTHEST_MONTH, column, problem)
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
    dates = pd.concat([frame.loc[table.kept, ["patient", "date"]] for table, frame in exams])
    first = dates.groupby("patient")["date"].min()
    problem = f"over {FURTHEST_MONTH // 12} years after this patient's first visit. Correct one of the dates."
    for table, frame in exams:
        start = first.reindex(frame["patient"]).to_numpy(float)
        frame["month"] = np.where(np.isnan(start), frame["month"], (frame["date"] - start).round(2))
        table.refuse(frame["month"].to_numpy() > FURTHEST_MONTH, DATE, problem)


def settle_untimed(table: Table, untimed: Bools, filled: Bools) -> None:
    """Drop rows without a time if nothing is lost with them, and otherwise stop."""
    column = elapsed_column(table) or (DATE if DATE in table or EVENT not in table else EVENT)
    remedy = "Fill it in or delete the row."
    if column == EVENT:
        remedy = (
            "Add a visit_date column, give each event's month with --events NAME=MONTH,... or, if it counts "
            "months, say --columns visit_month=NAME."
        )
    table.refuse(untimed & filled, column, f"so the row has no time. {remedy}")
    table.drop(untimed, "no time and no values")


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
            table.refuse(np.append(near, False)[ids.codes], PATIENT, problem)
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
            same = self._visit_with("event", patient, np.asarray(table.keys(EVENT), object))
            months = _fill(_fill(months, same), planned_months(table, self.schedule))
        return months

    def _visit_with(self, column: str, patient: Ints, values: Floats) -> Floats:
        """The month of the one visit with that date or event, if there is only one."""
        visits = self.exams.dropna(subset=column).drop_duplicates(["patient", column, "month"])
        visits = visits.drop_duplicates(["patient", column], keep=False)
        wanted = pd.MultiIndex.from_arrays([patient, values])
        return visits.set_index(["patient", column])["month"].reindex(wanted).to_numpy()


def _loosely(ids: pd.Index) -> pd.Index:
    return ids.str.lower().str.replace(r"^0+|[ ,.]", "", regex=True)


def _fill(values: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(values), fallback, values)
