"""Lag features: a patient's history up to an origin as one row of numbers."""

from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.visits import Visits
from pdforecast.features.covariates import covariate_labels, covariate_values, fit_covariates
from pdforecast.scale import LABELS, PARTS, Medication

MEMORY_MONTHS = 12.0  # a score's weight in the decayed mean falls by 1/e in this time
SUMMARIES = ("decayed mean", "last", "previous", "first", "mean", "maximum")


class Input(NamedTuple):
    label: str
    unit: str


_HISTORY_INPUTS = [
    *(Input(f"{LABELS[part]}, {summary}", "points") for summary in SUMMARIES for part in PARTS),
    *(Input(f"{LABELS[part]}, ever scored", "yes = 1") for part in PARTS),
    Input("Examined ON at the origin", "yes = 1"),
    Input("Examined OFF at the origin", "yes = 1"),
    Input("Recent visits ON", "share"),
    Input("Recent visits OFF", "share"),
    Input("Time since first visit", "months"),
    Input("Horizon", "months"),
]


def fit_features(train: Cohort) -> Params:
    """What `lag_features` needs from training: stand-ins for parts never scored, and the covariates' levels."""
    return {"typical": typical_scores(train), **nest("covariates", fit_covariates(train.covariates))}


def typical_scores(train: Cohort) -> Floats:
    """Each part's mean, or 0 if it was never scored."""
    scores = train.visits.scores
    return np.nansum(scores, axis=0) / np.isfinite(scores).sum(axis=0).clip(min=1)


def describe_features(params: Params) -> list[Input]:
    covariates = covariate_labels(unnest("covariates", params))
    return [*_HISTORY_INPUTS, *(Input(label, "") for label in covariates)]


def lag_features(params: Params, past: History, months_ahead: Floats) -> Floats:
    """(origins, inputs) in their own units, with nothing missing. The first four are the decayed means.

    The number and spacing of visits are left out: in study data they reveal the arm, and would not carry over.
    """
    history = past.running(lambda visits: _summarise(visits, params["typical"]))
    levels = unnest("covariates", params)
    covariates = past.baseline(lambda table: covariate_values(levels, table))
    return np.column_stack([history, months_ahead, np.where(np.isnan(covariates), levels["centre"], covariates)])


def decayed_mean(visits: Visits, values: Floats) -> Floats:
    """The running mean of each column, with weights that fade with time. NaN until a value is known."""
    known = ~np.isnan(values)
    weight, mean = known.astype(float), np.nan_to_num(values)
    for rows in visits.follow_ups():
        fade = np.exp((visits.month[rows - 1] - visits.month[rows]) / MEMORY_MONTHS)[:, None]
        weight[rows] += fade * weight[rows - 1]
        share = known[rows] / weight[rows].clip(min=1)
        mean[rows] = share * mean[rows] + (1 - share) * mean[rows - 1]
    return np.where(visits.accumulate(np.maximum, known) > 0, mean, np.nan)


def medication_flags(visits: Visits) -> Floats:
    """Whether each visit was ON and OFF, and the recent share of each."""
    states = np.column_stack([visits.state == Medication.ON, visits.state == Medication.OFF]).astype(float)
    return np.column_stack([states, decayed_mean(visits, states)])


def _summarise(visits: Visits, typical: Floats) -> Floats:
    count = visits.accumulate(np.add, ~np.isnan(visits.scores))
    summaries = [np.where(np.isnan(summary), typical, summary) for summary in _score_summaries(visits, count)]
    return np.column_stack([*summaries, count > 0, medication_flags(visits), visits.elapsed])


def _score_summaries(visits: Visits, count: Floats) -> list[Floats]:
    scores = visits.scores
    last = visits.carry_forward(scores)
    before = np.where(count > 1, np.roll(last, 1, axis=0), scores)
    previous = visits.carry_forward(np.where(np.isnan(scores), np.nan, before))
    first = visits.carry_forward(np.where(count == 1, scores, np.nan))
    mean = visits.accumulate(np.add, np.nan_to_num(scores)) / np.where(count > 0, count, np.nan)
    return [decayed_mean(visits, scores), last, previous, first, mean, visits.accumulate(np.fmax, scores)]
