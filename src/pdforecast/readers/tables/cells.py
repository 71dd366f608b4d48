"""Columns of cells as clean text or as numbers, however they were stored or typed."""

import datetime
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdforecast.arrays import Bools, Floats

BLANK = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", ".", "-", "--", "–", "—", "?"})
NOT_RECORDED = BLANK | {
    *("none", "missing", "unknown", "unk", "nask", "asku", "navu", "ni", "nk", "nr", "nd", "n.d."),
    *("not done", "not applicable", "not available", "not assessed", "ur", "unable to rate"),
    *("<lod", "< lod", "bloq", "filtered"),
}
"""Also blank where a number, a date or a state belongs."""

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0\ufeff\u200b]")
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"


def spell(cell: Any) -> str:
    """A cell as text. Whole numbers lose the `.0` that storing them as floats gave them."""
    if type(cell) is str and cell.isascii() and cell.isprintable():
        return cell.strip()
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if isinstance(cell, datetime.datetime):
        return text[:10]
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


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
    """`decimal_comma` settles only what the column itself leaves open."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        values, ambiguous = parse_numbers(pd.Series(cells.cat.categories), decimal_comma)
        codes = cells.array.codes
        return Numbers(np.append(values, np.nan)[codes], np.append(ambiguous, False)[codes])
    certain = np.zeros(len(cells), bool)
    if cells.dtype.kind in "biuf":
        return Numbers(cells.to_numpy(float, na_value=np.nan), certain)
    text = cells.astype(str)
    with suppress(pa.ArrowInvalid):
        return Numbers(_cast(text), certain)
    return _parse_typed(text.str.normalize("NFKC").str.strip().str.replace("−", "-"), decimal_comma)


def _cast(text: pd.Series) -> Floats:
    return pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)


def _parse_typed(text: pd.Series, decimal_comma: bool) -> Numbers:
    text = text.str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True).str.replace(r"(\d) (\d{3})", r"\1\2", regex=True)

    def like(pattern: str) -> Bools:
        return text.str.fullmatch(rf"[+-]?(?:{pattern})").to_numpy(bool)

    open_comma, open_point = like(r"[1-9]\d{0,2},\d{3}"), like(r"[1-9]\d{0,2}\.\d{3}")
    comma_groups = like(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?") & ~open_comma
    point_groups = like(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?") & ~open_point
    commas = (point_groups | like(r"\d*,\d+([eE][+-]?\d+)?") & ~open_comma).any()
    points = (comma_groups | like(r"\d*\.\d+") & ~open_point).any()
    comma_groups |= open_comma & (points and not commas)
    point_groups |= open_point & point_groups.any()
    text = text.mask(comma_groups, text.str.replace(",", "")).mask(point_groups, text.str.replace(".", ""))
    text = text.str.replace(",", ".")
    ambiguous = open_comma & (commas == points and (commas or not decimal_comma))
    ambiguous |= open_point & ~point_groups & (commas and not points)
    return Numbers(_cast(text.where(text.str.fullmatch(_NUMBER))), ambiguous)
