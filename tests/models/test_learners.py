import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge

from pdforecast import InputError
from pdforecast.arrays import nest
from pdforecast.engines import kan
from pdforecast.engines.kan.training import initial_params
from pdforecast.engines.least_squares import apply_ridge, solve_ridge
from pdforecast.engines.trees import boost, flatten, predict_trees
from pdforecast.features.covariates import covariate_labels, encode_covariates, fit_covariates
from pdforecast.models.kan import side_by_side

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 5))
Y = X[:, 0] ** 2 + X[:, 1] + RNG.normal(size=400)


def test_ridge_agrees_with_scikit_learn_on_the_known_rows():
    targets = np.where(np.arange(400) % 3, Y, np.nan)
    known = ~np.isnan(targets)
    expected = Ridge(alpha=30).fit(X[known], targets[known]).predict(X)
    assert apply_ridge(solve_ridge(X, targets[:, None], 30), X)[:, 0] == pytest.approx(expected, abs=1e-6)


def as_params(trees):
    return nest("trees/0", trees) | {"trees/width": np.array(5)}


@pytest.mark.parametrize(("name", "value"), [("children", 0), ("children", 10**6), ("feature", 5), ("roots", -1)])
def test_a_tree_that_loops_or_strays_never_reaches_the_compiled_walk(name, value):
    trees = flatten(RandomForestRegressor(2, random_state=0).fit(X, Y).estimators_, 1)
    trees[name][1] = value
    with pytest.raises(ValueError, match="points outside"):
        predict_trees(as_params(trees), X, 1)


@pytest.mark.parametrize("hidden", [(), (3,), (3, 5), (2, 4, 3)])
def test_networks_side_by_side_compute_their_mean(hidden):
    shapes = initial_params(kan.Architecture(hidden, 4, skip=True), 5, 4, RNG)
    networks = [
        {name: RNG.normal(0, 0.4, array.shape).astype("f4") for name, array in shapes.items()} for _ in range(3)
    ]
    expected = np.mean([kan.predict(network, X) for network in networks], axis=0)
    assert kan.predict(side_by_side(networks), X) == pytest.approx(expected, abs=1e-4)


COVARIATES = pd.DataFrame({"age": np.arange(50.0, 70), "sex": ["male"] * 12 + ["female"] * 7 + ["rare"], "site": 1.0})


def test_covariates_keep_numbers_and_common_levels():
    state = fit_covariates(COVARIATES)
    assert covariate_labels(state) == ["age", "sex = female"]
    new = encode_covariates(state, pd.DataFrame({"sex": ["FEMALE", None, "male"]}))
    assert np.sign(new).tolist() == [[0, 1], [0, 0], [0, -1]]


def test_a_covariate_coded_another_way_is_refused():
    with pytest.raises(InputError, match=r"sex holds 1.*learnt it as text"):
        encode_covariates(fit_covariates(COVARIATES), pd.DataFrame({"sex": [1.0]}))


@pytest.mark.parametrize(
    "forest", [RandomForestRegressor(9), ExtraTreesRegressor(9), ExtraTreesRegressor(9, ccp_alpha=99)]
)
def test_flattened_trees_agree_with_scikit_learn(forest):
    params = as_params(flatten(forest.set_params(random_state=0).fit(X, Y).estimators_, 1 / 9, 5))
    assert predict_trees(params, 2 * X, 1)[:, 0] == pytest.approx(5 + forest.predict(2 * X))


def test_boosting_finds_a_curve_under_noise():
    options = {"rounds": 80, "learning_rate": 0.1, "subsample": 0.5, "min_samples_leaf": 10}
    params = as_params(boost(X.astype("f4"), Y, rng=np.random.default_rng(0), **options))
    new = np.random.default_rng(1).normal(size=(500, 5))
    truth = new[:, 0] ** 2 + new[:, 1]
    assert np.mean((predict_trees(params, new, 1)[:, 0] - truth) ** 2) < 0.35 * truth.var()
