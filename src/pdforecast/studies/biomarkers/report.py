"""The reports of the biomarker and trial studies."""

import pandas as pd

from pdforecast.pages.page import Page
from pdforecast.studies.biomarkers.study import BiomarkerStudy
from pdforecast.studies.report import Report
from pdforecast.studies.trial.study import TrialDesign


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


class TrialReport(Report, TrialDesign):
    """The patients needed per arm under four designs."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"trial.csv": self.sizes, "power.csv": self.power, "enrichment.csv": self.enrichment}

    def page(self) -> Page:
        from pdforecast.studies.trial.page import trial_page

        return trial_page(self)
