"""Which arm each patient was randomised to, and which arm is the control."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Ints
from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError
from pdforecast.prose import listing
from pdforecast.readers.names import some
from pdforecast.studies.trial.options import EndpointOptions

POOLED = "none"
MOST_ARMS = 8
_ARM_COLUMNS = (
    *("arm", "study_arm", "trial_arm", "treatment_arm", "treatment_group", "allocation", "armcd", "trt01p", "trtp"),
    *(f"randomi{s}{ending}" for s in "sz" for ending in ("ed_arm", "ation_group")),
)
_LOOSE_COLUMNS = ("group", "treatment", "trt", "drug", "therapy", "intervention")  # arms only if one is a placebo
_PLACEBO, _CONTROL = re.compile(r"placebo|\bpbo\b|\bsham\b", re.I), re.compile(r"^controls?$", re.I)


class Arms(NamedTuple):
    column: str
    labels: list[str]  # the control's first
    of_patient: Ints  # its place among the labels, or -1 for a patient who has none


def find_arms(cohort: Cohort, options: EndpointOptions) -> Arms | None:
    """None if the data has no arms, or they are to be pooled."""
    column = options.arm or _arm_column(cohort)
    if column is None and options.control is not None:
        raise InputError(f"The control arm is {options.control!r}, but no column is named arm. Name it with --arm.")
    if column is None or column.lower() == POOLED:
        return None
    arm = _of_patients(cohort, column)
    labels = sorted(arm.dropna().unique(), key=lambda label: (len(label), label) if label.isdigit() else (99, label))
    if len(labels) == 1 and options.control is None:
        return None
    control = _control_among(labels, column, options.control)
    labels = [control, *(label for label in labels if label != control)]
    return Arms(column, labels, pd.Index(labels).get_indexer(arm))


def _arm_column(cohort: Cohort) -> str | None:
    for name in _ARM_COLUMNS:
        if cohort.recorded(name) is not None:
            return name
    for name in _LOOSE_COLUMNS:
        with suppress(InputError):  # it may hold anything
            if _labels(cohort, name).str.contains(_PLACEBO).any():
                return name
    return None


def _labels(cohort: Cohort, column: str) -> pd.Series:
    """By patient number, one for each visit that has it."""
    if (values := cohort.recorded(column)) is None:
        unused = cohort.account.get("column", pd.Series()).replace("", None).dropna().unique().tolist()
        among = f" The columns not otherwise used are {some(unused, 12)}." if unused else ""
        raise InputError(
            f"The arm is in {column!r}, but no patient has a value in such a column. Check its name.{among}"
        )
    return pd.Series(values, cohort.visits.patient).dropna().map(as_label).astype(str)


def as_label(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def _of_patients(cohort: Cohort, column: str) -> pd.Series:
    labels = _labels(cohort, column).groupby(level=0)
    for patient in labels.nunique().loc[lambda count: count > 1].index[:1]:
        raise InputError(
            f"Patient {cohort.patients.index[patient]!r} has {column} {listing(map(repr, labels.unique()[patient]))}. "
            "Give each patient the one arm that they were randomised to."
        )
    return labels.first().reindex(np.arange(len(cohort.patients)))


def _control_among(labels: list[str], column: str, given: str | None) -> str:
    if given is None:
        found = list(filter(_PLACEBO.search, labels)) or list(filter(_CONTROL.search, labels))
    else:
        found = [label for label in labels if label.casefold() == as_label(given).casefold()]
    if len(found) != 1:
        which = "Say which is the control" if given is None else f"None is {given!r}. Give one"
        raise InputError(
            f"The column {column} has the arms {some(labels, MOST_ARMS)}. {which} with --control. "
            f"If these are no arms of a trial, give --arm {POOLED}, or the column that has them."
        )
    return found[0]
