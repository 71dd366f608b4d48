from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdforecast import reproduce
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.errors import InputError
from pdforecast.studies.paper.selection import density

QUICK = {"folds": 2, "max_epochs": 2}


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(60, seed=4).cohort


@pytest.fixture(scope="module")
def study(cohort):
    return reproduce(cohort, **QUICK)


def test_the_lstm_has_the_published_weights_and_the_kan_13_of_17(study):
    layers = study.parameters.set_index("model")
    lstm, kan = layers.loc["paper-lstm"], layers.loc["paper-kan"]
    assert lstm["parameters"].tolist() == lstm["published"].tolist()
    assert lstm["parameters"].sum() == 271_861
    assert (kan["parameters"] * [17, 17, 17, 13]).tolist() == (kan["published"] * 13).tolist()


def test_metrics_follow_the_papers_formulas(study):
    rows = study.predictions.query("model == 'paper-kan'")
    error, size = rows["mean"] - rows["observed"], rows["mean"] + rows["observed"]
    mse, smape = (each.groupby(rows["outcome"]).mean() for each in (error**2, (200 * error.abs() / size).fillna(0)))
    ours = study.overall.loc["paper-kan", ["rmse", "mse", "smape", "published_rmse"]]
    assert ours.tolist() == pytest.approx([np.sqrt(mse).mean(), mse.mean(), smape.mean(), 5.116])


def test_the_verdict_follows_the_paired_intervals(study):
    first = study.comparisons.iloc[0]
    assert first["difference"] == pytest.approx(np.subtract(*study.overall.loc[["paper-kan", "paper-lstm"], "rmse"]))
    assert first["difference_lower"] < first["difference"] < first["difference_upper"]
    for lower, upper, words in [(-2, -1, "beats"), (1, 2, "is worse than"), (-1, 1, "cannot be told apart from")]:
        comparisons = study.comparisons.assign(difference_lower=lower, difference_upper=upper)
        assert replace(study, comparisons=comparisons).verdict.startswith(f"The KAN {words} the LSTM")


def test_forecasts_owe_nothing_to_the_later_visits_or_assays_of_scored_patients(cohort, study):
    scored = cohort.patients.index.isin(study.predictions.query("fold == 1")["patient_id"])
    visits, assays = cohort.visits, cohort.assays
    scores = np.where((scored[visits.patient] & (visits.month > 0))[:, None], visits.scores // 2, visits.scores)
    values = np.where((scored[assays.patient] & (assays.month > 0))[:, None], assays.values[:, ::-1], assays.values)
    changed = replace(cohort, visits=replace(visits, scores=scores), assays=replace(assays, values=values))
    before, after = (each.predictions.query("origin_month == 0") for each in (study, reproduce(changed, **QUICK)))
    same = (before["mean"] == after["mean"]).groupby(before["fold"]).all()
    assert same.to_dict() == {1: True, 2: False}


def test_the_page_has_every_table_and_figure_with_its_data(study):
    page = study.page()
    html = page.html()
    for number in range(2, 8):
        assert f"Table {number}." in html
        assert f"Figure {number}." in html
    assert "only indicative" in html
    losses = page.chart_files("svg")["figure-6-kan-loss.svg"].decode()
    assert losses.count("mark-line role-mark") == 2


def test_density_matches_scipys_away_from_zero():
    scores = np.random.default_rng(0).normal(60, 10, 300).round()
    np.testing.assert_allclose(density(scores, 130), stats.gaussian_kde(scores)(np.arange(130)), atol=1e-4)
    assert density(np.zeros(5), 20).sum() == pytest.approx(1)


def test_the_command_runs_on_one_part_without_assays(cohort, cli, tmp_path):
    cohort.visit_table()[["patient_id", "visit_month", "updrs_3"]].to_csv(tmp_path / "visits.csv", index=False)
    options = ["--folds", 2, "--max-epochs", 1, "--horizons", "12"]
    status, said, _ = cli("reproduce", tmp_path / "visits.csv", "-o", tmp_path / "out", *options)
    assert status == 0
    assert "(5.116)" in said
    assert "cut short at 1 epoch," in said and "of Part III alone" in said
    overall = pd.read_csv(tmp_path / "out/metrics.csv").query("outcome == 'average' and horizon == 'all'")
    assert set(overall["model"]) == {"paper-kan", "paper-lstm", "rnn", "forest", "ridge", "last"}
    assert overall[["rmse", "mse", "smape", "smape_plus_1"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is 1"),
        ({"max_epochs": 0}, "max_epochs is 0"),
        ({"horizons": [-6]}, "horizon is -6"),
        ({"horizons": [200]}, "0 patients have a scored visit about 200 months"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(cohort, options, message):
    with pytest.raises(InputError, match=message):
        reproduce(cohort, **options)
