"""A covariate's cells as numbers or labels, and the values that nobody can have."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.batches import BATCH_COLUMNS
from pdforecast.data.cohort import SOURCE
from pdforecast.errors import InputError, Remedy
from pdforecast.readers.clinical.identities import labels
from pdforecast.readers.names import key
from pdforecast.readers.remedies import AS_MISSING
from pdforecast.readers.tables.cells import NEGATIVE_CODES, relabel
from pdforecast.readers.tables.table import Table, number_with_unit

DATED = {"birth_date": "age", "diagnosis_date": "disease_duration"}
OLDEST = 120
Read: TypeAlias = Callable[[Table, str], Any]
"""Gives the values in a column of some rows."""

_SEXES = {"male": "m male man", "female": "f w female woman"}
_SEX_NAMED = {word: sex for sex, words in _SEXES.items() for word in words.split()}
_RANGES = {
    "age": (0, OLDEST, f"ages are 0 to {OLDEST} years"),
    "education": (0, 40, "education lasts 0 to 40 years"),
    "disease_duration": (-30, 80, "a diagnosis lies at most 80 years back or 30 ahead"),
    "sex": (0, 9, "a code for sex is 0 to 9"),
}
_REMEDY = Remedy("Correct it or list it in --missing.", [AS_MISSING])
_CODED = "which looks like a code for a missing value."


def read_covariate(rows: Table, column: str) -> Floats | pd.Categorical:
    if column in DATED:
        return rows.dates(column, years_alone=True)
    if column in (SOURCE, *BATCH_COLUMNS):  # categories, however they are coded
        return labels(rows, column)
    if not holds_numbers(rows, column):
        text = rows.recorded(column) if column == "sex" else rows.text(column)
        return relabel(text, lambda label: _SEX_NAMED.get(key(label), label) if column == "sex" else label)
    values = rows.measures(column, _number_named)
    if column in _RANGES:
        lowest, highest, rule = _RANGES[column]
        rows.refuse((values < lowest) | (values > highest), column, f"but {rule}.", remedy=_REMEDY)
        rows.refuse((values == 0) & (column == "age"), column, _CODED, remedy=_REMEDY)
    elif not (values[~(coded := np.isin(values, NEGATIVE_CODES))] < 0).any():
        rows.refuse(coded, column, _CODED, remedy=_REMEDY)
    return values


def years_since(dates: pd.Series, first_visit: Floats, name: str) -> pd.Series:
    """A diagnosis after the first visit was not yet known. A birth long after it is in the wrong century."""
    years = (first_visit - dates) / 12
    return (years.mask(years < -5, years + 100) if name == "age" else years.where(years >= 0)).round(2)


def check_plausible(patients: pd.DataFrame) -> None:
    """What dates give, and what two columns say together."""
    age, duration = (patients.get(name, pd.Series(np.nan, patients.index)) for name in DATED.values())
    for patient in patients.index[(age < 0) | (age > OLDEST)][:1]:
        raise InputError(
            f"Patient {patient!r} is {age[patient]:g} at the first visit, but ages are 0 to {OLDEST} years. "
            "Correct the date of birth."
        )
    for patient in patients.index[duration > age][:1]:
        raise InputError(
            f"Patient {patient!r} is {age[patient]:g} at the first visit, but was diagnosed {duration[patient]:g} "
            "years before it. Correct one of them, and give both in years."
        )


def settle_type(column: pd.Series) -> pd.Series:
    """Floats, or text in which spellings that differ only in case become the commonest one."""
    if pd.api.types.infer_dtype(column) in ("floating", "integer", "mixed-integer-float"):
        return column.astype(float)
    text = column.astype(str)
    counts = text.value_counts().sort_index().sort_values(kind="stable")
    commonest = {label.casefold(): label for label in counts.index}
    return text.map({label: commonest[label.casefold()] for label in counts.index})


def _number_named(text: str) -> float | None:
    return {"true": 1.0, "false": 0.0}.get(text.casefold(), number_with_unit(text))


def holds_numbers(rows: Table, column: str) -> bool:
    """A stray word among numbers is a slip, and must not turn them all into labels."""
    if column in DATED.values():
        return True
    values, unread = rows.try_numbers(column, _number_named)
    if numbers := np.isfinite(values).sum():
        return 3 * unread.sum() <= numbers
    return not unread.any() and not rows.matches(column, "^none$").any()
