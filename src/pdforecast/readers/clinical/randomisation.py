"""What the data itself says of when a trial's visits were, counted from randomisation."""

import re

import numpy as np

from pdforecast.arrays import Floats
from pdforecast.readers.clinical.baseline import Baseline
from pdforecast.readers.clinical.timing import Schedule, planned_months
from pdforecast.readers.columns import ELAPSED, EVENT
from pdforecast.readers.events import SCREENING_MONTH, month_named
from pdforecast.readers.tables.table import Table

_DATES = (
    *(name for s in "sz" for name in (f"randomi{s}ation_date", f"date_of_randomi{s}ation", f"date_randomi{s}ed")),
    *("rand_date", "randdt", "rfstdtc", "rfxstdtc", "trtsdt", "first_dose_date"),
)
_WORDS = {r"baseline|randomi[sz]": 0.0, "screen": SCREENING_MONTH}


def protocol_months(rows: Table, schedule: Schedule) -> Floats:
    """By the visit's name, or else by a count that reaches 0, as no part of a date does. NaN where neither says."""

    def planned(event: str) -> float | None:
        worded = (month for word, month in _WORDS.items() if re.search(rf"(?<!post.)(?<!from.){word}", event, re.I))
        return next((month for month in (schedule(event), month_named(event), *worded) if month is not None), None)

    months = planned_months(rows, planned) if EVENT in rows else np.full(len(rows), np.nan)
    for column in (column for column in ELAPSED if column in rows and np.isnan(months).all()):
        counts = rows.try_numbers(column, lambda _: None)[0]
        months = np.where((counts <= 0).any(), (counts * ELAPSED[column]).round(2), np.nan)
    return months


def randomisation_dates(baseline: Baseline) -> Floats | None:
    """Each patient's."""
    found = (baseline.covariate(name, lambda rows, column: rows.dates(column)) for name in _DATES)
    return next((dates.to_numpy(float) for dates in found if dates is not None), None)
