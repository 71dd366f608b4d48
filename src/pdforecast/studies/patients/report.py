"""The public function of the patient view."""

from collections.abc import Mapping, Sequence

from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.loading import as_forecaster
from pdforecast.forecasting.options import HORIZONS, LAST, LEVEL, Question
from pdforecast.output.kinds import Destination
from pdforecast.pages.page import Page
from pdforecast.readers import CohortSource


def patient_report(
    model: Forecaster | Destination,
    data: CohortSource,
    horizons: Sequence[float] = HORIZONS,
    level: float = LEVEL,
    state: str | None = None,
    thresholds: Mapping[str, float] | None = None,
    patient: str | None = None,
    origin: str | float = LAST,
) -> Page:
    """The forecasts of `Forecaster.forecast` as a page that opens on `patient`. The result has `save`."""
    from pdforecast.studies.patients.page import patient_page

    forecaster, _ = as_forecaster(model)
    question = Question(horizons, level, state, thresholds, origin)
    return patient_page(forecaster, forecaster.read(data), question, patient)
