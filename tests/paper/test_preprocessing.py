import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from pdforecast.features.association import association_z
from pdforecast.models.paper.imputation import complete, fit_soft_impute, mcar_p_values, soft_impute
from pdforecast.models.paper.preprocessing import FURTHEST, fit_preprocessing, preprocess
from pdforecast.models.paper.skew import best_remedy, remedies, skewness


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def low_rank(rng, rows=400, noise=0.0):
    truth = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, 15))
    gaps = rng.random(truth.shape) < 0.25
    return truth, np.where(gaps, np.nan, truth + noise * rng.normal(size=truth.shape)), gaps


def test_skewness_matches_scipy(rng):
    values = np.where(rng.random((200, 3)) < 0.2, np.nan, rng.gamma(2, size=(200, 3)))
    np.testing.assert_allclose(skewness(values), stats.skew(values, nan_policy="omit"))


def test_a_constant_or_empty_column_has_no_skew():
    assert skewness(np.tile([0.1, np.nan], (7, 1))).tolist() == [0, 0]


def test_each_transform_leaves_the_skew_that_scipy_finds(rng):
    values = 1e5 * rng.gamma(1, size=2000)
    tried = {remedy.name: remedy for remedy in remedies(values)}
    assert tried["log"].skewness == pytest.approx(stats.skew(np.log(values)))
    assert tried["square root"].skewness == pytest.approx(stats.skew(np.sqrt(values)))
    assert tried["Box-Cox"].power == pytest.approx(stats.boxcox_normmax(values, method="mle"), abs=0.026)
    assert tried["Box-Cox"].skewness == pytest.approx(stats.skew(stats.boxcox(values, tried["Box-Cox"].power)))


@pytest.mark.parametrize(
    ("distort", "name"),
    [
        (lambda z: z, "none"),
        (np.exp, "log"),
        (lambda z: (1 + 0.33 * z) ** 2, "none"),
        (lambda z: 1 / (4 + z), "Box-Cox"),
    ],
)
def test_the_chosen_transform_undoes_the_distortion(distort, name):
    normal = stats.norm.ppf(np.linspace(0.002, 0.998, 500))
    assert best_remedy(remedies(distort(normal))).name == name


def test_the_square_root_wins_where_it_leaves_no_skew():
    symmetric = 1 + 0.99 * np.repeat([-1, 0, 1], [5, 90, 5])
    assert best_remedy(remedies(symmetric**2)).name == "square root"


def test_association_keeps_its_level_when_a_patients_rows_are_alike(rng):
    patient = np.repeat(np.arange(150), 8)
    z = association_z((rng.random((150, 2000)) < 0.3)[patient], rng.normal(size=150)[patient], patient)
    assert 0.03 < np.mean(np.abs(z) > 1.96) < 0.07


def test_mcar_test_tells_random_gaps_from_gaps_that_follow_another_column(rng):
    values = rng.normal(size=(600, 3))
    values[rng.random(600) < 0.3, 1] = np.nan
    values[values[:, 0] + rng.normal(size=600) > 1, 2] = np.nan
    whole, at_random, dependent = mcar_p_values(values, np.arange(600))
    assert whole == 1
    assert at_random > 0.05
    assert dependent < 1e-6


def test_soft_impute_recovers_a_low_rank_matrix_for_rows_it_never_saw(rng):
    truth, values, gaps = low_rank(rng)
    filled = complete(fit_soft_impute(values[:300]), values)
    np.testing.assert_array_equal(filled[~gaps], truth[~gaps])
    for rows in (slice(300), slice(300, None)):
        assert np.sqrt(np.mean((filled - truth)[rows][gaps[rows]] ** 2)) < 0.03 * truth.std()


def test_soft_impute_sees_through_noise(rng):
    truth, values, gaps = low_rank(rng, noise=1)
    filled = complete(fit_soft_impute(values), values)
    assert np.sqrt(np.mean((filled - truth)[gaps] ** 2)) < 0.55 * truth.std()


def test_soft_impute_is_a_fixed_point_of_the_svd_and_its_loadings_repeat_it(rng):
    _, values, gaps = low_rank(rng, noise=0.5)
    estimate, loadings = soft_impute(values, 10.0, np.zeros_like(values))
    left, singular, right = np.linalg.svd(np.where(gaps, estimate, values), full_matrices=False)
    np.testing.assert_allclose(left * (singular - 10).clip(min=0) @ right, estimate, atol=0.02)
    filled = complete({"loadings": loadings, "penalty": np.array(10.0)}, values)
    np.testing.assert_allclose(filled[gaps], estimate[gaps], atol=0.05)


def test_random_gaps_get_the_mean_and_others_get_soft_impute(rng):
    truth = 20 + 3 * rng.normal(size=(500, 1)) + 0.3 * rng.normal(size=(500, 4))
    values, at_random, high = truth.copy(), rng.random(500) < 0.2, truth[:, 0] > 23
    values[at_random, 1], values[high, 2] = np.nan, np.nan
    filled = preprocess(fit_preprocessing(values, np.arange(500)), values)
    assert not filled[at_random, 1].any()
    assert filled[high, 2].min() > 0.5
    np.testing.assert_allclose([filled[:, 0].mean(), filled[:, 0].std()], [0, 1], atol=1e-9)


SCORES = st.one_of(st.just(np.nan), st.integers(0, 132).map(float))


@given(
    arrays(float, st.tuples(st.integers(1, 25), st.just(4)), elements=SCORES), arrays(float, (3, 4), elements=SCORES)
)
def test_any_scores_come_out_bounded_and_row_by_row(train, new):
    state = fit_preprocessing(train, np.arange(len(train)))
    together = preprocess(state, new)
    assert (np.abs(together) <= FURTHEST).all()
    np.testing.assert_allclose(preprocess(state, new[:1]), together[:1], atol=1e-9)
