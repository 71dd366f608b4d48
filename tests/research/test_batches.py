"""Sites and plates that go with progression must not pass for biomarkers, nor hide one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import pdforecast
from pdforecast.data.targets import training_pairs
from pdforecast.forecasting.assay_effect import fit_assay_effect
from pdforecast.forecasting.assay_learning import Errors, batch_effects_by_fold, cross_validate
from pdforecast.forecasting.batch_effects import group_effects
from pdforecast.forecasting.training import out_of_fold
from pdforecast.studies.biomarkers import gain
from pdforecast.studies.biomarkers.regression import Regression
from pdforecast.studies.biomarkers.screen import screen

QUICK = {"model": "ridge", "permutations": 99}
PATIENTS, ANALYTES = 160, 12


def tables(groups=4, marker=0.0, spread=3.0):
    """Each group has its own rate, and shifts all analytes but P0 to match. P0 adds `marker` points a year."""
    rng = np.random.default_rng(0)
    group = np.arange(PATIENTS) % groups
    rate = rng.permutation(np.linspace(0, 2 * spread, groups))[group]
    noise = rng.normal(size=(PATIENTS, ANALYTES))
    values = 8 + noise + rate[:, None] / spread * (np.arange(ANALYTES) > 0)
    people = pd.DataFrame({"patient_id": np.arange(PATIENTS), "group": group + 1})
    visits = people.assign(level=rng.uniform(20, 40, PATIENTS), rate=rate + marker * noise[:, 0])
    visits = visits.merge(pd.DataFrame({"visit_month": [0, 6, 12, 18, 24]}), how="cross")
    visits["updrs_3"] = visits.pop("level") + visits.pop("rate") * visits["visit_month"] / 12
    visits["updrs_3"] = (visits["updrs_3"] + rng.normal(0, 2, len(visits))).round()
    return visits, people.assign(visit_month=0).join(pd.DataFrame(values).add_prefix("P"))


def cohort_of(visits, assays, on_visits=None, on_assays=None):
    def labelled(table, name):
        return table.rename(columns={"group": name}) if name else table.drop(columns="group")

    return pdforecast.read_cohort(labelled(visits, on_visits), labelled(assays, on_assays))


def clinical_errors(cohort):
    pairs = training_pairs(cohort)
    forecast, fold = out_of_fold(cohort, "ridge", 0, pairs)
    return pairs, pairs.later.scores - forecast, fold


def test_unlabelled_groups_would_pass_for_biomarkers():
    study = pdforecast.biomarkers(cohort_of(*tables()), **QUICK)
    assert study.gain.helps and study.discoveries["analyte"].nunique() == ANALYTES - 1


@pytest.mark.parametrize(
    ("groups", "labels"), [(4, ("site", None)), (40, ("Centre", None)), (4, (None, "PlateID")), (16, ("batch", None))]
)
def test_labelled_groups_do_not(groups, labels):
    cohort = cohort_of(*tables(groups), *labels)
    study = pdforecast.biomarkers(cohort, **QUICK)
    assert len(study.discoveries) <= 1  # one of four designs may meet a 5% chance
    assert study.tests["p"].notna().any() and not study.gain.helps
    assert f"The {groups} " in study.verdict and "confounded with Part III progression" in study.verdict
    assert not fit_assay_effect(cohort, *clinical_errors(cohort)).params


def test_a_real_marker_is_found_among_them():
    cohort = cohort_of(*tables(16, marker=2.0), "site")
    study = pdforecast.biomarkers(cohort, **QUICK)
    (found,) = study.discoveries.query("question == 'progression'").itertuples()
    assert study.gain.helps and found.analyte == "P0" and found.lower < 2 < found.upper
    assert "led by P0" in fit_assay_effect(cohort, *clinical_errors(cohort)).decision


def test_each_panel_is_adjusted_for_its_own_plates():
    visits, assays = tables()
    long = assays.melt(["patient_id", "visit_month", "group"], var_name="analyte")
    long["plate"] = long.pop("group").where(long["analyte"] != "P0", long["patient_id"] // 4)
    tests = screen(pdforecast.read_cohort(visits.drop(columns="group"), long)).dropna(subset="p")
    assert tests["analyte"].nunique() == ANALYTES and tests["q"].min() > 0.05


@pytest.mark.parametrize("design", [{"groups": PATIENTS}, {"groups": 2, "spread": 12}])
def test_complete_confounding_is_no_answer(design):
    study = pdforecast.biomarkers(cohort_of(*tables(**design), on_assays="plate"), **QUICK)
    assert study.verdict.startswith("Whether the assays improve forecasts cannot be judged. The ")
    assert "confounded" in study.verdict and ">Unknown<" in study.page().html()


def test_absorbed_groups_agree_with_indicator_columns():
    rng, count = np.random.default_rng(0), 200
    site, plate = rng.permutation(count) % 30, rng.permutation(count) % 5
    y, z, weight = rng.normal(size=count) + site / 9, rng.normal(size=(count, 2)), rng.uniform(0.2, 1, count)
    x = rng.normal(size=(count, 4)) + plate[:, None]
    x[:, 1:][rng.random((count, 3)) < 0.2], x[site == 3, 2], x[plate == 1, 3] = np.nan, np.nan, np.nan
    ours = Regression(y, z, weight, np.arange(count), (site, plate)).test(x)
    for index, column in enumerate(x.T):
        rows = np.isfinite(column)
        dummies = [pd.get_dummies(site[rows]), pd.get_dummies(plate[rows], drop_first=True)]
        design = np.column_stack([column[rows], z[rows], *dummies]).astype(float)
        fit = sm.WLS(y[rows], design, weight[rows]).fit(cov_type="HC1")
        assert ours.effect[index] == pytest.approx(fit.params[0], rel=1e-6)
        assert ours.se[index] == pytest.approx(fit.bse[0], rel=1e-6 if index < 3 else 0.01)


def test_group_effects_agree_with_least_squares():
    rng = np.random.default_rng(0)
    site, plate = rng.integers(6, size=90), rng.integers(3, size=90)
    values = rng.normal(size=90) + site - plate
    (by_site, by_plate), within = group_effects(values[:, None], [site, plate])
    fit = sm.OLS(values, np.column_stack([np.eye(6)[site], np.eye(3)[plate, 1:]])).fit()
    np.testing.assert_allclose(values.mean() + by_site[site, 0] + by_plate[plate, 0], fit.fittedvalues, atol=1e-8)
    assert within.item() == pytest.approx(1 - fit.rsquared)


def test_other_test_patients_samples_do_not_reach_a_correction():
    cohort = cohort_of(*tables(marker=2.0), "site")
    pairs, residuals, fold = clinical_errors(cohort)
    own = (fold == 0) & (pairs.past.patient == pairs.past.patient[fold == 0][0])
    others = np.isin(cohort.assays.patient, pairs.past.patient[(fold == 0) & ~own])
    spoilt = replace(cohort, assays=replace(cohort.assays, values=cohort.assays.values + 9 * others[:, None]))
    before, after = (
        cross_validate(errors, fold, batch_effects_by_fold(errors, fold)).correction
        for errors, _ in (Errors.of(each, pairs, residuals) for each in (cohort, spoilt))
    )
    np.testing.assert_allclose(before[own], after[own], atol=1e-9)
    assert before[own].any() and not np.allclose(before[fold == 1], after[fold == 1])


def test_permutations_keep_within_their_groups(monkeypatch):
    donors = []

    def noting(errors, *arguments):
        donors.append(np.column_stack([errors.patient, errors.assays.patient[errors.sample]]))
        return cross_validate(errors, *arguments)

    monkeypatch.setattr(gain, "cross_validate", noting)
    cohort = cohort_of(*tables(7), "site")
    gain.measure_gain(cohort, "ridge", 3, 0)
    site, (patient, donor) = cohort.batches["site"].to_numpy(), np.vstack(donors[1:]).T
    assert (site[patient] == site[donor]).all() and (patient != donor).mean() > 0.9
    assert len(set(donors[1][:, 1])) == PATIENTS


def test_a_permutation_never_trains_on_samples_that_its_batch_effects_left_out(monkeypatch):
    """Otherwise chance gains come out too low, and noise gets a small p."""
    folds = []

    def noting(errors, fold, batches):
        folds.append(dict(zip(errors.sample, fold, strict=True)))
        return cross_validate(errors, fold, batches)

    monkeypatch.setattr(gain, "cross_validate", noting)
    gain.measure_gain(cohort_of(*tables(), "site"), "ridge", 2, 0)
    assert folds[0] == folds[1] == folds[2]


def test_the_clinical_forecast_of_a_paper_model_never_sees_assays(monkeypatch):
    from pdforecast.models.paper.kan import PaperKan

    train = PaperKan.fit
    monkeypatch.setattr(PaperKan, "fit", lambda self, *arguments: train(replace(self, max_epochs=1), *arguments))
    cohort = pdforecast.simulate_cohort(60, analytes=40).cohort
    forecasts = [
        out_of_fold(each, "paper-kan", 0, training_pairs(each))[0] for each in (cohort, cohort.without_assays())
    ]
    np.testing.assert_array_equal(*forecasts)
