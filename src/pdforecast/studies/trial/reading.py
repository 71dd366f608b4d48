"""Reading the columns that a trial's options and its model need."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from pdforecast.data.cohort import COVARIATE_PREFIX, KNOWN_COVARIATES, KNOWN_MEASURES, Cohort
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import USUAL, outcomes_of
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.readers.names import key
from pdforecast.studies.trial.options import EndpointOptions

Read: TypeAlias = Callable[[Sequence[str], Outcomes], Cohort]
"""Gives the cohort with those covariates, where it has them, and those outcomes."""


def offered_outcomes(declared: Outcomes, forecaster: Forecaster | None) -> Outcomes:
    """The user's own, and then those that a saved model reads."""
    if forecaster is None:
        return declared
    known = forecaster.definitions
    return outcomes_of([*(known.by_name.get(each.name, each) for each in declared if declared != USUAL), *known])


def read_trial(read: Read, outcomes: Outcomes, forecaster: Forecaster | None, options: EndpointOptions) -> Cohort:
    """The arm is read, and can be asked for by name, but is no covariate."""
    inputs, arm = [*KNOWN_MEASURES, *(forecaster.covariates if forecaster else ())], options.arm or "arm"
    cohort = read(list(dict.fromkeys([*inputs, arm])), outcomes)
    added = [name for name in cohort.covariates if name not in (*inputs, *KNOWN_COVARIATES)]
    return cohort.without_covariates([name for name in added if key(name.removeprefix(COVARIATE_PREFIX)) == key(arm)])
