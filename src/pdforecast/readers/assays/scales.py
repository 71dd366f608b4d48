"""Whether values are amounts or their logarithms, where a table does not say."""

from collections.abc import Callable

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.assays import LINEAR, LOG2
from pdforecast.errors import Ask, Contradiction, Remedy
from pdforecast.readers.remedies import AS_MISSING
from pdforecast.readers.tables.table import Table

HIGHEST_LOG2 = 64
_MISSING_CODES = [digit * (10**length - 1) // 9 for digit in (7, 8, 9) for length in range(2, 7)]


def are_linear(table: Table, values: Floats, count: Callable[[Bools], Ints]) -> Bools:
    """For each analyte. `count` says how many of each analyte's values are marked.

    A value too large for a logarithm counts, unless it is a code such as 999. If most analytes have some, all
    are linear. Otherwise only those are that have little else, so no one cell or column decides for the rest.
    Small amounts taken for logarithms are merely used untransformed.
    """
    measured = count(~np.isnan(values))
    if table.options.assay_scale:
        return np.full(len(measured), table.options.assay_scale == LINEAR)
    share = count((values > HIGHEST_LOG2) & ~np.isin(values, _MISSING_CODES)) / measured.clip(min=1)
    linear = (share >= 0.5) | (2 * np.count_nonzero(share >= 0.05) > np.count_nonzero(measured))
    if not linear[measured > 0].all():
        which = "small values are" if linear.any() else "values are"
        table.remark("scale", f"{which} taken as log2; if they are not, give --assay-scale linear")
    return linear


def on_scale(table: Table, column: str, values: Floats, linear: Bools | bool) -> Floats:
    """On the linear scale zero means not detected, and nothing is less. No logarithm is large."""
    negative, large = linear & (values < 0), np.logical_not(linear) & (np.abs(values) > HIGHEST_LOG2)
    table.refuse(negative, column, "but linear values are never negative.", Contradiction, _or_scale(LOG2))
    table.refuse(large, column, "which is too large for log2 values.", Contradiction, _or_scale(LINEAR))
    return np.where(linear & (values == 0), np.float32(np.nan), values)


def _or_scale(scale: str) -> Remedy:
    advice = f"Correct it, list it in --missing or give --assay-scale {scale}."
    return Remedy(advice, [AS_MISSING, Ask("assay_scale", [scale])])
