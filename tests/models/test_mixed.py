"""The state-space filter against dense algebra, finite differences and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from cohorts import cohort_of, ragged_cohorts
from hypothesis import given
from scipy.integrate import quad
from scipy.stats import multivariate_normal, norm

from pdforecast import simulate_cohort
from pdforecast.data.history import History
from pdforecast.engines.mixed import kalman
from pdforecast.engines.mixed.estimation import Layout, log_likelihood
from pdforecast.engines.mixed.process import TIME_UNIT, Process, design, medication_contrast
from pdforecast.models.mixed import Mixed


def random_vector(rng):
    return Layout(rng.normal(1, 1, (3, 4)), rng.normal(0, 0.3, (16, 16)), np.log(20), rng.normal()).pack()


def columns_of(visits):
    return design(visits.elapsed, medication_contrast(visits), np.empty((len(visits), 0)))


def dense_covariance(process, months):
    """Of all parts at all visits, written out from the model's equation."""
    s, time = process.covariance, months / TIME_UNIT
    line = np.kron(np.column_stack([np.ones(len(time)), time]), np.eye(4))
    drift = np.exp(-np.abs(months[:, None] - months) / process.drift_months)
    return line @ s[:8, :8] @ line.T + np.kron(drift, s[8:12, 8:12]) + np.kron(np.eye(len(time)), s[12:, 12:])


def filtered_density(process, visits):
    return kalman.run_filter(process.series(visits, columns_of(visits)), process.covariance).log_density


@given(ragged_cohorts())
def test_the_filter_gives_the_dense_likelihood(cohort):
    process, visits = Layout.unpack(random_vector(np.random.default_rng(0))).process(), cohort.visits
    residuals = np.sqrt(visits.scores + 1) - columns_of(visits) @ process.effects
    for patient, found in enumerate(np.bincount(visits.patient, filtered_density(process, visits))):
        rows = visits.patient == patient
        seen = ~np.isnan(residuals[rows].ravel())
        covariance = dense_covariance(process, visits.elapsed[rows])[np.ix_(seen, seen)]
        expected = multivariate_normal(cov=covariance).logpdf(residuals[rows].ravel()[seen]) if seen.any() else 0
        assert found == pytest.approx(expected)


@given(ragged_cohorts())
def test_the_gradient_matches_finite_differences(cohort):
    rng = np.random.default_rng(1)
    vectors, parts = (np.array([random_vector(rng) for _ in range(2)]), [(cohort.visits, columns_of(cohort.visits))])
    direction, step = rng.normal(size=vectors.shape), 1e-6
    up, down = (log_likelihood(vectors + sign * step * direction, parts)[0] for sign in (1, -1))
    assert np.sum(log_likelihood(vectors, parts)[1] * direction) == pytest.approx(
        (up - down) / (2 * step), rel=1e-4, abs=1e-5
    )


def test_a_forecast_is_the_dense_conditional_expectation():
    train = simulate_cohort(80, analytes=0, measures=False).cohort
    model = Mixed(classes=1)
    state = model.fit(train, np.random.default_rng(0))
    patient = cohort_of([0, 0, 0], [0, 5, 13], [[4, 6, 20, 3], [7, np.nan, 31, 5], [6, 9, 24, np.nan]], [0, 2, 1])
    outlook = model.outlook(state, History.at_last_visits(patient), np.array([9.0]))
    process, months = Process(*(state[f"groups/0/{name}"][0] for name in Process._fields)), np.array([0, 5, 13, 22.0])
    contrast = np.append(medication_contrast(patient.visits), outlook.medication)
    trend = (design(months, contrast, np.zeros((4, 2))) @ process.effects).ravel()
    z, k = np.sqrt(patient.visits.scores + 1).ravel(), dense_covariance(process, months)
    seen = np.flatnonzero(~np.isnan(z))
    gain = np.linalg.solve(k[np.ix_(seen, seen)], k[seen, 12:]).T
    mean, sd = (trend[12:] + gain @ (z[seen] - trend[seen]), np.sqrt(np.diag(k[12:, 12:] - gain @ k[seen, 12:])))
    expected = [
        quad(lambda x, m=m, s=s: (x * x - 1) * norm.pdf(x, m, s), 1, 15)[0] for m, s in zip(mean, sd, strict=True)
    ]
    assert outlook.expected[0] == pytest.approx(expected, abs=0.02)


@pytest.fixture(scope="module")
def growth_curves():
    """Part III alone, with a random intercept and slope and no drift: a model that statsmodels can fit too."""
    rng = np.random.default_rng(3)
    patient, month, state = (
        np.repeat(np.arange(250), 6),
        np.tile([0, 6, 12, 24, 36, 48.0], 250),
        rng.integers(1, 3, 1500),
    )
    line = rng.multivariate_normal([6, 1], [[0.8, 0.1], [0.1, 0.3]], 250)[patient]
    table = pd.DataFrame({"time": month / TIME_UNIT, "contrast": 1.5 - state})
    table["z"] = line[:, 0] + line[:, 1] * table["time"] - 0.6 * table["contrast"] + rng.normal(0, 0.4, 1500)
    scores = np.full((1500, 4), np.nan)
    scores[:, 2] = table["z"] ** 2 - 1
    reference = smf.mixedlm("z ~ time + contrast", table, groups=patient, re_formula="~time").fit(reml=False)
    return cohort_of(patient, month, scores, state), reference


def test_the_likelihood_is_that_of_statsmodels(growth_curves):
    cohort, reference = growth_curves
    covariance = np.zeros((16, 16))
    covariance[np.ix_([2, 6], [2, 6])], covariance[14, 14] = reference.cov_re, reference.scale
    process = Process(np.tile(reference.fe_params.to_numpy()[:, None], 4), covariance, 24.0)
    assert filtered_density(process, cohort.visits).sum() == pytest.approx(reference.llf)


def test_the_estimates_are_those_of_statsmodels(growth_curves):
    cohort, reference = growth_curves
    state = Mixed(classes=1, iterations=300, shrinkage=0).fit(cohort, np.random.default_rng(0))
    covariance = state["groups/0/covariance"][0]
    assert state["groups/0/effects"][0, :, 2] == pytest.approx(reference.fe_params.to_numpy(), abs=0.01)
    assert covariance[6, 6] == pytest.approx(reference.cov_re.iloc[1, 1], abs=0.05)
    assert covariance[14, 14] == pytest.approx(reference.scale, abs=0.02)


def test_the_filter_sees_through_examination_noise():
    simulation, model = simulate_cohort(300, seed=4, analytes=0), Mixed()
    state = model.fit(simulate_cohort(300, seed=5, analytes=0).cohort, np.random.default_rng(0))
    past, truth = History.at_every_visit(simulation.cohort), simulation.truth["true_updrs_1"].to_numpy()
    filtered = model.predict(state, past, np.zeros(len(past)))[:, 0]
    assert np.mean((filtered - truth) ** 2) < 0.6 * np.nanmean((simulation.cohort.visits.scores[:, 0] - truth) ** 2)
