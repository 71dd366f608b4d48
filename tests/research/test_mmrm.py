"""The MMRM and Cox's model against dense algebra, finite differences and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from pdforecast.engines.cox import Events, event_free
from pdforecast.studies.trial.analyses import RepeatedMeasures, log_hazard_ratios


def draw(seed, patients=40, visits=3, arms=2, gaps=0.2, trials=1):
    rng, shape = np.random.default_rng(seed), (trials, patients, visits)
    baseline, forecast = rng.normal(size=shape[:2]), rng.normal(size=shape)
    change = rng.normal(size=shape).cumsum(axis=2) + rng.normal(size=shape) + baseline[..., None] + forecast
    change[rng.random(shape) < gaps] = np.nan
    arm = np.tile(np.arange(patients) % arms, (trials, 1))
    return RepeatedMeasures(arm, baseline, change, forecast, rng.normal(size=(trials, patients, 1)))


def dense_fit(measures):
    """The textbook's restricted deviance, coefficients and their variance, as a function of the covariance."""
    visits, seen = measures.change.shape[2], np.isfinite(measures.change[0])
    by_visit = np.column_stack([np.eye(measures.arm.max() + 1)[measures.arm[0]], measures.baseline[0]])
    by_visit[:, 0] = 1
    own = measures.forecast.reshape(-1, 1) * np.tile(np.eye(visits), (len(seen), 1))
    design = np.hstack([np.kron(by_visit, np.eye(visits)), own, measures.adjusters[0].repeat(visits, axis=0)])
    design, scores = design[seen.ravel()], measures.change[0][seen]

    def fit(lower):
        covariance = np.zeros((visits, visits))
        covariance[np.tril_indices(visits)] = lower
        covariance = covariance @ covariance.T  # another parametrisation than the engine's
        whole = linalg.block_diag(*(covariance[np.ix_(own, own)] for own in seen if own.any()))
        weighted = np.linalg.solve(whole, design)
        variance = np.linalg.inv(design.T @ weighted)
        residuals = scores - design @ (coefficients := variance @ weighted.T @ scores)
        volume = np.linalg.slogdet(whole)[1] - np.linalg.slogdet(variance)[1]
        return volume + residuals @ np.linalg.solve(whole, residuals), coefficients, variance

    return fit


@settings(max_examples=6)
@given(st.integers(0, 999), st.integers(2, 3), st.integers(2, 3), st.sampled_from([0.1, 0.3]))
def test_the_fit_is_the_restricted_maximum_with_satterthwaites_degrees_of_freedom(seed, visits, arms, gaps):
    measures = draw(seed, visits=visits, arms=arms, gaps=gaps)
    fit, best = dense_fit(measures), np.linalg.cholesky(measures.covariance[0])[np.tril_indices(visits)]
    assert np.abs(approx_fprime(best, lambda at: fit(at)[0], centered=True)).max() < 1e-3
    term, (_, coefficients, variance) = arms * visits - 1, fit(best)
    slopes = approx_fprime(best, lambda at: fit(at)[2][term, term], centered=True)
    df = variance[term, term] ** 2 / (slopes @ np.linalg.solve(approx_hess(best, lambda at: fit(at)[0]), slopes))
    found = [each[0, -1, -1] for each in measures.effects()]
    assert found == pytest.approx([coefficients[term], variance[term, term] ** 0.5, df], rel=1e-3)


def test_one_visit_is_the_ancova():
    measures = draw(0, arms=3).at(1)
    design = np.column_stack(
        [np.eye(3)[measures.arm[0], 1:], measures.baseline[0], measures.forecast[0], measures.adjusters[0]]
    )
    oracle, found = sm.OLS(measures.change[0], sm.add_constant(design), missing="drop").fit(), measures.effects()
    expected = [oracle.params[1:3], oracle.bse[1:3], [oracle.df_resid] * 2, oracle.pvalues[1:3]]
    np.testing.assert_allclose(np.squeeze([*found, found.p]), expected, rtol=1e-4)
    np.testing.assert_allclose(np.squeeze(found.interval(0.1)).T, oracle.conf_int(0.1)[1:3], rtol=1e-4)


def test_a_batch_gives_each_trial_its_own_fit_even_beside_one_that_fails():
    batch = draw(1, trials=3)
    batch.change[1, :, 2] = batch.change[1, :, 1] + 1  # no maximum: two visits agree perfectly
    plain = RepeatedMeasures(batch.arm, batch.baseline, batch.change)
    assert plain.converged.tolist() == [True, False, True] and np.isnan(plain.effects().estimate[1]).all()
    alone = RepeatedMeasures(batch.arm[2:], batch.baseline[2:], batch.change[2:])
    np.testing.assert_allclose(np.array(plain.effects())[:, 2:], alone.effects(), rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_units_do_not_matter(unit):
    measures = draw(2)
    scaled = RepeatedMeasures(measures.arm, unit * measures.baseline, unit * measures.change).effects()
    plain = RepeatedMeasures(measures.arm, measures.baseline, measures.change).effects()
    np.testing.assert_allclose([scaled.estimate / unit, scaled.se / unit, scaled.df], plain, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_trial_converges_though_its_forecast_all_but_repeats_the_baseline(seed):
    measures = draw(seed, patients=60_000, visits=4, gaps=0.05)
    close = 30 + measures.baseline[..., None] + 0.001 * measures.forecast
    found = RepeatedMeasures(measures.arm, 30 + measures.baseline, measures.change, close).effects()
    expected = RepeatedMeasures(measures.arm, measures.baseline, measures.change, measures.forecast).effects()
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


def test_visits_that_nobody_has_together_are_no_obstacle():
    measures = draw(3, patients=120, gaps=0)
    measures.change[0, :60, 0] = measures.change[0, 60:, 1] = np.nan
    assert measures.effects().df[0, 0, -1] == pytest.approx(115, abs=2)


def test_a_forecast_that_repeats_the_baseline_changes_nothing():
    measures = draw(4)
    plain = measures.arm, measures.baseline, measures.change
    repeated = RepeatedMeasures(*plain, 2 * measures.baseline[..., None] + np.arange(3))
    np.testing.assert_allclose(repeated.effects(), RepeatedMeasures(*plain).effects(), rtol=1e-6)


def test_an_arm_with_no_control_beside_it_has_no_effect():
    measures = draw(5, patients=90, arms=3, gaps=0)
    measures.change[0, measures.arm[0] == 0, 2] = np.nan
    assert np.isfinite(measures.effects().estimate[0]).tolist() == [[True, True, False]] * 2


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(2, 6), st.sampled_from([1, 0.01]))
def test_cox_and_kaplan_meier_agree_with_statsmodels(seed, visits, apart):
    rng = np.random.default_rng(seed)
    arm, covariates = rng.integers(3, size=(2, 150)), rng.normal(size=(2, 150, 2))
    covariates[..., 1] = covariates[..., 0] + apart * covariates[..., 1]  # a forecast may all but repeat the baseline
    time = (3 * rng.exponential(size=arm.shape) * np.exp(0.3 * arm - 0.5 * covariates[..., 1])).astype(int)
    events = Events(time.clip(max=visits - 1), (time < visits) & (rng.random(arm.shape) < 0.8))
    found, second = log_hazard_ratios(arm, covariates, events), events.take(1)
    oracle = PHReg(
        second.visit + 1, np.hstack([np.eye(3)[arm[1], 1:], covariates[1]]), second.happened, ties="efron"
    ).fit()
    np.testing.assert_allclose([found.estimate[1], found.se[1]], [oracle.params[:2], oracle.bse[:2]], atol=1e-4)
    curve = SurvfuncRight(*second)
    np.testing.assert_allclose(event_free(second, visits)[0][curve.surv_times], curve.surv_prob)


def test_an_arm_without_events_has_no_hazard_ratio():
    arm = np.arange(60)[None] % 2
    events = Events(np.arange(60)[None] % 3, arm == 0)
    assert np.isnan(log_hazard_ratios(arm, np.empty((1, 60, 0)), events).estimate).all()
