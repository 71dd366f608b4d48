"""Explaining a fitted model."""

from dataclasses import replace
from pathlib import Path

from pdforecast.forecasting.forecaster import Forecaster, load
from pdforecast.output import Destination
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.studies.explanation.report import ExplanationReport
from pdforecast.studies.explanation.study import explain_model


def explain(
    model: Forecaster | Destination,
    data: CohortSource,
    *,
    patient: str | int | None = None,
    horizon: float = 12,
    seed: int = 0,
) -> ExplanationReport:
    """What a model, or a model file, bases its forecasts of these patients on.

    The result has `contributions` that add up to each forecast `horizon` months after the last visit, their
    `importance` by group of inputs and, if the model has a KAN, its curves in `kan`. The page names nobody
    but `patient`. `seed` decides who is explained when there are over 1,000 patients.
    """
    forecaster, file = (model, None) if isinstance(model, Forecaster) else (load(model), Path(model))
    result = explain_model(forecaster, as_cohort(data, forecaster.covariates), patient, horizon, seed)
    return replace(ExplanationReport.of(result), model_file=file)
