"""Merging examinations into visits: one for each patient and month."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.readers.clinical.exams import Clinical
from pdforecast.readers.columns import PATIENT, STATE
from pdforecast.readers.items import MOTOR_ON
from pdforecast.scale import MOTOR, PARTS, Medication

_FIELDS = [*PARTS, MOTOR_ON]
_ON = _FIELDS.index(MOTOR_ON)


def gather(clinical: Clinical) -> tuple[pd.Index, pd.DataFrame]:
    """The sorted patient ids, and the examinations in order, each with its `table` and `position` there."""
    frames = [
        exams[table.kept].assign(table=number, position=np.flatnonzero(table.kept))
        for number, (table, exams) in enumerate(clinical.exams)
    ]
    exams = pd.concat([frame.astype({"patient": str, "event": str}) for frame in frames], ignore_index=True)
    if exams.empty:
        raise InputError(
            f"{clinical.exams[0][0].sheet.name} has no visits. Give a table with a row for each."
        )
    exams["patient"], ids = pd.factorize(exams["patient"], sort=True)
    order = np.lexsort((exams["rank"], exams["month"], exams["patient"]))
    exams = exams.take(order).reset_index(drop=True)
    _check_spelling(ids, exams, clinical)
    return ids.rename(PATIENT), exams


def merge_visits(exams: pd.DataFrame, ids: pd.Index, clinical: Clinical) -> Visits:
    """Examinations of a visit complete each other. If they disagree, the first wins or it is an error."""
    patient, month, state = (exams[column].to_numpy() for column in ("patient", "month", STATE))
    is_first = np.append(True, (np.diff(patient) != 0) | (np.diff(month) != 0))
    starts, visit = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    values = exams[_FIELDS].to_numpy()
    giver = np.minimum.reduceat(
        np.where(np.isnan(values), len(exams), np.arange(len(exams))[:, None]), starts
    )
    merged = np.take_along_axis(np.vstack([values, np.full(len(_FIELDS), np.nan)]), giver, axis=0)
    motor, on = merged[:, MOTOR], merged[:, _ON]
    main_state = _main_state(values[:, MOTOR], state, motor[visit], starts)
    if not clinical.repeats:
        _check_agreement(exams, values, giver[visit], main_state[visit], ids, clinical)
    _account(exams, values, giver[visit], main_state[visit], clinical)
    paired = ~np.isnan(motor + on) & (main_state != Medication.UNTREATED)
    paired &= (main_state == Medication.OFF) | (motor != on)
    only_on = ~np.isnan(on) & ~paired & (main_state != Medication.UNTREATED)
    states = np.select(
        [paired, only_on, ~np.isnan(motor)],
        [Medication.OFF, Medication.ON, main_state],
        np.maximum.reduceat(state, starts),
    )
    scores = np.ascontiguousarray(merged[:, : len(PARTS)])
    scores[only_on, MOTOR] = on[only_on]
    return Visits(
        patient[starts], month[starts], scores, states.astype(np.int8), np.where(paired, on, np.nan)
    )


def _main_state(motor: Floats, state: Ints, chosen: Floats, starts: Ints) -> Ints:
    """For each visit, the most definite state among the rows that give its chosen part III."""
    return np.maximum.reduceat(np.where(motor == chosen, state, Medication.UNKNOWN), starts)


def _place(exams: pd.DataFrame, row: int, clinical: Clinical) -> str:
    return clinical.exams[exams["table"].iloc[row]][0].place(exams["position"].iloc[row])


def _check_spelling(ids: pd.Index, exams: pd.DataFrame, clinical: Clinical) -> None:
    folded = ids.str.lower()
    if folded.has_duplicates:
        pair = np.flatnonzero(folded == folded[folded.duplicated()][0])[:2]
        first, second = (_place(exams, row, clinical) for row in np.searchsorted(exams["patient"], pair))
        raise InputError(
            f"{first} has patient {ids[pair[0]]!r} and {second} has {ids[pair[1]]!r}, which differs only in "
            "letter case. Spell them alike if they are one person, and further apart if not."
        )


def _check_agreement(
    exams: pd.DataFrame, values: Floats, giver: Ints, main_state: Ints, ids: pd.Index, clinical: Clinical
) -> None:
    rival = giver.copy()
    chosen = np.take_along_axis(values, giver.clip(max=len(values) - 1), axis=0)
    unpaired = (main_state != Medication.OFF) & (giver[:, MOTOR] < len(values))
    rival[unpaired, _ON], chosen[unpaired, _ON] = giver[unpaired, MOTOR], chosen[unpaired, MOTOR]
    for row, field in np.argwhere(np.abs(values - chosen) > 0)[:1]:
        name = _FIELDS[MOTOR if field == _ON else field]
        places = dict.fromkeys(_place(exams, each, clinical) for each in (rival[row, field], row))
        remedy = ", or mark the states as on and off" if name == PARTS[MOTOR] else ""
        raise InputError(
            f"{' and '.join(places)}: patient {ids[exams['patient'].iloc[row]]!r} at month "
            f"{exams['month'].iloc[row]:g} has {name} of both {chosen[row, field]:g} and "
            f"{values[row, field]:g}. Delete or correct one{remedy}."
        )


def _account(exams: pd.DataFrame, values: Floats, giver: Ints, main_state: Ints, clinical: Clinical) -> None:
    """Drop the rows that add nothing to their visit."""
    shared = exams.duplicated(["patient", "month"], keep=False).to_numpy()
    if not shared.any():
        return
    gives = giver == np.arange(len(exams))[:, None]
    gives[:, _ON] &= main_state != Medication.UNTREATED
    duplicate = np.zeros(len(exams), bool)
    duplicate[shared] = exams[shared].duplicated(["table", "patient", "month", STATE, *_FIELDS])
    _drop(exams, duplicate, "duplicate of another row", clinical)
    repeat = ~np.isnan(values).all(axis=1) & ~gives.any(axis=1)
    _drop(exams, repeat, "repeat of an examination in the same month", clinical)


def _drop(exams: pd.DataFrame, rows: Bools, reason: str, clinical: Clinical) -> None:
    for number, (table, _) in enumerate(clinical.exams):
        positions = exams["position"][rows & (exams["table"] == number)]
        table.drop(np.isin(np.arange(len(table)), positions), reason)
