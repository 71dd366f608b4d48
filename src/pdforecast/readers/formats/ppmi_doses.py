"""PPMI's log of medication, with a row for each drug and period, as the daily dose at each visit."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.cohort import LEDD
from pdforecast.readers.clinical.exams import Clinical, derived
from pdforecast.readers.clinical.identities import patient_ids
from pdforecast.readers.columns import PATIENT
from pdforecast.readers.formats.spreadsheet import check_one_file
from pdforecast.readers.names import key
from pdforecast.readers.reading import Reading
from pdforecast.readers.releases import newest
from pdforecast.readers.tables.cells import translate
from pdforecast.readers.tables.dates import calendar_month
from pdforecast.readers.tables.table import Table

_DRUG, _START, _STOP = "ledtrt", "startdt", "stopdt"
_LEVODOPA = (
    "levodopa|ldopa|beneldopa|careldopa|sinemet|madopar|prolopa|stalevo|rytary|numient|crexont|duod?opa|parcopa"
    "|dhivy|nacom|isicom|inbrija|levocomp|levopar"
)
_SHARE = re.compile(r"ld ?[x*×] ?(\d*\.?\d+)")  # such as a COMT inhibitor's `LD x 0.33`


def with_doses(clinical: Clinical, reading: Reading) -> Clinical:
    logs = newest(
        [sheet for sheet in reading.sheets if all(column in sheet for column in (PATIENT, LEDD, _DRUG, _START))]
    )
    options = reading.options
    wanted = options.covariates is None or LEDD in map(key, [*options.covariates, *options.outcomes.names])
    if not logs or not wanted or any(LEDD in table for table, _ in clinical.exams):
        return clinical
    check_one_file(logs, "the doses")
    periods = _periods(reading.load(logs[0]))
    exams = [(table, frame.assign(**{derived(LEDD): _daily_dose(periods, frame)})) for table, frame in clinical.exams]
    return replace(clinical, exams=exams)


def _periods(log: Table) -> pd.DataFrame:
    start, stop = (calendar_month(log.dates(column)) for column in (_START, _STOP))
    log.drop(np.isnan(start) | log.text(PATIENT).isna(), "no patient or no start date")
    share = translate(log.text(LEDD), _share_named, 0.0)
    dose = np.where(share > 0, 0, log.try_numbers(LEDD, lambda _: None)[0])
    log.note(np.isnan(dose), "a dose is unknown, and so is the total while it was taken")
    periods = {
        "patient": patient_ids(log).astype(str),
        "drug": log.keys(_DRUG),
        "start": start,
        "stop": stop,
        "share": share,
    }
    table = pd.DataFrame(periods).assign(
        dose=dose, levodopa=dose * log.matches(_DRUG, _LEVODOPA), unknown=np.isnan(dose)
    )
    log.drop(table.duplicated().to_numpy(), "duplicate of another row")
    return table[log.kept]


def _daily_dose(periods: pd.DataFrame, exams: pd.DataFrame) -> Floats:
    """Dates have no day. A change in the month of a visit was probably made at it, and so counts from the next."""
    visits = pd.DataFrame({"patient": exams["patient"].astype(str), "date": exams["date"]}).reset_index(names="exam")
    rows = visits.merge(periods, on="patient")
    taken = rows[(rows["start"] < rows["date"]) & ~(rows["stop"] < rows["date"])]
    sums = taken.groupby("exam")[["dose", "levodopa", "share", "unknown"]].sum().reindex(visits["exam"], fill_value=0)
    total = (sums["dose"] + sums["share"] * sums["levodopa"]).where(sums["unknown"] == 0).to_numpy()
    return np.where(np.isnan(exams["date"]), np.nan, total)


def _share_named(dose: str) -> float:
    found = _SHARE.fullmatch(dose.casefold())
    return float(found[1]) if found else 0.0
