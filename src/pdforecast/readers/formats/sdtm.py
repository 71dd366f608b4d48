"""The QS domain of CDISC SDTM: a row for each answer, shared with other questionnaires."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.dates import DAYS_IN_MONTH
from pdforecast.data.medication import Medication
from pdforecast.data.scales import HOEHN_YAHR, MOTOR, PARTS
from pdforecast.errors import Ask, InputError, Remedy
from pdforecast.readers.clinical.exams import (
    Clinical,
    derived,
    examinations,
    read_item,
    read_total,
    settle_nameless,
    state_named,
)
from pdforecast.readers.clinical.identities import patient_ids
from pdforecast.readers.clinical.timing import ask_months, count_from_first_date, planned_months
from pdforecast.readers.clinical.values import known_range, read_values
from pdforecast.readers.columns import DATE, EVENT, PATIENT
from pdforecast.readers.events import month_named
from pdforecast.readers.items import ITEMS, SECTIONS, SUBSCORES
from pdforecast.readers.names import key
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import relabel, translate
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_CODE, _TREATED, _STATE = "qstestcd", "upd23a", "upd23b"
_CODES = {HOEHN_YAHR: "upd2hy"}
_RESULTS = ("qsstresn", "qsstresc", "qsorres")
_STATE_COLUMNS = ("qstpt", "qsscat", "qsgrpid")
_TELL_APART = ("qstptnum", "qstpt", "qsgrpid", "qsrepnum", DATE)
_NO_CALENDAR = -12_000.0
"""Day 1 of a patient without dates: so long ago that it cannot pass for a date, from which an age would follow."""


def holds(sheet: Sheet) -> bool:
    return _CODE in sheet and PATIENT in sheet


def read(sheets: list[Sheet], reading: Reading) -> Clinical:
    tables = [reading.load(sheet) for sheet in sheets]
    exams = [_read_exams(table, codes) for table in tables if (codes := _wanted_codes(table)).notna().any()]
    if not exams:
        raise InputError(
            f"{sheets[0].name} has no MDS-UPDRS answers, whose QSTESTCD runs from UPD2101 to UPD2406. "
            "The older UPDRS is another scale.",
            Remedy(
                "If a sponsor's code holds a total, say so with --columns updrs_3=CODE.", [_ask_codes(tables[0], PARTS)]
            ),
        )
    count_from_first_date(exams)
    for table, frame in exams:
        table.drop(frame["month"].isna().to_numpy(), "no date and no study day")
        frame["date"] = frame["date"].where(frame["date"] > _NO_CALENDAR / 2)
    return Clinical(exams)


def _ask_codes(table: Table, roles: Sequence[str]) -> Ask:
    return Ask("columns", table.text(_CODE).categories.tolist(), roles)


def _wanted_codes(table: Table) -> pd.Categorical:
    """What each row answers: a scored item, the state, the stage, or a score that the user has named."""
    totals = {key(code): name for name, code in table.options.columns.items() if name in SECTIONS}
    replaced = {item for name in totals.values() for item in SECTIONS[name].items}
    wanted = {code: code for code in (*ITEMS, _TREATED, _STATE) if code not in replaced} | totals
    wanted |= {key(table.options.columns.get(name, _CODES.get(name, name))): name for name in _measures(table)}
    codes = relabel(table.keys(_CODE), wanted.get)
    if codes.notna().any() and (unfound := set(totals.values()) - set(codes.categories)):
        name = min(unfound)
        remedy = Remedy(f"Check --columns {name}.", [_ask_codes(table, [name])])
        raise InputError(f"{table.sheet.name} has no QSTESTCD {table.options.columns[name]!r}.", remedy)
    table.drop(codes.isna(), "not a scored item of the MDS-UPDRS")
    table.drop(table.matches("qsstat", "notdone"), "not done")
    return codes


def _read_exams(table: Table, codes: pd.Categorical) -> tuple[Table, pd.DataFrame]:
    table.sheet.require(_RESULTS, "the answers")
    table.sheet.require([DATE, "qsdy", EVENT], "the time of a visit")
    settle_nameless(table, _RESULTS)
    dates, values, states = _dates(table), _values(table, codes), _states(table, codes)
    visit = _visits(table, dates)
    exams, exam = table.grouped(visit, _motor_exams(table, codes, visit, states))
    _settle_duplicates(table, exam, codes, np.where(codes == _STATE, states, values))
    answers = pd.DataFrame({"visit": visit, "exam": exam, "code": codes, "value": values, "state": states})
    return exams, _score_exams(exams, answers.assign(date=dates)[table.kept])


def _score_exams(exams: Table, answers: pd.DataFrame) -> pd.DataFrame:
    """`exams` has a row for each examination. All those of a visit take its first date."""
    every = range(len(exams))
    ratings = answers.pivot(index="exam", columns="code", values="value").reindex(every)
    answers = answers.assign(date=answers.groupby("visit")["date"].transform("min"))
    state, date = answers.groupby("exam")[["state", "date"]].max().reindex(every).to_numpy(float).T
    untreated = (state == Medication.UNKNOWN) & (ratings.get(_TREATED, np.nan) == 0)
    state = np.where(untreated, Medication.UNTREATED, np.nan_to_num(state)).astype(np.int8)
    months = planned_months(exams, month_named)
    if np.isnan(date).all():
        remedy = Remedy("Give its month with --events NAME=MONTH,...", [ask_months(exams, np.isnan(months))])
        exams.refuse(np.isnan(months), EVENT, "and there is no date.", remedy=remedy)
    measures = {derived(name): ratings[name] for name in _measures(exams) if name in ratings}
    return examinations(exams, ratings, months, date, state).assign(**measures)


def _dates(table: Table) -> Floats:
    """A row without a date is placed by its study day, from the patient's earlier rows that have both."""
    days = table.numbers("qsdy")
    dates = _stated_dates(table, has_day=~np.isnan(days))
    since = (days - (days > 0)) / DAYS_IN_MONTH  # there is no day 0
    rows = pd.DataFrame({"patient": patient_ids(table).codes, "since": since, "start": dates - since})
    starts = rows.sort_values("since").groupby("patient")["start"]
    start = starts.ffill().fillna(starts.bfill()).sort_index()
    undated = pd.Series(np.isnan(dates)).groupby(rows["patient"]).transform("all")
    return np.where(np.isnan(dates), since + start.mask(undated, _NO_CALENDAR).to_numpy(), dates)


def _stated_dates(table: Table, has_day: Bools) -> Floats:
    """ISO 8601 lets a date be partial. A year alone is of no use, and a study day says more than a month."""
    text = table.text(DATE)
    no_month = translate(text, lambda date: bool(re.match(r"\d{4}($|--)|--", date)), False)
    no_day = translate(text, lambda date: bool(re.fullmatch(r"\d{4}-\d\d", date)), False)
    usable = np.flatnonzero(~no_month & ~(no_day & has_day))
    dates = np.full(len(table), np.nan)
    dates[usable] = table.only(usable).dates(DATE)
    return dates


def _values(table: Table, codes: pd.Categorical) -> Floats:
    """Ratings and totals. The question on treatment is 0 for no."""
    values = np.full(len(table), np.nan)
    for column in (column for column in _RESULTS if column in table):
        for name in ("", *(name for name in SECTIONS if name in codes.categories)):
            rows = np.flatnonzero(np.isnan(values) & ((codes == name) if name else codes.isin(ITEMS)))
            some = table.only(rows)
            values[rows] = (
                read_total(some, column, SECTIONS[name].maximum) if name else read_item(some, column, coded=True)
            )
        for name, limits in _measures(table).items():
            rows = np.flatnonzero(np.isnan(values) & (codes == name))
            values[rows] = read_values(table.only(rows), column, name, limits, coded=True)
    denied = table.matches("qsstresc", "^(no?|0)$") | table.matches("qsorres", "^(no?|0)$")
    return np.where((codes == _TREATED) & denied, 0, values)


def _states(table: Table, codes: pd.Categorical) -> Ints:
    """The state that a row of part III gives, as its answer or in the name of its time point."""

    def mentioned(text: str) -> int:
        words = set(re.findall(r"\b(?:on|off)\b", text.casefold().replace("_", " ")))
        return state_named(words.pop()) if len(words) == 1 else Medication.UNKNOWN

    def first_of(columns: tuple[str, ...]) -> Ints:
        found = [translate(table.text(column), mentioned, Medication.UNKNOWN) for column in columns]
        return np.select([states > 0 for states in found], found)

    answer = first_of(("qsstresc", "qsorres"))
    return np.where((codes == _STATE) & (answer > 0), answer, first_of(_STATE_COLUMNS)) * _is_motor(codes)


def _is_motor(codes: pd.Categorical) -> Bools:
    return translate(codes, lambda code: code.startswith(("upd23", MOTOR, HOEHN_YAHR)), False)


def _visits(table: Table, dates: Floats) -> Ints:
    """A planned visit may spread over days. Unscheduled ones share a name, so the date tells them apart."""
    planned = (table.text(EVENT).notna() | table.text("visitnum").notna()) & ~table.matches(EVENT, "uns")
    day = pd.factorize(np.where(planned, np.nan, dates))[0]
    return table.grouped(patient_ids(table).codes, table.keys(EVENT).codes, table.text("visitnum").codes, day)[1]


def _motor_exams(table: Table, codes: pd.Categorical, visit: Ints, states: Ints) -> Ints:
    """Number the examinations of part III within each visit, by the first column that tells them apart."""
    motor = np.flatnonzero(_is_motor(codes) & table.kept)
    motor = motor[np.argsort(table.numbers("qsseq")[motor], kind="stable")]
    rows = pd.DataFrame({"visit": visit[motor], "code": codes.codes[motor]})
    copies = rows.groupby(["visit", "code"])["code"].transform("size")
    times = copies.groupby(rows["visit"]).transform("max")
    unsettled = times > 1
    fewest = copies.mask(codes[motor] == HOEHN_YAHR).groupby(rows["visit"]).transform("min")  # one stage may serve both
    in_order = rows.groupby(["visit", "code"]).cumcount().where(fewest == times, 0)
    named = np.where(codes == _STATE, Medication.UNKNOWN, states)
    numbers = np.zeros(len(table), np.int64)
    for labels in (*(table.text(column).codes[motor] for column in _TELL_APART), states[motor], named[motor], in_order):
        rows["label"] = labels
        clash = rows.duplicated().groupby(rows["visit"]).transform("any")
        fits = unsettled & ~clash & (rows.groupby("visit")["label"].transform("nunique") <= times + 1)
        numbers[motor[fits]] = rows["label"][fits] + 2
        unsettled &= ~fits
    return numbers


def _settle_duplicates(table: Table, exam: Ints, codes: pd.Categorical, values: Floats) -> None:
    answers = pd.DataFrame({"exam": exam, "code": codes.codes, "value": values})
    table.drop(answers.duplicated().to_numpy(), "duplicate of another row")
    answers = answers[table.kept]
    clashes = answers[answers.duplicated(["exam", "code"], keep=False)].sort_values(["exam", "code"]).index
    if len(clashes):
        raise InputError(
            f"{table.place(clashes[0])} and row {table.rows[clashes[1]]} give two answers to "
            f"{table.text(_CODE)[clashes[0]]} at one visit. Delete one, or mark the examinations in QSTPT."
        )


def _measures(table: Table) -> dict[str, tuple[float, float]]:
    """The range of each score besides the parts that a test code may stand for."""
    options = table.options
    known = {name: limits for name in (HOEHN_YAHR, *options.columns) if (limits := known_range(name))}
    asked = {outcome.name: outcome.limits for outcome in options.outcomes.scored if outcome.name not in SUBSCORES}
    return {name: limits for name, limits in (known | asked).items() if name not in PARTS}
