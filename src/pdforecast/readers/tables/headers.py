"""Finding a table's header among its first rows, and joining one that takes several."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import TypeAlias

from pdforecast.data.cohort import KNOWN_COVARIATES
from pdforecast.readers.columns import LASTING, PATIENT, SCORES, Mapped, is_score, meaning, role_for
from pdforecast.readers.events import visits_named_in
from pdforecast.readers.names import key

HEADER_WITHIN = 100  # rows from the top
_DEEPEST = 3  # rows: visit, part and state
_ABOUT_PATIENT = (PATIENT, *KNOWN_COVARIATES, *LASTING)

Row: TypeAlias = Sequence[str]


def familiarity(row: Row, mapped: Mapped) -> int:
    """How many different things that pdforecast reads a row of cells names."""
    chosen = {key(name) for name in mapped.values() if name}
    names = (cell for cell in row if 0 < len(cell) < 200 and not _is_number(cell))
    return len({key(name) if chosen and key(name) in chosen else meaning(name) for name in names} - {None})


def find_header(rows: Sequence[Row], mapped: Mapped) -> int:
    """Which row is the header: the first of the most familiar, among those that are more than a title."""
    filled = [sum(map(bool, row)) for row in rows]
    scores: list[tuple[bool, int, bool]] = []
    for row, count in zip(rows, filled, strict=True):
        familiar, under_names = familiarity(row, mapped), bool(scores) and filled[len(scores) - 1] == max(filled) > 1
        if scores and any(map(_is_number, row)) and (max(scores) >= (True, 2, True) or (under_names and familiar < 2)):
            break  # the data has begun, even if a cell of it names a score
        scores.append((count > 1, familiar, 2 * count > max(filled)))
    return scores.index(max(scores))


def whole_header(rows: Sequence[Row], top: int, mapped: Mapped) -> tuple[list[str], int]:
    """The names that row `top` gives with its subheadings and group names, and the last row that they take.

    Only a table of scores is joined. The rows around an assay's header are annotations.
    """
    names, bottom = list(rows[top]), top
    for below in rows[top + 1 : top + _DEEPEST]:
        if not _is_subheading(names, below, mapped):
            break
        names, bottom = _join(names, below, mapped, main=0), bottom + 1
    for above in reversed(rows[max(0, top + 1 - _DEEPEST) : top]):
        if not any(above[1:]):  # a title, or nothing
            break
        names = _join(above, names, mapped, main=1)
    if (bottom == top and names == rows[top]) or not any(_names_scores(row, mapped) for row in (names, rows[top])):
        return name_columns(rows[top]), top
    return name_columns(names), bottom


def name_columns(row: Row) -> list[str]:
    return [name or f"column {number}" for number, name in enumerate(row, 1)]


def _is_number(cell: str) -> bool:
    return not cell.strip("0123456789.,-+") and bool(cell)


def _names_scores(row: Row, mapped: Mapped) -> bool:
    measures = (measure for name in row for measure in (name, *dict(visits_named_in(name))))
    return any(is_score(role_for(measure, mapped)) for measure in measures)


def _is_subheading(names: Row, row: Row, mapped: Mapped) -> bool:
    """It has no patient, and no numbers unless the patient's heading is merged down into it."""
    patient = next((at for at, name in enumerate(names[: len(row)]) if role_for(name, mapped) == PATIENT), None)
    if patient is None or len(row) > len(names) or list(row) == list(names) or not any(row[1:]):
        return False
    if row[patient] == names[patient]:
        return True
    return not any(map(_is_number, row)) and (not row[patient] or role_for(row[patient], mapped) == PATIENT)


def _join(upper: Row, lower: Row, mapped: Mapped, main: int) -> list[str]:
    """A merged cell has its text on the left, and blanks over the other columns that it spans."""
    width = len((upper, lower)[main])
    pairs = list(zip_longest(upper, lower, fillvalue=""))[:width]
    groups = list(accumulate([above for above, _ in pairs], _or_before))
    spans, repeats = Counter(group for group, pair in zip(groups, pairs, strict=True) if pair[1]), Counter(lower)
    # One name of a visit over a header, such as `Follow-up: 24 months`, is a title.
    visits = {name for name in (*upper, *lower) if _is_visit(name)}
    visits = visits if len(visits) > 1 else set()
    names = []
    for group, (above, below) in zip(groups, pairs, strict=True):
        if not below or not group or group == below:
            names.append(below or above)
        elif role_for(below, mapped) in _ABOUT_PATIENT and repeats[below] == 1:
            names.append(below)
        elif {group, below} & visits or _needs_both(group, below, spans[group] > 1, repeats[below] > 1, mapped):
            names.append(f"{group} {below}")
        elif main == 0 and spans[group] == 1 and above:  # over its unit or its label, or the start of two lines
            names.append(next((name for name in (f"{above} {below}", above, below) if role_for(name, mapped)), above))
        else:
            names.append(below)
    return names


def _is_visit(name: str) -> bool:
    return any(key(measure) in ("", "visit") for measure, _ in visits_named_in(name))


def _or_before(before: str, name: str) -> str:
    return name or before


def _needs_both(group: str, name: str, spans: bool, repeats: bool, mapped: Mapped) -> bool:
    of_group, role, together = (role_for(each, mapped) for each in (group, name, f"{group} {name}"))
    splits_score = spans and role is None and of_group in SCORES
    not_in_years = of_group in _ABOUT_PATIENT and key(name) in ("months", "weeks", "days")
    return splits_score or not_in_years or (together in SCORES and together != role) or (repeats and spans)
