"""The report of the paper's study."""

import pandas as pd

from pdforecast.options import takes
from pdforecast.pages.page import Page
from pdforecast.pages.wording import number
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.studies.paper.options import PaperOptions
from pdforecast.studies.paper.study import Reproduction, reproduce_paper
from pdforecast.studies.report import Report


class PaperReport(Report, Reproduction):
    """The paper's tables and figures for a cohort, beside the published ones."""

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("metrics", "comparisons", "predictions", "parameters", "training", "losses")
        return {f"{name}.csv": getattr(self, name) for name in names} | {"peptide_ranking.csv": self.selection.peptides}

    def brief(self) -> list[str | pd.DataFrame]:
        """Each model's averages as text, best first, with the published ones in brackets."""
        overall = self.overall.sort_values("rmse", kind="stable")
        cells = {
            f"{metric.upper()} (paper)": [
                f"{ours:{spec}} ({number(theirs, spec)})"
                for ours, theirs in overall[[metric, f"published_{metric}"]].to_numpy()
            ]
            for metric, spec in (("rmse", ".3f"), ("mse", ".2f"), ("smape", ".2f"))
        }
        caution = "The paper names neither its split nor its horizons, so its figures are only a guide."
        return [pd.DataFrame({"Model": overall.index, **cells}), self.verdict, caution]

    def page(self) -> Page:
        from pdforecast.studies.paper.page import paper_page

        return paper_page(self)


@takes(PaperOptions)
def reproduce(data: CohortSource, options: PaperOptions) -> PaperReport:
    """Train the paper's models in `folds` of patients, and score them `horizons` months ahead.

    `metrics` sets the errors beside the published ones, and `verdict` says which network won. A `max_epochs`
    below the paper's 500 gives a quick look. `save(folder)` writes the page and its tables.
    """
    return PaperReport.of(reproduce_paper(as_cohort(data), options))
