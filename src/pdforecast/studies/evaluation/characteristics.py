"""Who was studied and what was scored: the descriptive tables of an evaluation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats
from pdforecast.data.cohort import DBS, Cohort
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcomes
from pdforecast.studies.options import MOST_GROUPS, SMALLEST_GROUP

COLUMNS = ["characteristic", "count", "share", "median", "first_quartile", "third_quartile"]
_STATES = {Medication.ON: "ON", Medication.OFF: "OFF", Medication.UNTREATED: "untreated"}

_Row = dict[str, Any]


def characteristics(cohort: Cohort) -> pd.DataFrame:
    """A row for each: a count, a count with its share, or a median with quartiles."""
    return pd.DataFrame([*_patients(cohort), *_covariates(cohort), *_visits(cohort)], columns=COLUMNS)


def target_counts(predictions: pd.DataFrame, outcomes: Outcomes) -> pd.DataFrame:
    """By outcome and horizon, the forecasts that were scored, their patients, and the worsenings."""
    rows = predictions[(predictions["model"] == predictions["model"].iloc[0]) & (predictions["repeat"] == 1)]
    groups = rows.groupby([pd.Categorical(rows["outcome"].astype(str), list(outcomes.by_name)), "horizon"])
    table = groups.agg(forecasts=("mean", "size"), patients=("patient_id", "nunique"))
    table["worsened"] = groups["worse"].sum(min_count=1)
    return table.rename_axis(["outcome", "horizon"]).reset_index().astype({"outcome": str, "worsened": "Int64"})


def largest_misses(predictions: pd.DataFrame, outcomes: Outcomes, model: str, count: int) -> pd.DataFrame:
    """Each outcome's `count` forecasts that lay furthest from what was observed, largest first."""
    rows = predictions[(predictions["model"] == model) & (predictions["repeat"] == 1)]
    rows = rows[rows["outcome"].isin(outcomes.separate)].assign(miss=lambda rows: rows["observed"] - rows["mean"])
    return rows.sort_values("miss", key=np.abs, ascending=False).groupby("outcome").head(count)


def _patients(cohort: Cohort) -> Iterator[_Row]:
    visits = cohort.visits
    first, last = np.unique(visits.first), np.unique(visits.last)
    yield {"characteristic": "Patients", "count": len(first)}
    yield _share("Patients seen more than once", last > first)
    yield _share("Patients with an assayed sample", np.isin(np.arange(len(first)), cohort.assays.patient))
    yield _quartiles("Visits a patient", last - first + 1.0)
    yield _quartiles("Follow-up (months)", visits.month[last] - visits.month[first])
    for outcome, scores in zip(cohort.outcomes.scored, visits.scores[first].T, strict=True):
        yield _quartiles(f"{outcome.label} at the first visit ({outcome.unit})", scores)


def _covariates(cohort: Cohort) -> Iterator[_Row]:
    """Rare levels and rarely known numbers are left out, since they could identify their patients."""
    for name, column in cohort.patients.drop(columns=cohort.outcomes.names, errors="ignore").items():
        if pd.api.types.is_numeric_dtype(column):
            if column.count() >= SMALLEST_GROUP:
                yield _number(str(name), column, " at the first visit" * (name in cohort.visits.measures))
        elif 1 < column.nunique() <= MOST_GROUPS:
            for level, count in column.value_counts().items():
                if count >= SMALLEST_GROUP:
                    yield _share(f"Patients with {name} = {level}", (column == level).to_numpy())
        if column.hasnans:
            yield _share(f"Patients with {name} missing", column.isna().to_numpy())


def _number(name: str, column: pd.Series, when: str) -> _Row:
    if name == DBS:
        return _share(f"Patients with DBS{when}", (column == 1).to_numpy())
    return _quartiles(f"Covariate {name}{when}", column.to_numpy(float))


def _visits(cohort: Cohort) -> Iterator[_Row]:
    visits = cohort.visits
    yield {"characteristic": "Visits", "count": len(visits)}
    for state, name in _STATES.items():
        if (visits.state == state).any():
            yield _share(f"Visits examined {name}", visits.state == state)
    for outcome, scores in zip(cohort.outcomes.scored, visits.scores.T, strict=True):
        yield _share(f"Visits with {outcome.label} missing", np.isnan(scores))


def _share(name: str, flags: Bools) -> _Row:
    return {"characteristic": name, "count": flags.sum(), "share": flags.mean()}


def _quartiles(name: str, values: Floats) -> _Row:
    quartiles = pd.Series(values).quantile([0.5, 0.25, 0.75])
    return {"characteristic": name} | dict(zip(COLUMNS[3:], quartiles, strict=True))
