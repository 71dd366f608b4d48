"""`convert` and `simulate`, and the reading options that all commands share."""

import csv
import os

import pandas as pd
import pytest

from pdforecast import convert
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.readers import read_cohort

IDS = ["=1+1", "+1", "-x", "@SUM(A1)", "'=1+1", "<b>x", 'a,"b"', "007", "-5"]


def test_ids_stay_text_and_still_identify_their_patients(tmp_path):
    visits = pd.DataFrame({"patient_id": IDS, "visit_month": 0, "updrs_3": range(len(IDS)), "site": "=A1"})
    convert(read_cohort(visits, visits[["patient_id", "visit_month"]].assign(analyte="=B2", value=150)), tmp_path)
    for name in ("visits.csv", "assays.csv"):
        cells = [cell for row in csv.reader((tmp_path / name).read_text().splitlines()) for cell in row]
        assert [cell for cell in cells if cell.startswith(("=", "+", "@", "-"))] == ["-5"]
    again = read_cohort(tmp_path)
    assert again.visit_table().set_index("patient_id")["updrs_3"][IDS].tolist() == list(range(len(IDS)))
    assert (set(again.batches["site"]), list(again.assays.analytes.index)) == ({"=A1"}, ["=B2"])


def test_ids_stay_text_in_forecasts_and_pages(cli, tmp_path):
    cohort = simulate_cohort(80, analytes=0).cohort
    renamed = dict(zip(cohort.patients.index, IDS, strict=False))
    convert(cohort.visit_table().replace({"patient_id": renamed}), tmp_path)
    model, table, page = (tmp_path / name for name in ("model.zip", "forecast.csv", "patient.html"))
    assert cli("fit", tmp_path, "-o", model, "--model", "last")[0] == 0
    assert cli("forecast", model, tmp_path, "-o", table, "--report", page, "--patient", "<b>x")[0] == 0
    assert {"'=1+1", "<b>x", "007"} <= set(pd.read_csv(table)["patient_id"])
    assert "<b>x" not in page.read_text() and "=1+1" in page.read_text()


def test_convert_with_every_option(cli, folder):
    path = folder(
        clinic="MRN,Seen,Motor,State,MoCA\n1,01/02/2020,5,NY,28\n1,01/08/2020,999,NY,\n,,,,\n",
        lab="Sample,NfL\nt1,12\n",
        tubes="Sample,MRN,Seen\nt1,1,01/08/2020\n",
    )
    options = "--columns patient_id=MRN,visit_date=Seen --columns updrs_3=Motor,state= --date-order dmy"
    options += " --missing 999 --covariates moca --assay-scale linear"
    files = ["--assays", path / "lab.csv", "--sample-sheet", path / "tubes.csv", "-o", path / "out"]
    status, _, err = cli("convert", path / "clinic.csv", *options.split(), *files)
    assert status == 0 and "clinic.csv: 2 of 3 rows used; 1 dropped (empty row)" in err
    visits, assays = (pd.read_csv(path / "out" / name) for name in ("visits.csv", "assays.csv"))
    found = visits[["visit_month", "updrs_3", "moca"]].fillna(-1)
    assert found.to_numpy().tolist() == [[0, 5, 28], [5.98, -1, -1]]
    assert assays.to_numpy().tolist() == [[1, 5.98, "NfL", 12, "protein", "NfL", "linear"]]
    assert pd.read_csv(path / "out/account.csv")["rows"].sum() == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--columns patient_id", "without an equals sign"),
        ("--columns patient=id", "Did you mean patient_id"),
        ("--columns updrs_3=motor", "has only patient_id, visit_month, updrs_3"),
        ("--date-order uk", "Give one of dmy, mdy, ymd"),
        ("--events a=soon", "'soon', which is not a number"),
        ("--assays nowhere.csv", "nowhere.csv does not exist"),
        ("--assays none", "visits.csv is an input of this run"),
    ],
)
def test_refusals_leave_the_input_intact(options, message, cli, folder):
    text = "patient_id,visit_month,updrs_3\n1,0,5\n"
    path = folder(visits=text)
    status, _, err = cli("convert", path, "-o", path, *options.split())
    assert status == 2 and message in err
    assert {file.name: file.read_text() for file in path.iterdir()} == {"visits.csv": text}


@pytest.mark.parametrize("name", ["visits.csv", "assays.csv", "account.csv"])
def test_convert_replaces_only_its_own_untouched_files(name, cli, folder):
    path = folder(clinic="id,month,updrs_3\n1,0,5\n")
    out = path / "out"
    assert [cli("convert", path, "-o", out)[0] for _ in range(2)] == [0, 0]
    earlier = (out / "account.csv").stat().st_mtime - 60  # as when a file is moved in
    for mine in (out / name, path / name):  # an edited output, and a file that was there first
        mine.write_text("my,own\n")
        os.utime(mine, (earlier, earlier))
        status, _, err = cli("convert", path / "clinic.csv", "-o", mine.parent)
        assert (status, "would be overwritten" in err, mine.read_text()) == (2, True, "my,own\n")


def test_simulate_says_that_it_is_simulated(cli, tmp_path):
    status, out, _ = cli("simulate", "-o", tmp_path, "--patients", 12, "--analytes", 4, "--biomarker", 2)
    cohort = read_cohort(tmp_path)
    assert status == 0 and "Simulated cohort of 12 patients" in out and cohort.assays.analytes.index[0] in out
    assert cohort.simulated and len(cohort.assays.analytes) == 4
