"""Headers of several rows, columns for each visit, and zips."""

import tempfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers import downloads

from pdforecast.errors import InputError
from pdforecast.readers import read_cohort

LONG = "id,month,updrs_2,updrs_3,age\nA,0,5,10,61\nA,12,6,20,61\nA,24,7,30,61\nB,0,1,12,70\nB,12,2,22,70\n"
BY_PART = "A,61,5,6,7,10,20,30\nB,70,1,2,,12,22,NA\n"
BY_VISIT = "A,61,5,10,6,20,7,30\nB,70,1,12,2,22,,\n"


def headings(pattern, visits, parts=("UPDRS II", "UPDRS III")):
    return "Patient,Age," + ",".join(pattern.format(part, visit) for part in parts for visit in visits) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        headings("{} {}", ["", "12m", "24m"]) + BY_PART,
        headings("{} ({})", ["baseline", "1 year", "2 years"]) + BY_PART,
        headings("{} at {}", ["BL", "month 12", "month 24"]) + BY_PART,
        headings("{1}_{0}", ["bl", "m12", "m24"], ["updrs_2", "updrs_3"]) + BY_PART,
        headings("{}_{}", ["month_0", "month_12", "month_24"], ["updrs_2", "updrs_3"]) + BY_PART,
        headings("{}_{}", ["0_months", "12_months", "24_months"], ["updrs2", "updrs3"]) + BY_PART,
        headings("{}{}", ["BL", "Y1", "Y2"], ["UPDRS2", "UPDRS3"]) + BY_PART,
        headings("{} {}", ["Baseline", "Year 1", "Year 2"], ["UPDRS 2", "UPDRS 3"]) + BY_PART,
        "Follow-up:,24 months\n" + LONG,
        "Patient,Age,UPDRS II,,,UPDRS III,,\n,,BL,12m,24m,BL,12m,24m\n" + BY_PART,
        "Patient,Age,Baseline,,Month 12,,Month 24,\n,," + ",".join(["UPDRS II,UPDRS III"] * 3) + "\n" + BY_VISIT,
        "Title\n,,Baseline,,Year 1,,Year 2,\nPatient,Age," + ",".join(["Part II,Part III"] * 3) + "\n" + BY_VISIT,
    ],
)
def test_columns_for_each_visit_give_the_long_table(text, read):
    expected = read(LONG).visit_table()
    pd.testing.assert_frame_equal(read(text).visit_table(), expected)


@given(st.integers(0, 2**32 - 1), st.sampled_from(["{} V{}", "{}_{}", "Visit {1} {0}"]))
def test_any_pivoted_cohort_reads_back(seed, pattern):
    rng = np.random.default_rng(seed)
    long = pd.DataFrame({"MRN": np.repeat(["01", "02", "03"], 3), "number": np.tile([1, 2, 3], 3)})
    long["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(30, 400, 9).cumsum(), "D")
    long = long.assign(updrs3=rng.integers(0, 60, 9), state=rng.choice(["on", "off"], 9))
    long = long[(rng.random(9) < 0.7) | (long["MRN"] == "01")]
    wide = long.pivot(index="MRN", columns="number")
    wide.columns = [pattern.format(*names) for names in wide.columns]
    assert read_cohort(wide).checksum() == read_cohort(long.drop(columns="number")).checksum()


def test_numbered_visits_without_dates_ask_for_their_months(read):
    text = headings("{} {}", ["V1", "V2", "V3"]) + BY_PART
    with pytest.raises(InputError, match=r"row 2 \(V1\).*--events"):
        read(text)
    assert read(text, events={"V1": 0, "V2": 12, "V3": 24}).checksum() == read(LONG).checksum()


@pytest.mark.parametrize("columns", [{}, {"visit_date": "Date"}])
def test_a_date_for_baseline_alone_gives_the_age_and_the_names_give_the_months(read, columns):
    cohort = read("Patient,DOB,Date,UPDRS III,UPDRS III 12m\nA,1955-01-15,2020-01-15,10,20\n", columns=columns)
    assert cohort.visit_table()[["visit_month", "updrs_3", "age"]].to_numpy().tolist() == [[0, 10, 65], [12, 20, 66]]


def test_waves_are_not_weeks(read):
    with pytest.raises(InputError, match="--events"):
        read(headings("{} {}", ["w1", "w2", "w3"]) + BY_PART)


def test_a_merged_heading_ends_before_what_is_about_the_patient(read):
    cohort = read("Patient,Baseline,,Month 12,,\n,UPDRS III,MoCA,UPDRS III,MoCA,Age\nA,10,28,20,25,61\n")
    assert cohort.with_covariates(["moca_baseline"]).patients.to_numpy().tolist() == [[61, 28, 28]]


def test_a_duration_in_months_is_not_taken_for_years(read):
    assert read("id,month,updrs_3,Disease duration\n,,points,months\nA,0,10,30\n").patients.empty


def test_a_slip_in_a_column_for_a_visit_names_the_row_and_the_visit(read):
    with pytest.raises(InputError, match=r"row 3 \(12m\): UPDRS III is 220"):
        read(headings("{} {}", ["BL", "12m", "24m"]) + BY_PART.replace("22", "220"))


def test_a_baseline_copied_to_every_visit_is_no_visit(read):
    cohort = read("id,month,updrs_3,updrs_3_baseline\nA,0,10,10\nA,12,20,10\n")
    assert cohort.visits.scores[:, 2].tolist() == [10, 20]


@pytest.mark.parametrize("merged", [True, False])
@pytest.mark.parametrize(
    "header",
    [
        [["Patient", "Month", "UPDRS III", None, "Age"], [None, None, "ON", "OFF", None]],
        [["Patient", "Month", "ON", "OFF", "Age"], [None, None, "UPDRS III", "UPDRS III", None]],
    ],
)
def test_on_and_off_under_one_heading(workbook, header, merged):
    def merge(book):
        for cells in ("A1:A2", "B1:B2", "E1:E2") * merged:
            book.active.merge_cells(cells)

    table = read_cohort(workbook(merge, Data=[*header, ["A", 0, 10, 20, 61]])).visit_table()
    assert table[["updrs_3", "state", "updrs_3_on", "age"]].to_numpy().tolist() == [[20, "off", 10, 61]]


def test_three_rows_of_header_and_a_frame_with_levels(read):
    text = "Patient,Baseline,,Month 6,\n,UPDRS III,,UPDRS III,\n,ON,OFF,ON,OFF\nA,10,20,11,22\n"
    levels = pd.MultiIndex.from_product([["Baseline", "Month 6"], ["UPDRS III"], ["ON", "OFF"]])
    frame = pd.DataFrame([[10, 20, 11, 22]], pd.Index(["A"], name="Patient"), levels)
    for cohort in (read(text), read_cohort(frame)):
        found = cohort.visit_table()[["visit_month", "updrs_3", "updrs_3_on"]]
        assert found.to_numpy().tolist() == [[0, 20, 10], [6, 22, 11]]


@pytest.mark.parametrize("name", downloads.CLINICAL)
@pytest.mark.parametrize("given", ["zip", "its folder"])
def test_a_download_left_zipped(name, given, tmp_path, monkeypatch):
    unpacked, kept, scratch = (tmp_path / each for each in ("download", "kept", "scratch"))
    for folder in (unpacked, kept, scratch):
        folder.mkdir()
    downloads.CLINICAL[name](unpacked)
    with zipfile.ZipFile(kept / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in unpacked.rglob("*.*"):
            archive.write(path, path.relative_to(tmp_path))
        archive.writestr("__MACOSX/download/._visits.csv", b"\0\5")
        archive.writestr("guide.pdf", "")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    cohort = read_cohort(kept / "a.zip" if given == "zip" else kept)
    assert cohort.checksum() == read_cohort(unpacked).checksum()
    assert (cohort.files, list(scratch.iterdir())) == ((kept / "a.zip",), [])
    assert "guide.pdf" in set(cohort.account["file"])
