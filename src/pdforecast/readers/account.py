"""The account of a read: what became of each file, tab, column and row."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcome
from pdforecast.data.scales import KNOWN, USUAL
from pdforecast.prose import printable
from pdforecast.readers.names import some
from pdforecast.readers.reading import IGNORED
from pdforecast.readers.tables.table import Table

USED, DROPPED, SKIPPED = "used", "dropped", "skipped"
ACCOUNT_COLUMNS = ["file", "rows_read", "status", "rows", "reason", "column"]
MOST_SHOWN = 40  # names in one line of the terminal


def make_account(tables: Sequence[Table], skipped: Mapping[str, str]) -> pd.DataFrame:
    """A row for each file and reason, and for each unused column. The `rows` of a file add up to its `rows_read`."""
    lines = [(table.sheet.name, len(table), *line) for table in tables for line in _fates(table)]
    lines += [(name, 0, SKIPPED, 0, reason, "") for name, reason in skipped.items()]
    account = pd.DataFrame(lines, columns=ACCOUNT_COLUMNS)
    return account.assign(file=account["file"].map(printable))


def _fates(table: Table) -> Iterator[tuple[str, int, str, str]]:
    if not len(table):
        yield USED, 0, "", ""
    for status, rows in ((USED, table.kept), (DROPPED, ~table.kept)):
        for fate, reason in enumerate(table.reasons):
            if count := int(np.count_nonzero(rows & (table.fate == fate))):
                yield status, count, reason, ""
    sheet = table.sheet
    for remark in table.remarks.values():
        yield USED, 0, remark, ""
    for column, reason in table.unused_columns().items():
        yield SKIPPED, 0, reason, sheet.heading(column)
    for position in sorted(set(range(len(sheet.header))) - sheet.headings.keys()):
        yield SKIPPED, 0, IGNORED, sheet.header[position]


def summarise(cohort: Cohort) -> str:
    """The account in a few lines."""
    account = cohort.account
    unread = _is_unread(account)
    outcomes = "" if cohort.outcomes == USUAL else f" Outcomes: {', '.join(map(_with_range, cohort.outcomes))}."
    lines = [f"{cohort}.{outcomes} Covariates: {', '.join(cohort.covariates) or 'none'}."]
    for file, rows in account[~unread].groupby("file", sort=False):
        used, *unused = _of_file(rows)
        lines += [f"{file}: {used}", *(f"  {line}" for line in unused)]
    return "\n  ".join([*lines, *_unused(account[unread], "file")])


def describe_files(account: pd.DataFrame) -> dict[str, list[str]]:
    """What became of each file, in a few phrases."""
    return {
        str(file): [f"not used ({rows['reason'].iloc[0]})"] if _is_unread(rows).all() else _of_file(rows)
        for file, rows in account.groupby("file", sort=False)
    }


def _is_unread(account: pd.DataFrame) -> pd.Series:
    return (account["status"] == SKIPPED) & (account["column"] == "")


def _of_file(rows: pd.DataFrame) -> list[str]:
    return [_describe(rows[rows["column"] == ""]), *_unused(rows[rows["column"] != ""], "column")]


def _describe(lines: pd.DataFrame) -> str:
    used = lines["rows"][lines["status"] == USED].sum()
    reasons = [
        f"{rows:,} {status} ({reason})" if rows else reason
        for status, rows, reason in zip(lines["status"], lines["rows"], lines["reason"], strict=True)
        if reason
    ]
    return "; ".join([f"{used:,} of {lines['rows'].sum():,} rows used", *reasons])


def _unused(lines: pd.DataFrame, what: str) -> Iterator[str]:
    for reason, names in lines.groupby("reason", sort=False)[what]:
        more = ", which `convert` lists in account.csv" if len(names) > MOST_SHOWN else ""
        yield f"{what}s not used: {some(list(names), MOST_SHOWN)}{more} ({reason})"


def _with_range(outcome: Outcome) -> str:
    is_known = outcome.parts or (outcome.name in KNOWN and KNOWN[outcome.name].limits == outcome.limits)
    return (
        outcome.name
        if is_known or not outcome.has_range
        else f"{outcome.name} ({outcome.best:g} is best, {outcome.worst:g} worst)"
    )
