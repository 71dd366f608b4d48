"""Whether a mark on some rows goes with a value, when a patient's rows are not independent."""

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints


def association_z(marks: Bools | Floats, values: Floats, patient: Ints) -> Floats:
    """A score statistic for each column of `marks` against one column of values, where that is known.

    Each patient's rows are summed before the variance is taken, so z is about standard normal under
    independence however alike they are. It is 0 where the mark or the value never varies.
    """
    known = ~np.isnan(values)
    marks, values, patient = marks[known], values[known], patient[known]
    if not len(values) or np.ptp(values) == 0:
        return np.zeros(marks.shape[1])
    products = (marks - marks.mean(axis=0)) * (values - values.mean())[:, None]
    sums = np.add.reduceat(products, patient_starts(patient))
    return sums.sum(axis=0) / np.sqrt(np.square(sums).sum(axis=0)).clip(min=1e-300)


def patient_starts(patient: Ints) -> Ints:
    """The first row of each patient, for rows sorted by patient."""
    return np.flatnonzero(np.diff(patient, prepend=-1))
