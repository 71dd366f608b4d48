"""A sheet's rows: typed cells, messages that name their place, and what became of each row."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.scales import KNOWN, PARTS
from pdforecast.errors import Ask, Cell, InputError, Remedy
from pdforecast.readers.columns import PATIENT, role_for
from pdforecast.readers.names import key
from pdforecast.readers.options import Options
from pdforecast.readers.remedies import AS_MISSING, CORRECT_OR_BLANK, WITHOUT_COLUMN
from pdforecast.readers.tables.cells import (
    ERRORS,
    NOT_RECORDED,
    UNCOMPUTED,
    parse_numbers,
    parse_text,
    relabel,
    spell,
    translate,
)
from pdforecast.readers.tables.dates import could_be_swapped, is_stored_date, parse_date, possible_orders
from pdforecast.readers.tables.sheet import Sheet

UNKNOWN_COLUMN = "not a known column, and not named in --covariates"

_NO_TEXT = pd.CategoricalDtype(pd.Index([], dtype=str))
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average", "median"}
_SPREADS = {"sd", "std", "stdev", "sem", "min", "max", "n", "count"}  # only below a summary: these may be initials
_DECIMALS_OR_THOUSANDS = (
    "which may have decimals or thousands. Write it like 1234 or 1.2340, or save the table as a workbook."
)
_WITH_UNIT = re.compile(r"(\d+(?:\.\d+)?) ?(?:points?|pts|years?|yrs?|y)")


def number_with_unit(text: str) -> float | None:
    return float(match[1]) if (match := _WITH_UNIT.fullmatch(text.casefold())) else None


class Table:
    """Dropping a row only marks it, so positions never change. Cells of dropped rows raise no errors."""

    def __init__(self, sheet: Sheet, cells: dict[str, pd.Series], rows: pd.Index, options: Options) -> None:
        self.sheet, self.cells, self.rows, self.options = sheet, cells, rows, options
        self.kept: Bools = np.ones(len(rows), bool)
        self.fate: Ints = np.zeros(len(rows), np.int8)  # a position in `reasons`
        self.reasons = [""]
        self._used: set[str] = set()  # columns, also through copies of some rows
        self._passed_over: dict[str, str] = {}
        self.remarks = dict(sheet.remarks)
        self._texts: dict[str, pd.Categorical] = {}
        self._grouped_from: tuple[Table, Ints] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def place(self, position: int) -> str:
        return f"{self.sheet.name} row {self.rows[position]}"

    def refuse(
        self,
        wrong: Bools,
        column: str,
        problem: str,
        error: type[InputError] = InputError,
        remedy: Remedy | None = None,
    ) -> None:
        """Stop at the first wrong row. `problem` goes on from "updrs_3 is 140"."""
        if (wrong := wrong & self.kept).any():
            position = int(wrong.argmax())
            cell = self.cells[column].iloc[position] if column in self else None
            text = "" if pd.isna(cell) is True else spell(cell)[:60]
            shown = text if re.fullmatch(r"-?[\d.]+", text) else repr(text) if text else "blank"
            if text == UNCOMPUTED:
                shown, problem = "a formula", "but its result was not saved. Open the workbook in Excel and save it."
                remedy = None
            heading, cell = self.sheet.heading(column), Cell(self.rows[position], column, f"is {shown}, {problem}")
            raise error(
                f"{self.place(position)}: {heading} {cell.problem}", remedy and _about(remedy, text, heading), [cell]
            )

    def drop(self, rows: Bools, reason: str) -> None:
        self._mark(rows & self.kept, reason, keep=False)

    def dropped_as(self, reason: str) -> Bools:
        return ~self.kept & (self.fate == (self.reasons.index(reason) if reason in self.reasons else -1))

    def note(self, rows: Bools, reason: str) -> None:
        """Say something about rows that are used."""
        self._mark(rows & self.kept & (self.fate == 0), reason, keep=True)

    def remark(self, subject: str, text: str) -> None:
        """Say what was assumed about the table as a whole."""
        self.remarks[subject] = text

    def pass_over(self, columns: Iterable[str], reason: str) -> None:
        self._passed_over |= dict.fromkeys(columns, reason)

    def unused_columns(self) -> dict[str, str]:
        """Those that nothing has read, each with the reason."""
        unread = (column for column in self.sheet.columns if column in self._passed_over or column not in self._used)
        reasons = dict.fromkeys(self.cells.keys() - self.sheet.claims.keys(), UNKNOWN_COLUMN)
        reasons |= dict.fromkeys(KNOWN.keys() - PARTS, "not named in --outcome or --covariates") | self._passed_over
        return {column: reasons.get(column, "not needed") for column in unread}

    def revive(self, rows: Bools, reason: str) -> None:
        """Use dropped rows after all."""
        self._mark(rows, reason, keep=True)

    def _mark(self, rows: Bools, reason: str, keep: bool) -> None:
        if not rows.any():
            return
        if reason not in self.reasons:
            self.reasons.append(reason)
        self.fate[rows], self.kept[rows] = self.reasons.index(reason), keep
        if self._grouped_from:
            table, groups = self._grouped_from
            table._mark(rows[groups] & table.kept, reason, keep)

    def only(self, positions: Ints) -> Self:
        """A copy of some rows."""
        cells = {column: _take(values, positions) for column, values in self.cells.items()}
        table = type(self)(self.sheet, cells, self.rows.take(positions), self.options)
        table.kept, table._used, table._passed_over = self.kept[positions], self._used, self._passed_over
        table._texts = {column: text[positions] for column, text in self._texts.items()}
        return table

    def grouped(self, *keys: Ints) -> tuple[Self, Ints]:
        """One row for each group with equal keys, and each row's group. Dropping it drops the group."""
        groups = self.kept.astype(np.int64)
        for codes in keys:
            size = int(codes.max(initial=0)) + 2
            groups = pd.factorize(groups)[0] if int(groups.max(initial=0)) * size > 2**62 else groups
            groups *= size
            groups += codes
        groups = pd.factorize(groups, size_hint=1024)[0].astype(np.int32)
        table = self.only(np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=np.int32(-1))))
        table._grouped_from = self, groups
        return table, groups

    def grouped_by(self, columns: Sequence[str]) -> tuple[Self, Ints]:
        return self.grouped(*(self.text(column).codes for column in columns if column in self))

    def _column(self, column: str) -> pd.Series:
        """A column that the table lacks is all blank."""
        if column not in self:
            return pd.Series(self.text(column))
        if len(tied := self.sheet.claims.get(column, [])) > 1:
            first, second, *_ = names = [self.sheet.header[position] for position in tied]
            raise InputError(
                f"{self.sheet.name} has two columns that could be {column}: {first!r} and {second!r}.",
                Remedy(f"Remove one, or choose with --columns {column}=NAME.", [Ask("columns", names, [column])]),
            )
        self._used.add(column)
        return self.cells[column]

    def text(self, column: str) -> pd.Categorical:
        if column not in self:
            return pd.Categorical.from_codes(np.full(len(self), -1, np.int8), dtype=_NO_TEXT, validate=False)
        if column not in self._texts:
            text = self._texts[column] = parse_text(self._column(column))
            if not ERRORS.isdisjoint(text.categories):
                self.refuse(text.isin(ERRORS), column, "which is a spreadsheet's error. Correct it or leave it blank.")
        return self._texts[column]

    def comments(self, column: str) -> pd.Categorical:
        """Text that nothing is computed from, so that a spreadsheet's error in it is only a blank."""
        return relabel(parse_text(self._column(column)), lambda cell: None if cell in ERRORS else cell)

    def put(self, column: str, text: pd.Categorical) -> None:
        """Add a column, or put words in place of its codes."""
        self.cells[column], self._texts[column] = pd.Series(text), text

    def fill(self, column: str, label: str) -> None:
        """Add a column that says the same in every row."""
        self.put(column, pd.Categorical.from_codes(np.zeros(len(self), np.int8), [label]))

    def keys(self, column: str) -> pd.Categorical:
        """Text without its case, spaces and punctuation."""
        return relabel(self.text(column), key)

    def matches(self, column: str, pattern: str) -> Bools:
        """Where the pattern is found in a cell's key."""
        return translate(self.keys(column), lambda text: bool(re.search(pattern, text)), False)

    def recorded(self, column: str) -> pd.Categorical:
        """Text without the words and codes that stand for a missing value."""
        return self._without_codes(self.text(column))

    def _without_codes(self, text: pd.Categorical) -> pd.Categorical:
        blank = NOT_RECORDED | {spell(code).casefold() for code in self.options.missing}
        return relabel(text, lambda cell: None if cell.casefold() in blank else cell)

    def numbers(self, column: str, words: Callable[[str], float | None] = number_with_unit) -> Floats:
        """`words` reads a cell that is not a plain number, or gives None."""
        values, unread = self.try_numbers(column, words)
        self.refuse(unread, column, "which is not a number.", remedy=CORRECT_OR_BLANK)
        return values

    def try_numbers(self, column: str, words: Callable[[str], float | None]) -> tuple[Floats, Bools]:
        """The numbers, and where a cell is neither a number nor blank."""
        cells = self._column(column)
        values, ambiguous = parse_numbers(cells, self.sheet.decimal_comma)
        self.refuse(ambiguous, column, _DECIMALS_OR_THOUSANDS)
        unread = np.isinf(values)
        if len(others := np.flatnonzero(np.isnan(values) & cells.notna().to_numpy())):
            text = self._without_codes(parse_text(_take(cells, others)))
            values = values.copy()
            values[others] = translate(text, words, None).astype(float)
            unread[others] = np.isnan(values[others]) & text.notna()
        return values, unread

    def measures(
        self, column: str, words: Callable[[str], float | None] = number_with_unit, ordinary: float = 98
    ) -> Floats:
        """Numbers without the user's codes for missing. A code from 0 to `ordinary` is for other columns."""
        values = self.numbers(column, words)
        for code in self.options.missing:
            with suppress(ValueError):
                if not 0 <= float(code) <= ordinary:
                    values = np.where(values == float(code), np.nan, values)
        return values

    def dates(self, column: str, years_alone: bool = False) -> Floats:
        """Months since 1970. The order of day and month is the one in which every date exists."""
        text = relabel(self.recorded(column), lambda cell: _tidy_date(cell, years_alone))
        order = self.options.date_order
        orders = [order] if order else possible_orders(text.categories.tolist())
        readings = [translate(text, partial(parse_date, order=order), np.nan) for order in orders]
        failures = [np.isnan(dates) & text.notna() & self.kept for dates in readings]
        problem = "which is not a date, or not in the order of the others. Write it like 2024-01-31."
        self.refuse(min(failures, key=np.sum), column, problem)
        first, *others = (dates for dates, failed in zip(readings, failures, strict=True) if not failed.any())
        for dates in others:
            remedy = Remedy("Give --date-order dmy, mdy or ymd.", [Ask("date_order", orders)])
            self.refuse(np.abs(dates - first) > 0, column, "and no date here shows which is the day.", remedy=remedy)
        self._check_not_swapped(column, text, first)
        return first

    def _check_not_swapped(self, column: str, text: pd.Categorical, dates: Floats) -> None:
        """Excel makes dates of what it can read in its own order, right or wrong, and leaves the rest as text."""
        typed = translate(text, lambda cell: bool(re.match(r"\d\d?[/.-]\d\d?[/.-]\d", cell)), False) & self.kept
        if typed.any():
            problem = (
                f"a date cell, but row {self.rows[typed.argmax()]} has the text {text[typed.argmax()]!r}, so a "
                "spreadsheet may have swapped day and month. Check the dates, and write them all like 2024-01-31."
            )
            self.refuse(translate(text, is_stored_date, False) & could_be_swapped(dates), column, problem)

    def drop_clutter(self) -> None:
        """Drop empty rows, repeats of the header, and rows of totals at the end."""
        empty = self.text(PATIENT).isna()
        for column in self.cells:
            if empty.any():
                empty[empty] = parse_text(_take(self.cells[column], empty)).isna()
        self.drop(empty, "empty row")
        if PATIENT in self:
            headers = self.text(PATIENT) == self.sheet.heading(PATIENT)
            self._check_same_order(headers)
            self.drop(headers, "repeat of the header")
        if first := self._first_summary():
            self.drop(np.arange(len(self)) >= first, "row of totals")

    def _check_same_order(self, headers: Bools) -> None:
        """Tables pasted one under another may have their columns in another order."""
        for column in sorted(self.sheet.claims.keys() & self.cells.keys()) if headers.any() else ():
            names = parse_text(_take(self.cells[column], headers))
            roles = translate(names, lambda name: role_for(name, self.sheet.mapped) or "", "")
            moved = np.zeros(len(self), bool)
            moved[headers] = np.isin(roles, list(self.sheet.claims.keys() - {column}))
            self.refuse(moved, column, "so this row is a header in another order. Put the rows below it in one order.")

    def _first_summary(self) -> int:
        """Where the closing rows such as Mean and SD begin, or 0 if there are none."""
        labels = [self.cells[column] for column in (PATIENT, next(iter(self.sheet.columns))) if column in self]
        first = 0
        for row in filter(self.kept.item, reversed(range(len(self)))):
            words = {key(spell(cells.iloc[row])) for cells in labels}
            if words & _SUMMARIES:
                first = row
            elif not words & _SPREADS:
                break
        return first


def _about(remedy: Remedy, cell: str, heading: str) -> Remedy:
    filled = {AS_MISSING.option: [cell], WITHOUT_COLUMN.option: [heading]}
    return remedy._replace(asks=[ask._replace(values=ask.values or filled.get(ask.option, ())) for ask in remedy.asks])


def _take(cells: pd.Series, rows: Ints | Bools) -> pd.Series:
    return pd.Series(cells.array[rows], copy=False)


def _tidy_date(text: str, years_alone: bool) -> str:
    text = unicodedata.normalize("NFKC", text)
    return f"{text[:4]}-07-01" if years_alone and re.fullmatch(r"\d{4}(\.0)?", text) else text
