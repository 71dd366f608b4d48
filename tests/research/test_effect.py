import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from research.trials import as_visits, finished, lines, with_leavers
from statsmodels.duration.hazard_regression import PHReg

import pdforecast
from pdforecast import InputError, effect
from pdforecast.data.scales import USUAL
from pdforecast.forecasting.overlap import has_seen, marks_of
from pdforecast.studies.milestones.definitions import parse_milestones
from pdforecast.studies.trial.events import first_events

WIDE, ARM = finished(effects={"low": -2, "high": -6}, patients=180)
TRIAL = as_visits(WIDE, arm=ARM)
FIGURES = ["estimate", "se", "df", "p"]
GAP = np.nan


@pytest.fixture(scope="module")
def starter():
    return pdforecast.load("starter")


@pytest.fixture(scope="module")
def result(starter):
    return effect(TRIAL, model=starter)


def final(result, analysis):
    return result.final.set_index(["analysis", "arm"]).loc[analysis]


def test_the_ancovas_are_those_of_statsmodels_on_forecasts_from_baseline(result, starter):
    forecast = starter.forecast(TRIAL, [12], origin="baseline").query("outcome == 'updrs_3'")
    rows = pd.DataFrame({"change": WIDE[12] - WIDE[0], "baseline": WIDE[0], "arm": ARM})
    rows["forecast"] = forecast.set_index(forecast["patient_id"].astype(int))["mean"]
    for analysis, more in {"ancova": "", "procova": "+ forecast"}.items():
        oracle = smf.ols(f"change ~ C(arm, Treatment('placebo')) + baseline {more}", rows).fit()
        expected = np.column_stack([oracle.params, oracle.bse, oracle.params * 0 + oracle.df_resid, oracle.pvalues])
        np.testing.assert_allclose(final(result, analysis).loc[["high", "low"], FIGURES], expected[1:3], rtol=1e-4)


def test_every_analysis_finds_the_effect_and_the_forecast_saves_variance(result):
    rows = result.final.assign(truth=result.final["arm"].map({"low": -2, "high": -6}))
    assert len(rows) == 8 and rows.eval("lower < truth < upper").all()
    assert result.tipping.query("tips")["arm"].is_unique
    assert (result.variance_saved > 0.03).all(axis=None) and "in favour of “high”" in result.verdict
    means = result.course.pivot(index="visit_month", columns="arm", values="change")
    assert means.loc[3].mean() == pytest.approx((WIDE[3] - WIDE[0]).mean(), abs=0.3)
    assert means.loc[12, "high"] - means.loc[12, "placebo"] == pytest.approx(
        final(result, "mmrm").loc["high", "estimate"]
    )


def test_the_mmrm_is_unbiased_where_completers_are_not():
    wide, arm = lines(6000, spread=4), np.resize(["placebo", "drug"], 6000)
    left = wide.where(np.repeat(arm[:, None] == "drug", 5, axis=1), with_leavers(wide, chance=0.9))
    found, whole = (effect(as_visits(each, arm=arm)) for each in (left, wide))
    truth = final(whole, "mmrm")["estimate"].item()
    assert final(found, "mmrm")["estimate"].item() == pytest.approx(truth, abs=0.4)
    assert final(found, "ancova")["estimate"].item() > truth + 2


def test_the_tipping_point_is_where_imputing_with_that_shift_loses_significance():
    wide, arm = finished(400, effects={"drug": -5}, gaps=0, months=(0, 12))
    wide.loc[300:, 12] = np.nan
    tips = effect(as_visits(wide, arm=arm)).tipping.query("tips").iloc[0]
    rows, rng = (
        pd.DataFrame({"y": wide[12], "baseline": wide[0], "drug": 1 * (arm == "drug")}),
        np.random.default_rng(0),
    )
    fit, design, draws = smf.ols("y ~ drug + baseline", rows).fit(), rows.assign(y=1).to_numpy()[:, [0, 2, 1]], []
    for _ in range(400):
        imputed = design @ rng.multivariate_normal(fit.params, fit.cov_params()) + rng.normal(0, fit.scale**0.5, 400)
        slopes, squares = np.linalg.lstsq(design, rows["y"].fillna(imputed + tips["shift"] * rows["drug"]))[:2]
        draws.append([slopes[1], squares[0] / 397 * np.linalg.inv(design.T @ design)[1, 1]])
    estimates, variances = np.transpose(draws)
    assert tips["p"] == pytest.approx(0.05) and tips["leavers"] == 50 and tips["shift"] > 2
    rubin = [estimates.mean(), np.sqrt(variances.mean() + estimates.var())]
    assert [tips["estimate"], tips["se"]] == pytest.approx(rubin, rel=0.04)


@pytest.mark.parametrize(
    ("rule", "scores", "expected"),
    [
        ("updrs_3+5 confirmed", [15, 14, 15, 16], (2, True)),
        ("updrs_3+5 confirmed", [15, GAP, 15, 10], (0, True)),
        ("updrs_3+5 confirmed", [10, 10, 15, GAP], (1, False)),
        ("updrs_3+5 confirmed", [15, GAP, GAP, GAP], None),
        ("updrs_3+5", [10, GAP, 15, GAP], (2, True)),
        ("updrs_3>15", [15, 15, GAP, GAP], (1, False)),
        ("updrs_3>=10", [15, 15, 15, 15], None),
        ("updrs_3+5 confirmed or updrs_3>=30", [15, 10, 10, 30], (3, True)),
    ],
)
def test_events_by_hand(rule, scores, expected):
    milestone = parse_milestones(rule, USUAL)[0]
    events, at_risk = first_events(milestone, {"updrs_3": np.array([10.0])}, {"updrs_3": np.array([scores])})
    assert (tuple(events.take(0)) if at_risk[0] else None) == expected


def test_the_hazard_ratio_is_that_of_statsmodels():
    wide, arm = finished(200, gaps=0)
    met = wide[[3, 6, 9, 12]].sub(wide[0], axis=0).to_numpy() >= 5
    onset = met[:, :-1] & met[:, 1:]
    time = np.where(onset.any(axis=1), onset.argmax(axis=1), 2) + 1
    oracle = PHReg(time, np.column_stack([arm == "drug", wide[0]]), onset.any(axis=1), ties="efron").fit()
    found = effect(as_visits(wide, arm=arm)).hazards.iloc[0]
    assert [found["hazard_ratio"], found["p"]] == pytest.approx([np.exp(oracle.params[0]), oracle.pvalues[0]], rel=1e-3)


def test_other_ways_to_write_the_trial_give_the_same_effects(result):
    plain = result.effects.query("analysis == 'mmrm'")[FIGURES].to_numpy()
    jitter = np.random.default_rng(0).uniform(-0.5, 0.5, len(TRIAL)) * (TRIAL["visit_month"] > 0)
    failed = pd.DataFrame({"patient_id": [900, 901], "visit_month": -1, "updrs_3": 9, "arm": ["Screen failure", None]})
    for visits, options in [
        (TRIAL.assign(visit_month=TRIAL["visit_month"] + jitter), {}),
        (TRIAL.assign(visit_month=TRIAL["visit_month"] + np.round(1.4 * jitter)), {}),
        (TRIAL.eval("visit_month = visit_month + 1"), {"baseline": 1}),
        (
            TRIAL.replace({"arm": {"placebo": 0, "high": 1, "low": 2}}).rename(columns={"arm": "Dose"}),
            {"arm": "dose", "control": 0.0},
        ),
        (TRIAL.rename(columns={"arm": "Treatment", "updrs_3": "walk"}), {"endpoint": "walk"}),
        (TRIAL.assign(arm=TRIAL["arm"].where(TRIAL["visit_month"] == 0)), {"control": "PLACEBO"}),
        (pd.concat([TRIAL, failed]), {"visits": [0, 3, 6, 9, 12]}),
    ]:
        np.testing.assert_allclose(
            effect(visits, **options).effects.query("analysis == 'mmrm'")[FIGURES], plain, rtol=1e-5
        )


def dated(**columns):
    """Screening lies a different time before each patient's baseline."""
    days = (30.44 * TRIAL["visit_month"]).where(TRIAL["visit_month"] >= 0, -5 - TRIAL["patient_id"] % 30).round()
    start = pd.Timestamp("2020-03-01") + pd.to_timedelta(TRIAL["patient_id"], "D")
    rows = TRIAL.assign(visit_date=start + pd.to_timedelta(days, "D"), start=start, day=days + (days >= 0))
    return rows.assign(**columns).drop(columns=["visit_month", "start", "day"])


NAMES = TRIAL["visit_month"].map(
    {-1: "Screening", 0: "Visit 2 (baseline)"} | {each: f"Month {each}" for each in (3, 6, 9, 12)}
)


@pytest.mark.parametrize(
    ("visits", "options"),
    [
        (dated(visit=NAMES), {}),
        (dated(visit=NAMES.replace("Visit 2 (baseline)", "Day 1")).drop(columns="visit_date"), {}),
        (
            dated(
                visit=NAMES.where(TRIAL["visit_month"] <= 0, "V" + (TRIAL["visit_month"] + 3).astype(int).astype(str))
            ),
            {},
        ),
        (dated(randomisation_date=lambda rows: rows["start"]), {}),
        (dated(study_day=lambda rows: rows["day"]).drop(columns="visit_date"), {}),
        (dated(), {"baseline": "second"}),
    ],
)
def test_the_baseline_is_at_randomisation_and_not_at_screening(result, visits, options):
    found, expected = effect(visits, **options).effects, result.effects.query("analysis in ['ancova', 'mmrm']")
    np.testing.assert_allclose(found[FIGURES], expected[FIGURES], rtol=1e-5)
    np.testing.assert_allclose(found["visit_month"], expected["visit_month"], atol=0.07)  # two days


def test_the_arms_may_stand_in_a_table_of_their_own(result, tmp_path):
    TRIAL.drop(columns="arm").to_csv(tmp_path / "visits.csv", index=False)
    TRIAL[["patient_id", "arm"]].drop_duplicates().to_csv(tmp_path / "Randomization list.csv", index=False)
    pd.testing.assert_frame_equal(final(effect(tmp_path), "mmrm"), final(result, "mmrm"))


def test_dates_alone_may_hide_screening_and_names_show_a_missed_baseline():
    with pytest.raises(InputError, match="the first may be screening"):
        effect(dated())
    late = dated(visit=NAMES)[TRIAL.eval("patient_id >= 9 or visit_month > 0")]
    assert effect(late).patients["with_baseline"].sum() == 171


def test_an_earlier_visit_is_not_carried_to_the_only_one_asked_for(result):
    pd.testing.assert_frame_equal(final(effect(TRIAL, visits=[12]), "ancova"), final(result, "ancova"))


def test_a_last_visit_that_few_reached_is_still_the_last():
    wide, arm = finished(300, gaps=0)
    wide.loc[24:, 12] = np.nan
    assert effect(as_visits(wide, arm=arm)).patients["completed"].sum() == 24


def test_an_on_score_does_not_stand_in_for_a_missing_off_one():
    only_on = TRIAL.eval("arm == 'high' and visit_month == 12 and patient_id < 60")
    found = effect(
        pd.concat([TRIAL[~only_on].assign(state="off"), TRIAL.assign(state="on", updrs_3=TRIAL["updrs_3"] // 2)])
    )
    pd.testing.assert_frame_equal(found.effects, effect(TRIAL[~only_on]).effects)
    assert "examined OFF" in found.verdict and f"{only_on.sum()} scores were set aside" in found.brief()[1]


@pytest.mark.parametrize(("covariate", "message"), [("arm", "The model reads arm"), ("dose", "differ by arm")])
def test_a_forecast_that_knows_the_arm_is_refused(brief_fits, covariate, message):
    earlier, later = (
        as_visits(wide, arm=arm, dose=1.0 * (arm == "drug"))
        for wide, arm in (finished(200, seed, {"drug": -9}) for seed in (1, 2))
    )
    model = pdforecast.fit(pdforecast.read_cohort(earlier, covariates=[covariate]), "ridge")
    with pytest.raises(InputError, match=message):
        effect(later, model=model)


def test_a_score_after_randomisation_never_stands_for_a_missing_baseline():
    found = effect(TRIAL.query("patient_id >= 9 or visit_month > 0"))
    assert found.patients["with_baseline"].sum() == 171 and "9 patients were left out" in found.brief()[1]
    pd.testing.assert_frame_equal(found.effects, effect(TRIAL.query("patient_id >= 9")).effects)


def test_the_hypothetical_estimand_leaves_out_visits_from_the_first_dose():
    dosed = TRIAL.eval("patient_id < 40 and visit_month >= 6")
    visits = TRIAL.assign(ledd=np.where(dosed & (TRIAL["visit_month"] == 6), 300, np.where(dosed, np.nan, 0)))
    started = dosed & TRIAL["patient_id"].isin(visits.query("ledd > 0")["patient_id"])
    pd.testing.assert_frame_equal(effect(visits, estimand="hypothetical").effects, effect(TRIAL[~started]).effects)


def test_strata_are_adjusted_for_as_at_randomisation():
    site = np.random.default_rng(0).choice(list("ABC"), len(WIDE))
    rows = pd.DataFrame({"change": WIDE[12] - WIDE[0], "baseline": WIDE[0], "arm": ARM, "site": site, "kg": WIDE[-1]})
    visits = as_visits(WIDE, arm=ARM, region=pd.factorize(site)[0], kg=WIDE[-1]).eval(
        "kg = kg + updrs_3 * (visit_month > 0)"
    )
    oracle = smf.ols("change ~ C(arm, Treatment('placebo')) + baseline + site + kg", rows).fit()
    np.testing.assert_allclose(
        final(effect(visits, adjust="region,kg"), "ancova")["se"], oracle.bse.iloc[1:3], rtol=1e-4
    )


def test_a_fit_that_does_not_converge_says_so():
    wide = WIDE.copy()
    wide[9] = wide[6] + 1
    found = effect(as_visits(wide, arm=ARM))
    assert found.verdict.startswith("The MMRM gives no estimate: did not converge.") and "by ANCOVA" in found.verdict
    assert final(found, "mmrm")[FIGURES].isna().all(axis=None) and "This needs the MMRM" in found.page().html()


def test_a_model_that_saw_the_trial_or_its_control_arm_is_refused(starter):
    adapted = pdforecast.adapt(starter, TRIAL.query("arm == 'placebo' and 0 <= visit_month < 12"))
    with pytest.raises(InputError, match="fitted or adapted on these patients"):
        effect(TRIAL, model=adapted)
    other = finished(180, seed=1)
    assert len(effect(as_visits(other[0], arm=other[1]), model=adapted).variance_saved)


def test_strangers_with_the_same_ids_and_coarse_scores_were_not_seen():
    cohorts = [pdforecast.read_cohort(as_visits(lines(2000, seed, (0, 6)) // 25)) for seed in range(2)]
    marks = marks_of(cohorts[0])
    assert has_seen(marks, cohorts[0].select(np.arange(2000) < 500)) and not has_seen(marks, cohorts[1])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.drop(columns="arm"), {}, "no column with two or more arms"),
        (lambda rows: rows.rename(columns={"arm": "dose"}), {"arm": "dosis"}, "not otherwise used are dose"),
        (lambda rows: rows.replace("placebo", "usual care"), {}, "Say which is the control"),
        (lambda rows: rows, {"control": "sham"}, "None is 'sham'"),
        (
            lambda rows: rows.assign(arm=rows["arm"].mask(rows["visit_month"] == 12, "high")),
            {},
            "has arm 'placebo' and 'high'",
        ),
        (lambda rows: rows.assign(arm=rows["arm"].mask(rows["patient_id"] == 1, "lwo")), {}, "The arm 'lwo' has"),
        (lambda rows: rows.query("visit_month > 0"), {}, "Give that month with --baseline"),
        (lambda rows: rows, {"visits": [6, 12, 36]}, "near month 36"),
        (lambda rows: rows, {"adjust": "site"}, "--adjust has 'site'"),
        (lambda rows: rows, {"endpoint": "walk"}, "No visit has walk"),
        (lambda rows: rows.assign(walk=rows["updrs_3"].replace(40, 999)), {"endpoint": "walk"}, "has walk 999"),
        (lambda rows: rows.assign(moca=20), {"endpoint": "moca", "model": "starter"}, "but not MoCA"),
        (lambda rows: rows.eval("visit_month = visit_month * (1 + patient_id / 60)"), {}, "no plain schedule"),
    ],
)
def test_bad_input_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        effect(change(TRIAL), **options)


def test_the_command_writes_the_effects_and_keeps_labels_as_text(cli, tmp_path, result):
    TRIAL.replace("low", "=1+<b>").to_csv(data := tmp_path / "trial.csv", index=False)
    options = ["--arm", "arm", "--control", "placebo", "--endpoint", "updrs_3", "--model", "starter"]
    status, printed, _ = cli("effect", data, "-o", tmp_path / "out", *options)
    effects, page = (
        pd.read_csv(tmp_path / "out/effects.csv"),
        (tmp_path / "out/report.html").read_text(encoding="utf-8"),
    )
    assert status == 0 and "MMRM with the forecast" in printed
    assert effects.columns[:7].tolist() == ["analysis", "arm", "visit_month", *FIGURES]
    assert effects["analysis"].unique().tolist() == ["ancova", "mmrm", "procova", "procova-mmrm"]
    np.testing.assert_allclose(
        effects.query("arm == 'high'")[FIGURES], result.effects.query("arm == 'high'")[FIGURES], rtol=1e-5
    )
    assert set(effects["arm"]) == {"high", "'=1+<b>"} and "=1+<b>" not in page and "Satterthwaite" in page
