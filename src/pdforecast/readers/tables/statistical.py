"""SAS, SPSS and Stata files, with their value labels and their own calendars."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.readers.columns import DATES, ELAPSED, EVENT, PATIENT, SCORES, STATE, role_for
from pdforecast.readers.events import month_named, visits_named_in
from pdforecast.readers.items import rating_named
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import NOT_RECORDED, spell
from pdforecast.readers.tables.delimited import describe_encoding, encoding_of
from pdforecast.readers.tables.sheet import Sheet

READERS = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".sav": "sav", ".zsav": "sav", ".dta": "dta"}

_DAY = 86_400  # seconds
_STATA_SECONDS = {"c": 1e-3, "w": 365.25 / 52 * _DAY, "m": 365.25 / 12 * _DAY, "q": 365.25 / 4 * _DAY}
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
    return [Sheet(path.name, list(map(spell, names)), fetch, lambda: rows, options.columns, path=path, remarks=remarks)]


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
    roles = (role_for(measure, options.columns) for measure in (*dict(visits_named_in(name)), name))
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
    values = {code: value for code, label in words.items() if (value := _value_named(label, role)) is not None}
    if _are_codes(words, values, role):
        meanings = words | values if role in SCORES else words
        return codes.astype(object).map(lambda code: meanings.get(code, code))
    return codes


def _are_codes(words: Mapping[Any, str], values: Mapping[Any, float], role: str) -> bool:
    """As opposed to the values themselves, with labels that only describe them or the ends of their scale."""
    if role == PATIENT:
        return len(set(words.values())) == len(words)
    if role in ("sex", "diagnosis", STATE, EVENT) or any(code != value for code, value in values.items()):
        return True
    listed = any(isinstance(code, str) or code + 1 in words for code in words)
    return listed and not (role in SCORES and (bool(values) or 0 in words))


def _value_named(label: str, role: str) -> float | None:
    with suppress(ValueError):
        return float(label)
    if role in ELAPSED:
        month = month_named(label)
        return None if month is None else round(month / ELAPSED[role], 1)
    return (0.0 if label.casefold() == "none" else rating_named(label)) if role in SCORES else None


def _dates(counts: pd.Series, kind: str, display: str) -> pd.Series:
    """The library converts only the display formats that it knows. The rest still count from the epoch."""
    known, display = counts.dropna(), display.lower()
    is_spelt_out = known.between(1880, 2100).all() or known.between(18800101, 21001231).all()
    if display.startswith("%ty") or (_PLAIN_NUMBER.fullmatch(display) and is_spelt_out):
        return counts
    is_time = known.abs().max() > 1e5  # no count of days is so large
    if kind == "sav":  # a small number there is a spreadsheet's serial
        return _after("1582-10-14", counts) if is_time else counts
    if kind == "dta" and (unit := re.match("%-?t([cwmq])", display)):
        seconds = _STATA_SECONDS[unit[1]]
        return _after("1960-01-01", counts * seconds + min(seconds / 2, 3 * _DAY))  # clear of the period's edge
    return _after("1960-01-01", counts * ((1e-3 if kind == "dta" else 1) if is_time else _DAY))


def _after(epoch: str, seconds: pd.Series) -> pd.Series:
    return pd.Series(np.datetime64(epoch, "s") + np.floor(seconds.to_numpy(float)).astype("timedelta64[s]"))
