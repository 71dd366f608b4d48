"""Covariates and sites: only what was known at each patient's first visit."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.batches import BATCH_COLUMNS
from pdforecast.data.cohort import ADVANCING, COVARIATE_PREFIX, KNOWN_COVARIATES, KNOWN_MEASURES, SOURCE
from pdforecast.errors import InputError
from pdforecast.readers.clinical.covariates import (
    DATED,
    Read,
    check_plausible,
    holds_numbers,
    read_covariate,
    settle_type,
    years_since,
)
from pdforecast.readers.clinical.exams import Clinical
from pdforecast.readers.clinical.timing import UNTIMED, Calendar, planned_months
from pdforecast.readers.clinical.values import known_range
from pdforecast.readers.columns import EVENT, LASTING, PATIENT, SCORES, TIMES, role_of
from pdforecast.readers.events import month_named, visits_named_in
from pdforecast.readers.items import SUBSCORES
from pdforecast.readers.names import key, snake
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import translate
from pdforecast.readers.tables.per_visit import LAYOUT
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_COMPANION = re.compile(
    r"demograph|^(dm|patients|participants|subjects)$|(participant|patient)status|casecontrol|ageatvisit"
    r"|diagnosishistory|socioeconomics|randomi[sz]ation|^(allocation|arms|adsl)$"
)
_DEMOGRAPHICS = (*LASTING, *ADVANCING)
ENROLMENT_MONTHS = 3  # that screening and its forms may take


def is_companion(sheet: Sheet) -> bool:
    """Whether this is a table about patients that goes with the visits."""
    named = _COMPANION.search(sheet.stem) or _COMPANION.search(key(sheet.tab))
    return bool(named) and PATIENT in sheet and not sheet.has_any(SCORES)


class _Rows(NamedTuple):
    """Rows of one table that may say what a patient was like at the first visit."""

    table: Table
    patient: Ints
    tells: Callable[[str], bool]  # whether these rows may give a column
    years_later: Floats | float = 0.0
    untimed: bool = False  # so that two values for one patient contradict each other

    @classmethod
    def of(cls, table: Table, positions: Ints, patient: Ints, tells: Callable[[str], bool] = bool) -> Self:
        rows = table.only(positions)
        rows.kept[:] = True
        return cls(rows, patient, tells)

    def read(self, column: str, read: Read) -> pd.Series:
        values = pd.Series(np.asarray(read(self.table, column)), self.patient)
        if self.untimed:
            _check_one_value_each(self.table, column, values)
        return values - self.years_later if column in ADVANCING else values


@dataclass(frozen=True, eq=False)
class Baseline:
    """The rows about each patient, in order of preference: the visit tables first, and then the companions."""

    rows: list[_Rows]
    ids: pd.Index
    first_date: Floats

    @classmethod
    def of(cls, clinical: Clinical, calendar: Calendar) -> Self:
        numbered = list(enumerate(table for table, _ in clinical.exams))
        rows = [each for number, table in numbered for each in _from_visits(table, number, clinical, calendar)]
        rows += [each for table in clinical.companions for each in _from_companion(table, calendar)]
        rows += [_until_baseline(table, number, calendar) for number, table in numbered]
        return cls(rows, calendar.ids, calendar.first("date"))

    def patients(self, known: Collection[str]) -> pd.DataFrame:
        """Those of the known covariates that the data has, and the source."""
        found = {name: self.covariate(name) for name in KNOWN_COVARIATES if name in known} | {
            SOURCE: self._column(SOURCE)
        }
        patients = pd.DataFrame({name: values for name, values in found.items() if values is not None}, self.ids)
        check_plausible(patients)
        return patients

    def wanted(self, options: Options) -> dict[str, str]:
        """The known covariates and those with the prefix, or else exactly those asked for: the user's name by ours."""
        if options.covariates is None:
            headings = (snake(heading) for rows in self.rows for heading in rows.table.sheet.headings.values())
            marked = [heading for heading in headings if heading.startswith(COVARIATE_PREFIX)]
            asked = [*KNOWN_COVARIATES, *marked, *options.measures]
        else:
            asked = list(options.covariates)
        names = {own: name for name in asked if (own := self._name(name))}
        return names | {own: own for own in names if known_range(own.removeprefix(COVARIATE_PREFIX))}

    def batches(self) -> pd.DataFrame:
        found = {name: values for name in BATCH_COLUMNS if (values := self._column(name)) is not None}
        return pd.DataFrame(found, self.ids)

    def covariate(self, name: str, read: Read = read_covariate) -> pd.Series | None:
        """The values of the column that a user or a model calls `name`, or None if no patient has one."""
        if (known := self._name(name)) not in KNOWN_COVARIATES:
            return self._gather(lambda sheet: find_column(sheet, name), read)
        values = self._column(known)
        for column in (column for column, derived in DATED.items() if derived == known):
            if (dates := self._column(column)) is not None:
                years = years_since(dates, self.first_date, known)
                values = years if values is None else values.fillna(years)
        if values is not None and known == "disease_duration":
            values = values.where(values >= 0)  # not yet diagnosed
        return values if values is not None and values.notna().any() else None

    def _name(self, name: str) -> str:
        """What the cohort calls it. The prefix stays only where the name alone means something else."""
        for rows in self.rows:
            if (column := rows.table.sheet.find(name) or name) in (*KNOWN_COVARIATES, *DATED) or known_range(column):
                as_labels = column in SUBSCORES and column in rows.table and not holds_numbers(rows.table, column)
                return COVARIATE_PREFIX * as_labels + DATED.get(column, column)
        bare = snake(name).removeprefix(COVARIATE_PREFIX)
        role = (role_of(bare) or ("",))[0]
        if bare in KNOWN_MEASURES or (known_range(role) and bare == snake(name)):
            return role
        return COVARIATE_PREFIX + bare if bare == SOURCE or role not in ("", *BATCH_COLUMNS) else bare

    def require(self, name: str) -> None:
        sources = [name, *(column for column, derived in DATED.items() if derived == name)]
        if not any(find_column(rows.table.sheet, source) for rows in self.rows for source in sources):
            files = ", ".join(dict.fromkeys(rows.table.sheet.name for rows in self.rows))
            raise InputError(f"--covariates has {name!r}, which is no column of {files}. Check its spelling.")

    def _column(self, column: str) -> pd.Series | None:
        return self._gather(lambda _: column)

    def _gather(self, find: Callable[[Sheet], str | None], read: Read = read_covariate) -> pd.Series | None:
        """Each patient's first value."""
        held = [(rows, column) for rows in self.rows if (column := find(rows.table.sheet)) and column in rows.table]
        found = [
            values
            for rows, column in held
            if len(rows.patient) and rows.tells(column) and len(values := rows.read(column, read).dropna())
        ]
        if not found:
            for rows, column in (each for each in held if each[1] in (*KNOWN_COVARIATES, *_DEMOGRAPHICS)):
                rows.table.pass_over([column], "no value at any first visit")
            return None
        values = pd.concat(found)
        return settle_type(values[~values.index.duplicated()]).reindex(range(len(self.ids))).set_axis(self.ids)


def find_column(sheet: Sheet, name: str) -> str | None:
    bare = name[len(COVARIATE_PREFIX) :] if snake(name).startswith(COVARIATE_PREFIX) else name
    at_baseline = [measure for measure, visit in visits_named_in(bare) if month_named(visit) == 0]
    names = [name, COVARIATE_PREFIX + bare, bare, *(at_baseline if LAYOUT in sheet.remarks else ())]
    return next(filter(None, map(sheet.find, names)), None)


def _from_visits(table: Table, number: int, clinical: Clinical, calendar: Calendar) -> Iterator[_Rows]:
    exams = calendar.exams
    at_first = exams["month"].to_numpy() == calendar.first("month")[exams["patient"]]
    first = exams[at_first & (exams["table"] == number)]
    yield _Rows.of(table, first["position"].to_numpy(), first["patient"].to_numpy())
    if not clinical.repeats and not table.kept.all():
        yield from _untimed_rows(table, calendar)


def _untimed_rows(table: Table, calendar: Calendar) -> Iterator[_Rows]:
    """REDCap keeps demographics on a row that is no visit: an enrolment event, or the record's first row."""
    patient = calendar.patients(table)
    untimed = table.dropped_as(UNTIMED) & (patient >= 0)
    base_row = next((table.text(column).isna() for column in table.cells if column.endswith("repeatinstance")), False)
    enrolment = untimed & np.where(
        table.text(EVENT).isna(), base_row, translate(table.text(EVENT), _is_enrolment, False)
    )
    opening = untimed & ~enrolment & ~pd.Series(patient).duplicated().to_numpy() & table.sheet.has_any(_DEMOGRAPHICS)
    for rows, tells in ((enrolment, bool), (opening, _DEMOGRAPHICS.__contains__)):
        yield _Rows.of(table, np.flatnonzero(rows), patient[rows], tells)
        table.revive(rows, "covariates only")


def _until_baseline(table: Table, number: int, calendar: Calendar) -> _Rows:
    """A study that screens first may ask for demographics only at baseline. They held at screening too."""
    exams = calendar.exams[calendar.exams["table"] == number]
    position, patient, month = (exams[name].to_numpy() for name in ("position", "patient", "month"))
    later, planned = month - calendar.first("month")[patient], planned_months(table, month_named)[position]
    screened = np.isin(patient, patient[planned < 0])
    chosen = (later > 0) & ((month <= 0) | (planned <= 0) | (screened & (later <= ENROLMENT_MONTHS)))
    rows = _Rows.of(table, position[chosen], patient[chosen], _DEMOGRAPHICS.__contains__)
    return rows._replace(years_later=(later[chosen] / 12).round())


def _is_enrolment(event: str) -> bool:
    month = month_named(event)
    return month <= 0 if month is not None else bool(re.match("enrol|consent|demograph|regist", key(event)))


def _from_companion(table: Table, calendar: Calendar) -> Iterator[_Rows]:
    patient = calendar.patients(table)
    table.drop(patient < 0, "patient has no visit")
    lasting = {column for column in table.cells if _is_lasting(table, column)}
    timed = table.sheet.has_any(TIMES)
    after = calendar.months(table, patient) - calendar.first("month")[patient] if timed else np.zeros(len(table))
    soon = (after > 0) & (after <= ENROLMENT_MONTHS) & table.sheet.has_any(ADVANCING)
    if not lasting:
        table.drop(~(after <= 0) & ~soon, "not recorded by the first visit")
    undated = [name for name in table.cells if not timed and table.options.needs_a_time(table.sheet.heading(name))]
    table.pass_over(undated, "undated, so it may be later than a visit; name it in --covariates if it is not")
    latest_first = np.argsort(-after, kind="stable")
    for tells, rows in (
        (lambda column: column not in undated, after <= 0),
        (lasting.__contains__, ~(after <= 0)),
        (ADVANCING.__contains__, soon),
    ):
        positions = latest_first[(rows & table.kept)[latest_first]]
        yield _Rows.of(table, positions, patient[positions], tells)._replace(untimed=not timed)


def _is_lasting(table: Table, column: str) -> bool:
    """Whether a column says the same whenever it was filled in."""
    return column in LASTING or bool(re.search("baseline|enrol", key(table.sheet.heading(column))))


def _check_one_value_each(table: Table, column: str, values: pd.Series) -> None:
    rows = pd.DataFrame({"patient": values.index, "value": values.array}).dropna().drop_duplicates()
    clashes = rows[rows["patient"].duplicated(keep=False)].sort_values("patient", kind="stable")
    if len(clashes):
        raise InputError(
            f"{table.place(clashes.index[0])} and row {table.rows[clashes.index[1]]} give one patient "
            f"two values of {column}. Delete or correct one."
        )
