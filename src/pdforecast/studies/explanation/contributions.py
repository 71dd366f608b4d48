"""What moved each forecast: exact Shapley values over groups of inputs, for any forecaster.

    forecast mean = reference + visit timing + Σ groups

The reference patient has one visit, the training mean of each part, no recorded medication state, average
covariates and no sample. Visit timing is what changes when that patient is seen on the real patient's
dates. Each group's share of the rest is its effect averaged over every order of putting the real groups in.
Groups are swapped in the cohort itself, so every model sees a coherent history, whatever it derives from it.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from math import comb

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.parallel import run_all
from pdforecast.scale import LABELS, MOTOR, PARTS, Medication

REFERENCE, TIMING = "Reference", "Visit timing"
HISTORIES = tuple(f"{LABELS[part]} history" for part in PARTS)
MEDICATION, COVARIATES, ASSAYS = "Medication", "Covariates", "Assays"


def contribution_table(forecaster: Forecaster, cohort: Cohort, horizon: float) -> pd.DataFrame:
    """From each last visit, a row per patient, outcome and group. `contribution` sums to `mean`."""
    groups = _groups(forecaster, cohort)
    subsets = [[name for bit, name in enumerate(groups) if code >> bit & 1] for code in range(2 ** len(groups))]
    means = np.stack(run_all(partial(_mean_with, forecaster, cohort, horizon), subsets, "Explaining"))
    reference = _mean_with(forecaster, _first_visit_alone(cohort), horizon, [])
    terms = np.stack([np.broadcast_to(reference, means[0].shape), means[0] - reference, *shapley(means)], axis=-1)
    names = {"patient_id": cohort.patients.index, "outcome": forecaster.outcomes, "group": [REFERENCE, TIMING, *groups]}
    table = pd.MultiIndex.from_product(list(names.values()), names=list(names)).to_frame(index=False)
    table.insert(1, "origin_month", History.at_last_visits(cohort).month.repeat(terms[0].size))
    table.insert(2, "horizon", horizon)
    return table.assign(contribution=terms.ravel(), mean=means[-1].repeat(terms.shape[-1]))


def shapley(worth: Floats) -> Floats:
    """Each player's value, (players, ...), from the worth of every coalition, indexed by its bit mask."""
    codes = np.arange(len(worth))
    players = len(worth).bit_length() - 1
    weights = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    lacking = [codes[codes >> player & 1 == 0] for player in range(players)]
    return np.stack(
        [
            np.tensordot(weights[np.bitwise_count(others)], worth[others | 1 << player] - worth[others], 1)
            for player, others in enumerate(lacking)
        ]
    )


def _groups(forecaster: Forecaster, cohort: Cohort) -> list[str]:
    """Those in which anyone could differ from the reference. Each doubles the work."""
    scored = np.isfinite(cohort.visits.scores).any(axis=0) | np.isfinite(_reference_scores(forecaster))
    recorded = dict(zip(HISTORIES, scored, strict=True)) | {
        MEDICATION: (cohort.visits.state != Medication.UNKNOWN).any(),
        COVARIATES: cohort.covariates.notna().any(axis=None),
        ASSAYS: len(cohort.assays) > 0,
    }
    return [name for name, present in recorded.items() if present]


def _reference_scores(forecaster: Forecaster) -> Floats:
    """The training means. A part that is not forecast is unscored, as it was in nearly everyone."""
    return np.where(np.isin(PARTS, forecaster.outcomes), forecaster.support["typical"], np.nan)


def _mean_with(forecaster: Forecaster, cohort: Cohort, horizon: float, kept: Collection[str]) -> Floats:
    """(patients, outcomes) forecast means, with every group but those `kept` set to the reference."""
    past = History.at_last_visits(_blend(cohort, _reference_scores(forecaster), kept))
    predictions = forecaster.predict(past, np.full(len(past), float(horizon)))
    return np.column_stack([predictions[outcome].mean for outcome in forecaster.outcomes])


def _blend(cohort: Cohort, typical: Floats, kept: Collection[str]) -> Cohort:
    visits = cohort.visits
    blended = replace(
        visits,
        scores=np.where([name in kept for name in HISTORIES], visits.scores, typical),
        state=np.where(MEDICATION in kept, visits.state, Medication.UNKNOWN).astype(visits.state.dtype),
        on_score=np.where(MEDICATION in kept and HISTORIES[MOTOR] in kept, visits.on_score, np.nan),
    )
    cohort = replace(cohort, visits=blended, patients=cohort.patients if COVARIATES in kept else cohort.patients[[]])
    return cohort if ASSAYS in kept else cohort.without_assays()


def _first_visit_alone(cohort: Cohort) -> Cohort:
    """A cohort of one visit at month 0, for `_blend` to fill."""
    visit = replace(cohort.visits.take(np.array([0])), month=np.zeros(1))
    return Cohort(cohort.patients.iloc[:1], visit)
