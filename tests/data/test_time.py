"""Histories, pairs and features against loops that are too slow to ship and too plain to be wrong."""

import numpy as np
import pytest
from cohorts import cohort_of, ragged_cohorts
from hypothesis import given

from pdforecast import simulate_cohort
from pdforecast.data.history import History
from pdforecast.data.scales import USUAL
from pdforecast.data.splits import assign_folds, hold_out, random_stream
from pdforecast.data.targets import TRAINING_GAPS, horizon_pairs, match_window, training_pairs
from pdforecast.features.lags import describe_features, fit_features, lag_features


def nearest_later(visits, origin, gap):
    later = [
        row
        for row in range(origin + 1, len(visits))
        if visits.patient[row] == visits.patient[origin] and not np.isnan(visits.scores[row]).all()
    ]
    return min(later, key=lambda row: abs(visits.month[row] - visits.month[origin] - gap), default=None)


@given(ragged_cohorts())
def test_horizon_pairs_take_the_nearest_visit_in_the_window(cohort):
    visits = cohort.visits
    expected = [
        (origin, horizon, visits.month[row])
        for origin in range(len(visits))
        for horizon in (6, 12)
        if (row := nearest_later(visits, origin, horizon)) is not None
        and abs(visits.month[row] - visits.month[origin] - horizon) <= match_window(horizon)
    ]
    pairs = horizon_pairs(cohort, [6, 12])
    assert list(zip(pairs.past.origins, pairs.months_ahead, pairs.later.month, strict=True)) == expected


@given(ragged_cohorts())
def test_training_pairs_hold_each_later_visit_once_at_its_real_gap(cohort):
    visits = cohort.visits
    expected = {
        (origin, visits.month[row] - visits.month[origin])
        for origin in range(len(visits))
        for gap in TRAINING_GAPS
        if (row := nearest_later(visits, origin, gap)) is not None
    }
    pairs = training_pairs(cohort)
    assert list(zip(pairs.past.origins, pairs.months_ahead, strict=True)) == sorted(expected)


@given(ragged_cohorts())
def test_lag_features_summarise_the_scores_up_to_the_origin(cohort):
    visits, state = cohort.visits, fit_features(cohort)
    features = lag_features(state, History.at_every_visit(cohort), np.full(len(visits), 6.0))
    assert features.shape[1] == len(describe_features(state, USUAL))
    for origin, part in np.ndindex(len(visits), 4):
        rows = [row for row in range(visits.first[origin], origin + 1) if not np.isnan(visits.scores[row, part])]
        scores, expected = visits.scores[rows, part], [state["typical"][part]] * 6
        if rows:
            decayed = np.average(scores, weights=np.exp(visits.month[rows] / 12))
            expected = [decayed, scores[-1], scores[-2:][0], scores[0], scores.mean(), scores.max()]
        assert features[origin, part:24:4] == pytest.approx(expected)


def test_the_decayed_mean_survives_a_very_long_gap():
    cohort = cohort_of([0, 0], [0, 20_000], [7, np.nan])
    assert lag_features(fit_features(cohort), History.at_last_visits(cohort), np.ones(1))[0, 0] == 7


@given(ragged_cohorts())
def test_a_summary_is_never_shown_visits_after_the_last_origin(cohort):
    first_visits = History(cohort, np.unique(cohort.visits.first))
    counts = first_visits.running(lambda visits: np.full(len(visits), len(visits)))
    assert set(counts) == {len(cohort.patients)}


def test_the_latest_sample_is_never_from_after_the_origin():
    cohort = simulate_cohort(30, analytes=4).cohort
    past, assays = History.at_every_visit(cohort), cohort.assays
    sample = past.latest_sample([assays.analytes.index[0], "unseen"], ["linear", "linear"])
    for row, (patient, month) in enumerate(zip(past.patient, past.month, strict=True)):
        latest = np.flatnonzero((assays.patient == patient) & (assays.month <= month))[-1]
        assert sample.log2[row, 0] == pytest.approx(np.log2(assays.values[latest, 0]))
    assert sample.assayed.tolist() == [True, False]


def test_splits_keep_patients_whole_and_balanced():
    cohort = simulate_cohort(53, analytes=0).cohort
    assert sorted(np.bincount(assign_folds(cohort, 5, random_stream(0)))) == [10, 10, 11, 11, 11]
    held = hold_out(cohort.visits.patient, 0.2, random_stream(0))
    assert not set(cohort.visits.patient[held]) & set(cohort.visits.patient[~held])
    assert len(set(cohort.visits.patient[held])) == 11
