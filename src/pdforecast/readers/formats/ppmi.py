"""A download from the Parkinson's Progression Markers Initiative: a file for each form."""

import re

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.medication import Medication
from pdforecast.readers.clinical.baseline import is_companion
from pdforecast.readers.clinical.exams import REPEAT, Clinical, examinations, or_untreated, read_ratings, state_named
from pdforecast.readers.clinical.identities import labels, patient_ids
from pdforecast.readers.clinical.timing import planned_months
from pdforecast.readers.columns import DATE, EVENT, MONTH, PATIENT, SCORES, STATE
from pdforecast.readers.formats.ppmi_doses import with_doses
from pdforecast.readers.formats.spreadsheet import check_one_file, check_one_file_per_score
from pdforecast.readers.items import PATIENT_HALF, RATER_HALF, SECTIONS
from pdforecast.readers.names import key
from pdforecast.readers.reading import Reading
from pdforecast.readers.releases import newest
from pdforecast.readers.tables.cells import relabel, translate
from pdforecast.readers.tables.dates import calendar_month
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_VISITS = (3, 6, 9, *range(12, 60, 6), *range(60, 193, 12))
_REMOTE = {1: 6, 4: 18, 6: 30, 8: 42, 10: 54} | {number: 66 + 12 * (number - 12) for number in range(12, 21)}
_PLANNED = {
    "sc": -2.0,
    "rs1": -1.0,
    "bl": 0.0,
    **{f"v{number:02d}": float(month) for number, month in enumerate(_VISITS, 1)},
    **{f"r{number:02d}": float(month) for number, month in _REMOTE.items()},
}
_FAR_FROM_PLAN = 12  # months
_SEXES = {"0": "female", "1": "male", "2": None}
_OLD_SEXES = {"0": "female", "1": "female", "2": "male"}
_OLD_STATES = {"1": Medication.ON, "3": Medication.OFF}
_PAGE_STATES = {"nupdr3of": Medication.OFF, "nupdr3on": Medication.ON, "nupdrs3a": Medication.ON}
_COHORTS = {
    "Parkinson's disease": "1 pd parkinsonsdisease",
    "Healthy control": "2 hc healthycontrol",
    "SWEDD": "3 swedd",
    "Prodromal": "4 prodromal prodroma",
    "Early imaging": "9",
}
_COHORT_NAMED = {word: cohort for cohort, words in _COHORTS.items() for word in words.split()}
_NEVER_ENROLLED = "^(screen|declined|excluded|pending)"


def has_keys(sheet: Sheet) -> bool:
    """A table to which someone has added months is their own, and is read as a spreadsheet."""
    return (key(sheet.heading(PATIENT)), key(sheet.heading(EVENT))) == ("patno", "eventid") and MONTH not in sheet


def holds(sheet: Sheet) -> bool:
    """The curated cut has a few of the items too."""
    names = {key(sheet.heading(column)) for column in SCORES.intersection(sheet.columns)}
    return has_keys(sheet) and any(name.startswith("np") for name in names) and "updrs3score" not in names


def read(sheets: list[Sheet], reading: Reading) -> Clinical:
    """PPMI's own forms may share a part, as the old one after a dose does. Other files that do are versions."""
    sheets = newest(sheets)
    forms = [sheet for sheet in sheets if "mdsupdrs" in sheet.stem]
    for form in forms:
        check_one_file([sheet for sheet in forms if sheet.stem == form.stem])
    if not forms:
        check_one_file_per_score(sheets)
    tables = [reading.load(sheet) for sheet in forms or sheets]
    return read_study(tables, [_states(table) for table in tables], reading)


def read_study(tables: list[Table], states: list[Ints], reading: Reading) -> Clinical:
    """What the download and the curated cut share."""
    about = [sheet for sheet in reading.sheets if is_companion(sheet)]
    companions = [reading.load(sheet) for sheet in newest(about)]
    for table in (*tables, *companions):
        _decode(table)
    for table in tables:
        table.drop(table.text(PATIENT).isna() | table.text(EVENT).isna(), "no patient or no event")
        table.drop(table.matches(EVENT, "^(log|ed|aut)$"), "not a visit")
        table.drop(patient_ids(table).isin(_never_enrolled(companions)), "patient never enrolled")
    visits = _place_visits(tables)
    ratings = _join_part_one(tables, [read_ratings(table, coded=True) for table in tables])
    exams = [_read_exams(*each, visits) for each in zip(tables, ratings, states, strict=True)]
    clinical = Clinical(list(zip(tables, exams, strict=True)), _planned, repeats=True, companions=companions)
    return with_doses(clinical, reading)


def _planned(event: str) -> float | None:
    return _PLANNED.get(key(event))


def _decode(table: Table) -> None:
    """Put words in place of the codes for sex and cohort, and undo a spreadsheet's grouping of PATNO."""
    table.put(PATIENT, relabel(labels(table, PATIENT), lambda number: re.sub(r"[ ,.](?=\d{3})", "", number)))
    if "sex" in table:
        sexes = relabel(table.text("sex"), lambda code: code.removesuffix(".0"))
        is_old = key(table.sheet.heading("sex")) == "gender" or 5 * (sexes == "2").sum() > len(table)
        named = _OLD_SEXES if is_old else _SEXES
        table.put("sex", relabel(sexes, lambda code: named.get(code, code)))
    if column := next((column for column in ("diagnosis", "cohort") if column in table), None):
        named_cohorts = relabel(table.text(column), lambda text: _COHORT_NAMED.get(key(text.removesuffix(".0")), text))
        table.put("diagnosis", named_cohorts)


def _never_enrolled(companions: list[Table]) -> list[str]:
    failed = (patient_ids(table)[table.matches("enrollstatus", _NEVER_ENROLLED)] for table in companions)
    return [patient for patients in failed for patient in patients.dropna()]


def _states(table: Table) -> Ints:
    def named(text: str) -> int:
        return _OLD_STATES.get(text.removesuffix(".0"), max(state_named(text), Medication.UNKNOWN))

    stated = translate(table.text(STATE), named, Medication.UNKNOWN)
    paged = translate(table.keys("pagname"), lambda page: _PAGE_STATES.get(page, Medication.UNKNOWN), 0)
    return or_untreated(np.where(stated == Medication.UNKNOWN, paged, stated), table)


def _visit_keys(table: Table) -> pd.MultiIndex:
    keys = [np.asarray(patient_ids(table), object), np.asarray(table.keys(EVENT), object)]
    return pd.MultiIndex.from_arrays(keys, names=["patient", "event"])


def _place_visits(tables: list[Table]) -> pd.DataFrame:
    """The date, planned month and month of each patient's events.

    Time runs by the dates from the first planned visit from baseline on. Screening keeps its planned month,
    since dating it from baseline would let a later visit move it.
    """
    frames = [
        pd.DataFrame({"date": _dates(table), "planned": planned_months(table, _planned)}, _visit_keys(table))[
            table.kept
        ]
        for table in tables
    ]
    visits = pd.concat(frames).groupby(["patient", "event"]).min()
    anchors = visits[visits["planned"] >= 0].dropna().sort_values("planned").groupby("patient").head(1)
    anchor = anchors.droplevel("event").reindex(visits.index.get_level_values("patient")).to_numpy().T
    elapsed = visits["date"] - anchor[0]
    by_date = (elapsed >= 0) & ~(visits["planned"] < anchor[1])
    return visits.assign(month=(anchor[1] + elapsed).where(by_date, visits["planned"]))


def _dates(table: Table) -> Floats:
    """PPMI withholds the day, so any that shows was made up by a spreadsheet."""
    return calendar_month(table.dates(DATE))


def _join_part_one(tables: list[Table], ratings: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Move the patient's half of part I beside the rater's, where they come in two files."""
    raters, patients = _holding(RATER_HALF, ratings), _holding(PATIENT_HALF, ratings)
    if len(raters) != 1 or len(patients) != 1 or raters == patients:
        return ratings
    (rater,), (patient,), joined = raters, patients, list(ratings)
    half = ratings[patient].filter([PATIENT_HALF, *SECTIONS[PATIENT_HALF].items])
    joined[rater] = ratings[rater].join(_look_up(tables[patient], half, _visit_keys(tables[rater])))
    joined[patient] = ratings[patient].drop(columns=half.columns)
    return joined


def _holding(half: str, ratings: list[pd.DataFrame]) -> list[int]:
    columns = [half, *SECTIONS[half].items]
    return [number for number, frame in enumerate(ratings) if frame.columns.isin(columns).any()]


def _look_up(table: Table, half: pd.DataFrame, visits: pd.MultiIndex) -> pd.DataFrame:
    """The most complete questionnaire of each of those visits."""
    keys, order = _visit_keys(table), np.lexsort((half.isna().sum(axis=1), ~table.kept))
    table.drop(keys[order].duplicated()[np.argsort(order)], REPEAT)
    table.note(~keys.isin(visits), "part I is left missing: the rater's half is absent")
    return half.set_axis(keys)[table.kept].reindex(visits).reset_index(drop=True)


def _read_exams(table: Table, ratings: pd.DataFrame, states: Ints, visits: pd.DataFrame) -> pd.DataFrame:
    date, planned, month = visits.reindex(_visit_keys(table)).to_numpy(float).T
    table.drop(np.isnan(month), "unplanned visit without a date, or before baseline")
    table.note(np.abs(month - planned) > _FAR_FROM_PLAN, "dated over a year from the event's planned month")
    exams = examinations(table, ratings, month, date, states)
    # Of two examinations in a month: the planned one, then the clinic's, then the more complete.
    unrated = (~np.isfinite(ratings.to_numpy(float))).sum(axis=1)
    return exams.assign(rank=1000 * np.isnan(planned) + 100 * table.matches(EVENT, r"^r\d") + unrated)
