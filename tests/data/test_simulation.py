import numpy as np
import pytest
from scipy.stats import linregress

from pdforecast import InputError, simulate_cohort
from pdforecast.data.medication import Medication
from pdforecast.data.simulation.course import MAXIMA


@pytest.fixture(scope="module")
def simulation():
    return simulate_cohort(3000, seed=1, biomarker=1.5)


def test_a_seed_repeats():
    first, again, other = (simulate_cohort(20, seed).cohort.checksum() for seed in (1, 1, 2))
    assert first == again != other


def test_the_cohort_is_shaped_like_a_real_one(simulation):
    cohort, table = simulation.cohort, simulation.cohort.visit_table()
    assert cohort.simulated
    assert np.nanmin(cohort.visits.scores) == 0
    assert (np.nanmax(cohort.visits.scores, axis=0) <= MAXIMA).all()
    assert 0.45 < table["updrs_1"].corr(table["updrs_2"]) < 0.75
    assert 0.3 < table["updrs_4"].isna().mean() < 0.5
    assert 0.5 < (table["updrs_4"].dropna() == 0).mean() < 0.7
    assert 0.03 < np.isnan(cohort.assays.values).mean() < 0.2
    assert table.loc[simulation.truth["group"] == "control", "updrs_3"].mean() < 3
    assert 0.3 < (table.groupby("patient_id")["visit_month"].max() < 50).mean() < 0.6


def test_medication_lowers_part_three(simulation):
    visits = simulation.cohort.visits
    on, off = (
        np.nanmean(visits.scores[rows, 2]) / simulation.truth["true_updrs_3"][rows].mean()
        for rows in (visits.state == Medication.ON, visits.state == Medication.OFF)
    )
    assert (on, off) == pytest.approx((0.78, 1), abs=0.03)


def test_the_planted_effect_is_the_one_asked_for(simulation):
    cases = simulation.truth.query("group == 'case'")
    change = cases["true_updrs_3"] - cases.groupby("patient_id")["true_updrs_3"].transform("first")
    year_two = cases["visit_month"].between(22, 26)
    assert linregress(cases["biomarker"][year_two], change[year_two] / 2).slope == pytest.approx(1.5, abs=0.2)


@pytest.mark.parametrize(
    "options", [{"patients": 0}, {"patients": 10**9}, {"analytes": -1}, {"biomarker": np.nan}, {"seed": -1}]
)
def test_impossible_requests_are_refused(options):
    with pytest.raises(InputError):
        simulate_cohort(**options)


def test_a_simulation_replaces_a_simulation_but_never_a_real_cohort(tmp_path):
    simulate_cohort(5).save(tmp_path)
    simulate_cohort(6).save(tmp_path)
    (tmp_path / "visits.csv").write_text("patient_id,visit_month,updrs_1\n1,0,3\n")
    with pytest.raises(InputError, match="is not a simulated table"):
        simulate_cohort(5).save(tmp_path)
    assert (tmp_path / "visits.csv").read_text().endswith("1,0,3\n")


def test_treatment_starts_when_the_truth_says(simulation):
    table = simulation.cohort.visit_table()
    treated = table["visit_month"] >= simulation.truth["treated_from"]
    assert (table["ledd"] > 0).equals(treated)
    assert set(table["state"][treated]) == {"on", "off", ""} and set(table["state"][~treated]) == {"untreated", ""}
    assert table.groupby("patient_id")[["ledd", "dbs"]].diff().min().tolist() == [0, 0]
    assert 0.01 < table.groupby("patient_id")["dbs"].max().mean() < 0.15


def test_paired_examinations_and_other_scales_follow_their_truth(simulation):
    table = simulation.cohort.visit_table()
    assert table["updrs_3_on"][table["state"] == "off"].notna().mean() == pytest.approx(0.3, abs=0.03)
    assert table["updrs_3_on"][table["state"] != "off"].isna().all()
    for name in ("updrs_3_on", "moca", "hoehn_yahr", "schwab_england", "tremor", "pigd"):
        truth = simulation.truth[f"true_{name}"][table[name].notna()]
        assert table[name].corr(truth) > 0.7 and table[name].mean() == pytest.approx(truth.mean(), rel=0.15), name


def test_a_warning_sign_foretells_the_rise_asked_for_and_noise_changes_nothing():
    plain, warned = (
        simulate_cohort(300, analytes=0, visits=5, controls=0, warning_sign=size, noise_measures=size)
        for size in (0, 2)
    )
    table = warned.cohort.visit_table()
    added = (warned.truth["true_updrs_3"] - plain.truth["true_updrs_3"]).groupby(table["patient_id"]).diff()
    foretold = 2 * table["covariate_warning_sign"].shift() * table["visit_month"].diff() / 12
    assert (added - foretold).abs().quantile(0.95) < 1e-9
    assert table["updrs_2"].equals(plain.cohort.visit_table()["updrs_2"])
