"""An explanation as files and as a page."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pdforecast.pages.page import Page
from pdforecast.studies.explanation.study import Explanation
from pdforecast.studies.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class ExplanationReport(Report, Explanation):
    """What a model's forecasts rest on."""

    model_file: Path | None = None

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"contributions.csv": self.contributions, "importance.csv": self.importance}
        if kan := self.kan:
            tables |= {"effects.csv": kan.effects, "edges.csv": kan.edges, "edge_curves.csv": kan.edge_curves}
        return tables

    def page(self) -> Page:
        from pdforecast.studies.explanation.page import explanation_page

        return explanation_page(self)

    def inputs(self) -> tuple[Path, ...]:
        return (*self.cohort.files, *filter(None, [self.model_file]))
