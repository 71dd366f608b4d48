"""Covariates: only what was known at each patient's first visit."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import SOURCE
from pdforecast.errors import InputError
from pdforecast.readers.clinical.exams import Clinical
from pdforecast.readers.clinical.timing import Calendar, month_named
from pdforecast.readers.columns import BASELINE, EVENT, PATIENT, SCORES, TIMES, is_row_number, role_of
from pdforecast.readers.names import key, snake
from pdforecast.readers.tables.cells import relabel, translate
from pdforecast.readers.tables.dates import parse_date
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table, number_with_unit

VOUCHED = "covariate_"
"""A column with this prefix is a covariate, whatever the rest of its name or its contents suggest."""

_DATED = {"birth_date": "age", "diagnosis_date": "disease_duration"}
_LONGEST_LABEL = 50
_SEXES = {"male": "m male man", "female": "f w female woman"}
_SEX_NAMED = {word: sex for sex, words in _SEXES.items() for word in words.split()}
_COMPANION = re.compile(
    r"demograph|^(dm|patients|participants|subjects)$|(participant|patient)status|casecontrol|ageatvisit"
    r"|diagnosishistory|socioeconomics"
)
_LATER = (
    r"latest|last|final|outcomes?|endpoint|end|target|future|next|later|follow\w*|fu|current|ever|eventual"
    r"|death|died|dead|deceased|alive|survival|censor\w*|event|drop(out|ped)?|withdr\w+|lost|discontinu\w+"
    r"|complete[dr]?|^status|(vital|study|enroll?(ment)?)_status|change|delta|slope|progress\w*|decline\w*"
    r"|worsen\w*|(pheno)?conver\w+|respon\w+|true|predict\w*|max|mean|avg|visits|(time|months|years|days)_to"
    r"|(m|y|v|month|year|week|visit)_?0*[1-9]\d*|0*[1-9]\d*_?(m|mo|y|yr|months?|years?)"
)
"""Words in the name of a column that was filled in after baseline, such as `final_dx` or `moca_m24`."""
_NOT_ABOUT_PATIENT = (
    r"id|ids|guid|uuid|mrn|nhs|ssn|name|surname|initials|address|postcode|zip|phone|email|date|dt|datetime"
    r"|timestamp|notes?|comments?|remarks?|text|description|visit|redcap|fold|split|(mds)?updrs\w*|^total$"
)
_UNSAFE = re.compile(rf"(^|_)({_LATER}|{_NOT_ABOUT_PATIENT})(_|$)")


def is_companion(sheet: Sheet) -> bool:
    """Whether this is a table about patients that goes with the visits."""
    named = _COMPANION.search(sheet.stem) or _COMPANION.search(key(sheet.tab))
    return bool(named) and PATIENT in sheet and not sheet.has_any(SCORES)


def read_baseline(clinical: Clinical, companions: Sequence[Table], calendar: Calendar) -> pd.DataFrame:
    """A row for each patient. The visit tables come first, and then the companions."""
    tables = [table for table, _ in clinical.exams]
    _check_asked([*tables, *companions])
    found = [frame for number, table in enumerate(tables) for frame in _from_visits(table, number, clinical, calendar)]
    found += [frame for table in companions for frame in _from_companion(table, calendar)]
    rows = pd.concat(found).groupby(level=0).first().reindex(range(len(calendar.ids)))
    for column, name in _DATED.items():
        if column in rows:
            years = _years_since(rows.pop(column).to_numpy(float), calendar.first("date"), name)
            rows[name] = rows[name].fillna(pd.Series(years)) if name in rows else years
    order = [*BASELINE, *sorted(set(rows) - {*BASELINE, SOURCE}), SOURCE]
    columns = {name: _settle_type(rows[name]) for name in order if name in rows and rows[name].notna().any()}
    return pd.DataFrame(columns, rows.index).set_axis(calendar.ids)


def _check_asked(tables: list[Table]) -> None:
    for name in tables[0].options.covariates or ():
        sources = [name, *(column for column, derived in _DATED.items() if derived == name)]
        if not any(table.sheet.find(source) for table in tables for source in sources):
            files = ", ".join(table.sheet.name for table in tables)
            raise InputError(f"--covariates has {name!r}, which is no column of {files}. Check its spelling.")


def _from_visits(table: Table, number: int, clinical: Clinical, calendar: Calendar) -> Iterator[pd.DataFrame]:
    exams, columns = calendar.exams, _covariate_columns(table, clinical.plain)
    at_first = exams["month"].to_numpy() == calendar.first("month")[exams["patient"]]
    first = exams[at_first & (exams["table"] == number)]
    yield _read_rows(table, first["position"].to_numpy(), first["patient"].to_numpy(), columns)
    # REDCap keeps demographics on a row of their own, which need not be a visit.
    enrolment = ~table.kept & translate(table.text(EVENT), _is_enrolment, False)
    if enrolment.any() and not clinical.repeats:
        patient = calendar.patients(table)
        enrolment &= (patient >= 0) & clinical.exams[number][1]["month"].isna().to_numpy()
        yield _read_rows(table, np.flatnonzero(enrolment), patient[enrolment], columns)
        table.revive(enrolment, "covariates only")


def _is_enrolment(event: str) -> bool:
    month = month_named(event)
    return month <= 0 if month is not None else bool(re.match("enrol|consent|demograph|regist", key(event)))


def _from_companion(table: Table, calendar: Calendar) -> Iterator[pd.DataFrame]:
    patient = calendar.patients(table)
    table.drop(patient < 0, "patient has no visit")
    columns = _covariate_columns(table, plain=False)
    lasting = {column: name for column, name in columns.items() if _is_lasting(table, column)}
    timed = table.sheet.has_any(TIMES)
    after = calendar.months(table, patient) - calendar.first("month")[patient] if timed else np.zeros(len(table))
    if not lasting:
        table.drop(~(after <= 0), "not recorded by the first visit")
    latest_first = np.argsort(-after, kind="stable")
    for wanted, rows in ((columns, after <= 0), (lasting, ~(after <= 0))):
        positions = latest_first[(rows & table.kept)[latest_first]]
        frame = _read_rows(table, positions, patient[positions], wanted)
        if not timed:
            _check_one_value_each(table, frame, positions)
        yield frame


def _is_lasting(table: Table, column: str) -> bool:
    """Whether a column says the same whenever it was filled in."""
    return column in ("sex", "education", *_DATED) or bool(
        re.search("baseline|enrol", key(table.sheet.heading(column)))
    )


def _check_one_value_each(table: Table, frame: pd.DataFrame, positions: Ints) -> None:
    for name in frame.columns if frame.index.has_duplicates else ():
        rows = pd.DataFrame({"patient": frame.index, "value": frame[name].array}, positions).dropna().drop_duplicates()
        clashes = rows[rows["patient"].duplicated(keep=False)].sort_values("patient", kind="stable")
        if len(clashes):
            raise InputError(
                f"{table.place(clashes.index[0])} and row {table.rows[clashes.index[1]]} give one patient "
                f"two values of {name}. Delete or correct one."
            )


def _covariate_columns(table: Table, plain: bool) -> dict[str, str]:
    """The columns to read, each with the name of its covariate."""
    sheet, asked = table.sheet, table.options.covariates
    known = [column for column in (*BASELINE, *_DATED) if column in table]
    if asked is None:
        others = [column for column in table.cells if snake(sheet.heading(column)).startswith(VOUCHED)]
        others += [
            column for column in table.cells if plain and column not in sheet.claims and _is_safe(sheet.heading(column))
        ]
    else:
        others = [column for name in asked if (column := sheet.find(name))]
        known = [column for column in known if column in others or _DATED.get(column, column) in asked]
    names = {column: snake(sheet.heading(column)) for column in others if column not in known}
    vouched = {
        column: name if name.startswith(VOUCHED) or _is_safe(name) else VOUCHED + name for column, name in names.items()
    }
    return vouched | {column: column for column in (*known, SOURCE) if column in table}


def _is_safe(heading: str) -> bool:
    words = snake(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", heading))
    return bool(words) and not (
        role_of(heading) or is_row_number(heading) or _UNSAFE.search(words) or _UNSAFE.search(snake(heading))
    )


def _read_rows(table: Table, positions: Ints, patient: Ints, columns: dict[str, str]) -> pd.DataFrame:
    rows = table.only(positions)
    rows.kept[:] = True
    values = {name: _read_column(rows, column) for column, name in columns.items()}
    for name in [name for name in values if name not in (*BASELINE, SOURCE) and _is_free_text(values[name])]:
        if table.options.covariates is not None:
            values[VOUCHED + name.removeprefix(VOUCHED)] = values.pop(name)
        elif not name.startswith(VOUCHED):
            del values[name]
    return pd.DataFrame({name: np.asarray(column) for name, column in values.items()}, patient)


def _read_column(rows: Table, column: str) -> Floats | pd.Categorical:
    if column in _DATED:
        return rows.dates(column, years_alone=True)
    if column == SOURCE or not _holds_numbers(rows, column):
        text = rows.recorded(column) if column == "sex" else rows.text(column)
        return relabel(text, lambda label: _SEX_NAMED.get(key(label), label) if column == "sex" else label)
    values = rows.measures(column, _number_named)
    if column == "age":
        rows.refuse(
            (values < 0) | (values > 120), column, "but ages are 0 to 120 years. Correct it or list it in --missing."
        )
    return np.where(values < 0, np.nan, values) if column == "disease_duration" else values  # not yet diagnosed


def _number_named(text: str) -> float | None:
    return {"true": 1.0, "false": 0.0}.get(text.casefold(), number_with_unit(text))


def _holds_numbers(rows: Table, column: str) -> bool:
    """A stray word among numbers is a slip, and must not turn them all into labels."""
    if column in ("age", "disease_duration"):
        return True
    values, unread = rows.try_numbers(column, _number_named)
    if numbers := np.isfinite(values).sum():
        return 3 * unread.sum() <= numbers
    return not unread.any() and not rows.matches(column, "^none$").any()


def _is_free_text(values: Floats | pd.Categorical) -> bool:
    """Sentences, dates, or labels that hardly repeat."""
    if not isinstance(values, pd.Categorical):
        return False
    labels = values.remove_unused_categories().categories
    dates = all(np.isfinite([parse_date(label, "dmy"), parse_date(label, "mdy")]).any() for label in labels[:20])
    unique = len(labels) > max(50, values.notna().sum() / 2)
    return bool(len(labels)) and (dates or unique or np.median(labels.str.len()) > _LONGEST_LABEL)


def _years_since(dates: Floats, first_visit: Floats, name: str) -> Floats:
    """A diagnosis after the first visit was not yet known. A birth after it is in the wrong century."""
    years = (first_visit - dates) / 12
    return np.where(years >= 0, years, years + 100 if name == "age" else np.nan).round(2)


def _settle_type(column: pd.Series) -> pd.Series:
    """Floats, or text in which spellings that differ only in case become the commonest one."""
    if pd.api.types.infer_dtype(column) in ("floating", "integer", "mixed-integer-float"):
        return column.astype(float)
    text = column.astype(str)
    counts = text.value_counts().sort_index().sort_values(kind="stable")
    commonest = {label.casefold(): label for label in counts.index}
    return text.map({label: commonest[label.casefold()] for label in counts.index})
