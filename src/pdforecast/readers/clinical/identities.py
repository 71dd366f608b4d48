"""Who a row is about."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from pdforecast.data.scales import PARTS
from pdforecast.errors import Ask, InputError, Remedy
from pdforecast.readers.columns import PATIENT, SITE
from pdforecast.readers.events import visits_named_in
from pdforecast.readers.items import MOTOR_ON
from pdforecast.readers.names import snake, some
from pdforecast.readers.options import SAME, SEPARATE
from pdforecast.readers.tables.cells import relabel
from pdforecast.readers.tables.table import Table

_CHOICE = Remedy(
    "Give --shared-ids same if they are the same people, or --shared-ids separate if they are not.",
    [Ask("shared_ids", [SAME, SEPARATE])],
)


def patient_ids(table: Table) -> pd.Categorical:
    """Ids as text, such as `7` or, where each site numbers its own patients, `Leeds/7`."""
    ids = labels(table, PATIENT)
    if table.options.shared_ids != SEPARATE or SITE not in table:
        return ids
    site = labels(table, SITE)
    table.refuse(site.isna() & ids.notna(), SITE, "but --shared-ids separate needs it in every row. Fill it in.")
    return pd.Categorical(pd.Series(site).astype(str) + "/" + pd.Series(ids).astype(str))


def labels(table: Table, column: str) -> pd.Categorical:
    """A column as text. One of whole numbers that passed through floats loses its `.0`."""
    text = table.text(column)
    if text.categories.str.endswith(".0").any() and text.categories.str.fullmatch(r"\d+(\.0)?").all():
        return relabel(text, lambda name: name.removesuffix(".0"))
    return text


def label_series(table: Table, column: str) -> pd.Series:
    """`labels` as strings, to join or fill."""
    return pd.Series(labels(table, column)).astype(str)


def loosely(ids: pd.Index) -> pd.Index:
    """Ids without what typing or a spreadsheet may change: capitals, spaces and leading zeros."""
    return ids.str.lower().str.replace(r"^0+| ", "", regex=True)


def name_sites_after_tabs(tables: Sequence[Table]) -> None:
    for table in tables:
        if table.options.shared_ids == SEPARATE and SITE not in table and len(tables) > 1:
            table.fill(SITE, table.sheet.tab or table.sheet.stem)


def check_shared_ids(exams: Sequence[tuple[Table, pd.DataFrame]]) -> None:
    """Ask before one id in two tabs, or at two sites, makes one patient of two."""
    if exams[0][0].options.shared_ids:
        return
    for table, frame in exams:
        _check_sites(table, frame)
    kept = [(table, frame[table.kept]) for table, frame in exams]
    for (first, one), (second, other) in combinations(kept, 2):
        if not _scores(first, one) & _scores(second, other):
            continue  # they complete each other
        in_turn = one["month"].max() < other["month"].min() or other["month"].max() < one["month"].min()
        if in_turn or all(_names_occasion(table.sheet.tab) for table in (first, second)):
            continue
        if shared := sorted(set(one["patient"]) & set(other["patient"])):
            raise InputError(
                f"{first.sheet.name} and {second.sheet.name} both have scores for the ids {some(shared)}.", _CHOICE
            )


def _scores(table: Table, exams: pd.DataFrame) -> set[str]:
    scored = exams[[*PARTS, MOTOR_ON]].notna().any()
    return {part.removesuffix("_on") for part in scored.index[scored]} | (table.cells.keys() & table.sheet.outcomes)


def _names_occasion(tab: str) -> bool:
    """Such as `Month 12`, `V2`, `2021` or `OFF`, as opposed to a site."""
    return any(visits_named_in(tab)) or bool(re.search(r"(^|_)(on|off|(19|20)\d\d)(_|$)", snake(tab)))


def _check_sites(table: Table, frame: pd.DataFrame) -> None:
    """A patient may move, but is seldom followed at two sites over the same time."""
    if SITE not in table:
        return
    time = frame["month"].fillna(frame["date"])
    rows = frame[["patient"]].assign(site=table.keys(SITE), time=time, position=np.arange(len(table)))[table.kept]
    stays = (
        rows.dropna()
        .groupby(["patient", "site"])
        .agg(start=("time", "min"), end=("time", "max"), at=("position", "min"))
    )
    stays = stays.sort_values(["patient", "start"])
    overlaps = np.flatnonzero(stays["start"] <= stays.groupby("patient")["end"].shift())
    for second in overlaps[:1]:
        positions = stays["at"].iloc[[second - 1, second]].tolist()
        sites = " and ".join(table.text(SITE)[positions])
        raise InputError(
            f"{table.place(positions[0])} and row {table.rows[positions[1]]} have the id {stays.index[second][0]!r} "
            f"at sites {sites} over the same time.",
            _CHOICE,
        )
