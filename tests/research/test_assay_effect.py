import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from pdforecast.data.history import History
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.data.targets import training_pairs
from pdforecast.forecasting import assay_learning
from pdforecast.forecasting.assay_effect import assay_correction, fit_assay_effect
from pdforecast.forecasting.assay_learning import Errors, cross_validate
from pdforecast.forecasting.training import out_of_fold


def clinical_errors(cohort):
    pairs = training_pairs(cohort)
    forecast, fold = out_of_fold(cohort, "ridge", 0, pairs)
    return pairs, pairs.later.scores - forecast, fold


def fit(cohort):
    return fit_assay_effect(cohort, *clinical_errors(cohort))


def correction(state, cohort, months=24.0):
    past = History.at_last_visits(cohort)
    return assay_correction(state, past, np.full(len(past), months))


def keep_analytes(cohort, kept):
    assays = replace(cohort.assays, values=cohort.assays.values[:, kept], analytes=cohort.assays.analytes[kept])
    return replace(cohort, assays=assays)


def as_presence(cohort):
    """The planted analyte becomes one that is merely present in the patients who have much of it."""
    values = cohort.assays.values.copy()
    values[:, 0] = np.where(values[:, 0] > np.nanmedian(values[:, 0]), 1000, np.nan)
    return replace(cohort, assays=replace(cohort.assays, values=values))


@pytest.fixture(scope="module")
def planted():
    cohort = simulate_cohort(300, biomarker=2.0, analytes=1000).cohort
    return cohort, fit(cohort)


@pytest.fixture(scope="module")
def by_presence():
    cohort = as_presence(simulate_cohort(300, biomarker=3.0, analytes=200).cohort)
    return cohort, fit(cohort)


def test_a_planted_marker_enters_for_its_part_and_helps_new_patients(planted):
    _, result = planted
    assert "Part III" in result.decision and "SIM000001_A" in result.decision
    assert result.out_of_fold.any(axis=0).tolist() == [False, False, True, False]
    fresh = simulate_cohort(300, seed=1, biomarker=2.0, analytes=1000).cohort
    pairs, residuals, _ = clinical_errors(fresh)
    corrected = residuals - assay_correction(result.params, pairs.past, pairs.months_ahead)
    assert np.nanmean(corrected[:, 2] ** 2) < 0.96 * np.nanmean(residuals[:, 2] ** 2)


def test_a_marker_that_acts_by_presence_enters(by_presence):
    assert "the presence of SIM000001_A" in by_presence[1].decision


def test_a_thousand_noise_analytes_stay_out():
    fits = [fit(simulate_cohort(200, seed, analytes=1000).cohort) for seed in range(8)]
    assert not any(each.params or each.out_of_fold.any() for each in fits)
    assert all(each.decision.startswith("Assays left out") for each in fits)


def test_too_few_sampled_patients_are_not_judged(planted):
    cohort = planted[0]
    result = fit(replace(cohort, assays=cohort.assays.take(cohort.assays.patient < 20)))
    assert not result.params and "it takes 30" in result.decision


def test_a_fold_is_corrected_without_its_own_errors(planted):
    cohort = planted[0]
    pairs, residuals, fold = clinical_errors(cohort)
    errors, usable = Errors.of(cohort, pairs, residuals)
    own = fold[usable] == 0
    spoilt = replace(errors, residuals=np.where(own[:, None], 50 - errors.residuals, errors.residuals))
    before, after = (cross_validate(each, fold[usable], [None] * 6).correction for each in (errors, spoilt))
    np.testing.assert_allclose(before[own], after[own], atol=1e-9)
    assert not np.allclose(before[~own], after[~own])


def test_blocks_of_analytes_do_not_change_the_result(planted, monkeypatch):
    monkeypatch.setattr(assay_learning, "BLOCK_VALUES", 50_000)
    np.testing.assert_allclose(fit(planted[0]).out_of_fold, planted[1].out_of_fold, atol=1e-9)


def test_having_a_sample_is_no_feature(planted):
    cohort, result = planted
    pairs, residuals, fold = clinical_errors(cohort)
    state = fit_assay_effect(cohort, pairs, residuals + 2, fold).params
    added = assay_correction(state, pairs.past, pairs.months_ahead)[:, 2]
    assert added.std() > 1 and abs(np.average(added, weights=pairs.months_ahead)) < 0.01
    assert not correction(result.params, cohort.without_assays()).any()


def test_the_correction_grows_with_the_horizon_as_far_as_training_went(planted):
    cohort, (state, _, _) = planted
    np.testing.assert_allclose(correction(state, cohort, 24), 4 * correction(state, cohort, 6))
    np.testing.assert_array_equal(correction(state, cohort, 240), correction(state, cohort, 120))


def test_other_patients_and_analytes_in_the_file_change_nothing(by_presence):
    cohort, (state, _, _) = by_presence
    together = correction(state, cohort)
    for patient in range(8):
        alone = cohort.select(np.arange(len(cohort.patients)) == patient)
        wanted = np.isfinite(alone.assays.values).any(axis=0) & alone.assays.analytes.index.isin(state["analytes"])
        np.testing.assert_allclose(correction(state, keep_analytes(alone, wanted))[0], together[patient])


def test_a_sample_from_another_panel_is_not_read_as_all_absent(by_presence):
    cohort, (state, _, _) = by_presence
    others = keep_analytes(cohort, ~cohort.assays.analytes.index.isin(state["analytes"]))
    assert not correction(state, others).any()


def test_wild_values_have_a_bounded_effect(planted):
    cohort, (state, _, _) = planted
    wild = replace(cohort, assays=replace(cohort.assays, values=cohort.assays.values * 1e12))
    assert np.abs(correction(state, wild)).max() < 1.5 * np.abs(correction(state, cohort)).max()


def test_forecasting_with_assays_needs_no_scipy():
    check = "import sys, pdforecast.forecasting.assay_effect; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
