"""Forecasts of Parkinson's disease progression with honest uncertainty."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pdforecast.api.data import convert as convert
    from pdforecast.api.explanation import explain as explain
    from pdforecast.api.forecasting import demo as demo
    from pdforecast.api.forecasting import evaluate as evaluate
    from pdforecast.api.forecasting import fit as fit
    from pdforecast.api.forecasting import patient_report as patient_report
    from pdforecast.api.paper import profile as profile
    from pdforecast.api.paper import reproduce as reproduce
    from pdforecast.api.research import biomarkers as biomarkers
    from pdforecast.api.research import trial as trial
    from pdforecast.data.cohort import Cohort as Cohort
    from pdforecast.data.simulation import simulate_cohort as simulate_cohort
    from pdforecast.errors import InputError as InputError
    from pdforecast.forecasting.forecaster import Forecaster as Forecaster
    from pdforecast.forecasting.forecaster import load as load
    from pdforecast.parallel import workers as workers
    from pdforecast.readers import read_cohort as read_cohort

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "Cohort": "data.cohort",
    "Forecaster": "forecasting.forecaster",
    "InputError": "errors",
    "biomarkers": "api.research",
    "convert": "api.data",
    "demo": "api.forecasting",
    "evaluate": "api.forecasting",
    "explain": "api.explanation",
    "fit": "api.forecasting",
    "load": "forecasting.forecaster",
    "patient_report": "api.forecasting",
    "profile": "api.paper",
    "read_cohort": "readers",
    "reproduce": "api.paper",
    "simulate_cohort": "data.simulation",
    "trial": "api.research",
    "workers": "parallel",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
