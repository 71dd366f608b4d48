"""What a reader must know about a patient's forecast: its cautions, and what the last score is."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdforecast.data.cohort import Cohort
from pdforecast.data.dates import spell_dates
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcomes
from pdforecast.prose import listing


def cautions_of(rows: pd.DataFrame, ids: pd.Index, outcomes: Outcomes) -> list[str]:
    """Each patient's cautions, with the outcomes or horizons that they concern unless that is all of them."""
    noted = rows.loc[rows["note"].fillna("") != "", ["patient_id", "note", "outcome", "horizon"]]
    concerns: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for patient, note, outcome, horizon in zip(*(noted[name].tolist() for name in noted), strict=True):
        for caution in note.split("; "):
            concerns[patient, caution].append((outcomes[outcome].label, f"{horizon:g}"))
    counts = rows["outcome"].nunique(), rows["horizon"].nunique()
    notes: dict[str, dict[str, list[str]]] = {patient: defaultdict(list) for patient in ids}
    for (patient, caution), places in concerns.items():
        notes[patient][_scope(caution, places, *counts)].append(caution)
    return [" ".join(f"{scope}{'; '.join(texts)}." for scope, texts in note.items()) for note in notes.values()]


def _scope(text: str, places: list[tuple[str, str]], all_outcomes: int, all_horizons: int) -> str:
    outcomes, horizons = (dict.fromkeys(names) for names in zip(*places, strict=True))
    if text.startswith(tuple(outcomes)) and len(outcomes) == 1:
        return ""
    scope = [listing(outcomes)] * (len(outcomes) < all_outcomes)
    scope += [f"{listing(horizons)} months ahead"] * (len(horizons) < all_horizons)
    return f"{', '.join(scope) or 'All forecasts'}: "


def describe_last(rows: pd.DataFrame, cohort: Cohort) -> NDArray[Any]:
    """For each row of a forecast, its last score's state and, if the origin did not give it, its time."""
    origin_date = History.at_last_visits(cohort).date[cohort.patients.index.get_indexer(rows["patient_id"])]
    age = (rows["origin_month"] - rows["last_month"]).to_numpy()
    when = pd.Series(np.asarray(spell_dates(origin_date, -np.nan_to_num(age)), object), rows.index).str[:7]
    when = when.fillna("month " + rows["last_month"].round(1).map("{:g}".format)).where(age > 0, "")
    return (rows["last_kind"].str.removeprefix("observed") + ", " + when).str.strip(", ").to_numpy(object)
