"""Traps of particular studies that the shared cohort cannot hold."""

import numpy as np
import pandas as pd
import pytest
from readers.downloads import CDISC_ITEMS, write_kaggle, write_kaggle_peptides, write_ppmi

from pdforecast import convert
from pdforecast.errors import InputError
from pdforecast.readers import read_cohort

PART_III = """
    PATNO,EVENT_ID,PAG_NAME,INFODT,PDSTATE,PDTRTMNT,NP3TOT
    1,SC,NUPDRS3,Nov-10,,0,10
    1,BL,NUPDRS3,Jan-11,,0,11
    1,ST,NUPDRS3,Jun-11,,0,12
    1,R01,NUPDRS3,Aug-11,1,1,99
    1,V02,NUPDRS3,Aug-11,1,1,13
    1,V04,NUPDRS3,Feb-12,,1,24
    1,V04,NUPDRS3A,Feb-12,,1,14
    1,V13,NUPDRDOSE3,,3,1,15
    1,V13,NUPDRDOSE3,,3,1,98
    1,U01,NUPDRS3,,,1,97
    2,BL,NUPDRS3,Jan-11,,0,1
    3,BL,NUPDRS3,Jan-11,,0,2
"""


def test_ppmi_time_states_and_repeats(folder):
    cohort = read_cohort(folder(MDS_UPDRS_Part_III=PART_III))
    first = cohort.visit_table().query("patient_id == '1'")
    assert first["visit_month"].tolist() == [-2, 0, 5, 7, 13, 72]
    assert first["updrs_3"].tolist() == [10, 11, 12, 13, 24, 15]
    assert first["state"].tolist() == ["untreated"] * 3 + ["on", "off", "off"]
    assert first["updrs_3_on"].dropna().tolist() == [14]
    assert cohort.account.query("status == 'dropped'").set_index("reason")["rows"].to_dict() == {
        "repeat of an examination in the same month": 2,
        "unplanned visit without a date, or before baseline": 1,
    }


@pytest.mark.parametrize("visits", [1, 2, 3])
def test_ppmi_months_do_not_wait_for_later_visits(visits, folder):
    early = "\n".join(PART_III.splitlines()[: 2 + visits])
    assert read_cohort(folder(MDS_UPDRS_Part_III=early)).visits.month.tolist() == [-2, 0, 5][:visits]


def test_ppmi_covariates_are_those_known_at_the_start(folder):
    files = {
        "MDS_UPDRS_Part_III": PART_III,
        "Participant_Status": "PATNO,COHORT,ENROLL_STATUS\n1,1,withdrew\n2,4,Enrolled\n3,1,Screen failed\n",
        "Screening___Demographics": "PATNO,BIRTHDT,GENDER\n1,Nov-56,1\n2,01/1941,2\n",
        "PD_Diagnosis_History": "PATNO,EVENT_ID,PDDXDT\n1,SC,05/2009\n2,V08,03/2014\n",
    }
    patients = read_cohort(folder(**files)).patients
    expected = {"age": [54.0, 70.0], "sex": ["female", "male"], "disease_duration": [1.5, np.nan]}
    expected["diagnosis"] = ["Parkinson's disease", "Prodromal"]
    pd.testing.assert_frame_equal(patients, pd.DataFrame(expected, pd.Index(["1", "2"], name="patient_id")))


def test_ppmi_part_one_needs_both_files(tmp_path):
    write_ppmi(tmp_path)
    next(tmp_path.glob("*Part_I_Patient*")).unlink()
    cohort = read_cohort(tmp_path)
    assert np.isnan(cohort.visits.scores[:, 0]).all() and np.isfinite(cohort.visits.scores[:, 1]).any()
    assert cohort.account["reason"].str.contains("left missing").any()


def test_a_part_without_its_keys_is_not_passed_over(folder):
    with pytest.raises(InputError, match=r"Part_II.csv has no column for the patient"):
        read_cohort(folder(MDS_UPDRS_Part_III=PART_III, MDS_UPDRS_Part_II="EVENT_ID,NP2PTOT\nBL,3\n"))


def test_kaggle_sources_single_files_and_earlier_outputs(tmp_path):
    write_kaggle(tmp_path)
    write_kaggle_peptides(tmp_path)
    cohort = read_cohort(tmp_path)
    assert cohort.patients["source"].value_counts().to_dict() == {"main": 29, "supplemental": 11}
    assert set(cohort.assays.analytes["kind"]) == {"peptide"}
    assert set(read_cohort(tmp_path / "supplemental_clinical_data.csv").patients["source"]) == {"supplemental"}
    convert(cohort.select(np.arange(40) < 3), tmp_path)
    assert read_cohort(tmp_path).checksum() == cohort.checksum()


def exam(rating, **cells):
    keys = {"USUBJID": "A", "VISIT": "WEEK 1", "QSDTC": "2020-01-01"}
    return pd.DataFrame({**keys, "QSTESTCD": CDISC_ITEMS[2], "QSSTRESN": rating, **cells})


def answer(code, text, **cells):
    return exam(np.nan, **cells)[:1].assign(QSTESTCD=code, QSSTRESC=text)


@pytest.mark.parametrize(
    "pieces",
    [
        [exam(1, QSTPT="On state"), exam(2, QSTPT="OFF")[1:]],
        [exam(1, QSSCAT="PART III ON"), exam(2, QSSCAT="PART III (OFF)")],
        [answer("UPD23B", "OFF"), exam(2), answer("UPD23B", "ON: On is the typical state"), exam(1)],
        [exam(2, QSDTC="2020-01-01T08:00"), exam(1, QSDTC="2020-01-01T10:00")]
        + [answer("UPD23B", state, QSDTC=f"2020-01-01T{hour}:00") for state, hour in (("ON", 10), ("OFF", "08"))],
    ],
)
def test_sdtm_tells_on_from_off(pieces):
    visits = read_cohort(pd.concat(pieces, ignore_index=True)).visits
    assert (visits.scores[:, 2].tolist(), visits.column("updrs_3_on").tolist()) == ([66], [33])


def test_sdtm_time_and_treatment():
    later = [exam(2, VISIT="UNSCHEDULED", QSDTC=date, QSDY=day) for date, day in (("2020-07", None), ("", 366))]
    cohort = read_cohort(pd.concat([exam(1, QSDY=1), answer("UPD23A", "N"), *later]))
    np.testing.assert_allclose(cohort.visits.month, [0, 6.5, 12], atol=0.05)
    assert cohort.visit_table()["state"].tolist() == ["untreated", "", ""]


def test_sdtm_conflicts_totals_and_the_older_scale():
    with pytest.raises(InputError, match="row 0 and row 33 give two answers to UPD2301"):
        read_cohort(pd.concat([exam(1), exam(2)[:1]], ignore_index=True))
    total = exam(70)[:1].assign(QSTESTCD="UPD3TOT")
    assert read_cohort(pd.concat([exam(1), total])).visits.scores[0, 2] == 33
    assert read_cohort(total, columns={"updrs_3": "UPD3TOT"}).visits.scores[0, 2] == 70
    with pytest.raises(InputError, match="older UPDRS is another scale"):
        read_cohort(exam(1).assign(QSTESTCD="UPD118"))


def test_months_added_to_a_ppmi_table_are_respected(read):
    assert read("PATNO,EVENT_ID,visit_month,NP3TOT\n1,BL,0,5\n1,V04,13.5,6\n").visits.month.tolist() == [0, 13.5]


def test_a_stray_code_for_sex_does_not_make_a_ppmi_file_an_old_one(folder):
    people = "PATNO,SEX\n1,1\n2,0\n3,2\n" + "".join(f"{number},1\n" for number in range(4, 9))
    sexes = read_cohort(folder(MDS_UPDRS_Part_III=PART_III, Demographics=people)).patients["sex"]
    np.testing.assert_equal(sexes.tolist(), ["male", "female", np.nan])


def test_ppmi_copies_are_not_mixed(folder):
    old = PART_III.replace("Jan-11,,0,11", "Jan-11,,0,50")
    with pytest.raises(InputError, match=r"Several files could hold the visits: mine.csv, mine_v2.csv"):
        read_cohort(folder(mine=old, mine_v2=PART_III))
    path = folder(**{"MDS-UPDRS_Part_III_01Jan2020 (1)": old, "MDS-UPDRS_Part_III_27Oct2024": PART_III})
    assert read_cohort(path).visits.scores[1, 2] == 11
    with pytest.raises(InputError, match="Several files could hold the visits"):
        read_cohort(folder(**{"MDS-UPDRS_Part_III_27Oct2024 - Copy": old}))


def test_sdtm_partial_dates_give_way_to_the_study_day():
    rows = [("2020-01-01", 1), ("2020-07", 183), ("2021", 367), ("2021---01", 548)]
    cohort = read_cohort(pd.concat([exam(1, VISIT=f"V{day}", QSDTC=date, QSDY=day) for date, day in rows]))
    assert cohort.visits.month.tolist() == [0, 5.98, 12.02, 17.97]


def test_sdtm_patients_without_dates_read_the_same_beside_those_with():
    undated = [exam(1, USUBJID="B", VISIT=visit, QSDTC="") for visit in ("BASELINE", "MONTH 6")]
    assert read_cohort(pd.concat([exam(1), *undated])).visits.month.tolist() == [0, 0, 6]


def test_sdtm_study_days_give_no_age(folder):
    answers = pd.concat([exam(1, QSDY=1), exam(1, USUBJID="B", QSDTC="", QSDY=1)]).to_csv(index=False)
    cohort = read_cohort(folder(qs=answers, dm="USUBJID,BRTHDTC\nA,1950-01-01\nB,1950-01-01\n"))
    np.testing.assert_equal(cohort.patients["age"].tolist(), [70, np.nan])


def test_another_patients_total_does_not_stop_prorating():
    items = pd.DataFrame({"id": ["a", "b"], "month": 0} | dict.fromkeys(CDISC_ITEMS[1][:-1], 1))
    assert read_cohort(items.assign(updrs_2=[np.nan, 15])).visits.scores[:, 1].tolist() == [13, 15]
