"""The range of what training saw, and notes on forecasts that fall outside it."""

from functools import partial

import numpy as np
import pandas as pd

from pdforecast.arrays import Bools, Floats, Params, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import STALE_MONTHS, History
from pdforecast.data.medication import Medication
from pdforecast.data.targets import Pairs, match_window
from pdforecast.features.covariates import covariate_values
from pdforecast.features.lags import typical_scores
from pdforecast.features.measures import fit_covariate_inputs, measures_at_origin


def fit_support(train: Cohort, pairs: Pairs) -> Params:
    inputs = fit_covariate_inputs(train)
    measures = covariate_values(
        unnest("measures", inputs), train.covariates_at(train.visits, inputs["measures/names"].tolist())
    )
    return inputs | {
        "scores": _range(train.visits.scores),
        "measure_range": _range(measures),
        "typical": typical_scores(train),
        "gaps": np.array([pairs.months_ahead.min(), pairs.months_ahead.max()]),
        "follow_up": np.array(train.visits.elapsed.max()),
    }


def _range(values: Floats) -> Floats:
    return np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])


def notes(
    support: Params,
    past: History,
    months_ahead: Floats,
    state: Medication | None,
    outcomes: list[str],
    of_medicated: dict[str, Bools],
) -> pd.Categorical:
    """A note, usually empty, for each origin and then each of its outcomes. `of_medicated` are more, by origin."""
    last, (lowest, highest) = past.last_scores(), support["scores"]
    by_score = {
        "no observed score": np.isnan(last),
        "last score outside the training range": (last < lowest) | (last > highest),
    }
    medicated = np.array([outcome.medicated for outcome in past.outcomes.scored])
    age = past.running(lambda visits: visits.months_since(visits.scores))
    by_score[f"last score over {STALE_MONTHS:g} months old"] = age > STALE_MONTHS
    if state:
        by_score[f"no recent {state.name} score"] = np.isnan(past.recent_scores(state)) & medicated
    by_score |= {text: flag[:, None] & medicated for text, flag in of_medicated.items()}
    flags = {
        text: np.column_stack(
            [flag[:, past.outcomes.columns(past.outcomes[outcome])].any(axis=1) for outcome in outcomes]
        )
        for text, flag in by_score.items()
    }
    flags |= {text: flag[:, None] for text, flag in _origin_flags(support, past, months_ahead).items()}
    code = np.sum(np.broadcast_arrays(*(flag << bit for bit, flag in enumerate(flags.values()))), axis=0)
    texts = ["; ".join(text for bit, text in enumerate(flags) if each >> bit & 1) for each in range(2 ** len(flags))]
    return pd.Categorical.from_codes(code.ravel(), texts)


def outside_horizons(support: Params, months_ahead: Floats) -> Bools:
    shortest, longest = support["gaps"]
    return (months_ahead < shortest - match_window(shortest)) | (months_ahead > longest + match_window(longest))


def _origin_flags(support: Params, past: History, months_ahead: Floats) -> dict[str, Bools]:
    return {
        "horizon outside the training range": outside_horizons(support, months_ahead),
        "later than any follow-up in training": past.elapsed + months_ahead > support["follow_up"],
        "covariate outside the training range": np.any(_unusual_covariates(support, past), axis=1),
    }


def _unusual_covariates(support: Params, past: History) -> Bools:
    lasting, (lowest, highest) = unnest("covariates", support), support["measure_range"]
    distance = np.abs(past.baseline(partial(covariate_values, lasting)) - lasting["centre"])
    far = (distance > lasting["limit"] * lasting["spread"]) & (lasting["levels"] == "")
    last = measures_at_origin(unnest("measures", support), past)[:, : len(lowest)]
    return np.hstack([far, (last < lowest) | (last > highest)])
