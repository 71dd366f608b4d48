"""Tables as CSV, in which text stays text when a spreadsheet opens it."""

import re
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

# What a spreadsheet would run. Earlier apostrophes are counted in, so that the guard can be undone exactly.
_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-(?!\d+(?:\.\d+)?$))")


def guard_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard_text(text: str) -> str:
    """Undo `guard_text`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Arrow writes ten times as fast as pandas. It quotes all text or none, so none is tried first."""
    import pyarrow.csv

    columns = [_guard_column(column) for _, column in table.items()]
    guarded = pa.table(columns, names=[guard_text(str(name)) for name in table.columns])
    try:
        pyarrow.csv.write_csv(guarded, file, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    except pa.ArrowInvalid:
        file.seek(0)
        file.truncate()
        pyarrow.csv.write_csv(guarded, file)


def _guard_column(column: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column)
    codes, values = pd.factorize(column)
    texts = pa.array([guard_text(str(value)) for value in values], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)
