"""The public function of a trial design, and its result as files."""

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import USUAL
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.forecasting.loading import as_forecaster, load
from pdforecast.forecasting.options import ENSEMBLE, STARTER
from pdforecast.options import takes
from pdforecast.pages.page import Page
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.studies.report import ModelReport
from pdforecast.studies.trial.endpoint import outcomes_in_play
from pdforecast.studies.trial.forecasts import is_saved, unforecast
from pdforecast.studies.trial.options import TrialOptions
from pdforecast.studies.trial.reading import Read, offered_outcomes, read_trial
from pdforecast.studies.trial.study import TrialDesign, design_trial
from pdforecast.studies.trial.verdict import describe_basis, verdict_of

_STAND_INS, _STAND_IN_SEED = 4_000, 1_961  # other patients than those that the starter was fitted on


@dataclass(frozen=True, eq=False, repr=False)
class TrialReport(ModelReport, TrialDesign):
    """The patients that each analysis needs."""

    model_file: Path | None = None

    @property
    def verdict(self) -> str:
        return verdict_of(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        others = ("power", "enrichment", "estimands", "leavers", "course", "attrition", "entrants")
        return {"trial.csv": self.sizes} | {f"{name}.csv": getattr(self, name) for name in others}

    def page(self) -> Page:
        from pdforecast.studies.trial.page import trial_page

        return trial_page(self)

    def brief(self) -> list[str | pd.DataFrame]:
        from pdforecast.studies.trial.page import size_table

        return [self.verdict, describe_basis(self), size_table(self).drop(columns=["Total", "Power"])]


@takes(TrialOptions)
def trial(data: CohortSource, options: TrialOptions) -> TrialReport:
    """The patients needed to detect `slowing` of the endpoint's progression, by ANCOVA, MMRM or the time to an event.

    `data` is a cohort, or "starter" for a first size from simulated patients. `endpoint` is an outcome such as "moca"
    or "updrs_2+updrs_3". `state` is that of its examination: "off", "on", "not-on" or "any". `difference` or
    `hazard_ratio` may give the effect instead, and `per_arm` asks for the power at that size. `entry` and `min_motor`
    are as in `biomarkers`. The result has `verdict`, `sizes`, `estimands`, `leavers`, `entrants` and `save`.
    """
    if names_starter(data):
        cohort, options = _stand_ins(options)
        return replace(trial_of(partial(as_cohort, cohort), USUAL, options), is_first_guess=True)
    return trial_of(partial(as_cohort, data), data.outcomes if isinstance(data, Cohort) else USUAL, options)


def trial_of(read: Read, declared: Outcomes, options: TrialOptions) -> TrialReport:
    forecaster, file = as_forecaster(options.model) if is_saved(options.model) else (None, None)
    outcomes, name = outcomes_in_play(offered_outcomes(declared, forecaster), options)
    cohort = read_trial(read, outcomes, forecaster, options)
    return replace(TrialReport.of(design_trial(cohort, name, options, forecaster)), model_file=file)


def names_starter(data: object) -> bool:
    """A file or folder of that name comes first."""
    return isinstance(data, str | PathLike) and str(data).lower() == STARTER and not Path(data).exists()


def _stand_ins(options: TrialOptions) -> tuple[Cohort, TrialOptions]:
    """Simulated patients, and the starter to forecast them. Ridge regression stands in for a scale that it lacks."""
    cohort = simulate_cohort(_STAND_INS, _STAND_IN_SEED, analytes=0, controls=0).cohort
    if options.model == ENSEMBLE:
        lacking = unforecast(load(STARTER), list(outcomes_in_play(USUAL, options)[0]))
        options = replace(options, model="ridge" if lacking else STARTER)
    return cohort, options
