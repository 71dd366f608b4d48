from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from pdforecast.arrays import nest, unnest
from pdforecast.data.history import History
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.data.targets import horizon_pairs
from pdforecast.engines.recurrent import layers, training
from pdforecast.engines.recurrent.packing import PADDING, STEPS, Lanes, Sequences
from pdforecast.models import build_model
from pdforecast.models.paper.lstm import AttentiveLstm
from pdforecast.models.paper.rnn import DenseRnn


def random_sequences(lengths, inputs=27):
    rng, lengths = np.random.default_rng(0), np.array(lengths)
    visits = rng.normal(size=(lengths.sum(), inputs - 1))
    return Sequences(visits, np.cumsum(lengths) - 1, lengths, rng.normal(size=len(lengths)))


def unpacked(sequences):
    for end, length, horizon in zip(*sequences[1:], strict=True):
        yield np.column_stack([sequences.visits[end + 1 - length : end + 1], np.full(length, horizon)])


def plain_lstm(weights, steps):
    output = memory = np.zeros(len(weights["loop"]))
    for step in steps:
        gates = step @ weights["weight"] + output @ weights["loop"] + weights["bias"] + weights["loop_bias"]
        admit, retain, candidate, reveal = np.split(gates, 4)
        memory = expit(retain) * memory + expit(admit) * np.tanh(candidate)
        output = expit(reveal) * np.tanh(memory)
        yield output


def plain_paper_lstm(weights, values):
    """One sequence, with no packing or masks. The batch normalisations are the identity until trained."""

    def dense(name, values):
        return values @ weights[f"{name}/weight"] + weights[f"{name}/bias"]

    for depth in range(3):
        forward = list(plain_lstm(unnest(f"lstm/{depth}/forward", weights), values))
        backward = list(plain_lstm(unnest(f"lstm/{depth}/backward", weights), values[::-1]))
        values = np.hstack([forward, backward[::-1]])
    pooled = softmax(dense("attention/score", np.tanh(dense("attention/hidden", values)))[:, 0]) @ values
    signal, gate = np.split(dense("dense_64", pooled), 2)
    return dense("output", dense("dense_16", signal * expit(gate)).clip(min=0))


@given(st.lists(st.integers(1, STEPS), min_size=1, max_size=60))
def test_packing_keeps_every_sequence_whole_and_apart(lengths):
    sequences = random_sequences(lengths, inputs=3)
    lanes = Lanes.pack(sequences, np.arange(len(lengths)))
    batch, ending = lanes.batch(np.arange(len(lanes)), len(lanes) + 2)
    assert sorted(ending[ending != PADDING]) == list(range(len(lengths)))
    assert len(lanes) <= 2 * sum(lengths) / STEPS + 1
    for index, steps in enumerate(unpacked(sequences)):
        owned = batch.owner == np.flatnonzero(ending == index)
        np.testing.assert_allclose(batch.inputs[owned], steps, rtol=1e-6)
        assert batch.first[owned].tolist() == [True] + [False] * (len(steps) - 1)


def test_a_sequence_is_the_latest_visits_up_to_the_origin():
    cohort = simulate_cohort(2, analytes=0, visits=20).cohort
    origins = np.array([19, 22, 0, 22])
    sequences = Sequences.up_to(History(cohort, origins), np.zeros(4), lambda past: past.origins[:, None])
    read = [steps[:, 0].tolist() for steps in unpacked(sequences)]
    assert read == [list(range(20 - STEPS, 20)), [20, 21, 22], [0], [20, 21, 22]]


def test_the_packed_lstm_matches_the_equations_run_on_one_sequence_at_a_time():
    weights, moments = AttentiveLstm().initial(27, np.random.default_rng(1))
    weights = {name: array * (1 if name.startswith("norm") else 3) for name, array in weights.items()}
    sequences = random_sequences([1, 5, 16, 2, 9, 1, 3])
    outputs = training.predict(AttentiveLstm(), nest("weights", weights) | nest("moments", moments), sequences)
    expected = [plain_paper_lstm(weights, steps) for steps in unpacked(sequences)]
    np.testing.assert_allclose(outputs, expected, atol=1e-4)


@pytest.mark.parametrize("backward", [False, True])
def test_the_recurrence_has_the_gradient_of_finite_differences(backward):
    rng = np.random.default_rng(0)
    weights = layers.new_recurrent("cell", 3, 4, 4, rng)
    values, fresh, mix = rng.normal(size=(6, 2, 3)), rng.random((6, 2)) < 0.3, rng.normal(size=(6, 2, 4))

    @jax.jit
    @jax.value_and_grad
    def loss(weights):
        return (layers.recurrent(layers.lstm_cell, weights, "cell", values, fresh, backward) * mix).sum()

    for name, gradient in loss(weights)[1].items():
        nudge = 0.01 * rng.normal(size=gradient.shape).astype(np.float32)
        up, down = (float(loss(weights | {name: weights[name] + sign * nudge})[0]) for sign in (1, -1))
        assert (up - down) / 2 == pytest.approx(np.sum(np.asarray(gradient) * nudge), rel=0.01, abs=1e-5)


def test_batch_normalisation_ignores_padding():
    rng = np.random.default_rng(0)
    real = rng.random((8, 4)) < 0.5
    values = np.where(real[..., None], rng.normal(3, 2, (8, 4, 5)), 1000)
    normalise = jax.jit(layers.batch_norm, static_argnums=1)
    standard, moments = normalise(layers.new_batch_norm("n", 5), "n", values, np.zeros((2, 5)), real)
    rows = values[real]
    np.testing.assert_allclose(np.asarray(standard)[real], (rows - rows.mean(0)) / rows.std(0), atol=1e-4)
    np.testing.assert_allclose(moments, 0.1 * np.stack([rows.mean(0), rows.var(0, ddof=1)]), rtol=1e-4)


def test_training_restores_the_weights_of_the_best_epoch():
    rng = np.random.default_rng(0)
    sequences = random_sequences(rng.integers(1, 6, 200))
    examples, held_out = (training.Examples(sequences, 1 + rng.normal(size=(200, 4))) for _ in range(2))
    held_out.targets[::3, 1] = np.nan
    state = training.train(DenseRnn(), training.Training(0.003, 0, 200, 5), examples, held_out, rng)
    validation = state["losses"][:, 1]
    assert 0 < validation.argmin() == len(validation) - 6
    errors = training.predict(DenseRnn(), state, sequences) - held_out.targets
    assert np.nanmean(errors**2) == pytest.approx(validation.min())


def rmse(name, train, test, **settings):
    model, pairs = build_model(name, **settings), horizon_pairs(test, [6, 12, 24])
    forecasts = model.predict(model.fit(train, np.random.default_rng(0)), pairs.past, pairs.months_ahead)
    return np.sqrt(np.nanmean((forecasts - pairs.later.scores) ** 2, axis=0)).mean()


@pytest.mark.parametrize(
    ("name", "settings"),
    [("lstm", {"members": 1}), ("forest", {}), ("rnn", {"patience": 10}), ("paper-kan", {"patience": 5})],
)
def test_the_model_beats_the_last_score_on_new_patients(name, settings):
    train, test = (simulate_cohort(300, seed, analytes=0).cohort for seed in (0, 1))
    assert rmse(name, train, test, **settings) < 0.96 * rmse("last", train, test)


def test_the_lstm_uses_the_horizon_the_covariates_and_the_time_between_visits():
    cohort, model = (simulate_cohort(200, analytes=0, controls=0, visits=8).cohort, build_model("lstm", members=1))
    state = model.fit(cohort, np.random.default_rng(0))

    def forecast(cohort, months=12.0):
        return model.predict(state, History.at_last_visits(cohort), np.full(200, months))

    assert (forecast(cohort, 24.0) - forecast(cohort, 6.0)).mean(axis=0).min() > 0.5
    older = replace(cohort, patients=cohort.patients.assign(age=cohort.patients["age"] + 20))
    assert forecast(older).mean() > forecast(cohort).mean()
    slower = replace(cohort, visits=replace(cohort.visits, month=3 * cohort.visits.month))
    assert np.abs(forecast(slower) - forecast(cohort)).mean() > 0.1
