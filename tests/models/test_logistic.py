import numpy as np
from scipy.special import expit

from pdforecast.engines.logistic import logistic


def test_the_curve_is_scipys_to_within_rounding():
    x = np.append(np.linspace(-60, 60, 100_001), [np.nan, np.inf, -np.inf, 1e300, -1e300])
    np.testing.assert_allclose(logistic(x), expit(x), rtol=1e-13, atol=1e-17)


def test_a_value_does_not_depend_on_its_place_in_the_array():
    x = np.random.default_rng(0).normal(0, 5, (37, 3)).T
    assert logistic(x).tolist() == [[logistic(value).item() for value in row] for row in x]
