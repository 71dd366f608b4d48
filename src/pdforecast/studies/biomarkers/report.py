"""The public function of a biomarker study, and its result as files."""

import pandas as pd

from pdforecast.options import takes
from pdforecast.pages.page import Page
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.studies.biomarkers.options import BiomarkerOptions
from pdforecast.studies.biomarkers.study import BiomarkerStudy, study_biomarkers
from pdforecast.studies.report import Report


class BiomarkerReport(Report, BiomarkerStudy):
    """Which analytes matter, and whether assays improve forecasts."""

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"biomarkers.csv": self.tests, "trajectories.csv": self.trajectories}
        if self.gain:
            tables |= {"gain.csv": self.gain.by_part, "stability.csv": self.gain.stability}
        return tables

    def page(self) -> Page:
        from pdforecast.studies.biomarkers.page import biomarkers_page

        return biomarkers_page(self)

    def brief(self) -> list[str | pd.DataFrame]:
        from pdforecast.studies.biomarkers.page import leading_tests

        leading = [leading_tests(self)] if len(self.discoveries) else []
        return [self.verdict, f"Entry: {self.eligibility.describe(self.cohort)}.", *leading]


@takes(BiomarkerOptions)
def biomarkers(data: CohortSource, options: BiomarkerOptions) -> BiomarkerReport:
    """Test every analyte against severity and progression, and judge whether assays improve `model`.

    Patients take part if their first visit meets the `entry` criteria, such as "age<=75", and their first
    part III is at least `min_motor`. The result has `verdict`, `tests`, `discoveries`, `gain` and `save`.
    """
    return BiomarkerReport.of(study_biomarkers(as_cohort(data), options))
