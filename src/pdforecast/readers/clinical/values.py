"""The cells of an outcome or a known measure as numbers, checked against its range."""

import re

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.data.cohort import DBS, LEDD, YES_OR_NO
from pdforecast.data.scales import HOEHN_YAHR, KNOWN
from pdforecast.errors import Remedy
from pdforecast.readers.columns import role_of
from pdforecast.readers.names import key
from pdforecast.readers.remedies import AS_MISSING, WITHOUT_COLUMN
from pdforecast.readers.tables.table import Table, number_with_unit

_HIGHEST_LEDD = 9_000  # mg a day: several times the highest real dose, and below the code 9999
_RANGES = {LEDD: (0, _HIGHEST_LEDD), DBS: (0, 1)}
_ROMAN = {"i": 1.0, "ii": 2.0, "iii": 3.0, "iv": 4.0, "v": 5.0}
_NOT_IMPLANTED = ("nodbs", "unchecked", "planned")
_IMPLANTED = re.compile(
    r"(yes|checked|dbs|(uni|bi)lateral|left|right|stn|gpi|vim|on|off)+"
)  # switched off is still implanted


def known_range(name: str) -> tuple[float, float] | None:
    return KNOWN[name].limits if name in KNOWN else _RANGES.get(name)


def read_values(rows: Table, column: str, name: str, limits: tuple[float, float], coded: bool) -> Floats:
    """In a `coded` study, a value off a known scale means that it could not be rated."""
    lowest, highest = limits
    role = (role_of(name) or ("",))[0].removesuffix("_on")
    words = {HOEHN_YAHR: _stage_named, DBS: _implanted, LEDD: _dose_named}.get(role)
    words = words or (_yes_or_no if limits == (0, 1) else _amount_named)
    remedy = Remedy(
        "Correct it, list it in --missing, or leave the column out with --ignore.", [AS_MISSING, WITHOUT_COLUMN]
    )
    rows.refuse(rows.try_numbers(column, words)[1], column, f"which is not a number that {name} can be.", remedy=remedy)
    values = rows.measures(column, words, ordinary=min(highest, 98))
    if role in (DBS, LEDD):  # elsewhere the word stands for a missing value
        values = np.where(rows.matches(column, "^none$"), 0, values)
    outside = (values < lowest) | (values > highest)
    if not (coded and known_range(role) == limits):
        rows.refuse(outside, column, f"but {name} runs from {lowest:g} to {highest:g}.", remedy=remedy)
    return np.where(outside, np.nan, values) + 0.0  # never minus zero


def _amount_named(text: str) -> float | None:
    """Such as `450 mg`, `80%` or `26/30`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:mg(?:/d|/day)?|%|/ ?30)", text.casefold())
    return float(found[1]) if found else number_with_unit(text)


def _yes_or_no(text: str) -> float | None:
    return YES_OR_NO.get(key(text))


def _dose_named(text: str) -> float | None:
    return 0.0 if key(text) in ("nil", "untreated", "drugnaive") else _amount_named(text)


def _stage_named(text: str) -> float | None:
    """Such as `Stage 2.5`, `III` or `2: Bilateral involvement`."""
    found = re.match(r"(?:stage ?)?(?:([0-5](?:[.,]5)?)|(i{1,3}|iv|v))(?: ?$| ?[:=)-]? +[^\W\d]{3}|:)", text.casefold())
    return None if not found else float(found[1].replace(",", ".")) if found[1] else _ROMAN[found[2]]


def _implanted(text: str) -> float | None:
    word = key(text)
    return 0.0 if word in _NOT_IMPLANTED else 1.0 if _IMPLANTED.fullmatch(word) else _yes_or_no(word)
