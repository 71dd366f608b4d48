"""How far sites, plates and batches go with progression, and so how much is left to judge an analyte by."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.scales import MOTOR
from pdforecast.forecasting.batch_effects import count_levels, group_effects, layouts_of
from pdforecast.prose import listing
from pdforecast.studies.biomarkers.questions import PROGRESSION, pose_questions
from pdforecast.studies.biomarkers.regression import FEWEST_SPARE

NOTABLE, OVERWHELMING = 0.5, 0.9  # shares of the outcome's variance
_PLURALS = {"source": "sources", "site": "sites", "plate": "plates", "batch": "batches"}


class Confounding(NamedTuple):
    levels: dict[str, int]  # how many sites, plates and so on were adjusted for
    outcome: str  # such as "Part III progression"
    share: float  # of that outcome's variance which they explain, adjusted for their number
    comparable: bool  # whether enough patients share a group, and analytes vary within one

    @property
    def complete(self) -> bool:
        return not self.comparable or self.share >= OVERWHELMING

    @property
    def groups(self) -> str:
        """Such as "4 sites and 12 plates"."""
        return listing([f"{count:,} {_PLURALS[name]}" for name, count in self.levels.items()] or ["labelled samples"])

    def describe(self) -> str:
        if not self.comparable:
            return (
                f"The {self.groups} are completely confounded with the assays: too few samples can be compared "
                "with others of their own group."
            )
        if self.share < NOTABLE:
            return f"Samples were compared only within their {self.groups}."
        return (
            f"The {self.groups} are confounded with {self.outcome}: they explain {self.share:.0%} of its variance, "
            "and only differences within them count."
        )


def measure_confounding(cohort: Cohort, tests: pd.DataFrame) -> Confounding | None:
    """In the largest layout that has groups, if any has, for the progression of part III or else what there is."""
    layouts = layouts_of(cohort)
    layout = next((layout for layout in layouts if layout.factors), None)
    if layout is None:
        return None
    questions = pose_questions(cohort, np.empty((len(cohort.assays), 0)))
    question = max(questions, key=lambda each: (each.name == PROGRESSION, each.outcome == MOTOR))
    factors = question.within(layout.factors).regression.groups
    rows = len(question.samples)
    spare = rows - 1 - sum(factor.max() for factor in factors)
    within = group_effects(question.regression.outcome[:, None], factors)[1].item()
    share = max(0.0, 1 - within * (rows - 1) / max(spare, 1)) if np.ptp(question.regression.outcome) else 0.0
    comparable = bool(tests["p"].notna().any() and spare >= FEWEST_SPARE)
    return Confounding(
        count_levels(layouts), f"{cohort.outcomes[question.outcome].label} {question.name}", share, comparable
    )
