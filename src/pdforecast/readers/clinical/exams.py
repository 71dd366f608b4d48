"""Examinations: what every clinical format makes of its rows. A visit may have several."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.batches import BATCH, PLATE
from pdforecast.data.medication import Medication
from pdforecast.data.scales import MOTOR, PARTS
from pdforecast.errors import Remedy
from pdforecast.readers.clinical.identities import labels, patient_ids
from pdforecast.readers.clinical.timing import Schedule
from pdforecast.readers.columns import EVENT, PATIENT, STATE
from pdforecast.readers.events import month_named
from pdforecast.readers.items import (
    HIGHEST_RATING,
    MOTOR_OFF,
    MOTOR_ON,
    RATINGS,
    SECTIONS,
    add_up,
    rating_named,
    subscore_sums,
)
from pdforecast.readers.names import key
from pdforecast.readers.remedies import AS_MISSING, CORRECT_OR_BLANK, WITHOUT_COLUMN
from pdforecast.readers.tables.cells import translate
from pdforecast.readers.tables.table import Table

UNABLE_TO_RATE = 101
REPEAT = "repeat of an examination in the same month"

_STATE_WORDS = {
    Medication.ON: "on onstate onmed onmeds onmedication medon medicationon",
    Medication.OFF: "off offstate offmed offmeds offmedication medoff medicationoff practicallydefinedoff",
    Medication.UNTREATED: "untreated drugnaive naive denovo unmedicated nottreated",
}
_STATES = {word: int(state) for state, words in _STATE_WORDS.items() for word in words.split()}


@dataclass(frozen=True, eq=False)
class Clinical:
    """What a format has read."""

    exams: Sequence[tuple[Table, pd.DataFrame]]  # a row of `examinations` for each row of the table
    schedule: Schedule = month_named
    repeats: bool = False  # the study repeats examinations, so the lowest `rank` wins where they differ
    free_form: bool = False  # the user's own tables, as opposed to a study's
    companions: Sequence[Table] = field(default_factory=list)  # tables about patients that are already loaded

    def gives(self, name: str) -> bool:
        """Whether the format has worked out this measure."""
        return any(derived(name) in exams for _, exams in self.exams)


def derived(name: str) -> str:
    """The column of examinations for a measure that is in no single cell."""
    return f"measure {name}"


def has_values(table: Table, columns: Collection[str]) -> Bools:
    """The rows in which any of those columns is filled in."""
    filled = [table.recorded(column).notna() for column in table.cells if column in columns]
    return np.any([np.zeros(len(table), bool), *filled], axis=0)


def examinations(table: Table, ratings: pd.DataFrame, month: Floats, date: Floats, state: Ints) -> pd.DataFrame:
    """Score a table's rows. Part III is `updrs_3_on` if examined ON, and `updrs_3` otherwise."""
    totals = add_up(ratings)
    table.note(totals.incomplete, "a part is left missing: too few of its items were rated")
    table.note(totals.prorated, "a part is prorated from its rated items")
    table.note(totals.corrected, "a stated total is replaced by the sum of its items")
    exams = pd.DataFrame({part: totals.scores[part] for part in PARTS} | _split_motor(table, totals.scores, state))
    exams = exams.assign(**{column: labels(table, column) for column in (PLATE, BATCH) if column in table})
    scored = exams[[*PARTS, MOTOR_ON]].notna().any(axis=1) | has_values(table, table.sheet.outcomes)
    exams = exams.assign(scored=scored, **subscore_sums(ratings))
    return exams.assign(patient=patient_ids(table), month=month, date=date, event=table.keys(EVENT), rank=0)


def _split_motor(table: Table, scores: dict[str, Floats], state: Ints) -> dict[str, Floats | Ints]:
    motor, on, off = scores[MOTOR], scores[MOTOR_ON], scores[MOTOR_OFF]
    is_on, has_off = state == Medication.ON, ~np.isnan(off)
    differs = np.abs(motor - np.where(is_on, on, off)) > 0
    table.refuse(differs & (motor != on), MOTOR, "but another column of this row differs. Keep one of them.")
    main = np.where(has_off, off, np.where(is_on, np.nan, motor))
    on = np.where(is_on & np.isnan(on), motor, on)
    is_off = ~np.isnan(main) & (has_off | ~np.isnan(on)) & (state != Medication.UNTREATED)
    return {MOTOR: main, MOTOR_ON: on, STATE: np.where(is_off, Medication.OFF, state).astype(np.int8)}


def read_ratings(table: Table, coded: bool = False) -> pd.DataFrame:
    """Items and totals, for `add_up`. In a `coded` study any rating off the scale means unrated."""
    overruled = {item for name in table.options.columns if name in SECTIONS for item in SECTIONS[name].items}
    items = [column for column in table.cells if column in RATINGS and column not in overruled]
    ratings = {item: read_item(table, item, coded) for item in items}
    for name, section in SECTIONS.items():
        if name in table:
            unrated = np.asarray(np.isinf([ratings[item] for item in section.items if item in ratings]).any(axis=0))
            ratings[name] = read_total(table, name, section.maximum, unrated)
    return pd.DataFrame(ratings, pd.RangeIndex(len(table)))


def read_item(table: Table, column: str, coded: bool) -> Floats:
    """Ratings, infinite where the item could not be rated."""
    values = table.measures(column, rating_named, ordinary=HIGHEST_RATING)
    off_scale = (values < 0) | (values > HIGHEST_RATING)
    if not coded:
        remedy = Remedy("Correct it or, if it is a code, list it in --missing.", [AS_MISSING])
        table.refuse(off_scale & (values != UNABLE_TO_RATE), column, "but an item is rated 0 to 4.", remedy=remedy)
    return np.where(off_scale, np.inf, values)


def read_total(table: Table, column: str, maximum: int, spoilt: Bools | bool = False) -> Floats:
    """Stated totals, but for the `spoilt` ones, into which a code may have been added."""
    values = np.where(spoilt, np.nan, table.measures(column, ordinary=min(maximum, SECTIONS[PARTS[0]].maximum)))
    table.refuse(values > maximum, column, f"but the maximum is {maximum}.", remedy=CORRECT_OR_BLANK)
    table.refuse(values < 0, column, "but the minimum is 0.", remedy=CORRECT_OR_BLANK)
    return values + 0.0  # never minus zero


def state_named(text: str) -> int:
    """A label may go on to explain itself, as in `OFF: the typical state when...`."""
    return _STATES.get(key(text), _STATES.get(key(re.split("[:(]", text)[0]), -1))


def read_states(table: Table) -> Ints:
    states = translate(table.recorded(STATE), state_named, Medication.UNKNOWN)
    remedy = Remedy("Correct it, or ignore the column with --columns state=.", [AS_MISSING, WITHOUT_COLUMN])
    table.refuse(states < 0, STATE, "but a state is on, off, untreated or blank.", remedy=remedy)
    return or_untreated(states, table)


def or_untreated(states: Ints, table: Table) -> Ints:
    untreated = table.matches("pd_treatment", "^(00?|no?|false)$")
    return np.where((states == Medication.UNKNOWN) & untreated, Medication.UNTREATED, states)


def settle_nameless(table: Table, values: Sequence[str]) -> None:
    """Drop rows without a patient if those columns are blank too, and otherwise stop."""
    nameless = table.text(PATIENT).isna()
    rows = table.only(np.flatnonzero(nameless & table.kept))
    for column in values if len(rows) else ():
        rows.refuse(
            rows.recorded(column).notna(), PATIENT, "but the row has values. Fill in the patient or delete the row."
        )
    table.drop(nameless, "no patient and no values")
