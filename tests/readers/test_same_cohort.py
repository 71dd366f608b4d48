"""Every format and container of one simulated cohort reads back to that cohort and its forecasts."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from readers import downloads
from readers.downloads import truth

from pdforecast import convert
from pdforecast.data.medication import Medication
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.forecasting.training import fit
from pdforecast.readers import read_cohort

HALF_A_DAY = 0.021  # months, with rounding


@pytest.fixture(scope="module", params=downloads.CLINICAL)
def download(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    downloads.CLINICAL[request.param](folder)
    (folder / "notes.txt").write_bytes(b"\x81\x00\x9d" * 9)
    (folder / "forecast.csv").write_text("patient_id,origin_month,horizon,outcome,mean\n9001,0,6,updrs_3,2\n")
    return request.param, read_cohort(folder)


@pytest.fixture(scope="module")
def forecaster():
    return fit(simulate_cohort(80, analytes=0, measures=False).cohort, model="ridge")


def test_visits_and_covariates_are_the_same(download):
    name, cohort = download
    visits, expected = cohort.visits, truth().visits
    pd.testing.assert_frame_equal(cohort.patients[["age", "sex"]], truth().patients)
    assert set(cohort.patients) <= {"age", "sex", "diagnosis", "source", "hoehn_yahr", "ledd", "moca"}
    np.testing.assert_array_equal(visits.patient, expected.patient)
    np.testing.assert_allclose(visits.month, expected.month, atol=HALF_A_DAY, rtol=0)
    np.testing.assert_array_equal(visits.scores, expected.scores)
    np.testing.assert_array_equal(visits.column("updrs_3_on"), expected.column("updrs_3_on"))
    unknown = (expected.state == Medication.UNKNOWN) & ~np.isnan(expected.scores[:, 2])
    all_off = np.where(unknown, Medication.OFF, expected.state)  # the cut has no column for an unknown state
    np.testing.assert_array_equal(visits.state, all_off if name == "ppmi_cut" else expected.state)
    assert visits.scores.flags.c_contiguous and visits.state.dtype == np.int8


def test_forecasts_are_the_same(download, forecaster):
    name, cohort = download
    table = truth().visit_table()
    if name == "ppmi_cut":
        table.loc[(table["state"] == "") & table["updrs_3"].notna(), "state"] = "off"
    expected = forecaster.forecast(read_cohort(table) if name == "ppmi_cut" else truth())
    columns = ["patient_id", "horizon", "outcome", "mean"]
    pd.testing.assert_frame_equal(forecaster.forecast(cohort)[columns], expected[columns], atol=0.02, rtol=0)


def test_the_account_covers_every_row(download):
    _, cohort = download
    account = cohort.account
    assert account.groupby("file")["rows"].sum().equals(account.groupby("file")["rows_read"].first().rename("rows"))
    assert (account.loc[account["status"] != "used", "reason"] != "").all()
    assert {"forecast.csv", "notes.txt"} <= set(account.loc[account["status"] == "skipped", "file"])
    for path in cohort.files:
        if path.suffix == ".csv":
            assert account.loc[account["file"] == path.name, "rows"].sum() == len(pd.read_csv(path))


def test_converting_and_reading_back_changes_nothing(download, tmp_path):
    _, cohort = download
    convert(cohort, tmp_path)
    assert read_cohort(tmp_path).checksum() == cohort.checksum()


@pytest.mark.parametrize("write", [*downloads.LINEAR_ASSAYS, *downloads.OLINK_ASSAYS, downloads.write_ppmi_olink])
def test_assays_are_the_same(write, tmp_path):
    (downloads.write_ppmi if write is downloads.write_ppmi_olink else downloads.write_plain)(tmp_path)
    write(tmp_path)
    cohort, expected = read_cohort(tmp_path), truth().assays
    linear = write in downloads.LINEAR_ASSAYS
    np.testing.assert_array_equal(cohort.assays.patient, expected.patient)
    np.testing.assert_array_equal(cohort.assays.month, expected.month)
    np.testing.assert_allclose(cohort.assays.log2() + (0 if linear else 16), expected.log2(), atol=1e-5)
    assert set(cohort.assays.analytes["scale"]) == {"linear" if linear else "log2"}
    assert [name[:11] for name in cohort.assays.analytes.index] == list(expected.analytes.index)
    convert(cohort, tmp_path / "plain")
    again = read_cohort(tmp_path / "plain")
    assert again.checksum() == cohort.checksum()
    pd.testing.assert_frame_equal(again.assays.analytes, cohort.assays.analytes)


CONTAINERS = {
    "a.csv.gz": lambda table, path: table.to_csv(path),
    "a.tsv": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"),
    "a.xlsx": lambda table, path: table.to_excel(path, startrow=2, startcol=1),
    "a.parquet": lambda table, path: table.set_index("patient_id").to_parquet(path),
    "a.xpt": pyreadstat.write_xport,
    "a.sav": pyreadstat.write_sav,
    "a.dta": pyreadstat.write_dta,
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_give_the_same_cohort(name, tmp_path):
    CONTAINERS[name](truth().visit_table(), tmp_path / name)
    assert read_cohort(tmp_path / name).checksum() == truth().without_assays().checksum()


def test_frames_in_any_order_give_the_same_cohort():
    visits, assays = (table.sample(frac=1, random_state=1) for table in (truth().visit_table(), truth().assay_table()))
    before = visits.copy()
    assert read_cohort(visits.iloc[:, ::-1].set_index("patient_id"), assays).checksum() == truth().checksum()
    assert read_cohort(visits.convert_dtypes(), assays).checksum() == truth().checksum()
    pd.testing.assert_frame_equal(visits, before)


def test_a_workbook_holds_a_whole_cohort(tmp_path):
    with pd.ExcelWriter(tmp_path / "study.xlsx") as book:
        truth().patients.to_excel(book, sheet_name="Patients")
        truth().visit_table().drop(columns=["age", "sex"]).to_excel(book, sheet_name="Scores")
        truth().assay_table().to_excel(book, sheet_name="CSF")
    assert read_cohort(tmp_path / "study.xlsx").checksum() == truth().checksum()


@pytest.mark.parametrize("analytes", [0, 8])
def test_a_saved_simulation_reads_back_exactly(analytes, tmp_path):
    simulation = simulate_cohort(30, analytes=analytes, biomarker=analytes / 4)
    simulation.save(tmp_path)
    cohort = read_cohort(tmp_path)
    assert cohort.simulated and cohort.checksum() == simulation.cohort.checksum()
    pd.testing.assert_frame_equal(cohort.assays.analytes, simulation.cohort.assays.analytes)
    assert [path.name for path in cohort.files] == ["visits.csv", "assays.csv"]
