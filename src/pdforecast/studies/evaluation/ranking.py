"""How well the expected rise ranks patients by the pace at which they then worsened."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome
from pdforecast.data.visits import Visits
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE
from pdforecast.forecasting.options import usual_horizon
from pdforecast.studies.eligibility import Eligibility
from pdforecast.studies.metrics import resample_sums

_COLUMNS = ["model", "outcome", "horizon", "patients", "origins", "correlation", "lower", "upper"]


def rise_ranking(
    predictions: pd.DataFrame, cohort: Cohort, model: str, state: Medication | None, seed: int
) -> pd.DataFrame:
    """By outcome, Spearman's correlation of the rise with the later slope. Probable controls would flatter it."""
    horizon, visits = usual_horizon(predictions["horizon"].unique()), cohort.visits
    rows = predictions[
        (predictions["model"] == model) & (predictions["horizon"] == horizon) & (predictions["repeat"] == 1)
    ]
    origins = pd.MultiIndex.from_arrays([cohort.patients.index[visits.patient], visits.month])
    rows = rows.assign(visit=origins.get_indexer(pd.MultiIndex.from_frame(rows[["patient_id", "origin_month"]])))
    rows, table = rows[~Eligibility().controls(cohort)[visits.patient[rows["visit"]]]], []
    for name, outcome in cohort.outcomes.separate.items():
        own = rows[rows["outcome"] == name]
        own = own.assign(slope=later_slopes(visits, _steady_scores(visits, outcome, state), horizon)[own["visit"]])
        own = own.dropna(subset=["rise", "slope"])
        patient, ids = pd.factorize(own["patient_id"], sort=True)
        if len(ids) >= FEWEST_TO_CALIBRATE and own[["rise", "slope"]].nunique().min() > 1:
            table.append([model, name, horizon, len(ids), len(own), *_correlation(own, patient, seed)])
    return pd.DataFrame(table, columns=_COLUMNS)


def _steady_scores(visits: Visits, outcome: Outcome, state: Medication | None) -> Floats:
    """Those in the state asked for, or else not ON, so that a change of state is no slope."""
    scores = visits.outcomes.values(visits.scores_in(state), outcome)
    return np.where((visits.state == Medication.ON) & (outcome.medicated and not state), np.nan, scores)


def later_slopes(visits: Visits, scores: Floats, shortest: float) -> Floats:
    """For each visit, the slope of the scores after it, if they span about so many months.

    The origin's own score stays out, since its noise would reward whatever forecasts a rebound.
    """
    known, month = ~np.isnan(scores), visits.elapsed
    terms = np.column_stack(
        [known, known * month, known * month**2, np.nan_to_num(scores), np.nan_to_num(scores) * month]
    )
    so_far = visits.accumulate(np.add, terms)
    count, time, square, score, product = (so_far[visits.last] - so_far).T
    later = pd.Series(np.where(known, month, np.nan)).groupby(visits.patient)
    span = later.transform("max") - later.shift(-1).groupby(visits.patient).bfill()
    spread = np.where(span >= 0.75 * shortest, count * square - time**2, np.nan)
    return ((count * product - time * score) / spread).round(9)


def _correlation(rows: pd.DataFrame, patient: Ints, seed: int) -> list[float]:
    """With a 95% interval from resampling patients, the ranks held fixed."""
    x, y = rows[["rise", "slope"]].rank().to_numpy().T
    sums = resample_sums(np.array([np.bincount(patient, each) for each in (x**0, x, y, x * x, y * y, x * y)]), seed)
    x, y, xx, yy, xy = sums[1:] / sums[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))
    return [correlation[0], *np.nanquantile(correlation[1:], [0.025, 0.975])]
