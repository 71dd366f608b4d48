"""Dates are months since 1970, so that the time between two is a subtraction. One without a day is mid-month."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdforecast.arrays import Floats

DAYS_IN_MONTH = 365.25 / 12


def as_days(dates: Floats) -> NDArray[np.datetime64]:
    return np.nan_to_num(dates * DAYS_IN_MONTH).round().astype("datetime64[D]")


def spell_dates(dates: Floats, months_later: Floats | float = 0.0) -> pd.Categorical:
    """Such as 2024-01-31, or 2024-01 for a date without a day. Whole months later fall on the same day, if they can."""
    days, (whole, rest) = as_days(dates), np.divmod(months_later, 1)
    month = days.astype("datetime64[M]")
    later = month + whole.astype("timedelta64[M]")
    days = np.minimum(later + (days - month), later + np.timedelta64(1, "M") - np.timedelta64(1, "D"))
    days += (rest * DAYS_IN_MONTH).round().astype("timedelta64[D]")
    codes, distinct = pd.factorize(np.where(np.isnan(dates), np.nan, days.astype(np.int64) + 0.5 * (dates % 1 == 0.5)))
    texts = [str(np.datetime64(int(day // 1), "D"))[: 7 if day % 1 else 10] for day in distinct]
    return pd.Categorical([*texts, None])[codes]
