"""The account of a read: which files were used, and what became of each row."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.readers.names import some
from pdforecast.readers.tables.table import Table

USED, DROPPED, SKIPPED = "used", "dropped", "skipped"
ACCOUNT_COLUMNS = ["file", "rows_read", "status", "rows", "reason"]


def make_account(tables: Sequence[Table], skipped: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """A row for each file and reason. The `rows` of a file add up to its `rows_read`."""
    lines = [(table.sheet.name, len(table), *line) for table in tables for line in _fates(table)]
    lines += [(name, 0, SKIPPED, 0, reason) for name, reason in skipped]
    return pd.DataFrame(lines, columns=ACCOUNT_COLUMNS)


def _fates(table: Table) -> Iterator[tuple[str, int, str]]:
    if not len(table):
        yield USED, 0, ""
    for status, rows in ((USED, table.kept), (DROPPED, ~table.kept)):
        for fate, reason in enumerate(table.reasons):
            if count := int(np.count_nonzero(rows & (table.fate == fate))):
                yield status, count, reason
    for remark in table.remarks:
        yield SKIPPED, 0, remark


def summarise(cohort: Cohort) -> str:
    """The account in a few lines."""
    account = cohort.account
    unread = (account["status"] == SKIPPED) & (account["rows_read"] == 0)
    lines = [f"{cohort}. Covariates: {some(list(cohort.covariates)) or 'none'}."]
    lines += [_describe(str(file), rows) for file, rows in account[~unread].groupby("file", sort=False)]
    if unread.any():
        lines.append(f"not used: {some(list(account['file'][unread]))}")
    return "\n  ".join(lines)


def _describe(file: str, lines: pd.DataFrame) -> str:
    used = lines["rows"][lines["status"] == USED].sum()
    reasons = [
        f"skipped {reason}" if status == SKIPPED else f"{rows:,} {status} ({reason})"
        for status, rows, reason in zip(lines["status"], lines["rows"], lines["reason"], strict=True)
        if reason
    ]
    return "; ".join([f"{file}: {used:,} of {lines['rows'].sum():,} rows used", *reasons])
