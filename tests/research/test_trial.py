from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from research.trials import as_visits, finished, lines, with_leavers
from statsmodels.stats.power import TTestIndPower

from pdforecast import InputError, read_cohort, simulate_cohort, trial
from pdforecast.data.medication import Medication
from pdforecast.data.scales import USUAL
from pdforecast.data.visits import Visits
from pdforecast.engines.cox import Events
from pdforecast.engines.mmrm.estimation import Contrasts
from pdforecast.readers.outcomes import parse_outcome
from pdforecast.studies.eligibility import Eligibility
from pdforecast.studies.trial import designs
from pdforecast.studies.trial.analyses import RepeatedMeasures, log_hazard_ratios
from pdforecast.studies.trial.basis_page import size_cells
from pdforecast.studies.trial.designs import Plan, design_row
from pdforecast.studies.trial.endpoint import Endpoint
from pdforecast.studies.trial.entrants import Entrants
from pdforecast.studies.trial.options import TrialOptions
from pdforecast.studies.trial.placebo import Moments, Placebo
from pdforecast.studies.trial.population import Paths
from pdforecast.studies.trial.power import completers_needed, fewest_completers, power_at
from pdforecast.studies.trial.recruitment import Recruitment
from pdforecast.studies.trial.sensitivity import early_step
from pdforecast.studies.trial.simulation import simulated_row

SCHEDULE = np.array([6.0, 12, 18, 24])
QUICK = {"model": "last", "trials": 100}


def with_visits(cohort, **fields):
    return replace(cohort, visits=replace(cohort.visits, **fields))


def placebo_of(visits, outcome="updrs_3", **options):
    cohort = read_cohort(visits) if isinstance(visits, pd.DataFrame) else visits
    return Recruitment.of(cohort, outcome, TrialOptions(**QUICK | options), None).by_outcome[outcome]


def with_forecast(wide, forecast, rise, resamples=200):
    """Patients are numbered as text, and so sorted as text."""
    cohort = read_cohort(as_visits(wide))
    order = cohort.patients.index.astype(int)
    entrants = Entrants.enrol(cohort, Endpoint(USUAL["updrs_3"], "any"), 24, np.ones(len(cohort.visits), bool))
    return Placebo(entrants, np.asarray(forecast)[order, None], np.asarray(rise)[order], None, 0, resamples=resamples)


def row_of(placebo, design=designs.USUAL_DESIGN, **options):
    plan = Plan.of(placebo.entrants, TrialOptions(**options), SCHEDULE, None)
    usual = plan.sizes(plan.effect_size(placebo.moments(1)), 1)[0]
    return design_row(design, placebo.moments(design.covariates, design.share), plan, usual)


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(400, analytes=0).cohort


@pytest.fixture(scope="module")
def design(cohort):
    return trial(cohort, model="ridge", slowing=0.6, trials=100)


@pytest.fixture(scope="module")
def predictable():
    """The forecast knows each patient's slope."""
    rise = np.random.default_rng(1).normal(6, 4, 600).round()
    wide = lines(600, pace=0, spread=0) + np.outer(rise, np.arange(5) / 4).round()
    return wide, with_forecast(wide, wide[0] + rise, rise + np.linspace(0, 0.1, 600))


@given(st.floats(0.05, 1.5), st.floats(0.6, 0.95), st.sampled_from([0.01, 0.05, 0.1]), st.sampled_from([0.5, 1, 3]))
def test_the_size_is_the_least_that_statsmodels_gives_the_power(effect, power, alpha, ratio):
    size, oracle = completers_needed(effect, power, alpha, ratio=ratio)[0], TTestIndPower()
    assert oracle.power(effect, size, alpha, ratio) >= power - 1e-9
    assert size == fewest_completers(ratio) or oracle.power(effect, size - 1, alpha, ratio) < power
    assert power_at(size, effect, alpha, ratio=ratio) == pytest.approx(oracle.power(effect, size, alpha, ratio))


def test_without_gaps_the_unadjusted_size_is_that_of_statsmodels(predictable):
    change, row = predictable[0][24] - predictable[0][0], row_of(predictable[1], designs.UNADJUSTED, per_arm=100)
    oracle, effect = TTestIndPower(), 0.3 * change.mean() / change.std()
    completers = ceil(oracle.solve_power(effect, alpha=0.05, power=0.8))
    assert (row["completers"], row["per_arm"]) == (completers, ceil(completers / 0.85))
    assert row["given_power"] == pytest.approx(oracle.power(effect, 85, 0.05))


@pytest.mark.parametrize(("covariates", "share"), [(0, 1), (1, 1), (2, 1), (2, 0.4)])
def test_without_gaps_the_spread_is_that_of_statsmodels(predictable, covariates, share):
    pool = predictable[1].table().nlargest(round(share * 600), "predicted_rise").assign(one=1)
    fit = sm.OLS(pool["change"], pool[["one", "baseline", "forecast"][: 1 + covariates]]).fit()
    found = predictable[1].moments(covariates, share)
    assert (found.residual_sd[0], found.mean_change[0]) == pytest.approx((fit.scale**0.5, pool["change"].mean()))


def test_a_good_forecast_saves_patients_and_enrichment_saves_more(predictable):
    rows = [row_of(predictable[1], each) for each in (designs.WITH_FORECAST, designs.ENRICHED._replace(share=0.5))]
    before, after = (predictable[1].moments(covariates).residual_sd[0] ** 2 for covariates in (1, 2))
    assert rows[0]["saving"] == pytest.approx(1 - after / before, abs=0.01)
    assert 0.15 < rows[0]["saving_lower"] < rows[0]["saving"] < rows[0]["saving_upper"] < rows[1]["saving_lower"]
    assert rows[1]["to_screen"] == 4 * rows[1]["per_arm"]


def test_enrichment_gets_no_credit_for_a_rebound():
    wide = lines(2000)
    found = with_forecast(wide, wide[0], -wide[0], resamples=0).moments(2, share=0.3)
    assert found.mean_change[0] > 8 and found.progression[0] == pytest.approx(6, abs=0.5)


def test_leavers_count_through_the_visits_that_they_had():
    wide = lines(3000, spread=4)
    left, whole = (with_forecast(each, wide[0], wide[0] * 0, resamples=0) for each in (with_leavers(wide), wide))
    assert (with_leavers(wide)[24] - wide[0]).mean() < 3.5
    np.testing.assert_allclose(left.moments(1)[:3], whole.moments(1)[:3], rtol=0.05)
    worse = left.varied(extra=2.0).moments(1).progression - left.moments(1).progression
    assert worse == pytest.approx(2 * with_leavers(wide)[24].isna().mean())


def test_the_interval_holds_the_true_size_despite_leavers():
    truth, held = completers_needed(0.3 * 6 / np.sqrt(25 + 16 + 16 * 49 / 65), 0.8, 0.05, 1)[0], 0
    for seed in range(20):
        wide = lines(200, seed)
        row = row_of(with_forecast(with_leavers(wide, seed), wide[0], wide[0] * 0), dropout=0)
        held += row["per_arm_lower"] <= truth <= row["per_arm_upper"]
    assert held >= 17


@pytest.mark.parametrize("entry", ["updrs_3<=30", "updrs_3>=40"])
def test_only_true_progression_is_slowed(entry):
    found = placebo_of(as_visits(lines(2500)), entry=f"visit_month=0,{entry}").moments(1)
    assert abs(found.mean_change[0] - 6) > 1.8 and found.progression[0] == pytest.approx(6, abs=0.7)


def test_a_rebound_alone_sizes_no_trial():
    with pytest.raises(InputError, match=r"does not clearly progress.*leaves out a rebound of \+[3-6]"):
        trial(as_visits(lines(300, pace=0, spread=0)), entry="updrs_3<=30", months=12, **QUICK)
    with pytest.raises(InputError, match="Too few entrants have two later visits"):
        trial(as_visits(lines(300, months=(0, 24))), entry="updrs_3<=30", **QUICK)


def test_a_course_that_bends_is_no_rebound_but_is_pointed_out():
    visits = as_visits(lines(500) + np.array([0, 4, 4, 4, 4]))
    everyone, selected = placebo_of(visits), placebo_of(visits, entry="updrs_3<=100")
    np.testing.assert_allclose(selected.moments(1).progression, everyone.moments(1).progression, atol=1e-6)
    plan = Plan.of(everyone.entrants, TrialOptions(), SCHEDULE, None)
    assert early_step(everyone, plan).points == pytest.approx(4, abs=0.6)
    assert early_step(placebo_of(as_visits(lines(500))), plan) is None


def fresh_power(row, benefit, trials=500):
    """On patients whom the design never saw, with events counted here."""
    count, rng = int(row.total), np.random.default_rng(1)
    scores = lines(trials * count, seed=7).to_numpy().reshape(trials, count, 5)
    arm = np.tile(1 * (np.arange(count) >= row.per_arm), (trials, 1))
    change = np.floor(
        scores[..., 1:] - scores[..., :1] - arm[..., None] * benefit * SCHEDULE / 24 + rng.random(scores[..., 1:].shape)
    )
    change[rng.random((trials, count, 1)) > 0.7 ** (SCHEDULE / 24)] = np.nan
    if row.analysis == "cox":
        onset = (change[..., :-1] >= 5) & (change[..., 1:] >= 5)
        visit = np.where(onset.any(axis=2), onset.argmax(axis=2) + 1, np.isfinite(change[..., 1:]).sum(axis=2))
        return np.mean(log_hazard_ratios(arm, scores[..., :1], Events(visit, onset.any(axis=2))).p < 0.05)
    measures = RepeatedMeasures(arm, scores[..., 0], change)
    return np.mean((measures if row.analysis == "mmrm" else measures.at(-1)).effects().p[:, 0, -1] < 0.05)


def test_each_analysis_has_its_power_and_alpha_on_fresh_patients():
    found = trial(as_visits(with_leavers(lines(4000), chance=0.2)), difference=4, ratio=2, dropout=0.3, **QUICK)
    rows = list(found.sizes.query("covariates == 1").itertuples())
    assert [row.analysis for row in rows] == ["ancova", "mmrm", "cox"] and rows[1].per_arm < rows[0].per_arm
    for row in rows:
        assert row.treated == 2 * row.per_arm and (row.power_se > 0) == (row.analysis != "ancova")
        assert fresh_power(row, 4, 1500) == pytest.approx(0.8, abs=0.045)
        assert fresh_power(row, 0) == pytest.approx(0.05, abs=0.03)


def test_a_hazard_ratio_needs_schoenfelds_events_and_starter_says_what_it_is():
    found = trial("starter", hazard_ratio=0.6, visits=[4, 8, 12], entry="age<=60,sex=female", trials=100)
    row = found.sizes.set_index("design").loc["time-to-event"]
    assert row["hazard_ratio"] == pytest.approx(0.6, abs=0.005)
    assert row["events"] == pytest.approx(4 * (1.96 + 0.8416) ** 2 / np.log(0.6) ** 2, rel=0.1)
    assert found.verdict.startswith("This is a first size, from simulated patients") and found.model == "starter"


def test_a_benefit_keeps_its_mean_at_the_floor_of_a_scale():
    steps = np.tile([[0.0], [0], [0], [2]], (5000, 1))
    paths = Paths(USUAL["updrs_4"], steps[:, 0], steps, steps, np.random.default_rng(0).random(steps.shape))
    assert paths.scores(0.15).mean() == pytest.approx(0.35, abs=0.01) and set(paths.scores(0.15).ravel()) == {0, 1, 2}


def test_the_estimands_stand_side_by_side():
    wide = lines(400, pace=4, spread=1, noise=2)
    visits = as_visits(wide).eval("treated = (patient_id % 4 == 0) & (visit_month >= 12)")
    visits = visits.assign(updrs_3=visits["updrs_3"] - 12 * visits["treated"], ledd=300 * visits.pop("treated"))
    found = trial(visits, **QUICK)
    rows = found.estimands.set_index("estimand")
    assert rows["progression"].to_dict() == pytest.approx({"policy": 5, "hypothetical": 8}, abs=0.4)
    assert rows["retention"].tolist() == pytest.approx([0.85, 0.85 * 0.75])
    assert f"after treatment starts, the baseline-adjusted trial needs {rows['per_arm'].iloc[1]:.0f}" in found.verdict


def test_only_the_control_arm_stands_for_placebo_from_its_baseline():
    wide, arm = finished(160, gaps=0, effects={"drug": -8})
    visits, change = as_visits(wide, arm=arm), (wide[12] - wide[0])[arm == "placebo"]
    assert placebo_of(visits, months=12).moments(0).mean_change[0] == pytest.approx(change.mean())
    assert len(placebo_of(visits, months=12, arm="none").entrants) == 160
    with pytest.raises(InputError, match=r"has the arms A, B\. Say which is the control"):
        trial(visits.replace({"placebo": "A", "drug": "B"}), **QUICK)


def test_every_patient_is_accounted_for(cohort, design):
    steps = design.attrition.groupby("stage")["patients"].agg(list)
    assert steps["entry"][0] == 400 and steps["entry"] == sorted(steps["entry"], reverse=True)
    assert steps["entry"][-1] == sum(steps["follow-up"]) == len(design.entrants)
    seen = design.entrants["follow_up"] == "Scored at the end"
    assert (design.entrants["change_sd"] > 0).equals(~seen) and 0 < seen.mean() < 1
    assert f"{design.share_who_left:.0%} of the entrants have no score that counts" in design.verdict
    assert design.leavers["per_arm"].iloc[1:].is_monotonic_decreasing


def test_a_useless_forecast_is_said_to_be_so(cohort, design):
    treated = with_visits(cohort, state=np.full(len(cohort.visits), Medication.ON))
    found = trial(treated, **QUICK)
    assert "forecast too saves nothing" in found.verdict and "enriches largely at random" in design.verdict
    assert found.endpoint.state == "any"


def test_a_forecast_never_sees_its_patients_later_scores(cohort, design):
    entrant, visits = design.entrants.query("change_sd == 0").iloc[0], cohort.visits
    later = (cohort.patients.index[visits.patient] == entrant["patient_id"]) & (visits.month > entrant["entry_month"])
    changed = with_visits(cohort, scores=visits.scores + 3 * later[:, None])
    again = placebo_of(changed, model="ridge").table().loc[entrant.name]
    assert (again["forecast"], again["change"]) == (entrant["forecast"], entrant["change"] + 3)


def test_entrants_are_distinct_and_meet_the_criteria(cohort):
    entrants = placebo_of(cohort, "updrs_2", entry=["age <= 70, Sex=Male", "updrs_2≥4", "history>=5"]).table()
    people = cohort.patients.loc[entrants["patient_id"]]
    assert people.index.is_unique and people["age"].max() <= 70 and set(people["sex"]) == {"male"}
    assert entrants["baseline"].min() >= 4 and entrants["earlier_visits"].min() >= 1


def test_controls_are_left_out_by_default():
    simulation = simulate_cohort(400, analytes=0)
    truly = simulation.truth.groupby("patient_id")["group"].first() == "control"
    assert (Eligibility().controls(simulation.cohort) == truly).mean() > 0.96
    assert not Eligibility(min_motor=0).controls(simulation.cohort).any()


@pytest.mark.parametrize(
    ("state", "expected"),
    [("off", [0, 0, 22, 22]), ("on", [0, 22, 12, 0]), ("not-on", [22, 0, 22, 22]), ("any", [22] * 4)],
)
def test_the_endpoint_respects_the_medication_state(state, expected):
    scores, on_score = np.tile([1.0, 2, 20, 3], (4, 1)), np.array([np.nan, np.nan, 10, np.nan])
    visits = Visits(np.arange(4), np.zeros(4), scores, np.array(list(Medication)), {"updrs_3_on": on_score})
    assert np.nan_to_num(Endpoint(parse_outcome("II+III"), state).measure(visits)).tolist() == expected
    assert Endpoint(USUAL["updrs_2"], state).measure(visits).tolist() == [2] * 4


@pytest.mark.parametrize("text", ["updrs_2+updrs_3", "III + II", "2,3", "Part II+part 3"])
def test_endpoints_are_read_as_people_write_them(text):
    assert parse_outcome(text).parts == ("updrs_2", "updrs_3")


@pytest.mark.parametrize("yearly", [0, -1])
def test_an_endpoint_that_does_not_progress_is_refused(cohort, yearly):
    scores = np.tile(20 + yearly * cohort.visits.month[:, None] / 12, 4)
    with pytest.raises(InputError, match="does not clearly progress"):
        trial(with_visits(cohort, scores=scores), **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slowing": 30}, "such as 0.3 for 30%"),
        ({"power": float("nan")}, "power is nan"),
        ({"dropout": 1}, "dropout is 1"),
        ({"months": 0}, "months is 0"),
        ({"months": 200}, "0 eligible patients"),
        ({"state": "asleep"}, "The state is 'asleep'"),
        ({"endpoint": "updrs_5"}, "not a known outcome"),
        ({"endpoint": "3+3"}, "different parts"),
        ({"enrich": 0.02}, "fewer than 15"),
        ({"entry": "age"}, "Cannot read"),
        ({"entry": "40<age<80"}, "Cannot read"),
        ({"entry": "height>2"}, "names no column"),
        ({"entry": "age>old"}, "holds numbers"),
        ({"entry": "sex!=m"}, "'male'"),
        ({"difference": 2, "slowing": 0.5}, "given twice"),
        ({"visits": [12, 36], "months": 24}, "A visit is at month 36"),
        ({"visits": [-3, 12]}, "Give months above 0"),
        ({"difference": 1e-5}, "too small for any trial"),
        ({"ratio": 0}, "ratio is 0"),
        ({"estimand": "both"}, "The estimand is 'both'"),
        ({"control": "placebo"}, "no column is named arm"),
        ({"milestone": "updrs_3>=130", "hazard_ratio": 0.7}, "No benefit in Part III"),
        ({"min_motor": -1}, "min_motor is -1"),
    ],
)
def test_bad_options_are_refused(cohort, options, message):
    with pytest.raises(InputError, match=message):
        trial(cohort, model="last", **options)


def test_an_interval_that_resamples_without_progression_blow_up_cannot_be_estimated(predictable):
    progression = np.array([1, *np.linspace(-0.1, 2, 200)])
    moments = Moments(progression, progression, np.full(201, 5.0), np.full(201, 50))
    plan = Plan.of(predictable[1].entrants, TrialOptions(), SCHEDULE, None)
    row = pd.DataFrame([design_row(designs.ENRICHED, moments, plan, np.full(201, 6000.0))])
    assert size_cells(row, "saving", ".0%") == ["14% (cannot be estimated)"]
    assert size_cells(row, "per_arm", ",.0f")[0].endswith("(cannot be estimated)")


@pytest.mark.parametrize(
    ("progression", "per_arm", "words"), [(-1, np.inf, "did not progress"), (0.1, 20, "changed by 0.1 points")]
)
def test_enrichment_gets_no_credit_unless_its_patients_progress_faster(design, progression, per_arm, words):
    sizes, entrants = design.sizes.astype({"per_arm": float}), design.entrants.eval("predicted_rise = forecast")
    sizes.loc[3, ["progression", "per_arm"]] = progression, per_arm
    verdict = replace(design, sizes=sizes, entrants=entrants).verdict
    assert f"Enrichment fails: the 50% predicted to progress fastest {words}" in verdict


def test_a_refusal_names_the_cause(cohort):
    with pytest.raises(InputError, match="No visit has Part III"):
        trial(with_visits(cohort, scores=cohort.visits.scores * [1, 1, np.nan, 1]))
    with pytest.raises(InputError, match="typically 30 months apart"):
        trial(with_visits(cohort, month=30.0 * cohort.visits.rank))


def test_the_command_writes_the_sizes_and_the_page(cli, tmp_path):
    simulate_cohort(200, analytes=0).save(tmp_path / "data")
    options = ["--model", "last", "--endpoint", "total", "--entry", "age<80", "--trials", 100, "--per-arm", 50]
    status, printed, _ = cli(
        "trial", tmp_path / "data", "-o", tmp_path / "out", *options, "--milestone", "moca<=24 or total+9"
    )
    sizes = pd.read_csv(tmp_path / "out" / "trial.csv")
    assert status == 0 and "Total I+II+III" in printed and f"{sizes['per_arm'][1]:,.0f}" in printed
    assert (
        sizes["design"].tolist()[:5] == ["unadjusted", "baseline", "forecast", "enriched", "mmrm"] and len(sizes) == 8
    )
    assert "MoCA of 24 or less" in printed and (sizes["given_power"] < 0.7).all()
    assert "Power by size" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert len(pd.read_csv(tmp_path / "out" / "entrants.csv")) == sizes["patients"][0]


def test_a_size_whose_simulated_trials_fall_short_is_raised(predictable):
    class Boastful:
        """A z-test of an effect of 0.4, that claims one of 0.6."""

        overhead, enrolled = 0, np.arange(20_000)

        def effect_size(self):
            return 0.6

        def test(self, arm, rows):
            scores = np.random.default_rng(0).normal(size=20_000)[rows] - 0.4 * arm
            estimate = 2 * (scores * (2 * arm - 1)).mean(axis=1)
            return Contrasts(estimate, np.sqrt(4 / arm.shape[1]), np.inf)

    plan = Plan.of(predictable[1].entrants, TrialOptions(dropout=0), SCHEDULE, None)
    row = simulated_row(designs.BY_MMRM, Boastful(), predictable[1].moments(1), plan, 1)
    assert row["per_arm"] == pytest.approx(TTestIndPower().solve_power(0.4, alpha=0.05, power=0.8), rel=0.1)
    assert row["trials"] == 2000 and row["power_se"] == pytest.approx(0.009, abs=0.001)
