"""Choosing among downloads of one file. PPMI corrects old rows in place, and dates each file's name."""

import re
from collections.abc import Sequence

import numpy as np

from pdforecast.readers.tables.dates import parse_date
from pdforecast.readers.tables.sheet import Sheet

_DATE = re.compile(r"\d\d[a-z]{3}20\d\d$|20\d{6}$")


def newest(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Leave out each file of which there is a later download."""
    latest = {_DATE.sub("", sheet.stem): _downloaded(sheet) for sheet in sorted(sheets, key=_downloaded)}
    return [sheet for sheet in sheets if _downloaded(sheet) == latest[_DATE.sub("", sheet.stem)]]


def _downloaded(sheet: Sheet) -> float:
    suffix = _DATE.search(sheet.stem)
    return np.nan_to_num(parse_date(suffix[0], "dmy")) if suffix else 0.0
