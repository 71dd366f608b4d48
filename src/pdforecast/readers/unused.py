"""Stopping at scores that a read would leave behind, in a column or a tab that it did not recognise."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.readers.clinical.exams import Clinical
from pdforecast.readers.clinical.identities import patient_ids
from pdforecast.readers.columns import PATIENT, SCORES, TIMES, role_of
from pdforecast.readers.formats.plain import VISITS
from pdforecast.readers.items import HIGHEST_RATING, SECTIONS
from pdforecast.readers.names import words
from pdforecast.readers.reading import Reading
from pdforecast.readers.tables.cells import parse_numbers, parse_text
from pdforecast.readers.tables.dates import parse_date
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table
from pdforecast.scale import MAXIMA, PARTS

_NUMERAL = r"(?:iii|(?:iv|ii|i)(?![a-z])|[1-4](?!\d))"
_NAMES_PART = re.compile(rf"(?:updrs|(?<![a-z])part|(?<![a-z])np)_?(?:part|pt|p)?_?{_NUMERAL}|updrs.*(?<!non_)motor")
_LOOSELY = re.compile(
    r"(?=(on|off)|.*(motor|p[1-4]|updrs(?!.*(tot|sum))))"
    r"((mds|updrs|motor|p[1-4]|scores?|total|sum|exam|examination|on|off|meds?|pre|post|\d+)_?)+"
)
_NOT_A_PART = re.compile(
    r"(^|_)(tremor|pigd|axial|brady\w*|rigid\w*|gait|sub\w*|left|right|change|delta|diff\w*|slope|percent\w*|pct"
    r"|improvement|response|mean|predicted|true|date|time|hours|minutes|mins|rater|examiner|items|missing)(_|$)"
    r"|[a-z_](i|ii|1|2)_?(to|and|plus)?_?(iii|iv)(_|$)|(1_?2_?3|2_3|1_3|1_4)_(total|sum)|3_?[abc]\d?(_|$)|4_[136]_?[a-z]"
)
"""Subscores, sums of parts, derived figures and the form's unscored questions."""


def check_unused(clinical: Clinical, reading: Reading, ids: pd.Index, visits: Visits) -> None:
    """A study's own tables are known in full, but a user's may hold scores under any name."""
    tables = [table for table, _ in clinical.exams]
    if clinical.free_form:
        for table in [*tables, *clinical.companions]:
            for column in _suspects(table, tables):
                if _holds_scores(table, column) and not _repeats_scores(table, column, ids, visits):
                    raise _unread_column(table.sheet, column)
    paths = {table.sheet.path for table in tables}
    any_file = clinical.free_form and not any(table.sheet.is_named(VISITS) for table in tables)
    for sheet in reading.unused():
        is_tab = sheet.path in paths and bool(sheet.tab)
        if (is_tab or any_file) and _looks_like_visits(sheet, reading, ids if is_tab else None):
            raise InputError(
                f"{sheet.name} looks like scores, but was not read. Its columns are {sheet.outline}. Name them as "
                f"in {tables[0].sheet.name}, say which is which with --columns patient_id=NAME,visit_date=NAME,"
                f"updrs_3=NAME, or leave it out with --ignore {_quoted(sheet.tab if is_tab else sheet.name)}."
            )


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
        if _is_named_like_scores(heading) or unnamed or (not role and any(column not in other for other in others)):
            yield column


def _has_other_patients_and_parts(other: Table, table: Table) -> bool:
    has_more = any(part in other and part not in table for part in PARTS)
    return has_more and not patient_ids(other).categories.isin(patient_ids(table).categories).any()


def _is_named_like_scores(heading: str) -> bool:
    name = words(heading)
    is_part = (role := role_of(heading)) is not None and role[0] in SECTIONS
    return is_part or (bool(_NAMES_PART.search(name) or _LOOSELY.fullmatch(name)) and not _NOT_A_PART.search(name))


def _numbers(table: Table, column: str) -> Floats:
    return np.where(table.kept, parse_numbers(table.cells[column], table.sheet.decimal_comma).values, np.nan)


def _holds_scores(table: Table, column: str) -> bool:
    """Mostly numbers in a part's range, and not all as low as an item's or a flag's."""
    values = _numbers(table, column)
    within = (values >= 0) & (values <= max(MAXIMA))
    return bool(2 * within.sum() > np.isfinite(values).sum() and (values[within] > HIGHEST_RATING).any())


def _repeats_scores(table: Table, column: str, ids: pd.Index, visits: Visits) -> bool:
    """Whether each value is a score that its patient already has, as when baseline is copied to every row."""
    values, patients = _numbers(table, column), patient_ids(table)
    patient = np.append(ids.get_indexer(patients.categories), -1)[patients.codes]
    found = pd.MultiIndex.from_arrays([patient, values])[np.isfinite(values)]
    parts = (*visits.scores.T, visits.on_score)
    return any(found.isin(pd.MultiIndex.from_arrays([visits.patient, scores])).all() for scores in parts)


def _looks_like_visits(sheet: Sheet, reading: Reading, ids: pd.Index | None) -> bool:
    """It has scores by name or, if the cohort's `ids` are given, dated small numbers about other people."""
    named = [column for column in sheet.columns if column in SCORES or _is_named_like_scores(sheet.heading(column))]
    if not named and ids is None:
        return False
    with suppress(InputError):  # what cannot be loaded is listed as not used
        table = reading.peek(sheet, named if ids is None else None)
        if any(
            _holds_scores(table, column) or (column in SCORES and np.isfinite(_numbers(table, column)).any())
            for column in named
        ):
            return True
        if ids is not None:
            texts = {column: parse_text(cells).categories for column, cells in table.cells.items()}
            people = [texts[PATIENT]] if PATIENT in texts else list(texts.values())[:2]
            timed = sheet.has_any(TIMES) or any(map(_are_dates, texts.values()))
            strangers = not any(2 * each.isin(ids).sum() > len(each) for each in people)
            return timed and strangers and any(_holds_scores(table, column) for column in list(texts)[2:])
    return False


def _are_dates(texts: pd.Index) -> bool:
    dated = [np.isfinite([parse_date(text, "dmy"), parse_date(text, "mdy")]).any() for text in texts[:20]]
    return bool(2 * sum(dated) > len(dated))


def _unread_column(sheet: Sheet, column: str) -> InputError:
    heading = sheet.heading(column)
    return InputError(
        f"{sheet.name} has a column {heading!r} that looks like scores, but was not read. Its columns are "
        f"{sheet.outline}. Say which part it is, as in --columns {_quoted(f'updrs_3={heading}')}, or leave it out "
        f"with --ignore {_quoted(heading)}."
    )


def _quoted(argument: str) -> str:
    return argument if re.fullmatch(r"[\w.=-]+", argument) else f'"{argument}"'
