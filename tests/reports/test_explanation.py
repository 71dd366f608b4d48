from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pdforecast
from pdforecast.arrays import unnest
from pdforecast.data.scales import PARTS, USUAL
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.data.simulation.course import MAXIMA
from pdforecast.data.targets import training_pairs
from pdforecast.forecasting import training
from pdforecast.forecasting.forecaster import Member
from pdforecast.forecasting.training import fit
from pdforecast.models import build_model
from pdforecast.pages.rendering import specification
from pdforecast.studies.explanation import study as explanation
from pdforecast.studies.explanation.contributions import shapley_weights
from pdforecast.studies.explanation.kan_reading import DIRECT, accumulated_effect, read_kan, where_data_lies


@pytest.fixture(scope="module")
def explained(ensemble, cohort, markup):
    return pdforecast.explain(ensemble, cohort, patient=markup, horizon=18)


def reading_of(cohort, name="kan", **settings):
    model, pairs = build_model(name, **settings), training_pairs(cohort).thin(1500, np.random.default_rng(0))
    member = Member(name, model, model.fit(cohort, np.random.default_rng(0)), np.ones(4))
    raw = model.inputs(member.params, pairs.past, pairs.months_ahead)
    return read_kan(member, pairs.past, pairs.months_ahead, USUAL, PARTS), raw


@given(st.integers(1, 5).flatmap(lambda players: arrays(float, 2**players, elements=st.floats(-9, 9))))
def test_shapley_values_are_the_mean_over_every_order(worth):
    players = len(worth).bit_length() - 1
    orders, gains = list(permutations(range(players))), np.zeros(players)
    for order in orders:
        gains[list(order)] += np.diff(worth[np.cumsum([0, *(2**player for player in order)])])
    coalitions, weights = shapley_weights(players, np.random.default_rng(0))
    assert np.allclose(weights @ worth[coalitions], gains / len(orders))


def test_contributions_add_up_to_every_forecast(explained, ensemble, cohort):
    totals = explained.contributions.groupby(["patient_id", "outcome"])["contribution"].sum()
    forecasts = ensemble.forecast(cohort, [18]).set_index(["patient_id", "outcome"])["mean"]
    assert len(totals) == len(forecasts) and np.allclose(totals, forecasts[totals.index], atol=1e-5)


def test_the_last_score_model_owes_everything_to_the_last_score(cohort):
    forecaster = fit(cohort, "last")
    rows = pdforecast.explain(forecaster, cohort).contributions.query("outcome == 'updrs_2'")
    terms = rows.pivot(index="patient_id", columns="group", values="contribution")
    scores = cohort.visit_table().groupby("patient_id")["updrs_2"]
    assert np.allclose(terms["Reference"], scores.obj.mean())
    assert np.allclose(terms["Part II history"], scores.last() - scores.obj.mean())
    assert np.allclose(terms.drop(columns=["Reference", "Part II history"]).fillna(0), 0)


def test_a_patients_contributions_do_not_depend_on_who_else_is_in_the_file(explained, ensemble, cohort, markup):
    alone = pdforecast.explain(ensemble, cohort.select(cohort.patients.index == markup), horizon=18)
    among = explained.contributions[explained.contributions["patient_id"] == markup]
    keys = ["outcome", "group"]
    assert np.allclose(
        alone.contributions["contribution"], alone.contributions[keys].merge(among)["contribution"], atol=1e-4
    )


def test_assays_that_the_model_uses_are_credited_to_the_right_part(monkeypatch):
    monkeypatch.setattr(training, "ENSEMBLE_MEMBERS", ("ridge", "last"))
    marked = simulate_cohort(200, seed=1, analytes=8, biomarker=4).cohort
    forecaster = fit(marked)
    importance = pdforecast.explain(forecaster, marked.select(np.arange(200) < 25)).importance
    assays = importance[importance["group"] == "Assays"].set_index("outcome")["importance"]
    assert assays["updrs_3"] > 0.3 > 10 * assays["updrs_1"]


def test_parts_that_nobody_was_scored_on_explain_nothing(cohort):
    motor = replace(cohort, visits=replace(cohort.visits, scores=cohort.visits.scores * [np.nan, np.nan, 1, np.nan]))
    model = fit(motor, "mixed")
    rows = pdforecast.explain(model, motor).contributions
    assert {group for group in rows["group"] if "history" in group} == {"Part III history"}
    assert np.allclose(rows.groupby("patient_id")["contribution"].sum(), model.forecast(motor, [12])["mean"])


def test_a_large_cohort_is_sampled_but_keeps_the_chosen_patient(ridge, cohort, monkeypatch):
    monkeypatch.setattr(explanation, "MOST_PATIENTS", 3)
    report = pdforecast.explain(ridge, cohort, patient="S4-0050")
    ids = set(report.contributions["patient_id"])
    assert "S4-0050" in ids and len(ids) <= 4 and report.kan is None
    assert "drawn at random from 90" in report.page().html()


@given(arrays(float, st.integers(1, 300), elements=st.floats(-1e3, 1e3) | st.sampled_from([0, 1, np.nan])))
def test_curves_are_drawn_at_values_that_occur(values):
    knots, shares = where_data_lies(values)
    assert np.isin(knots, values).all() and (np.diff(knots) > 0).all() and (shares > 0).all()
    assert 0.99 <= shares.sum() <= 1 + 1e-9 or np.isnan(values).all()


def test_an_accumulated_effect_ignores_a_correlated_input():
    x = np.random.default_rng(0).uniform(-2, 2, 2000)
    raw, knots = np.column_stack([x, x + np.sin(40 * x) / 10]), where_data_lies(x)[0]
    curve = accumulated_effect(lambda rows: rows[:, :1] ** 2 + 5 * rows[:, 1:], raw, 0, knots)[:, 0]
    assert np.allclose(curve, knots**2 - np.mean(x**2), atol=0.05)


def test_without_a_hidden_layer_the_curves_are_the_models_own_forecasts(cohort):
    reading, raw = reading_of(cohort, hidden=())
    _, model, state, _ = reading.member
    for name, curve in reading.effects.groupby("input"):
        rows = raw[[7] * len(curve)]
        rows[:, reading.nodes[0].index(name)] = curve["value"]
        assert np.allclose(np.diff(model.from_inputs(state, rows), axis=0), curve[list(PARTS)].diff()[1:], atol=1e-3)


def spline(coefficients, x):
    """SciPy's cubic B-spline on the engine's grid over [-3, 3]."""
    from scipy.interpolate import BSpline

    step = 6 / (len(coefficients) - 3)
    return BSpline(-3 + step * np.arange(-3, len(coefficients) + 1), coefficients, 3)(x)


@pytest.mark.parametrize(
    ("name", "settings"), [("kan", {"hidden": (5, 3), "networks": 2}), ("paper-kan", {"max_epochs": 2})]
)
def test_each_drawn_edge_is_the_spline_that_the_network_holds(cohort, name, settings):
    reading, raw = reading_of(cohort, name, **settings)
    _, model, state, _ = reading.member
    assert reading.edge_curves["layer"].unique().tolist() == ["1", "2", "3"]
    for (layer, source, target), curve in reading.edge_curves.groupby(["layer", "source", "target"]):
        before, x = int(layer) - 1, curve["value"].to_numpy()
        start, end = reading.nodes[before].index(source), reading.nodes[before + 1].index(target)
        if before == 0:  # what the model makes of real rows that have these values
            x = model.encode(state, raw[[np.argmax(raw[:, start] == value) for value in x]])[:, start]
        inside = np.abs(x) <= 3
        expected = spline(unnest("network", state)[f"spline_{before}"][start, :, end], x[inside])
        assert inside.any() and np.allclose(curve["output"][inside], expected, atol=1e-4)
    flow = reading.edges.groupby("layer")["importance"].sum()
    assert np.allclose(flow.drop(DIRECT, errors="ignore") + flow.get(DIRECT, 0), 1, atol=1e-4)


def planted(exposure):
    """A U that no straight line fits, averaging 0 for exposures from 10 to 50."""
    return 12 * ((exposure - 30) / 20) ** 2 - 4


@pytest.fixture(scope="module")
def exposed():
    plain = simulate_cohort(3000, seed=2, analytes=0, controls=0, visits=2).cohort
    exposure = np.random.default_rng(0).uniform(10, 50, 3000)
    scores = plain.visits.scores.copy()
    scores[plain.visits.rank == 1, 2] += planted(exposure) + 4
    visits = replace(plain.visits, scores=scores.clip(max=MAXIMA))
    return replace(plain, patients=plain.patients.assign(exposure=exposure), visits=visits)


def test_the_default_kan_recovers_the_shape_of_a_planted_effect_though_it_shrinks_it(exposed):
    effects = reading_of(exposed)[0].effects
    curve = effects[effects["input"] == "exposure"]
    assert effects.loc[effects["bend"].idxmax(), "input"] == "exposure"
    assert np.corrcoef(curve["updrs_3"], planted(curve["value"]))[0, 1] > 0.9
    assert curve["updrs_1"].abs().max() < 1


def test_a_kan_with_little_penalty_recovers_its_size_in_points_too(exposed):
    light = {"weight_decay": 1e-4, "dropout": 0.0, "learning_rate": 0.01}
    curve = reading_of(exposed, **light)[0].effects.query("input == 'exposure'")
    truth = planted(curve["value"])
    assert np.sqrt(np.mean((curve["updrs_3"] - truth) ** 2)) < 0.4 * truth.std()


def test_the_page_draws_the_tabulated_curves_and_states_the_kans_weight(explained):
    page, effects = explained.page(), explained.kan.effects
    spec = specification(next(chart.chart for chart in page.charts() if chart.name == "effects"))
    for panel in spec["concat"]:
        drawn = pd.DataFrame(spec["datasets"][panel["data"]["name"]]).query("series == 'Part III'")
        own = effects[effects["input"] == panel["title"]]
        assert np.allclose(drawn[["x", "y"]], own[["value", "updrs_3"]], rtol=1e-5)
    assert f"{explained.kan.member.weights[2]:.0%} for {USUAL.labels['updrs_3']}" in page.html()


def test_one_visit_of_one_patient_can_be_explained(ensemble, cohort):
    one = cohort.select(np.arange(len(cohort.patients)) == 1).without_assays()
    report = pdforecast.explain(ensemble, replace(one, visits=one.visits.take(np.array([0]))), patient="S4-0002")
    assert "no range to draw curves over" in report.page().html()


def test_the_command_writes_the_page_and_tables_and_refuses_bad_options(cli, ridge, cohort, tmp_path):
    model, data, output = tmp_path / "model", tmp_path / "visits.csv", tmp_path / "out"
    ridge.save(model)
    cohort.visit_table().query("patient_id > 'S4-0080'").to_csv(data, index=False)
    for options, message in [
        (["--patient", "nobody"], "no patient 'nobody'"),
        (["--horizon", "0"], "A horizon is 0"),
        (["--charts", "gif"], "svg or png"),
    ]:
        status, _, error = cli("explain", model, data, "-o", output, *options)
        assert status == 2 and message in error and not output.exists()
    status, printed, _ = cli("explain", model, data, "-o", output, "--charts", "svg")
    assert status == 0 and "rest most on Part III history" in printed
    written = {path.name for path in output.rglob("*.*")}
    assert written == {"contributions.csv", "importance.csv", "report.html", "importance.svg"}
    assert "S4-008" not in (output / "report.html").read_text(encoding="utf-8")


def test_sampled_orders_are_exact_for_effects_of_up_to_two_players_and_always_add_up():
    rng, players = np.random.default_rng(0), 12
    coalitions, weights = shapley_weights(players, rng)
    member = np.array(coalitions)[:, None] >> np.arange(players) & 1
    pairwise = rng.normal(size=(players, players))
    worth = np.einsum("ci,ij,cj->c", member, pairwise, member)
    assert np.allclose(weights @ worth, (pairwise + pairwise.T).sum(axis=1) / 2)
    anything = rng.normal(size=len(coalitions))
    assert (weights @ anything).sum() == pytest.approx(anything[-1] - anything[0])


def test_a_patients_explanation_has_their_cautions_and_interval_and_credits_no_history_that_they_lack(ridge):
    visits = pd.DataFrame({"patient_id": "a", "visit_month": [0, 12], "updrs_3": [20, 23]})
    explanation = pdforecast.explain(ridge, visits, patient="a")
    groups, html = set(explanation.contributions["group"]), explanation.page().html()
    assert {"No Part II score", "Part III history"} <= groups and "Part II history" not in html
    row = ridge.forecast(visits, [12]).set_index("outcome").loc["updrs_3"]
    assert "no observed score" in html and f"({row['lower']:g} to {row['upper']:g})" in html
    assert "patient-a" in [chart.name for chart in explanation.page().charts()]


def test_the_mixed_models_classes_add_up_to_the_cohort(cohort):
    explanation = pdforecast.explain(fit(cohort, "mixed"), cohort.select(np.arange(90) < 2))
    motor = explanation.classes.query("outcome == 'updrs_3'")
    assert motor["share"].sum() == pytest.approx(1) and motor["first_score"].iloc[0] < 5 < motor["first_score"].iloc[1]
    first = np.nanmean(cohort.visits.scores[cohort.visits.rank == 0, 2])
    assert motor["share"] @ motor["first_score"] == pytest.approx(first, abs=3)
    assert "no evidence of subtypes" in explanation.page().html()
