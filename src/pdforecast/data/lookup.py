"""Finding the patient that a user names."""

from difflib import get_close_matches

from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError


def patient_row(cohort: Cohort, patient: str | int) -> int:
    ids, name = cohort.patients.index, str(patient).strip()
    if name not in ids:
        nearest = get_close_matches(name, ids, n=1, cutoff=0)[0]
        raise InputError(f"The data has no patient {name!r}. Give an id as it is there, such as {nearest!r}.")
    return int(ids.get_loc(name))
