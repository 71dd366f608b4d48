"""Whose each sample is and when it was taken, from its own row or from a sample sheet."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools
from pdforecast.data.batches import BATCH_COLUMNS
from pdforecast.errors import Ask, Contradiction, InputError, Remedy
from pdforecast.readers.clinical.exams import settle_nameless
from pdforecast.readers.clinical.identities import label_series
from pdforecast.readers.clinical.timing import Calendar, elapsed_column
from pdforecast.readers.columns import DATE, EVENT, PATIENT, SCORES, TIMES
from pdforecast.readers.names import key, snake
from pdforecast.readers.reading import Reading
from pdforecast.readers.remedies import NO_ASSAYS
from pdforecast.readers.tables.cells import relabel
from pdforecast.readers.tables.sheet import Sheet
from pdforecast.readers.tables.table import Table

SAMPLE, TISSUE = "sample", "tissue"
SAMPLE_COLUMNS = (PATIENT, *TIMES, SAMPLE, TISSUE, *BATCH_COLUMNS)

_TISSUES = {
    "csf": "CSF",
    "plasma": "plasma",
    "pla": "plasma",
    "serum": "serum",
    "urine": "urine",
    "cerebrospinal": "CSF",
}
_PROJECT = re.compile(r"(?:project_|ppea_)(d?\d+)")
_RAW_FILE = re.compile(r"^.*[\\/]|(\.(raw|d|mzml|wiff2?|dia))+$")


def tissue_named(text: str) -> str | None:
    return next((_TISSUES[word] for word in snake(text).split("_") if word in _TISSUES), None)


def tissues_of(table: Table) -> pd.Series:
    return pd.Series(relabel(table.text(TISSUE), lambda text: tissue_named(text) or key(text))).astype(str).fillna("")


def with_tissue_of(sheet: Sheet, samples: pd.DataFrame) -> pd.DataFrame:
    """Samples that state no tissue take the one in the file's name."""
    return samples.assign(tissue=samples[TISSUE].replace("", tissue_named(sheet.name) or ""))


def project_named(file: str) -> str | None:
    return project[1].upper() if (project := _PROJECT.search(snake(file))) else None


def is_sample_sheet(sheet: Sheet) -> bool:
    described = all(column in sheet for column in (SAMPLE, PATIENT)) and sheet.has_any(TIMES)
    return described and not sheet.has_any({"value", "testvalue", *SCORES})


class Samples:
    """Each method gives a row per sample: `patient` (-1 if it is of no use), `month`, `tissue` and its batches."""

    def __init__(self, calendar: Calendar, sample_sheets: list[Sheet], reading: Reading) -> None:
        self.calendar, self._sample_sheets, self._reading = calendar, sample_sheets, reading

    @property
    def has_sheet(self) -> bool:
        return bool(self._sample_sheets)

    @staticmethod
    def can_place(sheet: Sheet) -> bool:
        return PATIENT in sheet and sheet.has_any(TIMES)

    def of_rows(self, table: Table) -> pd.DataFrame:
        """For a table with a row per sample. Rows that cannot be placed are dropped."""
        if SAMPLE not in table or self.can_place(table.sheet):
            return self._place(table)
        samples = self.named(np.asarray(table.text(SAMPLE), object).tolist(), table.sheet)
        table.drop(samples["patient"].to_numpy() < 0, "sample is not in the sample sheet, or its patient has no visit")
        return samples.assign(
            **{column: label_series(table, column).fillna(samples[column]) for column in BATCH_COLUMNS}
        )

    def named(self, names: list[str], sheet: Sheet) -> pd.DataFrame:
        """Look samples up in the sample sheet, by name or else by name without its folder and extension."""
        if not self._sample_sheets:
            raise InputError(
                f"{sheet.name} does not say whose samples it holds.",
                Remedy(
                    "Give --sample-sheet, a table of sample, patient_id and visit_month or visit_date, or leave the "
                    "assays out with --assays none.",
                    [Ask("sample_sheet"), NO_ASSAYS],
                ),
            )
        listed = self._listed
        exact = listed.index.get_indexer(names)
        short = listed.index.map(_short_name)
        unique = np.flatnonzero(~short.duplicated(keep=False))
        loose = np.append(unique, -1)[short[unique].get_indexer([_short_name(str(name)) for name in names])]
        found = np.where(exact < 0, loose, exact)
        if len(names) and (found < 0).all():
            raise InputError(
                f"No sample of {sheet.name}, such as {names[-1]!r}, is in {self._sample_sheets[0].name}. "
                "List them there under the same names."
            )
        samples = listed.reset_index(drop=True).reindex(found).reset_index(drop=True)
        return samples.fillna({"patient": -1} | dict.fromkeys((TISSUE, *BATCH_COLUMNS), "")).astype({"patient": int})

    @cached_property
    def _listed(self) -> pd.DataFrame:
        frames = []
        for sheet in self._sample_sheets:
            sheet.require([SAMPLE], "the name of the sample")
            table = self._reading.load(sheet, SAMPLE_COLUMNS)
            table.drop(table.text(SAMPLE).isna() | table.text(PATIENT).isna(), "no sample or no patient")
            listed = table.kept.copy()
            frame = self._place(table).assign(
                name=np.asarray(table.text(SAMPLE), object), place=sheet.name + " row " + table.rows.astype(str)
            )
            frames.append(frame[listed])
        listed = pd.concat(frames).drop_duplicates(["name", "patient", "month", TISSUE]).set_index("name")
        for name in listed.index[listed.index.duplicated()][:1]:
            first, second = listed["place"][name].iloc[:2]
            raise Contradiction(f"{first} and {second} place sample {name!r} differently. Delete or correct one.")
        return listed.drop(columns="place")

    def _place(self, table: Table) -> pd.DataFrame:
        table.sheet.require([PATIENT], "the patient")
        table.sheet.require(TIMES, "the time of a sample (visit_month or visit_date)")
        settle_nameless(table, ["value"])
        patient = self.calendar.patients(table)
        table.drop(patient < 0, "patient has no visit")
        months = self.calendar.months(table, patient)
        self._settle_untimed(table, np.isnan(months))
        columns = {"patient": np.where(table.kept, patient, -1), "month": months}
        for column in BATCH_COLUMNS:
            columns[column] = (
                label_series(table, column).fillna(self.calendar.batch_labels(column, patient, months)).fillna("")
            )
        return pd.DataFrame(columns | {TISSUE: tissues_of(table)})

    def _settle_untimed(self, table: Table, untimed: Bools) -> None:
        """A study's samples may belong to events with no examination. Any other lack of a time is a slip."""
        column = elapsed_column(table) or (DATE if DATE in table else EVENT)
        if EVENT not in table or not (table.kept & ~untimed).any():
            problem = "which places it at no time since baseline. Give the same kind of time as for the visits."
            table.refuse(untimed, column, problem)
        table.drop(untimed, "event has no date and no planned month")


def _short_name(name: str) -> str:
    return _RAW_FILE.sub("", name.casefold())
