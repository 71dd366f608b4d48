"""A table with a row for each patient and columns for each visit, read as one with a row for each visit."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.data.cohort import KNOWN_MEASURES
from pdforecast.data.scales import KNOWN
from pdforecast.errors import Ask, InputError, Remedy
from pdforecast.readers.columns import DATE, ELAPSED, EVENT, MONTH, PATIENT, SCORES, STATE, TIMES, Mapped, role_for
from pdforecast.readers.events import month_named, visits_named_in
from pdforecast.readers.names import key
from pdforecast.readers.options import Options
from pdforecast.readers.tables.cells import NOT_RECORDED, parse_text, translate
from pdforecast.readers.tables.sheet import Sheet

LAYOUT = "layout"  # the subject of the remark on such a sheet
NAMED_MONTH = "month in the heading"

_FIRST = "baseline"  # the visit of a score whose heading names none
_CLOCKS = (DATE, *ELAPSED)
_NUMBERED = re.compile(r"(.*?)[ _.(#]*(\d\d?)\)?")


class _Column(NamedTuple):
    position: int
    measure: str  # the heading without its visit
    visit: str  # as the heading spells it, or "" if it names none
    role: str  # or the key of the measure, if it has none

    @property
    def when(self) -> float | str:
        """The same for `BL` and `Month 0`, or for `V2` and `Visit 2`."""
        month = month_named(self.visit or _FIRST)
        return re.sub("^(visit|v)", "", key(self.visit)) if month is None else month


def by_visit(sheet: Sheet, options: Options) -> Sheet:
    """The sheet itself, unless its headings put scores at several visits."""
    if PATIENT not in sheet:
        return sheet
    columns = _split_headings(sheet)
    scores = [column for column in columns if column.role in SCORES or column.role in sheet.outcomes]
    visits = {column.when: column.visit or _FIRST for column in scores}
    chosen = {key(name) for name in sheet.mapped.values()}
    if len(visits) < 2 or any(column.visit and key(sheet.header[column.position]) in chosen for column in scores):
        return sheet
    has_own_visit = not all(column.visit for column in scores)
    if has_own_visit and _patients_repeat(sheet):  # such as a baseline score copied beside every visit
        return sheet
    return _stacked(sheet, _arrange(columns, visits, has_own_visit, sheet.outcomes), visits, options)


def _split_headings(sheet: Sheet) -> list[_Column]:
    numbered = (_NUMBERED.fullmatch(name) for name in sheet.headings.values())
    numbers = {found[2] for found in numbered if found and role_for(found[1], sheet.mapped) in _CLOCKS}
    return [_split(position, name, numbers, sheet) for position, name in sheet.headings.items()]


def _split(position: int, heading: str, numbers: Collection[str], sheet: Sheet) -> _Column:
    """A bare number is a visit only if a time has it too, since `updrs3_1` is also an item."""
    own, readings = role_for(heading, sheet.mapped), list(visits_named_in(heading))
    if (found := _NUMBERED.fullmatch(heading)) and found[2] in numbers:
        readings.append((found[1], f"V{found[2]}"))
    if own is None or own == DATE or own in SCORES:
        for measure, visit in readings:
            if role := role_for(measure, sheet.mapped):
                return _Column(position, measure, visit, role)
    measure, visit = readings[0] if readings and own is None else (heading, "")
    return _Column(position, measure, visit, own or key(measure))


def _patients_repeat(sheet: Sheet) -> bool:
    position = sheet.columns[PATIENT]
    return bool(pd.Series(parse_text(sheet.fetch([position], ())[position])).dropna().duplicated().any())


def _arrange(
    columns: list[_Column], visits: Mapping[float | str, str], has_own_visit: bool, outcomes: Collection[str]
) -> dict[str, dict[float | str, _Column]]:
    """For each measure that goes with visits, its column at each. The other columns hold for all visits."""
    tagged = Counter(column.role for column in columns if column.visit)
    measures: dict[str, dict[float | str, _Column]] = {}
    for column in columns:
        is_followed = column.role in (*KNOWN_MEASURES, *KNOWN, *outcomes)
        varies = column.role in SCORES or column.role in TIMES or tagged[column.role] > (0 if is_followed else 1)
        if column.role == STATE:
            varies = bool(tagged[STATE]) or has_own_visit
        if varies and column.when in visits and column.role not in (PATIENT, EVENT):
            measures.setdefault(column.role, {}).setdefault(column.when, column)
    return measures


def _stacked(
    sheet: Sheet,
    measures: dict[str, dict[float | str, _Column]],
    visits: Mapping[float | str, str],
    options: Options,
) -> Sheet:
    """Unless every visit has a time of its own, all take the months in their names."""
    labels: dict[str, list[str] | list[float]] = {EVENT: list(visits.values())}
    mapped, layout = dict(sheet.mapped), f"each row is counted once for each visit: {', '.join(visits.values())}"
    if not any(len(measures.get(clock, ())) == len(visits) for clock in _CLOCKS):
        months = _months_named(sheet.name, list(visits.values()), options.events)
        mapped |= dict.fromkeys(ELAPSED if months else _CLOCKS, "")
        if months:
            labels[NAMED_MONTH], mapped[MONTH] = months, NAMED_MONTH
            layout += ", at the months that these names state"
    placed = {column.position for each in measures.values() for column in each.values()}
    shared = [position for position in range(len(sheet.header)) if position not in placed]
    varying = [[each[when].position if when in each else None for when in visits] for each in measures.values()]
    evidence = [row for role, row in zip(measures, varying, strict=True) if role in (*SCORES, *TIMES, *sheet.outcomes)]
    constant: list[list[int | None]] = [[position] * len(visits) for position in shared]
    stack = _Stack(sheet, constant + varying, evidence, labels)
    header = [_set_aside(sheet.header[position], sheet.mapped, options) for position in shared]
    header += [next(iter(each.values())).measure for each in measures.values()]
    return replace(
        sheet,
        header=[*header, *labels],
        fetch=stack.fetch,
        count_rows=lambda: sheet.count_rows() * len(visits),
        mapped=mapped,
        remarks={**sheet.remarks, LAYOUT: layout},
    )


def _months_named(sheet: str, visits: list[str], events: Mapping[str, float]) -> list[float]:
    """Of all the visits, or of none."""
    given = {key(event): month for event, month in events.items()}
    if {"w1", "w2"} <= set(map(key, visits)) - given.keys():
        remedy = Remedy("Give their months with --events W1=0,W2=12.", [Ask("events", keys=visits)])
        raise InputError(f"In {sheet}, W1 and W2 may be waves or weeks.", remedy)
    months = [given.get(key(name), month_named(name)) for name in visits]
    return [] if None in months else [float(month or 0) for month in months]


def _set_aside(heading: str, mapped: Mapped, options: Options) -> str:
    """A time or a dose that belongs to none of the visits must not pass for that of all."""
    if options.needs_a_time(heading):
        return f"{heading} (no visit)"
    return f"{heading} (no scores)" if role_for(heading, mapped) in TIMES else heading


@dataclass(frozen=True)
class _Stack:
    sheet: Sheet
    sources: list[list[int | None]]  # for each new column, the old one at each visit
    evidence: list[list[int | None]]  # the sources whose cells show that a visit took place
    labels: Mapping[str, Sequence[str] | Sequence[float]]  # the last columns, with a value for each visit

    def fetch(self, columns: Sequence[int], _: Collection[int]) -> pd.DataFrame:
        old = self.sheet.fetch(range(len(self.sheet.header)), ())
        blank = np.full(len(old), None)

        def interleave(source: list[int | None]) -> np.ndarray:
            return np.column_stack([blank if at is None else old[at].to_numpy(object) for at in source]).ravel()

        held = np.any([_is_recorded(interleave(source)) for source in self.evidence], axis=0)
        labels = [np.where(held, np.tile(np.array(each, object), len(old)), np.nan) for each in self.labels.values()]
        count = len(self.sources)
        cells = {at: interleave(self.sources[at]) if at < count else labels[at - count] for at in columns}
        return pd.DataFrame(cells, [f"{row} ({visit})" for row in old.index for visit in self.labels[EVENT]])


def _is_recorded(cells: np.ndarray) -> np.ndarray:
    return translate(parse_text(pd.Series(cells)), lambda text: text.casefold() not in NOT_RECORDED, False)
