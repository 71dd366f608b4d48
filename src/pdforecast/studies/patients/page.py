"""The patient view: everyone's forecasts in one page, drawn one patient at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.history import STALE_MONTHS
from pdforecast.data.lookup import patient_row
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.options import Question
from pdforecast.pages.blocks import Block, Chart, Facts, Note, Section, Table
from pdforecast.pages.page import Page
from pdforecast.pages.wording import is_simulated, model_facts, provenance
from pdforecast.studies.patients.outlook import Outlook, OutlookFrame


@dataclass(frozen=True, eq=False)
class PatientPicker(Block):
    """A list of the cohort beside one patient's chart and figures, which a script fills in."""

    template = "patients"
    scripts = (*OutlookFrame.scripts, "patients.js")
    ranking: Table
    outlook: OutlookFrame
    data: dict[str, Any]

    def charts(self) -> list[Chart]:
        return [self.outlook.chart]


def patient_page(forecaster: Forecaster, cohort: Cohort, question: Question, patient: str | None) -> Page:
    """It opens on `patient`, by default the one expected to rise most, and `chart_files` gives that one's chart."""
    outlook = Outlook.of(forecaster, cohort, question)
    cohort = outlook.cohort
    return Page(
        "Patient forecasts",
        outlook.verdict,
        [
            Section("", *map(Note, outlook.warnings), _picker(outlook, patient)),
            Section("Methods", Facts(methods(question) | model_facts(forecaster) | provenance(cohort))),
        ],
        is_simulated(forecaster, cohort),
        cohort.files,
    )


def _picker(outlook: Outlook, patient: str | None) -> PatientPicker:
    leading, outcome = outlook.leading, outlook.outcome
    order = (outcome.sign * leading["rise"]).fillna(leading["p_worse"]).fillna(-np.inf)
    chosen = int(order.argmax()) if patient is None else patient_row(outlook.cohort, patient)
    opening = {
        "patient": chosen,
        "outcome": outlook.forecaster.outcomes.index(outcome.name),
        "horizon": outlook.horizon,
    }
    ranking = pd.DataFrame(
        {"Patient": outlook.cohort.patients.index, "Level": np.nan, "Rise": np.nan, "Chance": np.nan}
    )
    return PatientPicker(Table(ranking, searchable=True), outlook.frame(chosen), outlook.data() | {"opening": opening})


def methods(question: Question) -> dict[str, str]:
    return {
        "Intervals": (
            f"Among patients like those in training, at least {100 * question.level:g}% of later scores fall in the "
            "wider interval. Its ends are whole scores and count as inside, so it holds more, above all near the best "
            "score: the table gives each one's own chance. It covers day-to-day variation and rating noise as well as "
            "progression."
        ),
        "Underlying level": (
            "What an examination at the origin would read on average, free of its noise. The rise is from there, so "
            "a lucky last score does not count as progression."
        ),
        "Chance of worsening": (
            "The forecast probability that the score at the horizon is worse than the last score by the threshold or "
            "more, in the same medication state. A last score that was unusually good raises it. Where the state asked "
            f"for has no score within {STALE_MONTHS:g} months, the underlying level in that state stands in."
        ),
        "Milestones": "The chance of meeting one at any of the examinations up to that horizon.",
        "Treatment": "Forecasts assume care like that in training. They do not say what a change of dose would do.",
    }
