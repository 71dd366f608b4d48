"""Files as people save and type them give the clean file's cohort, or a message that names the cause."""

import gzip
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from pdforecast.errors import InputError
from pdforecast.readers import read_cohort

CLEAN = """patient_id,visit_date,updrs_1,updrs_3,state,age,sex,site
007,2020-01-15,4,20.5,off,61.5,male,Genève
007,2020-07-20,,22,on,62.1,male,Genève
Ø12,2019-03-04,0,11,,70.25,female,New York
"""
HEADER, *ROWS = CLEAN.splitlines()


def dates(pattern):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda date: pd.Timestamp(date[0]).strftime(pattern), CLEAN)


def lines(*parts):
    return "\n".join(parts) + "\n"


MESS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(",", "\u00a0,"),
    "quotes": re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
    "quotes after spaces": re.sub(r",([^,\n]+)", r', "\1"', CLEAN),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("è", "e\u0300"),
    "no last line end": CLEAN.strip(),
    "title": lines("Visits of the Parkinson's clinic, 2020", "Date,2024-01-05", "", CLEAN),
    "separator line": lines("sep=;", CLEAN.replace(",", ";")),
    "group names": lines("Patient,,Scores,,,About,,", CLEAN),
    "a row of units": lines(HEADER, ",yyyy-mm-dd,points,points,,years,,", *ROWS),
    "a row of labels": lines(HEADER, "Patient ID,Date of visit,UPDRS I,UPDRS III,ON/OFF,Age,Sex,Centre", *ROWS),
    "a parted heading": lines("Patient,Date,UPDRS,,State,Age,Sex,Site", ",,I,III,,,,", *ROWS),
    "control characters": CLEAN.replace("updrs_3", "updrs_3\x1b[31m\x07"),
    "empty rows": lines(HEADER, "", ROWS[0], ",,,,,,,", "  ", *ROWS[1:], "", ""),
    "remarks": lines(HEADER, ROWS[0], "# checked, twice", *ROWS[1:], "End of report"),
    "totals": lines(HEADER, *ROWS, "Total,,4,53.5,,,,"),
    "several summaries": lines(HEADER, *ROWS, "Mean,,2,17.8,,,,", "SD,,2,5,,,,", "Max,,4,22,,,,"),
    "explained states": CLEAN.replace("state", "Is the patient ON or OFF?").replace("off,", "OFF: poor response,"),
    "state of part III": CLEAN.replace("state", "updrs3_state"),
    "two files joined": lines(HEADER, ROWS[0], HEADER, *ROWS),
    "capitals": lines(HEADER.upper().replace("_", " "), *ROWS).replace("off", "OFF").replace(",male", ",M"),
    "NA and its kin": CLEAN.replace(",,22", ",#N/A,22").replace("11,,", "11,n/a,"),
    "units": CLEAN.replace("age", "Age (years)").replace("61.5", "61.5 years"),
    "floats": CLEAN.replace(",4,", ",4.0,").replace("20.5", "2.05E+01"),
    "index of pandas": lines(f",{HEADER}", *(f"{number},{row}" for number, row in enumerate(ROWS))),
    "index of R": lines(HEADER, *(f'"{number}",{row}' for number, row in enumerate(ROWS, 1))),
    "separators ending the rows": lines(HEADER, *(f"{row}," for row in ROWS)),
    **{
        pattern: dates(pattern)
        for pattern in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y%m%d",
            "%d%b%Y",
            '"%B %d, %Y"',
            "%Y-%m-%dT23:30:00-05:00",
        )
    },
    "serial dates": CLEAN.replace("2020-01-15", "43845").replace("2020-07-20", "44032").replace("2019-03-04", "43528"),
}


def test_the_clean_file(read):
    table = read(CLEAN).visit_table()
    assert table["patient_id"].tolist() == ["007", "007", "Ø12"]
    assert table["visit_month"].tolist() == [0, round(187 / 30.4375, 2), 0]
    assert table["updrs_3"].tolist() == [20.5, 22, 11]
    assert table["state"].tolist() == ["off", "on", ""]
    assert table.iloc[1][["age", "sex", "site"]].tolist() == [62.01, "male", "Genève"]


@pytest.mark.parametrize("name", MESS)
def test_mess_gives_the_clean_cohort(name, read):
    expected = read(CLEAN).visit_table()
    pd.testing.assert_frame_equal(read(MESS[name]).visit_table(), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",22,", ",140,"), "visits.csv row 3: updrs_3 is 140, but the maximum is 132. Correct it"),
        (
            "Title\n\n" + CLEAN.replace("\nØ", "\n\n \nØ").replace(",11,", ",-9,"),
            "row 8: updrs_3 is -9, but the minimum",
        ),
        (CLEAN.replace(",22,", ",mild?,"), "row 3: updrs_3 is 'mild?', which is not a number. Correct it"),
        (CLEAN.replace(",22,", ",inf,"), "row 3: updrs_3 is 'inf', which is not a number"),
        (CLEAN.replace(",on,", ",NY,"), "row 3: state is 'NY', but a state is on, off"),
        (CLEAN.replace("Ø12", ""), "row 4: patient_id is blank, but the row has values"),
        (CLEAN.replace("2019-03-04", ""), "row 4: visit_date is blank, so the row has no time"),
        (CLEAN.replace("2019-03-04", "2019-02-30"), "row 4: visit_date is '2019-02-30', which is not a date"),
        (CLEAN.replace("2020-07-20", "2090-07-20"), "row 3: visit_date is '2090-07-20', over 50 years after"),
        (
            CLEAN.replace("2020-07-20", "2020-01-15").replace("on", "off"),
            "row 2 and visits.csv row 3: patient '007' at month 0 has updrs_3 of both 20.5 and 22",
        ),
        (CLEAN + "ø12,2020-01-01,,3,,,,\n", "row 4 has patient 'Ø12' and visits.csv row 5 has 'ø12'"),
        (CLEAN + "7,2020-01-01,,3,,,,\n", "row 2 has patient '007' and visits.csv row 5 has '7'"),
        (CLEAN.replace("Ø12", "#REF!"), "row 4: patient_id is '#REF!', which is a spreadsheet's error"),
        (CLEAN.replace("female", "#VALUE!"), "row 4: sex is '#VALUE!', which is a spreadsheet's error"),
        (CLEAN + HEADER.replace("1,updrs_3", "3,updrs_1"), "so this row is a header in another order"),
        ("id,event,date,updrs_3\nA,bl,2020-01-15,10\nA,m12,,20\n", "row 3: date is blank"),
        ("record_id,MRN,month,updrs_1\n1,a,0,1\n2,a,6,2\n", "a new record_id in every row, but MRN repeats"),
        (CLEAN.replace("61.5", "0"), "row 2: age is 0, which looks like a code"),
        ("id,date,dob,updrs_3\nA,2020-01-15,2021-01-15,10\n", "'A' is -1 at the first visit"),
        (CLEAN.replace("patient_id", "who"), "no column for the patient. Its columns are who, visit_date"),
        (CLEAN.replace("visit_date", "when"), "no column for the time of a visit"),
        (CLEAN.replace("updrs_", "score_"), "--columns updrs_3=NAME"),
        (CLEAN.replace("updrs_1", "UPDRS 3"), "two columns that could be updrs_3: 'UPDRS 3' and 'updrs_3'"),
        (CLEAN[:-25], "row 4 has 4 cells, but the header has 8"),
        (CLEAN.replace("20.5", "20,5"), "row 2 has 9 cells, but the header has 8"),
        (CLEAN.replace("Genève", '"Genève', 1), "row 2 opens a quote"),
        (CLEAN.replace("20.5", '"1,250"'), "row 2: updrs_3 is '1,250', which may have decimals or thousands"),
        (CLEAN.replace("61.5", "615"), "row 2: age is 615, but ages are 0 to 120"),
        (HEADER, "visits.csv has no visits"),
        ("", "visits.csv is empty"),
        ("id,month,updrs_1,updrs_2,updrs_5,updrs_6\n1,0,1,1,1,1\n", "items of the older UPDRS"),
        ("id,year,month,updrs_1\n1,2020,3,1\n", "row 2: year is 2020, a year of the calendar"),
        ("id,month,updrs_1\n1,0,1\n1,730,2\n", "row 3: month is 730, which is over 50 years"),
        ("ID,MRN,month,updrs_1\n1,a,0,1\n2,a,6,2\n", "a new ID in every row, but MRN repeats"),
    ],
)
def test_bad_input_gets_place_value_and_remedy(text, message, read):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize(
    ("separator", "cell", "beside"),
    [
        (";", "1.200", {"350": None, "350,5": 1200, "350.5": 1.2}),
        (";", "1,200", {"350": 1.2, "350,5": 1.2, "350.5": None}),
        ("\t", "1.200", {"350": 1.2, "1.200.000": None, "350.5": 1.2}),
        ("\t", "1,200", {"350": None, "350,5": 1.2, "350.5": 1200}),
    ],
)
def test_three_digits_after_a_mark_are_read_as_expected_or_as_proved(separator, cell, beside, read):
    for other, expected in beside.items():
        text = f"patient_id visit_month updrs_3 covariate_ledd\na 0 5 {cell}\nb 0 5 {other}\n".replace(" ", separator)
        if expected is None:
            with pytest.raises(InputError, match=r"row 2: covariate_ledd is .* decimals or thousands"):
                read(text)
        else:
            assert read(text).patients["ledd"]["a"] == expected


def test_a_last_patient_may_have_the_initials_of_a_statistic(read):
    assert list(read("id,month,updrs_3\nAB,0,1\nSD,0,2\n").patients.index) == ["AB", "SD"]


def test_day_and_month_are_never_guessed(read):
    text = "patient_id,visit_date,updrs_3\n1,01/01/2020,5\n1,01/07/2020,6\n"
    with pytest.raises(InputError, match=r"row 3: visit_date is '01/07/2020'.*--date-order"):
        read(text)
    assert read(text, date_order="dmy").visits.month.tolist() == [0, 5.98]
    assert read(text, date_order="mdy").visits.month.tolist() == [0, 0.2]
    with pytest.raises(InputError, match="not in the order of the others"):
        read(text.replace("01/01", "13/01").replace("01/07", "01/17"))


@pytest.mark.parametrize(
    ("column", "times", "months"),
    [
        ("visit_month", ["Baseline", "Month 6", "1.5 years"], [0, 6, 18]),
        ("Timepoint", ["Screening", "M6", "week 52"], [-1, 6, 11.96]),
        ("redcap_event_name", ["baseline_arm_1", "6_months_arm_1", "year_2_visit_arm_1"], [0, 6, 24]),
        ("Years since baseline", [0, 0.5, 2], [0, 6, 24]),
        ("Study day", [0, 183, 731], [0, 6.01, 24.02]),
        ("Date", ["Mar-12", "09/2012", "2014-03"], [0, 6, 24]),
    ],
)
def test_ways_of_telling_time(column, times, months):
    assert read_cohort(pd.DataFrame({"id": 7.0, column: times, "updrs_3": 5})).visits.month.tolist() == months


def test_events_without_a_time_ask_for_one(read):
    text = "record,redcap_event_name,updrs_3\n1,visit_1_arm_1,5\n1,visit_2_arm_1,6\n"
    with pytest.raises(InputError, match=r"'visit_1_arm_1'.*--events"):
        read(text)
    assert read(text, events={"visit_1_arm_1": 0, "visit_2_arm_1": 9}).visits.month.tolist() == [0, 9]


def test_later_visits_and_other_patients_do_not_move_time(read):
    longer = read(CLEAN + "007,2024-01-01,1,1,,,,\n000,2001-01-01,1,1,,,,\n").visit_table()
    assert longer["visit_month"].tolist()[1:3] == read(CLEAN).visit_table()["visit_month"].tolist()[:2]


def test_ids_stay_text(read):
    rows = "patient_id,visit_month,updrs_3\n{},0,1\n{},0,2\n{},0,3\n"
    assert list(read(rows.format("8", "007", "1e3")).patients.index) == ["007", "1e3", "8"]
    assert list(read(rows.format("1.1", "1.10", "1.0")).patients.index) == ["1.0", "1.1", "1.10"]
    assert list(read(rows.format("9.0", "10.0", "11.0")).patients.index) == ["10", "11", "9"]


def test_workbook_with_merged_ids_and_real_dates(tmp_path, read):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    tab = book.create_sheet("Data")
    for row in (
        ["Clinic"],
        ["Patient", "Date", "UPDRS III"],
        [7, pd.Timestamp("2020-01-02"), 5],
        [None, pd.Timestamp("2021-01-02"), "6,5"],
    ):
        tab.append(row)
    tab.merge_cells("A3:A4")
    book.save(tmp_path / "clinic.xlsx")
    table = read_cohort(tmp_path / "clinic.xlsx").visit_table()
    assert table[["patient_id", "visit_month", "updrs_3"]].to_numpy().tolist() == [["7", 0, 5], ["7", 12.02, 6.5]]


def test_spss_labels_and_missing_codes(tmp_path):
    table = pd.DataFrame({"id": [1, 2], "month": [0, 0], "updrs_3": [0, 999], "sex": [1, 2], "state": [2, 1]})
    labels = {"sex": {1: "Female", 2: "Male"}, "state": {1: "ON", 2: "OFF"}, "month": {0: "Start"}}
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"updrs_3": [999]})
    found = read_cohort(tmp_path / "a.sav").visit_table()
    np.testing.assert_array_equal(found["updrs_3"], [0, np.nan])
    assert (found["sex"].tolist(), found["state"].tolist()) == (["female", "male"], ["off", "on"])


def test_labels_apply_whatever_codes_other_patients_have(tmp_path):
    table = pd.DataFrame({"patient_id": [1, 2, 3], "visit_month": 0, "updrs_3": [0, 99, 5], "sex": [1, 2, 7]})
    labels = {"sex": {1: "Female", 2: "Male"}, "updrs_3": {0: "None", 99: "Not done"}, "pain": {0: "No", 10: "Worst"}}
    pyreadstat.write_sav(
        table.assign(pain=[0, 10, 0]), tmp_path / "a.zsav", compress=True, variable_value_labels=labels
    )
    found = read_cohort(tmp_path / "a.zsav", covariates=["sex", "pain"]).visit_table()
    np.testing.assert_array_equal(found["updrs_3"], [0, np.nan, 5])
    assert (found["sex"].tolist(), found["covariate_pain"].tolist()) == (["female", "male", "7"], [0, 10, 0])


def test_open_document_spreadsheet(tmp_path, read):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = (f"<table:table-row>{''.join(map(cell, row.split(',')))}</table:table-row>" for row in CLEAN.splitlines())
    with zipfile.ZipFile(tmp_path / "clinic.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Data">{"".join(rows)}</table:table>')
    assert read_cohort(tmp_path / "clinic.ods").checksum() == read(CLEAN).checksum()


@pytest.mark.parametrize("name", ["visits.xlsx", "visits.parquet", "visits.sas7bdat", "visits.dta", "visits.csv.gz"])
def test_a_damaged_file_is_named(name, folder):
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_cohort(folder(**{name: gzip.compress(CLEAN.encode())[:-20]}))


def test_two_candidates_in_a_folder_are_not_guessed_between(folder):
    with pytest.raises(InputError, match=r"Several files could hold the visits: new.csv, old.csv"):
        read_cohort(folder(old=CLEAN, new=CLEAN))
    assert [path.name for path in read_cohort(folder(visits=CLEAN)).files] == ["visits.csv"]
