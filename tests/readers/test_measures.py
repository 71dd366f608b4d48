"""Outcomes and covariates that are followed from visit to visit, as each source gives them."""

import numpy as np
import pandas as pd
import pytest
from readers import downloads

from pdforecast import InputError, convert, read_cohort
from pdforecast.readers.outcomes import parse_outcomes


def column(cohort, name):
    return [None if pd.isna(value) else value for value in cohort.visits.column(name)]


def folder_of(path, **files):
    for name, text in files.items():
        (path / f"{name}.csv").write_text(text)
    return path


CLINIC = """
    MRN,Visit date,Age,LEDD (mg),H&Y,MoCA,DBS,Schwab & England,UPDRS III
    1,2020-01-15,70,0,Stage 1,28/30,No,90%,10
    1,2021-01-15,71,450 mg,II,,no,80,14
    1,2022-01-15,72,600,2.5,24,STN,70,19
"""


def test_a_clinics_measures_are_kept_for_each_visit_and_survive_conversion(read, tmp_path):
    cohort = read(CLINIC)
    expected = {"ledd": [0, 450, 600], "hoehn_yahr": [1, 2, 2.5], "moca": [28, None, 24], "dbs": [0, 0, 1]}
    assert {name: column(cohort, name) for name in expected} == expected
    assert cohort.account.query("column != ''")["column"].tolist() == ["Schwab & England"]
    convert(cohort, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/visits.csv")
    assert table["age"].tolist() == [70, 71, 72] and table["ledd"].tolist() == expected["ledd"]
    assert table["visit_date"].tolist() == ["2020-01-15", "2021-01-15", "2022-01-15"]
    assert read_cohort(tmp_path / "out").checksum() == cohort.checksum()


def test_an_outcome_is_no_covariate_of_itself(read):
    cohort = read(CLINIC, outcomes=["MoCA", "Schwab and England", "H&Y:0:5"])
    assert cohort.outcomes.names == ["moca", "schwab_england", "H&Y"]
    assert list(cohort.covariates) == ["age", "dbs", "ledd"]
    np.testing.assert_array_equal(cohort.visits.scores, [[28, 90, 1], [np.nan, 80, 2], [24, 70, 2.5]])
    assert column(read(CLINIC, outcomes="moca", covariates=["UPDRS III"]), "updrs_3") == [10, 14, 19]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",24,", ",31,", "row 4: MoCA is 31, but moca runs from 0 to 30"),
        (",2.5,", ",2-3,", "row 4: H&Y is '2-3', which is not a number"),
        (",600,", ",-999,", "row 4: LEDD .mg. is -999"),
        ("STN", "2019-05", "row 4: DBS is '2019-05'"),
        (
            "2022-01-15,72,600,2.5,24,STN,70,19",
            "2021-01-15,71,500,2,,no,80,14",
            "row 3 and .* row 4 give one visit ledd of both 450 and 500",
        ),
    ],
)
def test_an_impossible_measure_stops_the_read(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLINIC.replace(old, new))


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ("mmse", "name a column with its best and worst score"),
        ("mmse:30", "Write NAME:BEST:WORST"),
        ("mmse:3:3", "two different numbers"),
        ("mmse:inf:0", "two different numbers"),
        ("age:0:100", "means something else"),
        ("moca:0:30", "wrong way round: MoCA is best at 30"),
        ("III+III", "not a known outcome"),
        ("mmse:30:0", "no visit has that score"),
        ("moca:25:0", "MoCA is '28/30', but moca runs from 0 to 25"),
        ("updrs_3:0:15", "has updrs_3 19 at month 24"),
        (["moca", "moca:22:0"], "two ranges"),
    ],
)
def test_a_bad_outcome_is_refused(read, outcome, message):
    with pytest.raises(InputError, match=message):
        read(CLINIC, outcomes=outcome)


@pytest.mark.parametrize(
    "text",
    [
        "id,month,MMSE\nA,0,29\nA,12,26\n",
        "Memory clinic\n\nid;month;mmse\nA;12;26\nA;0;29\n",
        "id,MMSE baseline,MMSE 12m\nA,29,26\n",
        "id,Baseline,Month 12\n,MMSE,MMSE\nA,29,26\n",
    ],
)
def test_a_cohort_needs_no_updrs(read, text):
    cohort = read(text, outcomes="mmse:30:0")
    assert (cohort.visits.month.tolist(), column(cohort, "mmse")) == ([0, 12], [29, 26])


def test_an_outcome_may_have_another_heading_but_never_no_time(read):
    text = "id,month,Folstein\nA,0,29\nA,{},26\n"
    options = {"outcomes": "mmse:30:0", "columns": {"mmse": "Folstein"}}
    assert column(read(text.format(12), **options), "mmse") == [29, 26]
    with pytest.raises(InputError, match="has no time"):
        read(text.format(""), **options)


def test_a_stage_goes_with_the_state_that_it_was_examined_in(read):
    rows = read("id,month,state,updrs_3,hy\nA,0,on,10,1\nA,0,off,20,2\nA,6,on,12,1.5\n", outcomes="hy")
    columns = read("id,month,updrs_3_off,updrs_3_on,H&Y OFF,H&Y ON\nA,0,20,10,2,1\nA,6,,12,,1.5\n", outcomes="hy")
    for cohort in (rows, columns):
        assert (column(cohort, "hoehn_yahr"), column(cohort, "hoehn_yahr_on")) == ([2, 1.5], [1, None])


def test_a_redcap_form_takes_the_date_of_its_event(read):
    cohort = read("""
        record_id,redcap_event_name,redcap_repeat_instance,date,updrs_3,moca
        1,baseline_arm_1,,2020-01-15,10,
        1,visit_2_arm_1,,2021-01-15,12,
        1,visit_2_arm_1,1,,,25
    """)
    assert column(cohort, "moca") == [None, 25]


def test_a_table_of_its_own_is_never_seen_early(tmp_path):
    visits = "patient_id,visit_month,updrs_3\nA,0,10\nA,12,12\nA,24,14\n"
    folder_of(tmp_path, visits=visits, moca="patient_id,visit_month,moca\nA,-1,29\nA,13,27\nA,18,26\nA,25,20\nB,0,9\n")
    cohort = read_cohort(tmp_path)
    assert column(cohort, "moca") == [29, None, 26]
    assert cohort.account.query("file == 'moca.csv' and status == 'dropped'")["rows"].sum() == 3
    forecast = read_cohort(tmp_path, outcomes="moca").visit_table().dropna(subset="moca")
    assert forecast[["visit_month", "moca"]].to_numpy().tolist() == [[0, 29], [13, 27], [18, 26], [25, 20]]


VISITS = "patient_id,visit_month,updrs_3\nA,0,10\nA,12,12\n"


def test_an_undated_measure_may_be_todays_and_is_taken_only_if_named(read, tmp_path):
    folder_of(tmp_path, visits=VISITS, patients="patient_id,sex,DBS,LEDD (mg)\nA,F,Yes,900\n")
    wide = "id,sex,DBS,LEDD,UPDRS III baseline,UPDRS III 12m\nA,F,Yes,900,10,12\n"
    for reader in (lambda **options: read_cohort(tmp_path, **options), lambda **options: read(wide, **options)):
        assert list(reader().covariates) == list(reader(model_covariates=["dbs"]).covariates) == ["sex"]
        assert column(reader(covariates=["DBS"]), "dbs") == [1, 1]


def test_a_table_of_its_own_completes_a_column_of_the_visits(tmp_path):
    visits = "patient_id,visit_month,updrs_3,moca\nA,0,10,29\nA,12,12,\nA,24,14,22\n"
    folder_of(tmp_path, visits=visits, moca="patient_id,visit_month,moca\nA,11,27\nA,20,25\n")
    assert column(read_cohort(tmp_path), "moca") == [29, 27, 22]
    assert column(read_cohort(tmp_path, outcomes="moca"), "moca") == [29, 27, None, 25, 22]


def test_a_covariate_that_waited_for_a_visit_never_becomes_an_outcome(tmp_path):
    cohort = read_cohort(folder_of(tmp_path, visits=VISITS, moca="patient_id,visit_month,moca\nA,1,27\n"))
    with pytest.raises(InputError, match=r"read from moca\.csv as a covariate"):
        cohort.with_outcomes(parse_outcomes(["moca"]))


def test_a_list_of_drugs_is_not_taken_for_daily_totals(tmp_path):
    drugs = "patient_id,visit_month,Drug,LEDD\nA,0,Sinemet,400\nA,0,Ropinirole,400\n"
    cohort = read_cohort(folder_of(tmp_path, visits=VISITS, medication=drugs))
    assert "ledd" not in cohort.covariates and cohort.account["reason"].str.contains("a row for each drug").any()


def test_a_model_is_not_stopped_by_a_measure_that_it_does_not_use(read):
    assert list(read(CLINIC.replace(",24,", ",45,"), model_covariates=["ledd"]).covariates) == ["age", "ledd"]


@pytest.mark.parametrize(
    ("heading", "name", "cells", "values"),
    [
        ("DBS (0/1)", "dbs", ["None", "GPi"], [0, 1]),
        ("DBS", "dbs", ["Unchecked", "Checked"], [0, 1]),
        ("LEDD mg/day", "ledd", ["nil", "300"], [0, 300]),
        ("Modified H&Y (1-5)", "hoehn_yahr", ["1.5", "2"], [1.5, 2]),
        ("MoCA/30", "moca", ["unable", "20"], [None, 20]),
    ],
)
def test_clinics_own_spellings(read, heading, name, cells, values):
    assert column(read("id,month,updrs_3,{}\nA,0,9,{}\nA,6,9,{}\n".format(heading, *cells)), name) == values


def test_words_may_be_an_outcome_or_share_a_scales_name(read):
    cohort = read("id,month,Dementia,Tremor\nA,0,No,Yes\nA,6,Yes,No\n", outcomes="Dementia:0:1", covariates=["Tremor"])
    assert (column(cohort, "Dementia"), column(cohort, "covariate_tremor")) == ([0, 1], ["Yes", "No"])


def test_a_diagnosis_that_changes_is_kept_for_each_visit(read):
    cohort = read("id,month,updrs_3,diagnosis\nA,0,4,Prodromal\nA,12,15,PD\n")
    assert cohort.visit_table()["diagnosis"].tolist() == ["Prodromal", "PD"]
    assert cohort.patients["diagnosis"].tolist() == ["Prodromal"]


def test_an_outcome_that_is_examined_both_ways_keeps_both_scores(read, tmp_path):
    text = "id,month,state,updrs_3,TUG\nA,0,on,10,9\nA,0,off,20,14\nA,6,off,22,\nA,6,on,12,10\n"
    cohort = read(text, outcomes="TUG:0:60")
    assert cohort.outcomes["TUG"].medicated
    assert (column(cohort, "TUG"), column(cohort, "TUG_on")) == ([14, None], [9, 10])
    convert(cohort, tmp_path / "out")
    assert read_cohort(tmp_path / "out", outcomes="TUG:0:60").checksum() == cohort.checksum()


TREMOR_ITEMS = ["NP2TRMR", *downloads.PPMI_ITEMS[2][23:]]
PIGD_ITEMS = ["NP2WALK", "NP2FREZ", "NP3GAIT", "NP3FRZGT", "NP3PSTBL"]


@pytest.mark.parametrize("source", ["ppmi", "amp_pd", "sdtm"])
def test_studies_give_the_stage_and_the_subscores_from_their_items(source, tmp_path):
    downloads.CLINICAL[source](tmp_path)
    cohort, truth = read_cohort(tmp_path, outcomes=["tremor", "pigd", "hoehn_yahr"]), downloads.truth().visit_table()
    for motor, suffix in (("updrs_3", ""), ("updrs_3_on", "_on")):
        ratings = downloads.items(truth["updrs_2"], downloads.PPMI_ITEMS[1]).join(
            downloads.items(truth[motor], downloads.PPMI_ITEMS[2])
        )
        for name, items in {"tremor": TREMOR_ITEMS, "pigd": PIGD_ITEMS}.items():
            np.testing.assert_allclose(cohort.visits.column(name + suffix), ratings[items].mean(axis=1, skipna=False))
    assert set(column(cohort, "hoehn_yahr")) - {None} == {2}
    convert(cohort, tmp_path / "out")
    assert read_cohort(tmp_path / "out", outcomes=["tremor", "pigd", "hoehn_yahr"]).checksum() == cohort.checksum()


def test_a_stated_subscore_is_a_mean_or_a_sum_by_its_values(read):
    text = "id,month,Tremor score\nA,0,{}\nA,6,{}\n"
    mean, total = (read(text.format(*scores), outcomes="tremor") for scores in [(0.45, 1), (2, 7)])
    assert (mean.outcomes["tremor"].worst, total.outcomes["tremor"].worst) == (4, 44)
    assert read(text.format(0, 1), outcomes=mean.outcomes).outcomes == mean.outcomes
    for scores, outcomes, message in [
        ((2, 7), mean.outcomes, "Divide it by 11"),
        ((0.45, 1), total.outcomes, "Multiply it by 11"),
    ]:
        with pytest.raises(InputError, match=message):
            read(text.format(*scores), outcomes=outcomes)


PPMI = {
    "MDS-UPDRS_Part_III": "PATNO,EVENT_ID,INFODT,NP3TOT,NHY,DBSYN\n"
    "1,BL,03/2015,10,1,0\n1,V04,03/2016,12,101,0\n1,V06,03/2017,14,2,0\n1,V08,03/2018,16,2,1\n2,BL,05/2015,9,1,0\n",
    "Montreal_Cognitive_Assessment__MoCA_": "PATNO,EVENT_ID,INFODT,MCATOT\n1,SC,01/2015,29\n1,V04,04/2016,27\n",
    "Modified_Schwab___England_Activities_of_Daily_Living": "PATNO,EVENT_ID,INFODT,MSEADLG\n"
    "1,BL,03/2015,95\n1,V06,03/2017,80\n",
    "LEDD_Concomitant_Medication_Log": "PATNO,EVENT_ID,LEDTRT,STARTDT,STOPDT,LEDD\n"
    "1,LOG,ENTACAPONE,09/2017,,LD x 0.33\n1,LOG,Sinemet 25/100,03/2016,03/2017,300\n"
    "1,LOG,Carbidopa/Levodopa,03/2017,,600\n1,LOG,RASAGILINE,10/2015,,100\n1,LOG,Rytary,06/2018,,900\n",
}


def test_ppmi_gives_its_scales_and_the_dose_taken_up_to_each_visit(tmp_path):
    cohort = read_cohort(folder_of(tmp_path, **PPMI))
    assert column(cohort, "ledd") == [0, 100, 400, pytest.approx(100 + 600 * 1.33), 0]
    assert column(cohort, "moca") == [29, None, 27, None, None]  # it was a month after its visit
    assert (column(cohort, "hoehn_yahr"), column(cohort, "dbs")) == ([1, None, 2, 2, 1], [0, 0, 0, 1, 0])
    scales = read_cohort(tmp_path, outcomes=["moca", "schwab_england"])
    assert scales.visits.month.tolist() == [0, 12, 13, 24, 36, 0]
    assert column(scales, "moca") == [29, None, 27, None, None, None]
    assert column(scales, "schwab_england") == [95, None, None, 80, None, None]


@pytest.mark.parametrize(
    ("log", "doses"),
    [
        ("1,Sinemet,,,300", [None, None, None]),
        ("2,Sinemet,01/2015,,300", [0, None, None]),
        ("1,C/L 25/100,05/2015,,600\n1,Comtan,05/2016,,LD x 0.33", [0, 600, 798]),
        ("1,Brand X,05/2015,,600\n1,Comtan,05/2016,,LD x 0.33", [0, 600, None]),
    ],
)
def test_a_dose_that_the_log_leaves_open_is_missing(tmp_path, log, doses):
    files = {
        "MDS-UPDRS_Part_III": "PATNO,EVENT_ID,INFODT,NP3TOT,PDSTATE\n1,BL,03/2015,10,\n1,V04,03/2016,12,ON\n"
        "1,V06,03/2017,14,OFF\n2,BL,03/2015,9,\n",
        "LEDD_Concomitant_Medication_Log": f"PATNO,LEDTRT,STARTDT,STOPDT,LEDD\n{log}\n",
    }
    assert column(read_cohort(folder_of(tmp_path, **files)), "ledd")[:3] == doses


def test_amp_pd_gives_its_scales(tmp_path):
    keys = "participant_id,visit_name,visit_month,"
    cohort = read_cohort(
        folder_of(
            tmp_path,
            MDS_UPDRS_Part_III=f"{keys}mds_updrs_part_iii_summary_score\nPD-1,M0,0,10\nPD-1,M12,12,12\n",
            MOCA=f"{keys}moca_total_score\nPD-1,M0,0,28\nPD-1,M24,24,25\nPD-1,LOG,,9\n",
            Modified_Schwab___England_ADL=f"{keys}mod_schwab_england_pct_adl_score\nPD-1,M12,12,90\n",
        ),
        outcomes=["moca", "schwab_england"],
    )
    assert (column(cohort, "moca"), column(cohort, "schwab_england")) == ([28, None, 25], [None, 90, None])


def test_sdtm_gives_any_test_code_as_an_outcome(read):
    text = """
        USUBJID,QSTESTCD,QSSTRESN,VISIT,QSDTC
        A,MOCATOT,28,BL,2020-01-15
        A,PDQ,31,BL,2020-01-15
        A,MOCATOT,26,V2,2021-01-15
    """
    cohort = read(text, outcomes=["moca", "PDQ:0:100"], columns={"moca": "MOCATOT"})
    assert (column(cohort, "moca"), column(cohort, "PDQ")) == ([28, 26], [31, None])
