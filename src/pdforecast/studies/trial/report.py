"""The public function of a trial design, and its result as files."""

import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.scales import USUAL
from pdforecast.options import takes
from pdforecast.pages.page import Page
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.studies.report import Report
from pdforecast.studies.trial.endpoint import with_endpoint
from pdforecast.studies.trial.options import TrialOptions
from pdforecast.studies.trial.study import TrialDesign, design_trial


class TrialReport(Report, TrialDesign):
    """The patients needed per arm under four designs."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"trial.csv": self.sizes, "power.csv": self.power, "enrichment.csv": self.enrichment}

    def page(self) -> Page:
        from pdforecast.studies.trial.page import trial_page

        return trial_page(self)

    def brief(self) -> list[str | pd.DataFrame]:
        from pdforecast.studies.trial.page import size_table

        basis = f"Estimated from {len(self.entrants):,} patients; {self.eligibility.describe(self.cohort)}."
        return [self.verdict, basis, size_table(self)]


@takes(TrialOptions)
def trial(data: CohortSource, options: TrialOptions) -> TrialReport:
    """The patients needed per arm to detect `slowing` of the endpoint's mean change over `months`.

    `endpoint` is an outcome such as "moca" or "updrs_2+updrs_3". `state` is that of its examination: "off",
    "on", "not-on" or "any". `enrich` is the share of eligible patients that the enriched design takes.
    `entry` and `min_motor` are as in `biomarkers`. The result has `verdict`, `sizes` and `save`.
    """
    cohort = data if isinstance(data, Cohort) else as_cohort(data, outcomes=with_endpoint(USUAL, options.endpoint)[0])
    return TrialReport.of(design_trial(cohort, options))
