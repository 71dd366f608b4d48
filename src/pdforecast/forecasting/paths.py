"""Joint draws of each patient's future scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.splits import random_stream
from pdforecast.errors import InputError
from pdforecast.forecasting.options import Question
from pdforecast.forecasting.prediction import Prediction

DRAWS, MOST_ROWS = 200, 50_000_000
POOL = 2_000  # of joint draws, which all patients share


def check_draws(draws: int, forecasts: int) -> None:
    if not 1 <= draws <= MOST_ROWS // forecasts:
        raise InputError(f"draws is {draws}. For these patients and horizons, give 1 to {MOST_ROWS // forecasts:,}.")


def path_table(
    ids: pd.Index,
    predictions: Mapping[str, Prediction],
    shares: Mapping[str, Floats],
    question: Question,
    draws: int,
    seed: int,
) -> pd.DataFrame:
    """Each patient takes their own random `draws` from the pool of `shares`. Their id decides which."""
    pool, horizons = next(iter(shares.values())).shape
    orders = np.column_stack([random_stream(seed, "paths of", id_).choice(pool, draws, replace=False) for id_ in ids])
    keys = {
        "patient_id": ids,
        "draw": np.arange(1, draws + 1),
        "horizon": question.horizon_column,
    }
    table = pd.MultiIndex.from_product(list(keys.values()), names=list(keys)).to_frame(index=False)
    for name, prediction in predictions.items():
        steps = prediction.distribution.quantile(shares[name][orders].reshape(draws, -1))
        table[name] = prediction.outcome.from_steps(steps).reshape(draws, len(ids), horizons).swapaxes(0, 1).ravel()
    return table
