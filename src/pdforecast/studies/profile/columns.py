"""What the paper's preprocessing finds in each column, and what it would do about it."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.models.paper.imputation import SIGNIFICANCE, mcar_p_values
from pdforecast.models.paper.skew import TRANSFORMS, best_remedy, remedies

MOST_VALUES = 50_000  # of a column, that the transforms are tried on


def skew_row(values: Floats) -> dict[str, float | str]:
    """The skewness as it is and after each transform, and the choice among them."""
    tried = remedies(values[:: 1 + len(values) // MOST_VALUES])
    left, best = {remedy.name: remedy.skewness for remedy in tried}, best_remedy(tried)
    return {
        "skewness": left["none"],
        **{skewness_column(name): left.get(name, np.nan) for name in TRANSFORMS},
        "transform": best.name,
        "power": best.power,
        "skewness_left": best.skewness,
    }


def skewness_column(transform: str) -> str:
    return "skewness_" + transform.lower().replace(" ", "_").replace("-", "_")


def treatments(columns: pd.DataFrame, patient: Ints) -> pd.DataFrame:
    """A row per numeric column: its skew and transform, its share missing and how that would be filled."""
    values = columns.to_numpy(float)
    missing = np.isnan(values).mean(axis=0)
    p_values = pd.Series(mcar_p_values(values, patient)).where((missing > 0) & (missing < 1))
    imputation = p_values.lt(SIGNIFICANCE).map({True: "soft-impute", False: "mean"}).where(p_values.notna())
    names = pd.DataFrame({"column": columns.columns, "missing": missing})
    skews = pd.DataFrame([skew_row(column) for column in values.T])
    return names.join(skews).assign(mcar_p=p_values, imputation=imputation)
