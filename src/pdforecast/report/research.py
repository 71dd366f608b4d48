"""The reports of the biomarker and trial studies."""

import pandas as pd

from pdforecast.analysis.biomarkers.study import BiomarkerStudy
from pdforecast.analysis.trial.study import TrialDesign
from pdforecast.report.base import Report
from pdforecast.report.page import Page


class BiomarkerReport(Report, BiomarkerStudy):
    """Which analytes matter, and whether assays improve forecasts."""

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"biomarkers.csv": self.tests, "trajectories.csv": self.trajectories}
        if self.gain:
            tables |= {"gain.csv": self.gain.by_part, "stability.csv": self.gain.stability}
        return tables

    def page(self) -> Page:
        from pdforecast.report.biomarkers_page import biomarkers_page

        return biomarkers_page(self)


class TrialReport(Report, TrialDesign):
    """The patients needed per arm under four designs."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"trial.csv": self.sizes, "power.csv": self.power, "enrichment.csv": self.enrichment}

    def page(self) -> Page:
        from pdforecast.report.trial_page import trial_page

        return trial_page(self)
