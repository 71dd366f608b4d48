"""Dates as people and spreadsheets write them."""

import datetime
import re

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.data.dates import DAYS_IN_MONTH, as_days

ORDERS = ("dmy", "mdy", "ymd")

_EPOCH = datetime.date(1970, 1, 1)
_SERIAL_OF_EPOCH = 25569  # in a spreadsheet
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_TIME = re.compile(r"[t ]\d\d?:.*|(?<=\d{4}):\d\d:.*|(?<=-\d\d)t\d\d$")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")


def parse_date(text: str, order: str) -> float:
    """NaN if it is no date. `order` matters only for three numbers that do not start with a full year."""
    text = _ORDINAL.sub("", _TIME.sub("", text.casefold()))
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        return (int(text[:5]) - _SERIAL_OF_EPOCH) / DAYS_IN_MONTH
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        text = "-".join(compact.groups())
    try:
        return _months(**_fields(re.findall(r"\d+|[^\W\d]+", text), order))
    except (ValueError, OverflowError):
        return np.nan


def possible_orders(texts: list[str]) -> tuple[str, ...]:
    """The orders worth trying. A short year comes first only between hyphens, as in 21-03-04."""
    return ORDERS if any(re.match(r"\d\d-\d\d-\d\d\b", text) for text in texts) else ORDERS[:2]


def spell_date(date: float) -> str:
    return str(as_days(np.array(date)))


def is_stored_date(text: str) -> bool:
    """Whether a spreadsheet took this for a date, as opposed to keeping it as typed."""
    return bool(re.fullmatch(r"\d{5}(\.0)?|\d{4}-\d\d-\d\d[ T]00:00(:00)?", text))


def could_be_swapped(dates: Floats) -> Bools:
    """Whether each date would be another real one with its day and month exchanged."""
    days = pd.DatetimeIndex(as_days(dates))
    return ~np.isnan(dates) & (days.day <= 12) & (days.day != days.month)


def calendar_month(dates: Floats) -> Floats:
    """The middle of each date's month, which is what a date without a day stands for."""
    return np.where(np.isnan(dates), np.nan, as_days(dates).astype("datetime64[M]").astype(int) + 0.5)


def _fields(tokens: list[str], order: str) -> dict[str, str]:
    named = [index for index, token in enumerate(tokens) if token in _MONTH_NUMBERS]
    if tokens and len(tokens[0]) == 4 and tokens[0].isdigit():
        order = "ymd"[: max(2, len(tokens))]
    elif len(tokens) == 2 and (named == [0] or len(tokens[1]) == 4):
        order = "my"
    elif named:
        order = "mdy" if named == [0] else "dmy"
    return dict(zip(order, tokens, strict=True))


def _months(y: str, m: str, d: str | None = None) -> float:
    year = int(y) + (0 if len(y) != 2 else 2000 if int(y) < 69 else 1900)
    date = datetime.date(year, _MONTH_NUMBERS.get(m) or int(m), int(d or 1))
    if not 1880 <= year <= 2100:
        return np.nan
    return (date - _EPOCH).days / DAYS_IN_MONTH if d else 12 * (year - 1970) + date.month - 0.5
