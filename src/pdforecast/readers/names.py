"""Comparing names whatever their case, spacing and punctuation, and listing them."""

import re
import unicodedata
from collections.abc import Sequence


def snake(name: str) -> str:
    """`Age (years)` becomes `age_years`."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def words(name: str) -> str:
    """As `snake`, and `MotorScore` becomes `motor_score`."""
    return snake(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def key(name: str) -> str:
    """`Patient ID`, `patient_id` and `PatientId` all become `patientid`."""
    return snake(name).replace("_", "")


def some(names: Sequence[str], most: int = 6) -> str:
    """The first few, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
