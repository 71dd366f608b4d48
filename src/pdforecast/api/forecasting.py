"""The main job: fit, look at patients, evaluate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pdforecast.api.explanation import explain
from pdforecast.data.simulation import simulate_cohort
from pdforecast.forecasting.forecaster import Forecaster, forecast_file, load
from pdforecast.forecasting.training import ENSEMBLE, Settings, fit_forecaster
from pdforecast.output import Destination, write_files
from pdforecast.pages.page import Page
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.scale import HORIZONS
from pdforecast.studies.evaluation.report import EvaluationReport
from pdforecast.studies.evaluation.study import evaluate_models
from pdforecast.studies.report import check_destination


def fit(data: CohortSource, model: str = ENSEMBLE, seed: int = 0, settings: Settings | None = None) -> Forecaster:
    """Fit and calibrate a model. The result has `forecast` and `save`.

    `settings` changes a model's defaults, as in `{"kan": {"hidden": (16, 8), "grid": 10}}`.
    """
    return fit_forecaster(as_cohort(data), model, seed, settings)


def patient_report(
    model: Forecaster | Destination,
    data: CohortSource,
    horizons: Sequence[float] = HORIZONS,
    level: float = 0.9,
    state: str | None = None,
    thresholds: Mapping[str, float] | None = None,
    patient: str | None = None,
) -> Page:
    """The forecasts of `Forecaster.forecast` as a page that opens on `patient`. The result has `save`."""
    from pdforecast.studies.patients.page import patient_page

    forecaster = model if isinstance(model, Forecaster) else load(model)
    cohort = as_cohort(data, forecaster.covariates)
    forecasts = forecaster.forecast(cohort, horizons, level, state, thresholds)
    return patient_page(cohort, forecasts, forecaster, level, state=state, thresholds=thresholds, patient=patient)


def evaluate(
    data: CohortSource,
    models: str | Sequence[str] = (),
    *,
    test: CohortSource | None = None,
    horizons: Sequence[float] = HORIZONS,
    level: float = 0.9,
    thresholds: Mapping[str, float] | None = None,
    window: float | None = None,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
) -> EvaluationReport:
    """Score models, and always `last`, on unseen patients: in folds by patient or, given `test`, on that cohort.

    The default is the ensemble, its members and ridge. A later visit counts for a horizon if it lies within `window`
    months of it. The result has `verdict`, `metrics`, `predictions`, `calibration`, `subgroups` and `save`.
    """
    cohort = as_cohort(data)
    evaluation = evaluate_models(
        cohort,
        [models] if isinstance(models, str) else models,
        test=None if test is None else as_cohort(test, list(cohort.covariates)),
        horizons=horizons,
        level=level,
        thresholds=thresholds,
        window=window,
        folds=folds,
        repeats=repeats,
        seed=seed,
    )
    return EvaluationReport.of(evaluation)


def demo(folder: Destination = "demo", seed: int = 0, *, force: bool = False) -> EvaluationReport:
    """Run the whole job on a simulated cohort with a planted biomarker, and write every result to `folder`."""
    check_destination(folder, force=force)
    simulation = simulate_cohort(seed=seed, biomarker=2.0)
    cohort = simulation.cohort
    forecaster = fit(cohort, seed=seed)
    explanation, report = explain(forecaster, cohort), evaluate(cohort, folds=4, seed=seed)
    files = {
        **simulation.files(Path(folder, "cohort")),
        Path(folder, "model.zip"): forecaster.file(),
        Path(folder, "forecast.csv"): forecast_file(forecaster.forecast(cohort)),
        **patient_report(forecaster, cohort).files(Path(folder, "patients.html")),
        **explanation.files(explanation.page(), Path(folder, "explanation")),
        **report.files(report.page(), folder),
    }
    write_files(files, force=force)
    return report
