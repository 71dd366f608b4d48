from dataclasses import replace

import numpy as np
import pytest

from pdforecast.data.history import History
from pdforecast.data.scales import USUAL
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.models.paper.inputs import describe_inputs, encode_inputs, fit_inputs, raw_inputs
from pdforecast.models.paper.peptides import fit_peptides, peptide_presence, rank_peptides, scored_samples

PLANTED = 7


@pytest.fixture(scope="module")
def cohort():
    """One peptide goes absent wherever the total is high."""
    cohort = simulate_cohort(150, seed=2).cohort
    samples, values = scored_samples(cohort), cohort.assays.values.copy()
    values[:, PLANTED] = 1000
    values[samples.rows[samples.total > 45], PLANTED] = np.nan
    return replace(cohort, assays=replace(cohort.assays, values=values))


def test_the_planted_peptide_ranks_first_with_the_shift_over_sampled_visits_alone(cohort):
    best = rank_peptides(cohort).iloc[0]
    assert best["analyte"] == cohort.assays.analytes.index[PLANTED]
    samples = cohort.assay_table()[["patient_id", "visit_month"]].drop_duplicates().astype({"patient_id": str})
    totals = cohort.visit_table().merge(samples).eval("updrs_1 + updrs_2 + updrs_3").dropna()
    assert best["total_absent"] == pytest.approx(totals[totals > 45].mean(), abs=0.5)
    assert best["total_present"] == pytest.approx(totals[totals <= 45].mean(), abs=0.5)


@pytest.mark.parametrize(("delay", "matched"), [(-0.4, True), (0.4, True), (500, False)])
def test_a_sample_is_matched_to_a_visit_near_it(cohort, delay, matched):
    moved = replace(cohort, assays=replace(cohort.assays, month=cohort.assays.month + delay))
    assert len(scored_samples(moved).rows) == pytest.approx(matched * len(scored_samples(cohort).rows), rel=0.02)


def test_no_sample_is_not_the_same_as_absent(cohort):
    state, past = fit_peptides(cohort), History.at_every_visit(cohort)
    assert set(peptide_presence(state, past)[:, 1]) == {-1, 1}
    assert not peptide_presence(state, History.at_every_visit(cohort.without_assays())).any()
    other_panel = replace(cohort.assays, analytes=cohort.assays.analytes.add_prefix("X", axis=0))
    assert not peptide_presence(state, History.at_every_visit(replace(cohort, assays=other_panel))).any()


def test_a_peptide_missing_from_a_whole_file_is_absent_as_it_would_be_among_other_patients(cohort):
    state, assays = fit_peptides(cohort), cohort.assays
    kept = np.arange(len(assays.analytes)) != PLANTED
    without = replace(cohort, assays=replace(assays, values=assays.values[:, kept], analytes=assays.analytes[kept]))
    assert (peptide_presence(state, History.at_last_visits(without))[:, 1] == -1).all()


def test_lags_are_the_latest_known_scores_at_earlier_visits(cohort):
    state, past = fit_inputs(cohort, np.random.default_rng(0)), History.at_every_visit(cohort)
    raw = raw_inputs(state, past, np.full(len(past), 12.0))
    columns = {each.label: column for each, column in zip(describe_inputs(state, USUAL), raw.T, strict=True)}
    table = cohort.visit_table()
    known = table.groupby("patient_id")["updrs_3"].ffill()
    np.testing.assert_array_equal(columns["Part III, last"], known)
    np.testing.assert_array_equal(columns["Part III, 2 visits back"], known.groupby(table["patient_id"]).shift(2))
    np.testing.assert_array_equal(columns["Medication not recorded"], table["state"].isin(["", "untreated"]))
    np.testing.assert_array_equal(columns["Medication Off"], table["state"] == "off")


@pytest.mark.parametrize("assays", [True, False])
def test_there_are_always_27_finite_inputs(cohort, assays):
    cohort = cohort if assays else cohort.without_assays()
    state, past = fit_inputs(cohort, np.random.default_rng(0)), History.at_every_visit(cohort)
    encoded = encode_inputs(state, raw_inputs(state, past, np.full(len(past), 240.0)))
    assert encoded.shape[1] == len({each.label for each in describe_inputs(state, USUAL)}) == 27
    assert np.isfinite(encoded).all()
