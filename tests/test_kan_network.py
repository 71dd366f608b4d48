"""The KAN engine against SciPy's splines, finite differences and Optax."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

from pdforecast.engines import kan
from pdforecast.engines.kan import Architecture, Examples, Training, kernel
from pdforecast.engines.kan.network import Network
from pdforecast.engines.kan.training import Trainer, initial_params

FULL = Architecture((5, 18), grid=4, linear_head=True, skip=True)
PAPER = Architecture((45, 91, 183), grid=10, linear_head=True)
SMALL = Architecture((8,), grid=5, skip=True)
QUICK = Training(learning_rate=0.01, batch_size=64, max_epochs=3, patience=3)

architectures = st.builds(
    Architecture, st.lists(st.integers(1, 35), max_size=3).map(tuple), st.integers(1, 20), st.booleans(), st.booleans()
)
sizes = st.integers(1, 35)
properties = settings(max_examples=30, derandomize=True, deadline=None, database=None)


def random_state(architecture, inputs=6, outputs=3):
    rng = np.random.default_rng(0)
    state = initial_params(architecture, inputs, outputs, rng)
    return {name: (array + rng.normal(0, len(array) ** -0.5, array.shape)).astype("f") for name, array in state.items()}


def random_examples(rows, inputs=6, outputs=3):
    """An eighth of the inputs lie outside the grid, and a quarter of the targets are missing."""
    rng = np.random.default_rng(1)
    targets = rng.normal(size=(rows, outputs)).astype("f")
    targets.flat[1::4] = np.nan
    return Examples(rng.normal(0, 2, (rows, inputs)).astype("f"), targets)


def scipy_basis(x, grid):
    splines = BSpline(np.arange(-3, grid + 4) * 6 / grid - 3, np.eye(grid + 3), 3)
    inside = np.clip(x, -3, 3)
    return splines(inside) + splines(inside, nu=1) * (x - inside)[..., None]


def reference(state, inputs, keep=None):
    """The network in float64, on a dense basis."""
    x = inputs.astype(float)
    for index in range(sum(name.startswith("spline") for name in state)):
        weights = state[f"spline_{index}"]
        x = np.einsum("rik,iko->ro", scipy_basis(x, weights.shape[1] - 3), weights)
        x = x * keep[index] if keep and index < len(keep) else x
    x = x @ state["head"] + state["bias"] if "head" in state else x
    return x + inputs @ state["skip"] if "skip" in state else x


def reference_loss(state, examples, training, keep=None):
    error = np.nanmean((reference(state, examples.inputs, keep) - examples.targets) ** 2)
    size = sum(np.sum(array**2) for array in state.values())
    return error + training.weight_decay / 2 * size + training.smoothness * roughness(state)


def roughness(state):
    return sum(np.sum(np.diff(array, 2, axis=1) ** 2) for array in state.values() if array.ndim == 3)


def kernel_gradient(state, examples, training):
    """Adam's first moment after one step is a known share of the gradient."""
    network = Network(state)
    trainer = Trainer(network, replace(training, batch_size=len(examples.inputs)), examples, np.random.default_rng(0))
    trainer.run_epoch()
    network.weights[:] = trainer.adam.moments[0] / (1 - kernel.BETA_1)
    return network.params(), trainer


def assert_gradient(gradient, state, loss):
    """Each array's gradient gives the loss's slope along random directions."""
    rng, state = np.random.default_rng(2), {name: array.astype(float) for name, array in state.items()}
    for name in [*state] * 2:
        direction = rng.normal(size=state[name].shape)
        up, down = (loss({**state, name: state[name] + step * direction}) for step in (1e-6, -1e-6))
        tolerance = 1e-3 * float(np.linalg.norm(gradient[name])) + 1e-6
        assert np.sum(gradient[name] * direction) == pytest.approx((up - down) / 2e-6, abs=tolerance), name


def curved_examples(rows, seed, noise=0.3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    truth = np.column_stack([np.sin(2 * x[:, 0]) + 0.5 * x[:, 1], np.tanh(2 * (x[:, 2] - x[:, 3]))])
    return Examples(x, truth + rng.normal(0, noise, truth.shape))


def fit(architecture, training, seed=0):
    return kan.train(
        architecture, training, curved_examples(1500, 0), curved_examples(500, 1), np.random.default_rng(seed)
    )


@pytest.mark.parametrize("grid", [1, 2, 5, 10, 37])
def test_basis_is_scipys(grid):
    x = np.concatenate([np.linspace(-5, 5, 401), np.linspace(-3, 3, grid + 1)])
    basis = kan.predict({"spline_0": np.eye(grid + 3, dtype="f")[None]}, x[:, None])
    assert_allclose(basis, scipy_basis(x, grid), atol=2e-5)


@properties
@given(architectures, sizes, sizes, st.integers(0, 300))
def test_any_network_matches_the_dense_reference(architecture, inputs, outputs, rows):
    state, x = random_state(architecture, inputs, outputs), random_examples(rows, inputs).inputs
    expected = reference(state, x)
    assert_allclose(kan.predict(state, x), expected, atol=1e-4 * np.abs(expected).max(initial=1))


@properties
@given(architectures, sizes, sizes, st.integers(1, 300))
def test_any_gradient_matches_finite_differences(architecture, inputs, outputs, rows):
    state, examples = random_state(architecture, inputs, outputs), random_examples(rows, inputs, outputs)
    gradient, _ = kernel_gradient(state, examples, QUICK)
    assert_gradient(gradient, state, lambda state: reference_loss(state, examples, QUICK))


@pytest.mark.parametrize("penalty", ["weight_decay", "smoothness"])
def test_penalties_have_the_stated_gradient(penalty):
    state, examples, training = random_state(FULL), random_examples(40), replace(QUICK, **{penalty: 0.7})
    gradient, _ = kernel_gradient(state, examples, training)
    assert_gradient(gradient, state, lambda state: reference_loss(state, examples, training))


@pytest.mark.parametrize("architecture", [FULL, SMALL])
def test_dropout_passes_back_through_the_units_that_it_kept(architecture):
    state, examples = random_state(architecture), random_examples(50)
    gradient, trainer = kernel_gradient(state, examples, replace(QUICK, dropout=0.3))
    place = np.argsort(np.random.default_rng(0).permutation(50))
    keep = [trainer.tapes[0].keep[index + 1, place, :width] for index, width in enumerate(architecture.hidden)]
    assert_gradient(gradient, state, lambda state: reference_loss(state, examples, QUICK, keep))


def test_dropout_draws_afresh_at_its_rate():
    network = Network(random_state(Architecture((96, 96), 3)))
    trainer = Trainer(network, replace(QUICK, dropout=0.2), random_examples(64), np.random.default_rng(0))
    draws = []
    for _ in range(2):
        trainer.run_epoch()
        draws.extend(trainer.tapes[0].keep[1:3, :64].reshape(4, -1).copy())
    assert_array_equal(np.unique(draws), [0, 1.25])
    assert np.mean(draws) == pytest.approx(1, abs=0.02)
    assert_allclose(np.corrcoef(draws), np.eye(8), atol=0.07)


def test_adam_follows_optax_through_uneven_batches():
    state, examples = random_state(FULL), random_examples(100)
    training = replace(QUICK, batch_size=40, weight_decay=0.01)
    trainer, rng = (Trainer(Network(state), training, examples, np.random.default_rng(3)), np.random.default_rng(3))
    optimiser = optax.chain(optax.add_decayed_weights(0.01), optax.adam(training.learning_rate))
    memory = optimiser.init(state)
    for _ in range(2):
        trainer.run_epoch()
        for batch in np.split(rng.permutation(100), [40, 80]):
            gradient, _ = kernel_gradient(state, Examples(*(array[batch] for array in examples)), QUICK)
            updates, memory = optimiser.update(gradient, memory, state)
            state = {name: array + np.asarray(updates[name]) for name, array in state.items()}
        rng.integers(2**62)  # the epoch's dropout seed
    for name, array in trainer.network.params().items():
        assert_allclose(array, state[name], atol=1e-4)


def test_an_output_never_observed_stays_at_zero():
    examples = random_examples(200)
    examples.targets[:, 1] = np.nan
    state = kan.train(SMALL, replace(QUICK, batch_size=1), examples, examples, np.random.default_rng(0))
    outputs = kan.predict(state, examples.inputs)
    assert np.isfinite(outputs).all()
    assert outputs.any(axis=0).tolist() == [True, False, True]


def test_edges_continue_along_their_tangent():
    x = np.array([[3.0], [4], [103], [-3], [-4], [-103]])
    values = kan.edge_values(random_state(Architecture((), 5), inputs=1), 0, x)
    for end, near, far in values[:3], values[3:]:
        assert_allclose(far - end, 100 * (near - end), rtol=1e-3)
        assert np.abs(far - end).min() > 1


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38, -3e38])
def test_a_wild_input_spoils_only_its_own_row(value):
    state, clean = random_state(FULL), random_examples(300).inputs
    wild = clean.copy()
    wild[7] = value
    outputs = kan.predict(state, wild)
    assert not np.isfinite(outputs[7]).any()
    assert_array_equal(np.delete(outputs, 7, axis=0), np.delete(kan.predict(state, clean), 7, axis=0))


@pytest.mark.parametrize("architecture", [FULL, SMALL])
def test_a_row_gives_the_same_bits_anywhere(architecture):
    state, x = random_state(architecture), random_examples(301).inputs
    together = kan.predict(state, x)
    assert_array_equal(kan.predict(state, x[::-1])[::-1], together)
    assert_array_equal([kan.predict(state, row[None])[0] for row in x], together)


@pytest.mark.parametrize("architecture", [SMALL, PAPER])
def test_training_learns_curves_and_an_interaction(architecture):
    state = fit(architecture, Training(0.002, 32, max_epochs=40, patience=10, dropout=0.02, smoothness=1e-3))
    truth = curved_examples(1000, 2, noise=0)
    assert np.mean((kan.predict(state, truth.inputs) - truth.targets) ** 2) < 0.04  # a line leaves 0.32


def test_training_stops_and_restores_its_best_epoch():
    state, held_out = fit(SMALL, Training(0.05, 32, max_epochs=200, patience=4)), curved_examples(500, 1)
    losses = state["losses"][:, 1]
    assert len(losses) == losses.argmin() + 5
    assert np.mean((kan.predict(state, held_out.inputs) - held_out.targets) ** 2) == pytest.approx(losses.min())
    assert {array.dtype for array in state.values()} == {np.dtype("f")}


def test_without_held_out_targets_the_training_examples_judge():
    examples = curved_examples(500, 0)
    nothing = Examples(examples.inputs[:0], examples.targets[:0])
    states = [kan.train(SMALL, QUICK, examples, rows, np.random.default_rng(0)) for rows in (nothing, examples)]
    np.testing.assert_equal(*states)


def test_smoothness_straightens_the_edges():
    rough, smooth = (fit(SMALL, replace(QUICK, smoothness=strength)) for strength in (0, 1))
    assert roughness(smooth) < roughness(rough) / 100


def test_a_seed_repeats_whatever_runs_beside_it():
    training, seeds = replace(QUICK, dropout=0.2), [0, 1, 0, 1]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: fit(FULL, training, seed), seeds))
    np.testing.assert_equal(together, [fit(FULL, training, seed) for seed in seeds])
    assert not np.array_equal(together[0]["head"], together[1]["head"])


def test_threads_change_no_prediction():
    state, x = random_state(PAPER), random_examples(301).inputs
    assert Network(state, threads=3).threads_for(len(x)) == 3
    assert_array_equal(kan.predict(state, x, threads=3), kan.predict(state, x))


def test_threads_take_the_same_steps_and_repeat_exactly():
    training = replace(QUICK, learning_rate=1e-4, batch_size=150, dropout=0.2, smoothness=0.01)
    trainers = [
        Trainer(Network(random_state(PAPER), threads), training, random_examples(310), np.random.default_rng(0))
        for threads in (1, 3, 3)
    ]
    alone, shared, again = ([trainer.run_epoch() for _ in range(3)] for trainer in trainers)
    assert [len(trainer.tapes) for trainer in trainers] == [1, 3, 3]
    assert_allclose(shared, alone, rtol=1e-4)
    assert shared == again


@properties
@given(architectures)
def test_edges_add_up_to_the_network(architecture):
    state, x = random_state(architecture), random_examples(20).inputs
    entering = kan.layer_inputs(state, x)
    leaving = [*entering[1:], kan.predict(state, x) - x @ kan.skip_weights(state) - state.get("bias", 0)]
    assert [array.shape[1] for array in entering] == [6, *architecture.hidden]
    for layer, (before, after) in enumerate(zip(entering, leaving, strict=True)):
        assert_allclose(kan.edge_values(state, layer, before).sum(axis=1), after, atol=1e-4 * np.abs(after).max())


def test_parameter_counts():
    paper = random_state(PAPER, 27, 4)
    assert kan.parameter_counts(paper) == [27 * 45 * 13, 45 * 91 * 13, 91 * 183 * 13, 736]
    assert kan.parameter_counts(random_state(SMALL)) == [6 * 8 * 8, 8 * 3 * 8, 6 * 3]


DAMAGE = {
    "missing": None,
    "float64": lambda array: array.astype(float),
    "text": lambda array: array.astype(str),
    "extra axis": lambda array: array[None],
    "fewer inputs": lambda array: array[1:],
    "fewer outputs": lambda array: array[..., 1:],
    "empty": lambda array: array[..., :0],
    "not finite": lambda array: array * np.nan,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["spline_0", "spline_1", "head", "bias"])
def test_a_damaged_state_is_refused(name, damage):
    state = random_state(FULL)
    array = state.pop(name)
    if DAMAGE[damage]:
        state[name] = DAMAGE[damage](array)
    with pytest.raises(ValueError, match="KAN"):
        kan.predict(state, np.zeros((2, 6)))


@pytest.mark.parametrize(
    "change", [{"skip": np.zeros((6, 2), "f")}, *({"spline_0": np.zeros((6, knots, 5), "f")} for knots in (3, 100_004))]
)
def test_a_wrong_skip_or_grid_is_refused(change):
    with pytest.raises(ValueError, match="is shaped"):
        kan.predict(random_state(FULL) | change, np.zeros((2, 6)))


@pytest.mark.parametrize("inputs", [np.zeros(6), np.zeros((2, 7)), np.zeros((2, 6, 1)), np.full((2, 6), "1")])
def test_wrong_inputs_are_refused(inputs):
    with pytest.raises(ValueError, match="inputs of 6 numbers"):
        kan.predict(random_state(FULL), inputs)


@pytest.mark.parametrize(
    "held_out",
    [
        Examples(np.zeros((4, 6)), np.zeros((3, 3))),
        Examples(np.zeros((4, 6)), np.zeros((4, 2))),
        Examples(np.full((4, 6), np.nan), np.zeros((4, 3))),
        Examples(np.zeros((4, 6)), np.full((4, 3), np.inf)),
    ],
)
def test_wrong_examples_are_refused(held_out):
    with pytest.raises(ValueError, match="KAN"):
        kan.train(SMALL, QUICK, random_examples(10), held_out, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        (SMALL, {"grid": 0}),
        (SMALL, {"hidden": (0,)}),
        (QUICK, {"batch_size": 0}),
        (QUICK, {"dropout": 1}),
        (QUICK, {"smoothness": -1}),
    ],
)
def test_impossible_settings_are_refused(settings, change):
    with pytest.raises(ValueError, match=type(settings).__name__):
        replace(settings, **change)


def test_no_kind_of_array_compiles_a_second_kernel():
    state, x = random_state(SMALL), random_examples(5).inputs
    frozen = x.copy()
    frozen.flags.writeable = False
    for inputs in frozen, np.asfortranarray(x), x.astype(float), x.astype(int), x[:1], x[:0]:
        kan.predict(state, inputs)
    assert len(kernel.run.__wrapped__.signatures) == 1


PREDICT_ALOUD = """
import types, numpy as np
from pdforecast import progress
from pdforecast.engines import kan
with progress.listening(types.SimpleNamespace(say=print)):
    print(kan.predict({"spline_0": np.ones((2, 4, 1), "f")}, np.zeros((1, 2))).round(3))
"""


def predict_in_new_process(first="", **environment):
    command = [sys.executable, "-c", first + PREDICT_ALOUD]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def test_compiling_is_announced_only_when_it_happens(tmp_path):
    first, second = (predict_in_new_process(NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.count("Compiling") == 1
    assert second == "[[2.]]\n"


def test_the_kernel_runs_with_nowhere_to_cache_it(tmp_path):
    (tmp_path / "file").touch()
    output = predict_in_new_process(
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator"
    )
    assert output.startswith("Compiling")
    assert output.endswith("[[2.]]\n")


def test_the_kernel_runs_when_its_cache_does_not_fit_on_the_disk(tmp_path):
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))"
    output = predict_in_new_process(limit, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
    assert output.endswith("[[2.]]\n")
    assert not list(tmp_path.rglob("*.nbc"))
