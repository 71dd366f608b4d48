"""The mixed model's latent classes, each as its average patient."""

import numpy as np
import pandas as pd

from pdforecast.engines.mixed.mixture import class_courses
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.models.mixed import Mixed, mixtures_of

COLUMNS = ["outcome", "class", "share", "first_score", "yearly_change"]
MONTHS = 24.0  # over which the change is averaged


def class_table(forecaster: Forecaster) -> pd.DataFrame:
    """A row per outcome and class, mildest class first. It is empty without a mixed model that has classes."""
    rows = []
    for member in (member for member in forecaster.members if isinstance(member.model, Mixed)):
        for group in mixtures_of(member.params, forecaster.definitions):
            columns, shares, courses = (
                group["outcomes"],
                np.exp(group["log_shares"]),
                class_courses(group, np.array([0, MONTHS])),
            )
            for number, kind in enumerate(np.sqrt(courses[:, 0]).sum(axis=1).argsort(), 1):
                for column, steps in zip(columns, courses[kind].T, strict=True):
                    outcome = forecaster.definitions.scored[column]
                    first, later = outcome.from_steps(steps)
                    rows.append([outcome.name, number, shares[kind], first, (later - first) * 12 / MONTHS])
    table = pd.DataFrame(rows, columns=COLUMNS)
    needed = {part for name in forecaster.outcomes for part in forecaster.definitions[name].parts or [name]}
    return table[table["outcome"].isin(needed) & (table["class"].max() > 1)]
