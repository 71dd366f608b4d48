"""PPMI's log of medication, with a row for each drug and period, as the daily dose at each visit."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.cohort import LEDD
from pdforecast.data.medication import Medication
from pdforecast.readers.clinical.exams import Clinical, derived
from pdforecast.readers.clinical.identities import patient_ids
from pdforecast.readers.columns import PATIENT, STATE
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
    "|dhivy|nacom|isicom|inbrija|levocomp|levopar|^cd?ld?[0-9e]"
)
_SHARE = re.compile(r"ld ?[x*×] ?(\d*\.?\d+)")  # such as a COMT inhibitor's `LD x 0.33`


def with_doses(clinical: Clinical, reading: Reading) -> Clinical:
    logs = newest(
        [sheet for sheet in reading.sheets if all(column in sheet for column in (PATIENT, LEDD, _DRUG, _START))]
    )
    options = reading.options
    wanted = LEDD in map(key, [*options.measures, *options.outcomes.names])
    if not logs or not wanted or any(LEDD in table for table, _ in clinical.exams):
        return clinical
    check_one_file(logs, "the doses")
    exams = pd.concat([frame for _, frame in clinical.exams], ignore_index=True).astype({"patient": str})
    doses = _daily_dose(_periods(reading.load(logs[0]), exams["patient"]), exams)
    ends = np.cumsum([len(frame) for _, frame in clinical.exams])
    dosed = zip(clinical.exams, np.split(doses, ends[:-1]), strict=True)
    return replace(clinical, exams=[(table, frame.assign(**{derived(LEDD): own})) for (table, frame), own in dosed])


def _periods(log: Table, patients: pd.Series) -> pd.DataFrame:
    start, stop = (calendar_month(log.dates(column)) for column in (_START, _STOP))
    log.drop(~patient_ids(log).isin(patients), "patient has no visit")
    share = translate(log.text(LEDD), _share_named, 0.0)
    dose = np.where(share > 0, 0, log.try_numbers(LEDD, lambda _: None)[0])
    dose, start = np.where(np.isnan(start), np.nan, dose), np.nan_to_num(start, nan=-np.inf)
    log.note(np.isnan(dose), "a dose or its start is unknown, and so is the total while it may have been taken")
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
    rows = exams[["patient", "date"]].reset_index(names="exam").merge(periods, on="patient")
    taken = rows[(rows["start"] < rows["date"]) & ~(rows["stop"] < rows["date"])]
    sums = taken.groupby("exam")[["dose", "levodopa", "share", "unknown"]].sum().reindex(exams.index, fill_value=0)
    total = sums["dose"] + sums["share"] * sums["levodopa"]
    treated = (
        exams[STATE].isin([Medication.ON, Medication.OFF]).groupby([exams["patient"], exams["date"]], dropna=False)
    )
    incomplete = (sums["share"] > 0) & (sums["levodopa"] == 0) | (total == 0) & treated.transform("any")
    return total.mask(incomplete | (sums["unknown"] > 0) | exams["date"].isna()).to_numpy()


def _share_named(dose: str) -> float:
    found = _SHARE.fullmatch(unicodedata.normalize("NFKC", dose).casefold())
    return float(found[1]) if found else 0.0
