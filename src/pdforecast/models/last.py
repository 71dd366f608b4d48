"""The baseline that every model must beat."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Params
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.features.lags import typical_scores


@dataclass(frozen=True)
class Last:
    """The last observed score, carried forward.

    A part never scored is 0 if it is part IV, which is left blank until treatment can cause complications,
    and otherwise the training mean.
    """

    def fit(self, train: Cohort, rng: Generator) -> Params:
        return {"unscored": np.append(typical_scores(train)[:-1], 0.0)}

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        last = past.last_scores()
        return np.where(np.isnan(last), params["unscored"], last)
