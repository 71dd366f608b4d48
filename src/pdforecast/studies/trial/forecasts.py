"""Forecasts made at entry, by a model that never saw the patient."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.targets import Pairs
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.options import STARTER
from pdforecast.forecasting.origins import repeated
from pdforecast.forecasting.overlap import has_seen
from pdforecast.forecasting.training import out_of_fold
from pdforecast.prose import listing
from pdforecast.studies.trial.endpoint import Endpoint

Forecasts = dict[str, Floats]
"""By outcome, (origins, months)."""


def is_saved(model: Any) -> bool:
    """Whether it is a fitted model or its file, and not one to fit."""
    name = model.lower() if isinstance(model, str) else ""
    return isinstance(model, Forecaster | PathLike) or name == STARTER or name.endswith(".zip")


def unforecast(forecaster: Forecaster, outcomes: Sequence[Outcome]) -> list[str]:
    """The scores behind those outcomes that the model does not forecast."""
    known = {
        part: forecaster.definitions[part].limits
        for name in forecaster.outcomes
        for part in forecaster.definitions[name].parts or [name]
    }
    return [
        each.label
        for each in outcomes
        if not ({*each.parts} <= known.keys() if each.parts else known.get(each.name) == each.limits)
    ]


def require_fit_for_use(forecaster: Forecaster, cohort: Cohort, outcomes: Sequence[Outcome]) -> None:
    if lacking := set(unforecast(forecaster, outcomes)):
        raise InputError(
            f"The model forecasts {listing(forecaster.outcomes)}, but not {listing(sorted(lacking))} on that range. "
            "Give one that does, or leave the model out."
        )
    if has_seen(forecaster.provenance, forecaster.read(cohort)):
        raise InputError(
            "The model was fitted or adapted on these patients, or on many of them, so its forecasts know what came "
            "after entry. Give a model that was fitted on other patients, such as starter."
        )


def saved_forecasts(
    forecaster: Forecaster, cohort: Cohort, origins: Ints, months: Floats, endpoints: Sequence[Endpoint]
) -> Forecasts:
    past = History(forecaster.screened(forecaster.read(cohort)), origins)
    steps = forecaster.examinations(*repeated(past, months)).means[endpoints[0].medication]
    return _by_outcome(forecaster.definitions.from_steps(steps), forecaster.definitions, endpoints, months)


def cross_fitted_forecasts(
    model: str, cohort: Cohort, origins: Ints, months: Floats, endpoints: Sequence[Endpoint], seed: int
) -> tuple[Forecasts, Ints]:
    """Also each origin's fold."""
    past, months_ahead = repeated(History(cohort, origins), months)
    scores, fold = out_of_fold(cohort, model, seed, Pairs(past, months_ahead, cohort.visits.take(past.origins)))
    return _by_outcome(scores, cohort.outcomes, endpoints, months), fold[:: len(months)]


def _by_outcome(scores: Floats, columns: Outcomes, endpoints: Sequence[Endpoint], months: Floats) -> Forecasts:
    return {
        each.outcome.name: np.reshape(columns.values(scores, each.outcome), (-1, len(months))) for each in endpoints
    }
