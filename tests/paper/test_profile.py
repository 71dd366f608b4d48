from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdforecast import profile
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.errors import InputError


@pytest.fixture(scope="module")
def simulation():
    return simulate_cohort(200, seed=3, measures=False, paired=0)


def test_shares_and_columns_agree_with_the_tables(simulation):
    cohort = simulation.cohort
    report, visits = profile(cohort), cohort.visit_table()
    columns = report.columns.set_index("column")
    assert report.shares.missing_scores == pytest.approx(visits.filter(like="updrs").isna().mean(axis=None))
    assert report.shares.absent_values == pytest.approx(1 - len(cohort.assay_table()) / cohort.assays.values.size)
    numeric = [*visits.filter(regex="updrs|month").to_numpy().T, cohort.patients["age"], *cohort.assays.values.T]
    skewed = [abs(stats.skew(column, nan_policy="omit")) > 1 for column in numeric]
    assert report.shares.skewed_columns == pytest.approx(np.mean(skewed))
    assert columns.loc[["updrs_1", "age", "sex"], "type"].tolist() == ["integer", "decimal", "category"]
    assert columns.loc[["updrs_1", "updrs_4"], "imputation"].tolist() == ["mean", "soft-impute"]


def test_a_measure_that_changes_is_judged_over_all_visits():
    cohort = simulate_cohort(60, analytes=0).cohort
    missing = profile(cohort).columns.set_index("column")["missing"]
    assert missing["moca"] == cohort.visit_table()["moca"].isna().mean() > 0.3


def test_schedule_and_follow_up_account_for_everyone(simulation):
    report, visits = profile(simulation.cohort), simulation.cohort.visit_table()
    spans = visits.groupby("patient_id")["visit_month"].agg(np.ptp)
    assert report.schedule["visits"].sum() == len(visits)
    assert report.follow_up["patients"].sum() == 200
    assert report.median_follow_up == pytest.approx(spans.median())
    assert report.retention.set_index("month").loc[30, "share"] == pytest.approx((spans.round() >= 30).mean())


def test_controls_are_flagged_by_their_schedule_and_by_a_label(simulation):
    truth = simulation.truth.groupby("patient_id")["group"].first()
    report = profile(replace(simulation.cohort, patients=simulation.cohort.patients.assign(arm=truth)))
    flagged = report.groups[report.groups["like_controls"]].set_index("group")["patients"]
    assert set(flagged.index) == {"seen yearly", "arm = control"}
    assert flagged["arm = control"] == (truth == "control").sum()
    assert "look like controls" in report.verdict


def test_a_cohort_without_controls_gets_no_warning_and_worsens():
    report = profile(simulate_cohort(200, controls=0, analytes=0).cohort)
    assert not report.warnings
    motor = report.trajectories.query("outcome == 'updrs_3' and group == 'Patients'").set_index("month")
    assert motor.loc[60, "median"] > motor.loc[0, "median"] + 3


@pytest.mark.parametrize(
    "columns",
    [
        {"patient_id": ["a"], "visit_month": [0], "updrs_3": [20]},
        {"patient_id": list("abcdef") * 2, "visit_month": [0] * 6 + [6] * 6, "updrs_2": 0, "age": np.nan},
    ],
)
def test_a_tiny_or_bare_cohort_has_a_page(columns):
    assert "and Part IV. 0.0% of the other scores are missing" in profile(pd.DataFrame(columns)).page().html()


def test_visits_without_any_score_are_refused():
    with pytest.raises(InputError, match="score"):
        profile(pd.DataFrame({"patient_id": ["a", "b"], "visit_month": 0, "updrs_3": np.nan}))


def test_a_short_study_keeps_its_visits_apart():
    report = profile(simulate_cohort(50, analytes=0, visits=3).cohort)
    assert set(report.trajectories["month"]) == {0, 6, 12}


def test_a_source_of_one_patient_is_not_named(simulation):
    sources = ["only-me", *["clinic"] * 199]
    report = profile(replace(simulation.cohort, patients=simulation.cohort.patients.assign(source=sources)))
    assert "only-me" not in report.page().html()


def test_the_command_writes_the_page_and_its_tables(simulation, cli, tmp_path):
    simulation.save(tmp_path / "data")
    status, said, _ = cli("profile", tmp_path / "data", "-o", tmp_path / "out")
    assert status == 0
    assert "200 patients" in said
    assert "Groups that look like controls" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "updrs_4" in set(pd.read_csv(tmp_path / "out/columns.csv")["column"])
