"""The public function of an evaluation, and its result as files."""

from pathlib import Path

import pandas as pd

from pdforecast.forecasting.forecaster import LAST_SCORE
from pdforecast.options import takes
from pdforecast.output import Destination
from pdforecast.pages.page import Page
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.studies.evaluation.characteristics import target_counts
from pdforecast.studies.evaluation.options import EvaluationOptions
from pdforecast.studies.evaluation.result import Evaluation
from pdforecast.studies.evaluation.study import evaluate_models
from pdforecast.studies.report import Report


class EvaluationReport(Report, Evaluation):
    """How well each model forecast patients that it never saw."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "metrics.csv": self.metrics,
            "predictions.csv": self.predictions,
            "calibration.csv": self.calibration,
            "subgroups.csv": self.subgroups,
            "characteristics.csv": self.characteristics,
            "targets.csv": target_counts(self.predictions, self.cohort.outcomes),
            "ranking.csv": self.ranking,
            "milestone_metrics.csv": self.milestones.metrics,
            "milestone_calibration.csv": self.milestones.calibration,
        }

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

    def brief(self) -> list[str | pd.DataFrame]:
        formats = {
            "RMSE": "{rmse:.3f}",
            "Against last (95%)": "{difference:+.2f} ({difference_lower:+.2f}, {difference_upper:+.2f})",
            "SMAPE+1": "{smape_plus_1:.1f}",
            "Coverage": "{coverage:.0%}",
            "Int. score": "{interval_score:.2f}",
            "CRPS": "{crps:.3f}",
        }
        table = pd.DataFrame({name: self.overall.apply(cell.format_map, axis=1) for name, cell in formats.items()})
        table.loc[LAST_SCORE, "Against last (95%)"] = ""
        return [table.reset_index(names="Model"), self.verdict]


@takes(EvaluationOptions)
def evaluate(data: CohortSource, options: EvaluationOptions) -> EvaluationReport:
    """Score models, and always `last`, on unseen patients: in folds by patient or, given `test`, on that cohort.

    The default is the ensemble, its members and ridge. A later visit counts for a horizon if it lies within `window`
    months of it. With `state`, only examinations in that state count. The result has `verdict`, `metrics`,
    `predictions`, `calibration`, `subgroups`, `ranking`, `milestones` and `save`.
    """
    cohort = as_cohort(data)
    test = None if options.test is None else as_cohort(options.test, list(cohort.covariates), cohort.outcomes)
    return EvaluationReport.of(evaluate_models(cohort, test, options))
