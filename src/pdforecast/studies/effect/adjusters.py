"""A column to adjust a trial's analyses for, as it stood at randomisation."""

import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError

MOST_CODES = 10  # a column of so few whole numbers holds strata, and no measurement
_MOST_LABELS, _MOST_MISSING = 100, 0.2


def adjuster(cohort: Cohort, name: str, origins: Ints) -> Floats:
    """(origins, columns). A missing number takes the mean, and a blank is a category of its own."""
    recorded = pd.Series(cohort.recorded(name), range(len(cohort.visits)))
    values = recorded.groupby(cohort.visits.patient).ffill().iloc[origins]
    if values.isna().mean() > _MOST_MISSING:
        raise InputError(
            f"--adjust has {name!r}, but only {values.count():,} of {len(values):,} patients have such a column by "
            "randomisation. Check its name, or leave it out."
        )
    levels = values.nunique()
    if pd.api.types.is_float_dtype(values) and (levels > MOST_CODES or (values.dropna() % 1).any()):
        return values.fillna(values.mean()).to_numpy()[:, None]
    if levels > min(_MOST_LABELS, len(values) / 4):
        raise InputError(f"--adjust has {name!r}, which takes {levels} values in {len(values)} patients. Pool some.")
    return pd.get_dummies(values, drop_first=True, dummy_na=True).to_numpy(float)
