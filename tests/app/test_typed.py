"""Visits that are typed or pasted, and the questions at which reading a cohort stops."""

import csv
import io
import json

import pytest

from pdforecast import InputError, read_cohort
from pdforecast.app.questions import explain

FIRST = {"visit_date": "2023-01-15", "updrs_3": "20", "state": "OFF"}


def forecast(tab, *rows, **form):
    return tab.ask("POST", "patient/forecast", {"model": "starter", "rows": rows, **form})


def downloaded(tab, *rows, **form):
    text = tab.request("POST", "patient/visits", json.dumps({"model": "starter", "rows": rows, **form})).body.decode()
    return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(io.StringIO(text))]


def test_every_impossible_cell_is_found_at_once(tab):
    wrong = {"visit_date": "2023-02-30", "updrs_1": "-1", "updrs_3": "133", "state": "maybe", "age": "130", "ledd": "x"}
    cells = forecast(tab, FIRST, {}, wrong, {"visit_date": "2024-01-01", "updrs_3": "2o"})["cells"]
    assert {(cell["row"], cell["column"]) for cell in cells} == {(4, "updrs_3"), *((3, name) for name in wrong)}
    assert {"row": 3, "column": "updrs_3", "problem": "Part III is 133, but the maximum is 132."} in cells
    assert not any("--" in cell["problem"] for cell in cells)


@pytest.mark.parametrize(
    ("second", "marked"),
    [
        ({"updrs_3": "22"}, [(3, "visit_date")]),
        ({**FIRST, "updrs_3": "22"}, [(1, "updrs_3"), (3, "updrs_3")]),
        ({"visit_date": "2099-01-15", "updrs_3": "22"}, [(3, "visit_date")]),
        ({"visit_date": "12", "updrs_3": "22"}, [(3, "visit_date")]),
        ({"visit_date": "2024-01-15", "ledd": "1.250"}, [(3, "ledd")]),
    ],
)
def test_cells_that_are_contradictory_or_unclear_are_marked(tab, second, marked):
    assert [(cell["row"], cell["column"]) for cell in forecast(tab, FIRST, {}, second)["cells"]] == marked


def test_there_is_no_forecast_without_a_score_and_one_follows_the_last_state(tab):
    assert forecast(tab, {"visit_date": "2023-01-15", "age": "60"}) == {}
    later = {"visit_date": "2024-01-15", "updrs_3": "15", "state": "ON"}
    assert forecast(tab, later, FIRST, state="last")["outlook"]["command"].endswith("--state on")
    assert "--state" not in forecast(tab, FIRST, later | {"state": ""}, state="last")["outlook"]["command"]


def test_the_download_is_plain_and_a_name_is_no_formula(tab):
    typed = {"visit_date": "3/4/23", "updrs_3": " 22,5 ", "state": "Off", "ledd": "450 mg"}
    assert forecast(tab, typed)["questions"][0]["option"] == "date_order"
    assert downloaded(tab, typed, date_order="mdy", name="=1+1") == [
        {"patient_id": "'=1+1", "visit_date": "2023-03-04", "updrs_3": "22.5", "state": "off", "ledd": "450"}
    ]
    months = downloaded(tab, *({"visit_date": time, "updrs_3": "9"} for time in ("baseline", "M6", "12,5")))
    assert [row["visit_month"] for row in months] == ["0", "6", "12.5"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            "Clinic 4\r\nMRN\tDate of visit\tUPDRS III\tON/OFF\r\n7\t15 Jan 2023\t140\toff\r\n",
            [{"visit_date": "15 Jan 2023", "updrs_3": "140", "state": "off"}],
        ),
        (
            "Month;Part III OFF;Part III ON;State\n0;30,5;18;\n12;;21;\n",
            [
                {"visit_date": "0", "updrs_3": "30,5", "state": "OFF"},
                {"visit_date": "0", "updrs_3": "18", "state": "ON"},
                {"visit_date": "12", "updrs_3": "21", "state": "ON"},
            ],
        ),
        (
            "id\tUPDRS II baseline\tUPDRS II 12m\nA\t5\t8\n",
            [{"visit_date": "0", "updrs_2": "5"}, {"visit_date": "12", "updrs_2": "8"}],
        ),
        ("2023-01-15\t5\t6\n2024-01-15\t7\t8\n", None),
    ],
)
def test_a_pasted_table_is_read_by_its_header(tab, text, rows):
    assert tab.upload("pasted.txt", text, "models/starter/table").get("rows") == rows


def test_a_table_of_several_patients_is_not_taken_for_one(tab):
    text = "patient_id,visit_month,updrs_3\nA,0,20\nB,12,24\n"
    assert "2 patients" in tab.upload("pasted.txt", text, "models/starter/table")["problem"]


HEAD = "patient_id,visit_month,updrs_3"


@pytest.mark.parametrize(
    ("files", "option", "values", "answer"),
    [
        (
            {"a.csv": "Who,visit_month,updrs_3\nA,0,9"},
            "columns",
            ["Who", "visit_month", "updrs_3"],
            {"patient_id": "Who"},
        ),
        ({"a.csv": f"{HEAD},UPDRS 2 self\nA,0,9,12"}, "columns", ["UPDRS 2 self"], {"updrs_2": "UPDRS 2 self"}),
        ({"a.csv": "patient_id,date,updrs_3\nA,1/2/2020,9"}, "date_order", ["dmy", "mdy"], "dmy"),
        ({"a.csv": f"{HEAD}\nA,0,9\nA,6,999"}, "missing", ["999"], ["999"]),
        ({"a.csv": f"{HEAD},LEDD (mg)\nA,0,9,lots"}, "ignore", ["LEDD (mg)"], ["LEDD (mg)"]),
        ({"a.csv": "patient_id,visit,updrs_3\nA,first,9"}, "events", ["first"], {"first": 0}),
        ({"a.csv": f"{HEAD},site\n1,0,9,York\n1,0,12,Hull"}, "shared_ids", ["same", "separate"], "separate"),
        ({"a.csv": f"{HEAD}\nA,0,9", "b.csv": f"{HEAD}\nA,0,8"}, "ignore", ["a.csv", "b.csv"], ["b.csv"]),
        ({"a.csv": f"{HEAD}\nA,0,9", "assays.csv": "sample,analyte,value\nS1,NfL,3"}, "assays", ["none"], []),
    ],
)
def test_where_reading_stops_the_question_names_no_option_and_its_answer_goes_on(
    tmp_path, files, option, values, answer
):
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    with pytest.raises(InputError) as stop:
        read_cohort(tmp_path)
    explained = explain(stop.value)
    (question,) = (each for each in explained["questions"] if each["option"] == option)
    assert [each["value"] for each in question["values"] or question["keys"]] == values
    assert "--" not in explained["problem"]
    assert len(read_cohort(tmp_path, **{option: answer}).visits)
