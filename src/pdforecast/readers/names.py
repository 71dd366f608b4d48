"""Comparing names whatever their case, spacing and punctuation."""

import re
import unicodedata


def snake(name: str) -> str:
    """`Age (years)` becomes `age_years`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def key(name: str) -> str:
    """`Patient ID`, `patient_id` and `PatientId` all become `patientid`."""
    return snake(name).replace("_", "")
