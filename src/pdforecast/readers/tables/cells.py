"""Columns of cells as clean text or as numbers, however they were stored or typed."""

import datetime
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdforecast.arrays import Bools, Floats
from pdforecast.prose import printable

BLANK = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", ".", "-", "--", "–", "—", "?"})
NOT_RECORDED = BLANK | {
    *("none", "missing", "unknown", "unk", "nask", "asku", "navu", "ni", "nk", "nr", "nd", "n.d."),
    *("not done", "not applicable", "not available", "not assessed", "ur", "unable to rate", "unable", "declined"),
    *("<lod", "< lod", "bloq", "filtered"),
}
"""Also blank where a number, a date or a state belongs."""

NEGATIVE_CODES = (-99, -999, -9999)  # for a missing value
UNCOMPUTED = "#UNCOMPUTED!"
ERRORS = frozenset({"#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", UNCOMPUTED})
"""What a spreadsheet shows in place of a formula's result."""

_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_OPEN_POINT, _OPEN_COMMA = r"[1-9]\d{0,2}\.\d{3}", r"[1-9]\d{0,2},\d{3}"  # decimals, or thousands


def spell(cell: Any) -> str:
    """A cell as text. Whole numbers lose the `.0` that storing them as floats gave them."""
    if type(cell) is str and cell.isascii() and cell.isprintable():
        return cell.strip()
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if isinstance(cell, datetime.datetime):
        return text[:10]
    return " ".join(unicodedata.normalize("NFC", printable(text)).split())


def uniform(cells: pd.Series) -> pd.Series:
    """A column of Python objects as one type, or else as text. A date among text keeps a time, to stay known."""
    if cells.dtype != object:
        return cells
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("floating", "empty"):
        return cells.astype(float)
    return cells.map(_spell_stored if kind.startswith("mixed") else spell, na_action="ignore").astype(str)


def _spell_stored(cell: Any) -> str:
    return f"{spell(cell)} 00:00" if isinstance(cell, datetime.date) else spell(cell)


def parse_text(cells: pd.Series) -> pd.Categorical:
    """Cells as trimmed text, with NA and its kin missing."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.array
    else:
        cells = pd.Categorical.from_codes(*pd.factorize(cells.dt.normalize() if cells.dtype.kind == "M" else cells))
    return relabel(cells, lambda cell: None if (text := spell(cell)).casefold() in BLANK else text)


def relabel(text: pd.Categorical, change: Callable[[Any], str | None]) -> pd.Categorical:
    """Change each distinct value once. Values may merge, and None makes one missing."""
    before = text.categories.tolist()
    after = [change(value) for value in before]
    if after == before and text.categories.dtype == "str":
        return text
    codes, values = pd.factorize(pd.array(after, dtype=str))
    recoded = np.append(codes, -1).astype(text.codes.dtype)[text.codes]
    return pd.Categorical.from_codes(recoded, pd.Index(values), validate=False)


def translate(text: pd.Categorical, change: Callable[[str], Any], blank: Any) -> np.ndarray[Any, Any]:
    """An array of `change` of each cell, worked out once for each distinct value."""
    return np.array([*map(change, text.categories.tolist()), blank])[text.codes]


class Numbers(NamedTuple):
    values: Floats  # NaN where blank or not a number
    ambiguous: Bools  # such as 1,234, where nothing tells a decimal mark from a thousands one


def parse_numbers(cells: pd.Series, decimal_comma: bool) -> Numbers:
    """`decimal_comma` is the decimal mark to expect, which is a comma in a file with semicolons.

    In `1.234` or `1,234` the expected mark is never taken for thousands, and the other is read only as the
    column proves. So other rows may make a cell ambiguous, but never give it another value.
    """
    if isinstance(cells.dtype, pd.CategoricalDtype):
        values, ambiguous = parse_numbers(pd.Series(cells.cat.categories), decimal_comma)
        codes = cells.array.codes
        return Numbers(np.append(values, np.nan)[codes], np.append(ambiguous, False)[codes])
    certain = np.zeros(len(cells), bool)
    if cells.dtype.kind in "biuf":
        return Numbers(cells.to_numpy(float, na_value=np.nan), certain)
    text = cells.astype(str)
    if not (decimal_comma and _may_group_with_points(text)):
        with suppress(pa.ArrowInvalid):
            return Numbers(_cast(text), certain)
    return _parse_typed(text.str.normalize("NFKC").str.strip().str.replace("−", "-"), decimal_comma)


def _like(text: pd.Series, pattern: str) -> Bools:
    return text.str.fullmatch(rf"[+-]?(?:{pattern})").to_numpy(bool)


def _has_decimal_point(text: pd.Series) -> bool:
    return bool((_like(text, r"\d*\.\d+([eE][+-]?\d+)?") & ~_like(text, _OPEN_POINT)).any())


def _may_group_with_points(text: pd.Series) -> bool:
    """The first rows usually settle it, which spares a long column the search."""
    return not _has_decimal_point(text.head(1000)) and bool(_like(text, _OPEN_POINT).any())


def _cast(text: pd.Series) -> Floats:
    return pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)


def _parse_typed(text: pd.Series, decimal_comma: bool) -> Numbers:
    text = text.str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True).str.replace(r"(\d) (\d{3})", r"\1\2", regex=True)
    open_comma, open_point = _like(text, _OPEN_COMMA), _like(text, _OPEN_POINT)
    comma_groups = _like(text, r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?") & ~open_comma
    point_groups = _like(text, r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?") & ~open_point
    commas = bool((point_groups | _like(text, r"\d*,\d+([eE][+-]?\d+)?") & ~open_comma).any())
    points = bool(comma_groups.any()) or _has_decimal_point(text)
    if decimal_comma:
        point_groups |= open_point & commas
        ambiguous = (open_comma & points) | (open_point & (commas == points))
    else:
        comma_groups |= open_comma & points
        ambiguous = (open_point & commas) | (open_comma & (commas == points))
    text = text.mask(comma_groups, text.str.replace(",", "")).mask(point_groups, text.str.replace(".", ""))
    text = text.str.replace(",", ".")
    return Numbers(_cast(text.where(text.str.fullmatch(_NUMBER))), ambiguous)
