"""Stopping at scores that a read would leave behind, in a column or a tab that it did not recognise."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.scales import KNOWN, MOTOR, PARTS
from pdforecast.data.visits import Visits
from pdforecast.errors import Ask, InputError, Remedy
from pdforecast.readers.clinical.exams import Clinical
from pdforecast.readers.clinical.identities import patient_ids
from pdforecast.readers.columns import DATE, PATIENT, SCORES, SITE, TIMES, role_of
from pdforecast.readers.formats.plain import VISITS
from pdforecast.readers.items import HIGHEST_RATING, MOTOR_ON, SECTIONS
from pdforecast.readers.names import some, words
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import parse_numbers, parse_text
from pdforecast.readers.tables.dates import parse_date
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

_NUMERAL = r"(iii|(?:iv|ii|i)(?![a-z])|[1-4](?!\d))"
_PART = r"(?:part[ei]*|teil|deel|section|pt|p)"
_NAMES_PART = re.compile(rf"(?:(?:updrs|^mds|^np)_?{_PART}?|^{_PART}|^(?=iii))_?{_NUMERAL}")
_MOTOR = re.compile(
    r".*updrs.*(?<!non_)motor.*|motor.*part.*|(?=.*(motor|(^|_)(on|off)(_|$)))"
    r"((mds|updrs|motor|scores?|(sub)?total|sub(scale|score)|sum|exam|examination|section|on|off|meds?|pre|post|\d+)_?)+"
)
_NOT_A_PART = re.compile(
    r"(^|_)(tremor|td|pigd|axial|appendicular|upper|lower|limbs?|left|right|brady\w*|akine\w*|rigid\w*|gait|speech"
    r"|change|chg|delta|diff\w*|slope|percent\w*|pct|improvement|response|mean|average|median|sd|predicted|true"
    r"|rate|annual\w*|z|date|(time|rater|examiner)(?!_\d)|hours|awake|minutes|mins?|duration|dose|age|id|complete"
    r"|asym\w*|lateral\w*|bulbar|midline|posture|missing|count|n|row"
    r"|mo_?ca|mmse|ledd|weight|height|bmi)(_|$)"
    r"|(i|1|2)_(to_|and_|plus_)?(ii|iii|iv)(_|$)"
    r"|(1_?2_?3|2_3|1_3|1_4)_(total|sum)|(1_?[ab]|3_?[abc]\d?)(_|$)|4_[136]_?[a-z]"
)
"""Subscores, derived figures, other scales, sums of parts and the form's unscored questions."""
_NUMERALS = {"i": 1, "ii": 2, "iii": 3, "iv": 4}


def check_unused(clinical: Clinical, reading: Reading, ids: pd.Index, visits: Visits) -> None:
    """A study's own tables are known in full, but a user's may hold scores under any name."""
    tables = [table for table, _ in clinical.exams]
    if clinical.free_form:
        for table in [*tables, *clinical.companions]:
            suspects = (column for column in _suspects(table, tables) if _holds_scores(table, column))
            if unread := [column for column in suspects if not _repeats_scores(table, column, ids, visits)]:
                raise _unread_columns(table.sheet, unread)
    paths = {table.sheet.path for table in tables}
    any_file = clinical.free_form and not any(table.sheet.is_named(VISITS) for table in tables)
    for sheet in reading.unused():
        is_tab = sheet.path in paths and bool(sheet.tab)
        if (is_tab or any_file) and _looks_like_visits(sheet, reading, ids if is_tab else None):
            raise _unread_sheet(sheet, sheet.tab if is_tab else sheet.name, tables[0].sheet)


def _suspects(table: Table, tables: list[Table]) -> Iterator[str]:
    """Unused columns named like a part, without a name beside one, or standing in for one that other tabs have."""
    sheet = table.sheet
    others = [other for other in tables if table in tables and _has_other_patients_and_parts(other, table)]
    beside_scores = {sheet.columns[part] + 1 for part in SECTIONS if part in sheet}
    for column in table.unused_columns():
        heading, position = sheet.heading(column), sheet.columns[column]
        if (role := role_of(heading)) and role[0] in table.options.columns:  # the user chose another
            continue
        unnamed = heading == f"column {position + 1}" and position in beside_scores
        if _part_named(heading) or unnamed or (_could_be_any(heading) and any(column not in other for other in others)):
            yield column


def _has_other_patients_and_parts(other: Table, table: Table) -> bool:
    has_more = any(part in other and part not in table for part in PARTS)
    return has_more and not patient_ids(other).categories.isin(patient_ids(table).categories).any()


def _part_named(heading: str) -> str | None:
    """The part that a heading may well stand for."""
    name = words(heading)
    if (role := role_of(heading)) and role[0] in SECTIONS:
        return role[0]
    if _NOT_A_PART.search(name):
        return None
    if found := _NAMES_PART.search(name):
        return f"updrs_{_NUMERALS.get(found[1], found[1])}"
    return MOTOR if _MOTOR.fullmatch(name) else None


def _could_be_any(heading: str) -> bool:
    return not role_of(heading) and not _NOT_A_PART.search(words(heading))


def _numbers(table: Table, column: str) -> Floats:
    return np.where(table.kept, parse_numbers(table.cells[column], table.sheet.decimal_comma).values, np.nan)


def _holds_scores(table: Table, column: str) -> bool:
    """Mostly numbers in a part's range, and not all as low as an item's or a flag's."""
    values = _numbers(table, column)
    within = (values >= 0) & (values <= KNOWN[MOTOR].worst)
    return bool(2 * within.sum() > np.isfinite(values).sum() and (values[within] > HIGHEST_RATING).any())


def _repeats_scores(table: Table, column: str, ids: pd.Index, visits: Visits) -> bool:
    """Whether each value is a score that its patient already has, as when baseline is copied to every row."""
    values, patients = _numbers(table, column), patient_ids(table)
    patient = np.append(ids.get_indexer(patients.categories), -1)[patients.codes]
    found = pd.MultiIndex.from_arrays([patient, values])[np.isfinite(values)]
    parts = (*visits.scores.T, visits.column(MOTOR_ON))
    return any(found.isin(pd.MultiIndex.from_arrays([visits.patient, scores])).all() for scores in parts)


def _looks_like_visits(sheet: Sheet, reading: Reading, ids: pd.Index | None) -> bool:
    """It has scores by name or, for a tab beside the cohort's `ids`, small numbers about other people over time."""
    named = [column for column in sheet.columns if column in SCORES or _part_named(sheet.heading(column))]
    if not named and ids is None:
        return False
    try:
        table = reading.peek(sheet)
    except InputError:  # it is listed as not used
        return False
    keys = [parse_text(cells).categories for cells in list(table.cells.values())[:3]]
    if PATIENT not in sheet and (
        not keys
        or next(iter(sheet.columns)) in sheet.claims.keys() - {SITE}
        or _are_dates(keys[0])
        or any(map(_part_named, keys[0][:100]))
    ):
        return False  # a summary, a log or a dictionary
    timed = sheet.has_any(TIMES) or any(_are_dates(texts) or "0" in texts for texts in keys[1:])
    if any(
        _holds_scores(table, column) or (column in SCORES and np.isfinite(_numbers(table, column)).any())
        for column in named
    ):
        return timed or ids is not None
    if ids is None or not timed:
        return False
    people = [table.text(PATIENT).categories] if PATIENT in sheet else keys
    unknown = [column for column in list(table.cells)[2:] if _could_be_any(sheet.heading(column))]
    strangers = not any(2 * each.isin(ids).sum() > len(each) for each in people)
    return strangers and any(_holds_scores(table, column) for column in unknown)


def _are_dates(texts: pd.Index) -> bool:
    dated = [np.isfinite([parse_date(text, "dmy"), parse_date(text, "mdy")]).any() for text in texts[:20]]
    return bool(2 * sum(dated) > len(dated))


def _unread_sheet(sheet: Sheet, name: str, read: Sheet) -> InputError:
    advice = (
        f"Its columns are {sheet.outline}. Name them as in {read.name}, say which is which with --columns "
        f"patient_id=NAME,visit_date=NAME,updrs_3=NAME, or leave it out with --ignore {_quoted(name)}."
    )
    asks = [sheet.ask_for([role for role in (PATIENT, DATE, *PARTS) if role not in sheet]), Ask("ignore", [name])]
    return InputError(f"{sheet.name} looks like scores, but was not read.", Remedy(advice, asks))


def _unread_columns(sheet: Sheet, columns: list[str]) -> InputError:
    headings = [sheet.heading(column) for column in columns]
    part = _part_named(headings[0]) or next((part for part in PARTS if part not in sheet), MOTOR)
    others = f", and so do {some(headings[1:])}" if headings[1:] else ""
    advice = (
        f"Its columns are {sheet.outline}. Say what it holds, as in --columns {_quoted(f'{part}={headings[0]}')}, "
        f"or leave it out with --ignore {_quoted(','.join(headings))}."
    )
    roles = list(dict.fromkeys([part, *(each for each in PARTS if each not in sheet)]))
    return InputError(
        f"{sheet.name} has a column {headings[0]!r} that looks like scores but was not read{others}.",
        Remedy(advice, [Ask("columns", headings, roles), Ask("ignore", headings)]),
    )


def _quoted(argument: str) -> str:
    return argument if re.fullmatch(r"[\w.=-]+", argument) else f'"{argument}"'
