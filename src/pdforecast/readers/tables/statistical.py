"""SAS, SPSS and Stata files, with their value labels and their own calendars."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.readers.columns import DATES, ELAPSED, EVENT, PATIENT, SCORES, STATE, role_for
from pdforecast.readers.events import SCREENING_MONTH, month_named, visits_named_in
from pdforecast.readers.items import HIGHEST_RATING, RATINGS, SECTIONS, rating_named
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import NOT_RECORDED, spell
from pdforecast.readers.tables.delimited import describe_encoding, encoding_of
from pdforecast.readers.tables.sheet import Sheet

READERS = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".sav": "sav", ".zsav": "sav", ".dta": "dta"}

_NUMERIC = {*SCORES, *ELAPSED, "age", "disease_duration"}
_DAY = 86_400  # seconds
_STATA_SECONDS = {"c": 1e-3} | {unit: 365.25 * _DAY / count for unit, count in zip("wmqh", (52, 12, 4, 2), strict=True)}
_PLAIN_NUMBER = re.compile(r"(best|f|z|n)?[\d.]*|%-?[\d.]+[fg]c?", re.I)


def open_statistical(path: Path, options: Options) -> list[Sheet]:
    import pyreadstat

    kind, remarks = READERS[path.suffix.lower()], {}
    # A transport file does not say its encoding, so its bytes are passed through and decoded afterwards.
    encoding = "latin1" if kind == "xport" else options.encoding
    read = getattr(pyreadstat, f"read_{kind}")
    about = read(str(path), metadataonly=True, encoding=encoding)[1]
    names = about.column_names

    def fetch(columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        frame = read(str(path), usecols=[names[column] for column in columns], encoding=encoding)[0]
        if kind == "xport":
            remarks.update(_decode(frame, path.name, options))
        cells = {column: _interpret(frame[names[column]], about, kind, options) for column in columns}
        return pd.DataFrame(cells).set_axis(pd.RangeIndex(1, len(frame) + 1))

    rows = about.number_rows or path.stat().st_size // max(1, sum(about.variable_storage_width.values()))
    return [Sheet(path.name, list(map(spell, names)), fetch, lambda: rows, options.mapped, path=path, remarks=remarks)]


def _decode(frame: pd.DataFrame, name: str, options: Options) -> dict[str, str]:
    texts = {column: frame[column].dropna().unique() for column in frame.select_dtypes(["str", "object"])}
    foreign = {text for each in texts.values() for text in each if isinstance(text, str) and not text.isascii()}
    if not foreign:
        return {}
    encoding = encoding_of("\n".join(sorted(foreign)).encode("latin1"), name, options, ["utf_8", "cp1252"])
    decoded = {text: text.encode("latin1").decode(encoding) for text in foreign}
    for column in texts:
        frame[column] = frame[column].map(lambda text: decoded.get(text, text))
    return describe_encoding(encoding, options)


def _interpret(cells: pd.Series, about: Any, kind: str, options: Options) -> pd.Series:
    name = str(cells.name)
    roles = (role_for(measure, options.mapped) for measure in (*dict(visits_named_in(name)), name))
    role = next(filter(None, roles), "")
    if labels := about.variable_value_labels.get(name):
        return _label(cells, labels, role)
    if role in DATES and cells.dtype.kind in "if":
        return _dates(cells, kind, about.original_variable_types.get(name) or "")
    return cells


def _label(codes: pd.Series, labels: Mapping[Any, str], role: str) -> pd.Series:
    """Put labels in place of codes, judged by the labels alone so that every extract reads alike."""
    blank = [code for code, label in labels.items() if label.casefold() in NOT_RECORDED - {"none"}]
    codes, words = codes.mask(codes.isin(blank)), {code: label for code, label in labels.items() if code not in blank}
    if role in _NUMERIC:
        meanings = _numbers_meant(words, role)
        return codes.astype(object).map(meanings) if meanings else codes
    is_category = role in ("sex", "diagnosis", STATE, EVENT) or any(
        isinstance(code, str) or code + 1 in words or _value_named(label, role) not in (None, code)
        for code, label in words.items()
    )
    applies = len(set(words.values())) == len(words) if role == PATIENT else is_category
    return codes.astype(object).map(lambda code: words.get(code, code)) if applies else codes


def _numbers_meant(words: Mapping[Any, str], role: str) -> Callable[[Any], Any] | None:
    """What a code of a score, a time or an age stands for. Where that is unclear it is text, which stops the read."""
    if not words or any(isinstance(code, str) for code in words):
        return lambda code: words.get(code, code)
    values = {code: _value_named(label, role) for code, label in words.items()}
    if role in RATINGS and 0 in words:  # already 0 to 4, under words that may be another scale's
        values = {code: value if words[code][:1].isdigit() else None for code, value in values.items()}
    values |= {code: code for code, value in values.items() if code < 0 and value == SCREENING_MONTH}
    series = len(words) > 1 and sorted(words) == list(range(int(min(words)), int(min(words)) + len(words)))
    counted = series and not (role in SCORES and 0 in words)
    if not counted and all(value in (None, code) for code, value in values.items()):
        # The labels describe the numbers, but one amid the scale, such as 99 for `Refused`, may be a code.
        ends = (0, SECTIONS[role].maximum) if role in SECTIONS else (0,)
        coded = [code for code in words if values[code] is None and code > HIGHEST_RATING and code not in ends]
        return None if role in ELAPSED else lambda code: words[code] if code in coded else code
    distinct = None not in values.values() and len(set(values.values())) == len(values)

    def meaning(code: Any) -> Any:
        if code in words and values[code] is not None and (distinct or role in ELAPSED):
            return values[code]
        return code if pd.isna(code) else f"code {code:g} ({words.get(code, 'no label')})"

    return meaning


def _value_named(label: str, role: str) -> float | None:
    if role in ELAPSED:
        months = (month_named(name) for name in (label, *(visit for _, visit in visits_named_in(label))))
        if (month := next((month for month in months if month is not None), None)) is not None:
            return round(month / ELAPSED[role], 1)
    with suppress(ValueError):
        return float(label.rstrip("+"))
    return (0.0 if label.casefold() == "none" else rating_named(label)) if role in SCORES else None


def _dates(counts: pd.Series, kind: str, display: str) -> pd.Series:
    """The library converts only the display formats that it knows. The rest still count from the epoch."""
    known, display = counts.dropna(), display.lower()
    is_spelt_out = (known.between(1880, 2100) | known.between(18800101, 21001231)).mean() >= 0.5
    if display.startswith("%ty") or (_PLAIN_NUMBER.fullmatch(display) and is_spelt_out):
        return counts
    is_time = known.abs().max() > 1e5  # no count of days is so large
    if kind == "sav":  # a small number there is a spreadsheet's serial
        return _after("1582-10-14", counts) if is_time else counts
    if kind == "dta" and (unit := re.match("%-?t([cwmqh])", display)):
        seconds = _STATA_SECONDS[unit[1]]
        return _after("1960-01-01", counts * seconds + min(seconds / 2, 3 * _DAY))  # clear of the period's edge
    return _after("1960-01-01", counts * ((1e-3 if kind == "dta" else 1) if is_time else _DAY))


def _after(epoch: str, seconds: pd.Series) -> pd.Series:
    return pd.Series(np.datetime64(epoch, "s") + np.floor(seconds.to_numpy(float)).astype("timedelta64[s]"))
