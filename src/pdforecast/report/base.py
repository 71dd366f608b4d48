"""What every study's report can do: be saved, and show itself in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.output import Content, Destination, check_writable, write_folder
from pdforecast.report.page import Page, check_chart_format

PAGE_FILE, CHART_FOLDER = "report.html", "charts"


class Report(ABC):
    """Mixed into a study's dataclass, which has a `cohort` and a `verdict`.

    class TrialReport(Report, TrialDesign):
        def tables(self) -> dict[str, pd.DataFrame]:
            return {"trial.csv": self.sizes}

        def page(self) -> Page:
            from pdforecast.report.trial_page import trial_page  # this loads Altair

            return trial_page(self)
    """

    @classmethod
    def of(cls, result: Any) -> Self:
        """The report of a study's result."""
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table, by the name of its CSV file."""

    @abstractmethod
    def page(self) -> Page:
        """The page that `save` writes and a notebook shows."""

    def inputs(self: Any) -> tuple[Path, ...]:
        """The files that the study read, which are never overwritten."""
        cohort: Cohort = self.cohort
        return cohort.files

    def save(self, folder: Destination, charts: str | None = None) -> list[Path]:
        """Write the tables and `report.html`, and give their paths.

        With `charts` as "svg" or "png", each chart also goes into the subfolder `charts`.
        """
        return self._save(self.page(), folder, charts)

    def _save(self, page: Page, folder: Destination, charts: str | None) -> list[Path]:
        pictures = page.chart_files(charts)
        files: dict[str, Content] = {**self.tables(), PAGE_FILE: page.html()}
        write_folder(folder, files | {f"{CHART_FOLDER}/{name}": data for name, data in pictures.items()}, self.inputs())
        return [Path(folder, name) for name in (*files, *([CHART_FOLDER] if pictures else []))]

    def __repr__(self: Any) -> str:
        return str(self.verdict)

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()


def check_destination(folder: Destination, charts: str | None = None, inputs: Iterable[Path] = ()) -> None:
    """Before long work, refuse a folder or chart format that `Report.save` would refuse after it."""
    check_chart_format(charts)
    names = [PAGE_FILE, *([f"{CHART_FOLDER}/chart.{charts}"] if charts else [])]
    check_writable([Path(folder, name) for name in names], inputs)
