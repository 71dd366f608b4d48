"""Scales, controls, replicates and the placing of samples."""

import re

import numpy as np
import pytest

from pdforecast.data.history import History
from pdforecast.errors import InputError
from pdforecast.readers import read_cohort

VISITS = "patient_id,visit_date,updrs_3\n007,2020-01-15,5\n007,2021-01-15,6\nB,2020-03-15,7\n"
LONG = "patient_id,visit_month,analyte,value\n"
OLINK = """
    SampleID;PATNO;visit_month;SampleType;OlinkID;UniProt;Assay;AssayType;SampleQC;LOD;NPX
    a;007;0;SAMPLE;OID20001;P05231;IL6;assay;PASS;1;0
    a;007;0;SAMPLE;OID20002;P05231;IL6;assay;WARN;1;−1,5
    a;007;0;SAMPLE;OID20003;EXT1;Extension control 1;ext_ctrl;PASS;1;9
    b;B;0;SAMPLE;OID20001;P05231;IL6;assay;PASS;1;2
    b2;B;0;SAMPLE;OID20001;P05231;IL6;assay;PASS;1;3
    b;B;0;SAMPLE;OID20002;P05231;IL6;assay;FAIL;1;8
    c;B;0;PLATE_CONTROL;OID20001;P05231;IL6;assay;PASS;1;7
    d;Z;0;SAMPLE;OID20001;P05231;IL6;assay;PASS;1;7
"""


@pytest.fixture
def assays(folder):
    return lambda text, **options: read_cohort(folder(visits=VISITS, assays=text), **options).assays


def test_olink(folder):
    cohort = read_cohort(folder(visits=VISITS, export=OLINK))
    assert list(cohort.assays.analytes.index) == ["IL6_OID20001", "IL6_OID20002"]
    np.testing.assert_equal(cohort.assays.values, [[0, -1.5], [2.5, np.nan]])
    dropped = cohort.account.query("status == 'dropped'").set_index("reason")["rows"].to_dict()
    reasons = ["control sample", "patient has no visit", "control assay", "failed Olink's quality control"]
    assert dropped == dict.fromkeys(reasons, 1)


def test_tissues_and_projects_are_kept_apart(folder):
    names = ["PPMI_Project_196_CSF_INF_NPX", "PPMI_Project_196_Plasma_INF_NPX", "PPMI_Project_222_CSF_INF_NPX"]
    found = read_cohort(folder(visits=VISITS, **dict.fromkeys(names, OLINK))).assays.analytes.index
    assert list(found[:3]) == ["IL6_OID20001_196_CSF", "IL6_OID20001_196_plasma", "IL6_OID20001_222_CSF"]


def test_olink_of_amp_pd(folder):
    text = "participant_id,sample_id,visit_name,visit_month,UniProt,NPX,Cumulative_QC,panel\n"
    text += "B,B-1,M0,0,P05231,-2,PASS,neurology\nB,B-1,M0,0,P05231,1,PASS,oncology\n"
    name = "proteomics-PLA-PPEA-D03_olink-explore_protein-expression"
    found = read_cohort(folder(visits=VISITS, **{name: text})).assays
    assert list(found.analytes.index) == ["P05231_neurology_D03_plasma", "P05231_oncology_D03_plasma"]
    assert found.values.tolist() == [[-2, 1]]


@pytest.mark.parametrize(
    ("values", "option", "scale", "expected"),
    [
        ((0, 5000), None, "linear", [5000]),
        ((0, -2), None, "log2", [0, -2]),
        ((0, 12), "linear", "linear", [12]),
        (('"1,234"', '"12,345.5"'), None, "linear", [1234, 12345.5]),
        ((0, 12), "log2", "log2", [0, 12]),
    ],
)
def test_scales_of_a_plain_table(values, option, scale, expected, assays):
    found = assays(LONG + "007,0,x,{}\nB,0,x,{}\n".format(*values), assay_scale=option)
    assert (found.analytes["scale"].item(), found.values.ravel().tolist()) == (scale, expected)


def test_small_values_are_used_as_they_are_and_the_account_says_so(folder):
    cohort = read_cohort(folder(visits=VISITS, assays=LONG + "007,0,NfL,8\nB,0,NfL,12\n"))
    assert cohort.assays.log2().ravel().tolist() == [8, 12]
    assert cohort.account["reason"].str.contains("taken as log2").any()


def test_outcomes_in_a_wide_table_are_not_analytes(folder):
    text = "patient_id,visit_month,updrs_3_next,progressor,group,MAX,High mobility group B1\nB,0,30,1,2,100,200\n"
    cohort = read_cohort(folder(visits=VISITS, proteins=text))
    assert list(cohort.assays.analytes.index) == ["High mobility group B1", "MAX"]
    unused = cohort.account.query("reason == 'not an analyte'")["column"]
    assert list(unused) == ["updrs_3_next", "progressor", "group"]


def test_a_model_never_meets_another_scale(folder):
    logged = read_cohort(folder(visits=VISITS, assays=LONG + "B,0,x,12.3\n"), assay_scale="log2")
    with pytest.raises(InputError, match="log2 scale here"):
        History.at_last_visits(logged).latest_sample(["x"], ["linear"])


def test_samples_by_date_share_the_origin_of_the_visits(assays):
    found = assays("patient_id,date,analyte,value\n007,2021-01-15,x,100\n007,2019-12-16,x,2\nB,2020-03-15,x,3\n")
    assert (found.patient.tolist(), found.month.tolist()) == ([0, 0, 1], [-0.99, 12.02, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "B,0,x,100\nB,0,x,100\nB,0,x,200\n", "assays.csv row 2 and assays.csv row 4 give x as 100 and 200"),
        (LONG + "B,0,x,100\n007,0,x,-1\n", "row 3: value is -1, but linear values are never negative"),
        (LONG + "B,0,x,high\n", "row 2: value is 'high', which is not a number"),
        (LONG + "B,,x,100\n", "row 2: visit_month is blank"),
        (LONG + "B,0,,100\n", "row 2: analyte is blank"),
        (LONG + "B,0,x,1\n7,0,x,100\n", "row 3: patient_id is 7, but the visits spell that id"),
        (LONG.replace("value", "value,scale") + "B,0,x,1,log2\n007,0,x,9,linear\n", "'x' is both linear and log2"),
        ("patient_id,visit_month,analyte\nB,0,x\n", "no column for the measured value"),
        ("patient_id,analyte,value\nB,x,100\n", "no column for the time of a sample"),
        ("SampleID,OlinkID,NPX\na,OID20001,1\n", "--sample-sheet"),
        ("patient_id,visit_month,y\nB,0,1\nB,0,200\n", "row 2 and assays.csv row 3 give y as 1 and 200"),
    ],
)
def test_bad_assays(text, message, assays):
    with pytest.raises(InputError, match=re.escape(message)):
        assays(text)


def test_files_that_are_given_replace_those_found(folder):
    path = folder(visits=VISITS, assays=LONG + "B,0,x,91\n", other=LONG + "B,0,x,92\n", strangers=LONG + "Z,0,x,92\n")
    assert read_cohort(path, path / "other.csv").assays.values.tolist() == [[92]]
    assert read_cohort(path / "visits.csv", path).assays.values.tolist() == [[91]]
    assert not len(read_cohort(path, []).assays)
    with pytest.raises(InputError, match=r"other.csv gives x as 92 for patient 'B' at month 0"):
        read_cohort(path, [path / "assays.csv", path / "other.csv"])
    with pytest.raises(InputError, match="no value for any patient of the cohort"):
        read_cohort(path, path / "strangers.csv")
