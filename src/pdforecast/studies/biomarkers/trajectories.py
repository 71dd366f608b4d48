"""The mean course of patients grouped by an analyte in their first sample."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pdforecast.arrays import Floats
from pdforecast.data.cohort import Cohort
from pdforecast.studies.biomarkers.questions import first_samples, follow_up
from pdforecast.studies.biomarkers.regression import CONFIDENCE
from pdforecast.studies.biomarkers.screen import PRESENCE

MOST_HITS = 6
FEWEST_IN_MEAN = 5
TERTILES = ("Lowest third", "Middle third", "Highest third")
GROUPS = (*TERTILES, "Absent", "Present")
COLUMNS = ("analyte", "outcome", "group", "years", "patients", "mean", "lower", "upper")


def trajectories(cohort: Cohort, tests: pd.DataFrame) -> pd.DataFrame:
    """For the analytes at the top of `tests`, the mean of the outcome that each was linked to."""
    samples, origins = first_samples(cohort)
    tables = [pd.DataFrame(columns=COLUMNS)]
    for hit in tests.dropna(subset="p").drop_duplicates("analyte").head(MOST_HITS).itertuples():
        log2 = cohort.assays.log2(cohort.assays.analytes.index.get_indexer([hit.analyte]))[samples, 0]
        course = follow_up(cohort, origins, cohort.outcomes.names.index(hit.outcome))
        course["group"] = _groups(log2, hit.feature)[course["origin"]]
        tables.append(_mean_course(course).assign(analyte=hit.analyte, outcome=hit.outcome))
    return pd.concat(tables[1:] or tables, ignore_index=True)[list(COLUMNS)]


def _groups(log2: Floats, feature: str) -> pd.Categorical:
    if feature == PRESENCE:
        return pd.Categorical.from_codes(len(TERTILES) + np.isfinite(log2), GROUPS)
    rank = pd.Series(log2).rank()
    third = (len(TERTILES) * (rank - 0.5) // rank.count()).fillna(-1)
    return pd.Categorical.from_codes(third.astype(int), GROUPS)


def _mean_course(course: pd.DataFrame) -> pd.DataFrame:
    """Visits go to the nearest year, or quarter in a short study, where each patient counts once."""
    step = 1.0 if course["years"].quantile(0.9) > 2 else 0.25
    course = course.assign(years=step * np.floor(course["years"] / step + 0.5))
    each = course.groupby(["group", "years", "origin"])["score"].mean()
    table = each.groupby(["group", "years"]).agg(patients="count", mean="mean", error="sem").reset_index()
    table = table[table["patients"] >= FEWEST_IN_MEAN]
    margin = table["error"] * stdtrit(table["patients"] - 1, (1 + CONFIDENCE) / 2)
    return table.assign(lower=table["mean"] - margin, upper=table["mean"] + margin)
