"""Only what was known at the first visit becomes a covariate."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdforecast
from pdforecast import convert
from pdforecast.errors import InputError
from pdforecast.readers import read_cohort
from pdforecast.studies.eligibility import Eligibility

VISITS = """
    patient_id,visit_month,updrs_3,moca,Gender,site,diagnosis_latest,finalDx,moca_m24,sample_id,seen,Notes
    1,12,21,20,F,Leeds,PD,PD,19,s1,2021-01-30,worse
    1,0,20,28,F,Leeds,PD,PD,19,s2,2020-01-30,well
    2,0,10,,Male,leeds,MSA,MSA,25,s3,2020-02-20,well
    2,12,11,26,Male,Leeds,MSA,MSA,25,s4,2021-02-20,
"""


def test_only_known_columns_are_taken_and_the_rest_are_listed(read):
    cohort = read(VISITS)
    assert cohort.patients.fillna(-1).to_dict("list") == {"sex": ["female", "male"], "moca": [28, -1]}
    assert cohort.batches["site"].nunique() == 1
    unused = ["diagnosis_latest", "finalDx", "moca_m24", "sample_id", "seen", "Notes"]
    assert sorted(filter(None, cohort.account["column"])) == sorted(unused)


@pytest.mark.parametrize("how", ["option", "prefix"])
def test_the_table_of_patients_has_the_first_visit_alone(read, how):
    cohort = read(VISITS, covariates=["MoCA"]) if how == "option" else read(VISITS.replace("moca,", "Covariate MoCA,"))
    np.testing.assert_equal(cohort.patients["moca"].tolist(), [28, np.nan])


def test_columns_that_are_asked_for_survive_conversion(read, tmp_path):
    cohort = read(VISITS, covariates=["MoCA", "moca_m24", "site", "updrs_3", "gender"])
    assert list(cohort.patients) == ["sex", "moca", "moca_m24", "site"]
    convert(cohort, tmp_path / "out")
    again = read_cohort(tmp_path / "out")
    assert again.checksum() == cohort.checksum()
    pd.testing.assert_frame_equal(again.patients, cohort.patients)
    assert read(VISITS, covariates=[]).patients.empty
    with pytest.raises(InputError, match="--covariates has 'ledd'"):
        read(VISITS, covariates=["ledd"])


@pytest.fixture(scope="module")
def graded():
    """Visits whose `grade` foretells part III, and a model that learnt it."""
    visits = pdforecast.simulate_cohort(80, analytes=0, measures=False).cohort.visit_table()
    visits["grade"] = visits["patient_id"].str[-1].astype(int)
    visits["updrs_3"] = (visits["updrs_3"] + visits["grade"] * visits["visit_month"] / 24).clip(upper=132)
    cohort = read_cohort(visits, covariates=["age", "grade"])
    return visits, pdforecast.fit(cohort, "ridge"), cohort


@pytest.mark.parametrize("heading", ["grade", "Grade", "covariate_grade"])
def test_a_model_finds_its_covariates_with_no_option(graded, heading, cli, tmp_path):
    visits, model, cohort = graded
    expected, renamed = model.forecast(cohort), visits.rename(columns={"grade": heading})
    assert not np.allclose(model.forecast(visits.drop(columns="grade"))["mean"], expected["mean"], atol=0.5)
    for data in (renamed, read_cohort(renamed)):
        pd.testing.assert_frame_equal(model.forecast(data), expected)
    model.save(tmp_path / "model.zip")
    renamed.to_csv(tmp_path / "new.csv", index=False)
    status, _, account = cli("forecast", tmp_path / "model.zip", tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    assert (status, "Covariates: age, sex, grade." in account) == (0, True)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["mean"], expected["mean"], atol=1e-4)


def test_a_model_of_format_1_finds_the_columns_that_it_took():
    """Among them are a numbered site, and a name that it prefixed."""
    folder = Path(__file__).parents[1] / "forecasting" / "model_files" / "version-1" / "covariates"
    found = pdforecast.load(folder / "ridge.zip").forecast(folder / "visits.csv", horizons=[12])
    np.testing.assert_allclose(found["mean"], pd.read_csv(folder / "expected.csv")["mean"], atol=1e-3)


def test_an_entry_criterion_may_name_a_column_that_is_no_model_input(graded):
    cohort = read_cohort(graded[0])
    chosen = Eligibility.parse("Grade>=8", min_motor=0).patients(cohort)
    assert list(cohort.patients.index[chosen]) == [name for name in cohort.patients.index if name[-1] in "89"]
    assert "grade" not in cohort.covariates


def test_columns_that_nobody_asked_for_are_not_pickled(read):
    assert b"MSA" not in pickle.dumps(read(VISITS))


def test_demographics_on_a_row_of_their_own_or_at_baseline_are_kept(read):
    repeating = "record_id,redcap_repeat_instance,age,sex,visit_date,updrs_3\n1,,64,F,,\n1,1,,,2021-03-14,18\n"
    assert read(repeating).patients.to_numpy().tolist() == [[64, "female"]]
    labelled = "Record ID,Event Name,Age,Sex,Date,UPDRS III\n1,Intake,64,F,,\n1,Visit 1,,,2021-03-14,18\n"
    assert read(labelled).patients.to_numpy().tolist() == [[64, "female"]]
    screened = """
        id,event,date,age,sex,diagnosis,updrs_3
        A,Screening,2020-01-20,,,,19
        A,Baseline,2020-02-25,61,F,PD,20
        B,Baseline,2020-01-20,,,,25
        B,Month 12,2021-01-20,71,M,PD,26
    """
    found = read(screened).patients
    assert list(found) == ["age", "sex"]  # the diagnosis may be new at baseline
    assert found.loc["A"].tolist() == [61, "female"] and found.loc["B"].isna().all()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("education", -999, "row 2: education is -999, but education lasts 0 to 40 years"),
        ("education", 99, "row 2: education is 99"),
        ("disease_duration", 999, "row 2: disease_duration is 999"),
        ("disease_duration", -99, "row 2: disease_duration is -99"),
        ("sex", 999, "row 2: sex is 999"),
        ("covariate_grade", -999, "row 2: covariate_grade is -999, which looks like a code"),
        ("disease_duration", 72, "'A' is 61 at the first visit, but was diagnosed 72 years before it"),
    ],
)
def test_impossible_covariates_stop_the_read(read, column, value, message):
    text = f"id,month,updrs_3,age,{column}\nA,0,20,61,{value}\nB,0,20,70,2\n"
    with pytest.raises(InputError, match=message):
        read(text)
    if value != 72:
        assert read(text, missing=[value]).patients.iloc[:, 1].isna().tolist() == [True, False]


def test_uncertain_codes_for_sex_are_left_alone(read):
    assert read(VISITS.replace(",F,", ",2,").replace("Male", "1")).patients["sex"].tolist() == [2, 1]


def test_a_table_of_patients_beside_the_visits(folder):
    visits = "Subject,Date,UPDRS III\n007,2020-07-01,5\n"
    people = "Subject,Year of birth,Sex,Died\n007,1950,f,yes\n8,1960,m,no\n"
    assert read_cohort(folder(scores=visits, patients=people)).patients.to_dict("list") == {
        "age": [70],
        "sex": ["female"],
    }
    with pytest.raises(InputError, match=r"patients.csv row 2 and row 4 give one patient two values of sex"):
        read_cohort(folder(patients=people + "007,1950,m,no\n"))
    with pytest.raises(InputError, match="Subject is 7, but the visits spell that id with other"):
        read_cohort(folder(patients=people.replace("007", "7")))


def test_a_timed_table_gives_nothing_from_later(folder):
    visits = "id,month,updrs_3\n1,0,5\n2,0,5\n"
    people = "id,month,diagnosis\n1,24,PD\n1,0,Prodromal\n2,24,PD\n"
    found = read_cohort(folder(scores=visits, demographics=people)).patients["diagnosis"]
    np.testing.assert_equal(found.tolist(), ["Prodromal", np.nan])


def test_a_mapped_column_is_not_a_covariate_too(read):
    assert "moca" not in read(VISITS, columns={"updrs_2": "moca"}).patients


def test_a_diagnosis_after_the_first_visit_gives_no_duration(read):
    patients = read("id,month,updrs_3,disease_duration\n1,0,5,-3\n2,0,5,2\n").patients
    np.testing.assert_equal(patients["disease_duration"].tolist(), [np.nan, 2])
