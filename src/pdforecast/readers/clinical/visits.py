"""Merging examinations into visits: one for each patient and month."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.medication import Medication
from pdforecast.data.scales import MOTOR, PARTS
from pdforecast.data.visits import DATE, Visits
from pdforecast.errors import Cell, InputError
from pdforecast.readers.clinical.exams import REPEAT, Clinical
from pdforecast.readers.clinical.identities import loosely
from pdforecast.readers.columns import PATIENT, STATE
from pdforecast.readers.items import MOTOR_ON

_FIELDS = [*PARTS, MOTOR_ON]
_MAIN, _ON = _FIELDS.index(MOTOR), _FIELDS.index(MOTOR_ON)


def gather(clinical: Clinical) -> tuple[pd.Index, pd.DataFrame]:
    """The sorted patient ids, and the examinations in order, each with its `table` and `position` there."""
    frames = [
        exams[table.kept].assign(table=number, position=np.flatnonzero(table.kept))
        for number, (table, exams) in enumerate(clinical.exams)
    ]
    exams = pd.concat([frame.astype({"patient": str, "event": str}) for frame in frames], ignore_index=True)
    if exams.empty:
        table = clinical.exams[0][0]
        dropped = f" (dropped: {'; '.join(table.reasons[1:])})" if table.reasons[1:] else ""
        raise InputError(f"{table.sheet.name} has no visits{dropped}. Give a table with a row for each.")
    exams["patient"], ids = pd.factorize(exams["patient"], sort=True)
    order = np.lexsort((exams["rank"], exams["month"], exams["patient"]))
    exams = exams.take(order).reset_index(drop=True)
    _check_spelling(ids, exams, clinical)
    return ids.rename(PATIENT), exams


def merge_visits(exams: pd.DataFrame, ids: pd.Index, clinical: Clinical) -> Visits:
    """Examinations of a visit complete each other. If they disagree, the first wins or it is an error."""
    merge = _Merge.of(exams)
    if not clinical.repeats:
        _check_agreement(exams, merge, ids, clinical)
    _account(exams, merge, clinical)
    first = exams.iloc[merge.starts]
    scores, state, on = _choose_motor(exams, merge)
    found = {MOTOR_ON: on, DATE: np.fmin.reduceat(exams["date"].to_numpy(float), merge.starts)}
    measures = {name: values for name, values in found.items() if not np.isnan(values).all()}
    return Visits(first["patient"].to_numpy(), first["month"].to_numpy(), scores, state, measures)


class _Merge(NamedTuple):
    """The first value of each field within each visit."""

    starts: Ints  # (visits,) the first examination
    visit: Ints  # (examinations,)
    giver: Ints  # (visits, fields) the examination that gives the value, or one past the last if none does
    values: Floats  # (visits, fields)
    state: Ints  # (visits,) the most definite state among the examinations that agree with `updrs_3`

    @classmethod
    def of(cls, exams: pd.DataFrame) -> "_Merge":
        is_first = np.append(True, (np.diff(exams["patient"]) != 0) | (np.diff(exams["month"]) != 0))
        starts, visit = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        fields, rows = exams[_FIELDS].to_numpy(), np.arange(len(exams))[:, None]
        giver = np.minimum.reduceat(np.where(np.isnan(fields), len(exams), rows), starts)
        values = np.take_along_axis(np.vstack([fields, np.full(len(_FIELDS), np.nan)]), giver, axis=0)
        agrees = fields[:, _MAIN] == values[visit, _MAIN]
        state = np.maximum.reduceat(np.where(agrees, exams[STATE], Medication.UNKNOWN), starts)
        return cls(starts, visit, giver, values, state)


def _choose_motor(exams: pd.DataFrame, merge: _Merge) -> tuple[Floats, Ints, Floats]:
    """The scores, state and ON score of each visit. An unmarked examination beside an ON one is OFF."""
    motor = merge.values[:, _MAIN]
    on = np.where(merge.state == Medication.UNTREATED, np.nan, merge.values[:, _ON])
    paired = ~np.isnan(motor + on) & ((merge.state == Medication.OFF) | (motor != on))
    only_on = ~np.isnan(on) & ~paired
    state = np.select(
        [paired, only_on, ~np.isnan(motor)],
        [Medication.OFF, Medication.ON, merge.state],
        np.maximum.reduceat(exams[STATE].to_numpy(), merge.starts),
    )
    scores = np.array(merge.values[:, : len(PARTS)], order="C")
    scores[only_on, _MAIN] = on[only_on]
    return scores, state.astype(np.int8), np.where(paired, on, np.nan)


def place_of(exams: pd.DataFrame, row: int, clinical: Clinical) -> str:
    return clinical.exams[exams["table"].iloc[row]][0].place(exams["position"].iloc[row])


def _row_of(exams: pd.DataFrame, row: int, clinical: Clinical) -> object:
    return clinical.exams[exams["table"].iloc[row]][0].rows[exams["position"].iloc[row]]


def _check_spelling(ids: pd.Index, exams: pd.DataFrame, clinical: Clinical) -> None:
    folded = loosely(ids)
    if folded.has_duplicates:
        pair = np.flatnonzero(folded == folded[folded.duplicated()][0])[:2]
        first, second = (place_of(exams, row, clinical) for row in np.searchsorted(exams["patient"], pair))
        raise InputError(
            f"{first} has patient {ids[pair[0]]!r} and {second} has {ids[pair[1]]!r}, which differs only in "
            "capitals, spaces or leading zeros. Spell them alike if they are one person, and further apart if not."
        )


def _check_agreement(exams: pd.DataFrame, merge: _Merge, ids: pd.Index, clinical: Clinical) -> None:
    """Every value must equal its visit's. Part III may differ from ON only if it is marked OFF."""
    values, rival, chosen = exams[_FIELDS].to_numpy(), merge.giver[merge.visit], merge.values[merge.visit]
    unpaired = (merge.state[merge.visit] != Medication.OFF) & ~np.isnan(chosen[:, _MAIN])
    rival[unpaired, _ON], chosen[unpaired, _ON] = rival[unpaired, _MAIN], chosen[unpaired, _MAIN]
    for row, field in np.argwhere(np.abs(values - chosen) > 0)[:1]:
        name = _FIELDS[_MAIN if field == _ON else field]
        places = dict.fromkeys(place_of(exams, each, clinical) for each in (rival[row, field], row))
        remedy = ", or mark the states as on and off" if name == MOTOR else ""
        clash = f"both {chosen[row, field]:g} and {values[row, field]:g}"
        problem = f"is {clash} at one visit. Delete or correct one{remedy}."
        raise InputError(
            f"{' and '.join(places)}: patient {ids[exams['patient'].iloc[row]]!r} at month "
            f"{exams['month'].iloc[row]:g} has {name} of {clash}. Delete or correct one{remedy}.",
            cells=[Cell(_row_of(exams, each, clinical), name, problem) for each in (rival[row, field], row)],
        )


def _account(exams: pd.DataFrame, merge: _Merge, clinical: Clinical) -> None:
    """Drop the rows that add nothing to their visit."""
    shared = np.bincount(merge.visit)[merge.visit] > 1
    if not shared.any():
        return
    duplicate = np.zeros(len(exams), bool)
    duplicate[shared] = exams[shared].duplicated(["table", "patient", "month", STATE, *_FIELDS])
    _drop(exams, duplicate, "duplicate of another row", clinical)
    gives = merge.giver[merge.visit] == np.arange(len(exams))[:, None]
    gives[:, _ON] &= merge.state[merge.visit] != Medication.UNTREATED
    repeat = exams[_FIELDS].notna().any(axis=1).to_numpy() & ~gives.any(axis=1)
    _drop(exams, repeat, REPEAT, clinical)


def _drop(exams: pd.DataFrame, rows: Bools, reason: str, clinical: Clinical) -> None:
    for number, (table, _) in enumerate(clinical.exams):
        positions = exams["position"][rows & (exams["table"] == number)]
        table.drop(np.isin(np.arange(len(table)), positions), reason)
