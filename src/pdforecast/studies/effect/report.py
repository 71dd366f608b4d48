"""The public function that analyses a finished trial, and its result as files."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import USUAL
from pdforecast.forecasting.loading import as_forecaster
from pdforecast.options import takes
from pdforecast.pages.page import Page
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.studies.effect.endpoint import effect_outcomes
from pdforecast.studies.effect.options import EffectOptions
from pdforecast.studies.effect.study import TrialEffect, analyse_trial
from pdforecast.studies.effect.wording import verdict_of
from pdforecast.studies.report import ModelReport
from pdforecast.studies.trial.reading import Read, offered_outcomes, read_trial


@dataclass(frozen=True, eq=False, repr=False)
class EffectReport(ModelReport, TrialEffect):
    """Each treated arm against the control."""

    model_file: Path | None = None

    @property
    def verdict(self) -> str:
        return verdict_of(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("effects", "course", "hazards", "event_free", "tipping", "patients")
        return {f"{name}.csv": getattr(self, name) for name in names}

    def page(self) -> Page:
        from pdforecast.studies.effect.page import effect_page

        return effect_page(self)

    def brief(self) -> list[str | pd.DataFrame]:
        from pdforecast.studies.effect.page import effect_table, left_out

        return [self.verdict, *left_out(self), effect_table(self, self.final).drop(columns="Month")]


@takes(EffectOptions)
def effect(data: CohortSource, options: EffectOptions) -> EffectReport:
    """Analyse a finished trial by ANCOVA, MMRM and the time to an event, with a tipping-point analysis for dropout.

    `arm` is the column of arms, and `control` the label that the others are compared with. With a `model` that never
    saw the trial, each analysis is repeated with its forecast from the visits up to randomisation. The result has
    `verdict`, `effects`, `course`, `hazards`, `tipping` and `save`.
    """
    return effect_of(partial(as_cohort, data), data.outcomes if isinstance(data, Cohort) else USUAL, options)


def effect_of(read: Read, declared: Outcomes, options: EffectOptions) -> EffectReport:
    forecaster, file = as_forecaster(options.model) if options.model is not None else (None, None)
    outcomes, name = effect_outcomes(offered_outcomes(declared, forecaster), options)
    cohort = read_trial(read, outcomes, forecaster, options)
    return replace(EffectReport.of(analyse_trial(cohort, name, options, forecaster)), model_file=file)
