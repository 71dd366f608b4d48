"""Outcomes of any direction, step and range, on cohorts that the simulator did not make."""

import numpy as np
import pandas as pd
import pytest

import pdforecast
from pdforecast import InputError, read_cohort

SHAPES = {  # best, worst, and the score of a latent severity from about 0 to 1
    "falling": (30, 0, lambda x: (30 - 14 * x).round()),
    "half_steps": (0, 5, lambda x: (2 + 6 * x).round() / 2),
    "tens": (100, 0, lambda x: (10 - 7 * x).round() * 10),
    "continuous": (2.5, 0, lambda x: 1.6 - 0.8 * x),
    "negative": (3, -5, lambda x: 1 - 3 * x),
    "floor": (0, 40, lambda x: (30 * x - 12).round()),
    "ceiling": (0, 20, lambda x: (8 + 20 * x).round()),
}
DECLARED = [f"{name}:{best}:{worst}" for name, (best, worst, _) in SHAPES.items()]


def visits_of(patients, seed):
    rng, month = np.random.default_rng(seed), np.tile(np.arange(6) * 6.0, patients)
    table = pd.DataFrame(
        {"patient_id": [f"{seed}-{number}" for number in np.arange(patients).repeat(6)], "visit_month": month}
    )
    course = rng.normal(0.35, 0.2, patients).repeat(6) + rng.normal(0.12, 0.05, patients).repeat(6) * month / 12
    for name, (best, worst, score) in SHAPES.items():
        table[name] = score(course + rng.normal(0, 0.08, len(month))).clip(*sorted([best, worst]))
    return table


TRAIN, TEST = visits_of(150, 1), visits_of(400, 2)


@pytest.fixture(scope="module")
def model():
    return pdforecast.fit(read_cohort(TRAIN, outcomes=DECLARED))


@pytest.fixture(scope="module")
def scored(model):
    thresholds = {name: abs(best - worst) / 10 for name, (best, worst, _) in SHAPES.items()}
    table = model.forecast(TEST, [12], thresholds=thresholds, origin=12)
    later = TEST.query("visit_month == 24").melt("patient_id", list(SHAPES), "outcome", "observed")
    return table.merge(later)


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_forecast_in_its_own_units_with_honest_uncertainty(scored, name):
    rows, (best, worst, _) = scored[scored["outcome"] == name], SHAPES[name]
    error, naive = (np.sqrt(np.mean((rows[column] - rows["observed"]) ** 2)) for column in ("mean", "last"))
    assert error < 0.75 * naive
    assert abs(np.mean(rows["mean"] - rows["observed"])) < 0.2 * error
    assert 0.86 < rows["observed"].between(rows["lower"], rows["upper"]).mean() < 0.99
    worsened = np.sign(worst - best) * (rows["observed"] - rows["last"]) >= abs(best - worst) / 10 - 1e-9
    assert rows["p_worse"].mean() == pytest.approx(worsened.mean(), abs=0.07)
    assert rows["p_worse"][worsened].mean() > rows["p_worse"][~worsened].mean() + 0.1


def test_quantiles_keep_to_the_steps_of_the_scale(model, scored):
    steps = {outcome.name: None if outcome.continuous else outcome.step for outcome in model.definitions}
    assert steps == dict(zip(SHAPES, [1, 0.5, 10, None, None, 1, 1], strict=True))
    for name, medians in scored.groupby("outcome")["median"]:
        assert (medians % steps[name] == 0).all() if steps[name] else medians.nunique() > 390


def test_without_a_threshold_there_is_no_chance_of_worsening(model):
    table = model.forecast(TEST, thresholds={"Falling": 2})
    assert table["p_worse"].notna().equals(table["outcome"] == "falling")


@pytest.mark.parametrize("name", ["ridge", "ensemble"])
def test_turning_a_scale_round_and_changing_its_unit_does_the_same_to_its_forecasts(brief_fits, name):
    def forecast(visits, declared, threshold):
        return pdforecast.fit(read_cohort(visits, outcomes=declared), name).forecast(
            visits, thresholds={"floor": threshold}
        )

    plain = forecast(TRAIN, "floor:0:40", 3)
    turned = forecast(TRAIN.assign(floor=7 - TRAIN["floor"] / 2), "floor:7:-13", 1.5)
    np.testing.assert_allclose(
        7 - plain[["mean", "median", "upper", "lower"]] / 2, turned[["mean", "median", "lower", "upper"]]
    )
    np.testing.assert_allclose(plain["p_worse"], turned["p_worse"])


def test_a_range_far_wider_than_the_scores_is_refused():
    with pytest.raises(InputError, match="too small a part of its range"):
        pdforecast.fit(read_cohort(TRAIN, outcomes="continuous:1000:0"))


def test_a_sum_alone_is_the_sum_of_its_parts_with_the_published_threshold():
    visits = pdforecast.simulate_cohort(60, analytes=0).cohort.visit_table()
    alone, beside = (
        pdforecast.fit(read_cohort(visits, outcomes=each), "ridge") for each in ("total", ["I", "II", "III", "total"])
    )
    table = alone.forecast(visits)
    pd.testing.assert_frame_equal(table, beside.forecast(visits).query("outcome == 'total'").reset_index(drop=True))
    pd.testing.assert_frame_equal(table, alone.forecast(visits, thresholds={"I+II+III": 5.2}))
    assert not table.equals(alone.forecast(visits, thresholds={"total": 9.59}))


def test_every_command_takes_an_outcome_of_ones_own(brief_fits, cli, tmp_path):
    TRAIN.to_csv(data := tmp_path / "clinic.csv", index=False)
    own, model = ("--outcome", "falling:30:0", "--outcome", "continuous:2.5:0"), tmp_path / "model.zip"
    runs = {
        "fit": (data, *own, "--model", "kan", "-o", model),
        "forecast": (model, data, "--outcome", "continuous", "-o", tmp_path / "f.csv", "--report", tmp_path / "p.html"),
        "explain": (model, data, "--patient", "1-3", "-o", tmp_path / "explain"),
        "evaluate": (data, *own, "--models", "ridge", "--ids", "-o", tmp_path / "evaluate"),
        "profile": (data, *own, "-o", tmp_path / "profile"),
        "trial": (data, *own, "--model", "ridge", "-o", tmp_path / "trial"),
        "convert": (data, *own, "-o", tmp_path / "convert"),
    }
    said = {}
    for command, arguments in runs.items():
        status, said[command], errors = cli(command, *arguments)
        assert status == 0, errors
    assert set(pd.read_csv(tmp_path / "f.csv")["outcome"]) == {"continuous"}
    assert "For falling, the ridge model" in said["evaluate"] and "Averaged" not in said["evaluate"]
    assert pd.read_csv(tmp_path / "evaluate/targets.csv")["worsened"].isna().all()
    assert pd.read_csv(tmp_path / "trial/trial.csv")["mean_change"][0] == pytest.approx(-14 * 0.12 * 2, abs=0.4)
    for page in tmp_path.rglob("*.html"):
        assert "Part III" not in page.read_text(), page
    status, _, errors = cli("reproduce", data, *own, "-o", tmp_path / "paper")
    assert (status, "needs the four MDS-UPDRS parts" in errors) == (2, True)


def test_a_falling_endpoint_needs_as_many_patients_as_its_mirror_image():
    falling = pdforecast.trial(read_cohort(TRAIN, outcomes="falling:30:0"), model="ridge", trials=100)
    rising = pdforecast.trial(
        read_cohort(TRAIN.assign(falling=30 - TRAIN["falling"]), outcomes="falling:0:30"), model="ridge", trials=100
    )
    assert falling.sizes["per_arm"].tolist() == rising.sizes["per_arm"].tolist()
    np.testing.assert_allclose(falling.sizes["mean_change"], -rising.sizes["mean_change"])


def test_a_biomarker_of_a_falling_outcome_is_found_with_its_sign():
    cohort = pdforecast.simulate_cohort(200, analytes=8, biomarker=4).cohort
    visits = cohort.visit_table().assign(ability=lambda rows: 132 - rows["updrs_3"]).drop(columns="hoehn_yahr")
    study = pdforecast.biomarkers(read_cohort(visits, cohort.assay_table(), outcomes="ability:132:0"), model="ridge")
    hit = study.discoveries.query("question == 'progression'").iloc[0]
    assert (hit["analyte"], hit["outcome"], hit["effect"] < -2) == ("SIM000001_A", "ability", True)
    assert study.gain.helps and "ability" in study.page().html()


def test_the_mixed_model_follows_a_study_of_weeks():
    rng, weeks = np.random.default_rng(0), np.tile([0, 1, 2, 4, 6], 100)
    scores = (rng.normal(20, 3, 100).repeat(5) - 1.5 * weeks + rng.normal(0, 3, 500)).round().clip(0)
    visits = pd.DataFrame({"patient_id": np.arange(100).repeat(5), "visit_week": weeks, "mood": scores})
    cohort = pdforecast.read_cohort(visits, outcomes="mood:0:52")
    forecast = pdforecast.fit(cohort, "mixed").forecast(cohort, [1.38], origin="baseline")
    assert forecast["mean"].mean() == pytest.approx(scores[weeks == 6].mean(), abs=0.7)


def test_data_with_none_of_a_models_outcomes_is_refused():
    visits = pdforecast.simulate_cohort(40, analytes=0).cohort.visit_table()
    model = pdforecast.fit(pdforecast.read_cohort(visits, outcomes="moca"), "last")
    with pytest.raises(pdforecast.InputError, match="forecasts moca, but the data has only other scores"):
        model.forecast(visits.drop(columns="moca"))
