"""Value labels, dates and text in SAS, SPSS and Stata files."""

import re

import pandas as pd
import pyreadstat
import pytest

from pdforecast.errors import InputError
from pdforecast.readers import read_cohort

WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}
RATINGS = ["Normal", "Slight", "Mild", "Moderate", "Severe"]


@pytest.fixture
def stored(tmp_path):
    def write(kind, columns, **options):
        WRITERS[kind](pd.DataFrame(columns), tmp_path / f"a.{kind}", **options)
        return tmp_path / f"a.{kind}"

    return write


@pytest.mark.parametrize("kind", ["sav", "dta"])
@pytest.mark.parametrize("months", [["0", "12", "24"], ["Baseline", "Month 12", "2 years"]])
def test_labels_give_ids_times_and_totals(stored, kind, months):
    labels = {"id": {1: "P07", 2: "P09"}, "month": dict(enumerate(months)), "updrs_3": {1: "20", 2: "24", 3: "29"}}
    path = stored(kind, {"id": [1, 1, 2], "month": [0, 1, 2], "updrs_3": [1, 2, 3]}, variable_value_labels=labels)
    found = read_cohort(path).visit_table()[["patient_id", "visit_month", "updrs_3"]]
    assert found.to_numpy().tolist() == [["P07", 0, 20], ["P07", 12, 24], ["P09", 24, 29]]


@pytest.mark.parametrize(
    ("labels", "totals"),
    [
        (dict(enumerate(RATINGS, 1)), [0, 13]),
        ({code + 1: f"{code}: {word}" for code, word in enumerate(RATINGS)}, [0, 13]),
        (dict(enumerate(["None", *RATINGS[1:]], 1)), [0, 13]),
        (dict(enumerate(RATINGS)), [13, 26]),
        (dict(enumerate(["None", "Mild", "Moderate", "Severe", "Very severe"])), [13, 26]),
        (dict(enumerate(["keine", "sehr leicht", "leicht", "mittel", "schwer"])), [13, 26]),
    ],
)
def test_labels_give_ratings(stored, labels, totals):
    items = {f"updrs_2_{item}": [1, 2] for item in range(1, 14)}
    path = stored(
        "sav", {"id": ["a", "a"], "month": [0, 6], **items}, variable_value_labels=dict.fromkeys(items, labels)
    )
    assert read_cohort(path).visits.scores[:, 1].tolist() == totals


@pytest.mark.parametrize(
    ("column", "codes", "labels", "shown"),
    [
        ("month", [0, 1], {0: "Baseline", 1: "First follow-up"}, "code 1 (First follow-up)"),
        ("updrs_3", [5, 99], {99: "Refused"}, "Refused"),
        ("updrs_2_1", [1, 2], {1: "Normal", 5: "Severe"}, "code 2 (no label)"),
    ],
)
def test_codes_whose_labels_give_no_value_stop_the_read(stored, column, codes, labels, shown):
    path = stored(
        "sav", {"id": 1, "month": [0, 6], "updrs_3": 5} | {column: codes}, variable_value_labels={column: labels}
    )
    with pytest.raises(InputError, match=re.escape(f"row 2: {column} is '{shown}'")):
        read_cohort(path)


@pytest.mark.parametrize(
    ("labels", "months"),
    [
        ({-2: "Screening", 0: "Start", 1: "Safety", 12: "Final"}, [-2, 0, 1, 12]),
        ({10: "V1 (baseline)", 20: "V2 (6 months)"}, [0, 6]),
    ],
)
def test_months_are_their_codes_unless_their_labels_state_others(stored, labels, months):
    path = stored("sav", {"id": 1, "month": list(labels), "updrs_3": 5}, variable_value_labels={"month": labels})
    assert read_cohort(path).visits.month.tolist() == months


def test_a_code_among_years_of_birth_does_not_make_them_days(stored):
    path = stored("dta", {"id": [1, 2], "date": "2020-07-01", "birth_year": [1945, 9999], "updrs_3": 5})
    assert read_cohort(path, missing=[9999]).patients["age"].dropna().tolist() == [75]


@pytest.mark.parametrize(
    ("kind", "display", "epoch", "unit"),
    [
        *(("xpt", display, "1960-01-01", "1D") for display in ("MONYY7.", "WORDDATE18.", "YYQ6.", "BEST12.", "DATE9.")),
        ("xpt", "DTMONYY7.", "1960-01-01", "1s"),
        *(("dta", display, "1960-01-01", "1D") for display in ("%tdMon_CCYY", "%tdDD/NN/CCYY", "%9.0g")),
        ("dta", "%tcDDmonCCYY_HH:MM", "1960-01-01", "1ms"),
        *(("sav", display, "1582-10-14", "1s") for display in ("MOYR8", "QYR8", "F12.0")),
    ],
)
def test_dates_count_from_their_own_epoch_in_any_display(stored, kind, display, epoch, unit):
    def counts(*dates):
        days = [(pd.Timestamp(date).date() - pd.Timestamp(epoch).date()).days for date in dates]
        return [day * (pd.Timedelta("1D") / pd.Timedelta(unit)) for day in days]

    columns = {"id": "a", "date": counts("2020-01-15", "2021-01-15"), "dob": counts(*["1955-01-15"] * 2), "updrs_3": 5}
    cohort = read_cohort(stored(kind, columns, variable_format={"date": display, "dob": display}))
    assert (cohort.visits.month.tolist(), cohort.patients["age"].item()) == ([0, 12.02], 65)


def test_statas_months_and_a_plain_year_of_birth(stored):
    columns = {"id": "a", "date": [720, 732], "birth_year": 1955, "updrs_3": 5}
    cohort = read_cohort(stored("dta", columns, variable_format={"date": "%tm"}))
    assert [*cohort.visits.month, cohort.patients["age"].item()] == pytest.approx([0, 12, 64.5], abs=0.05)


@pytest.mark.parametrize(("encoding", "given"), [("cp1252", None), ("utf-8", None), ("gbk", "gbk")])
def test_a_transport_file_in_any_encoding(stored, encoding, given):
    name = "北京" if given else "O’Neil"
    path = stored("xpt", {"id": ["x" * 12], "month": 0, "updrs_3": 5})
    path.write_bytes(path.read_bytes().replace(b"x" * 12, name.encode(encoding).ljust(12)))
    assert list(read_cohort(path, encoding=given).patients.index) == [name]
