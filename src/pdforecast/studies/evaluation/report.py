"""An evaluation as files and as a page."""

from pathlib import Path

import pandas as pd

from pdforecast.output import Destination
from pdforecast.pages.page import Page
from pdforecast.studies.evaluation.characteristics import characteristics, target_counts
from pdforecast.studies.evaluation.study import Evaluation
from pdforecast.studies.report import Report


class EvaluationReport(Report, Evaluation):
    """How well each model forecast patients that it never saw."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "metrics.csv": self.metrics,
            "predictions.csv": self.predictions,
            "calibration.csv": self.calibration,
            "subgroups.csv": self.subgroups,
            "characteristics.csv": self.characteristics(),
            "targets.csv": target_counts(self.predictions),
        }

    def characteristics(self) -> pd.DataFrame:
        """The development data and any external test data, described side by side."""
        cohorts = {"development": self.cohort} | ({"test": self.test} if self.test else {})
        tables = {name: characteristics(cohort) for name, cohort in cohorts.items()}
        return pd.concat(tables, names=["data"]).reset_index("data").reset_index(drop=True)

    def page(self, ids: bool = False) -> Page:
        """With `ids`, the page also lists the largest misses by patient. Otherwise it names nobody."""
        from pdforecast.studies.evaluation.page import evaluation_page

        return evaluation_page(self, ids)

    def inputs(self) -> tuple[Path, ...]:
        return self.cohort.files + (self.test.files if self.test else ())

    def save(
        self, folder: Destination, charts: str | None = None, ids: bool = False, *, force: bool = False
    ) -> list[Path]:
        """Write the tables and `report.html`, and give their paths. See `Report.save` and `page`."""
        return self._save(self.page(ids), folder, charts, force)
