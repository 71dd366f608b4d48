"""Only what was known at the first visit becomes a covariate."""

import numpy as np
import pytest

from pdforecast.api.data import convert
from pdforecast.errors import InputError
from pdforecast.readers import read_cohort

VISITS = """
    patient_id,visit_month,updrs_3,moca,Gender,site,diagnosis_latest,finalDx,moca_m24,sample_id,seen,Notes
    1,12,21,20,F,Leeds,PD,PD,19,s1,2021-01-30,worse
    1,0,20,28,F,Leeds,PD,PD,19,s2,2020-01-30,well
    2,0,10,,Male,leeds,MSA,MSA,25,s3,2020-02-20,well
    2,12,11,26,Male,Leeds,MSA,MSA,25,s4,2021-02-20,
"""


def test_plain_columns_come_from_the_first_visit_alone(read):
    patients = read(VISITS).patients
    assert list(patients) == ["sex", "moca", "site"]
    np.testing.assert_equal(patients["moca"].tolist(), [28, np.nan])
    assert patients["sex"].tolist() == ["female", "male"]
    assert patients["site"].nunique() == 1


def test_other_tables_give_only_known_columns(read):
    assert list(read(VISITS.replace("patient_id", "Subject")).patients) == ["sex"]


def test_columns_that_are_asked_for_survive_conversion(read, tmp_path):
    cohort = read(VISITS, covariates=["MoCA", "moca_m24", "seen"])
    assert list(cohort.patients) == ["covariate_moca_m24", "covariate_seen", "moca"]
    convert(cohort, tmp_path / "out")
    assert read_cohort(tmp_path / "out").checksum() == cohort.checksum()
    assert read(VISITS, covariates=[]).patients.empty
    with pytest.raises(InputError, match="--covariates has 'ledd'"):
        read(VISITS, covariates=["ledd"])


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
