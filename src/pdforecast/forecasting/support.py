"""The range of what training saw, and notes on forecasts that fall outside it."""

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.targets import Pairs, match_window
from pdforecast.features.covariates import FURTHEST, covariate_values, fit_covariates
from pdforecast.features.lags import typical_scores
from pdforecast.scale import MOTOR, OUTCOME_PARTS, PARTS, Medication


def fit_support(train: Cohort, pairs: Pairs) -> Params:
    scores = train.visits.scores
    return {
        "scores": np.nan_to_num([np.fmin.reduce(scores), np.fmax.reduce(scores)]),
        "fractional": np.array(np.mean(scores[~np.isnan(scores)] % 1 > 0) > 0.25),
        "typical": typical_scores(train),
        "gaps": np.array([pairs.months_ahead.min(), pairs.months_ahead.max()]),
        "follow_up": np.array(train.visits.elapsed.max()),
        **nest("covariates", fit_covariates(train.covariates)),
    }


def notes(
    support: Params, past: History, months_ahead: Floats, state: Medication | None, outcomes: list[str]
) -> pd.Categorical:
    """A note, usually empty, for each origin and then each of its outcomes."""
    last, (lowest, highest) = past.last_scores(), support["scores"]
    by_part = {
        "no observed score": np.isnan(last),
        "last score outside the training range": (last < lowest) | (last > highest),
    }
    if state:
        unexamined = np.isnan(past.last_motor_score(state))[:, None] & (np.arange(len(PARTS)) == MOTOR)
        by_part[f"no recent {state.name} score"] = unexamined
    flags = {
        text: np.column_stack([flag[:, OUTCOME_PARTS[outcome]].any(axis=1) for outcome in outcomes])
        for text, flag in by_part.items()
    }
    flags |= {text: flag[:, None] for text, flag in _origin_flags(support, past, months_ahead).items()}
    code = np.sum(np.broadcast_arrays(*(flag << bit for bit, flag in enumerate(flags.values()))), axis=0)
    texts = ["; ".join(text for bit, text in enumerate(flags) if each >> bit & 1) for each in range(2 ** len(flags))]
    return pd.Categorical.from_codes(code.ravel(), texts)


def _origin_flags(support: Params, past: History, months_ahead: Floats) -> dict[str, Bools]:
    shortest, longest = support["gaps"]
    outside = (months_ahead < shortest - match_window(shortest)) | (months_ahead > longest + match_window(longest))
    levels = unnest("covariates", support)
    distance = np.abs(past.baseline(lambda table: covariate_values(levels, table)) - levels["centre"])
    unusual = (distance > FURTHEST * levels["spread"]) & (levels["levels"] == "")
    return {
        "horizon outside the training range": outside,
        "later than any follow-up in training": past.elapsed + months_ahead > support["follow_up"],
        "covariate outside the training range": unusual.any(axis=1),
    }
