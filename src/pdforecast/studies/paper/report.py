"""The report of the paper's study."""

import pandas as pd

from pdforecast.pages.page import Page
from pdforecast.pages.wording import number
from pdforecast.studies.paper.study import Reproduction
from pdforecast.studies.report import Report


class PaperReport(Report, Reproduction):
    """The paper's tables and figures for a cohort, beside the published ones."""

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("metrics", "comparisons", "predictions", "parameters", "training", "losses")
        return {f"{name}.csv": getattr(self, name) for name in names} | {"peptide_ranking.csv": self.selection.peptides}

    def summary(self) -> pd.DataFrame:
        """Each model's averages as text, best first, with the published ones in brackets."""
        overall = self.overall.sort_values("rmse", kind="stable")
        cells = {
            f"{metric.upper()} (paper)": [
                f"{ours:{spec}} ({number(theirs, spec)})"
                for ours, theirs in overall[[metric, f"published_{metric}"]].to_numpy()
            ]
            for metric, spec in (("rmse", ".3f"), ("mse", ".2f"), ("smape", ".2f"))
        }
        return pd.DataFrame({"Model": overall.index, **cells})

    def page(self) -> Page:
        from pdforecast.studies.paper.page import paper_page  # this loads Altair

        return paper_page(self)
