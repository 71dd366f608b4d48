"""What every study's report can do: be saved, and show itself in a notebook."""

from abc import ABC, abstractmethod
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError
from pdforecast.output import Destination, Output, check_outputs, table_output, write_files
from pdforecast.pages.files import REPORT
from pdforecast.pages.page import Page, check_chart_format

PAGE_FILE, CHART_FOLDER = "report.html", "charts"


class Report(ABC):
    """Mixed into a study's dataclass, which has a `cohort` and a `verdict`."""

    @classmethod
    def of(cls, result: Any) -> Self:
        """The report of a study's result."""
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table, by the name of its CSV file."""

    @abstractmethod
    def page(self) -> Page:
        """The page that `save` writes and a notebook shows. It imports its module, and so Altair, only when called."""

    def brief(self: Any) -> list[str | pd.DataFrame]:
        """What the terminal shows: sentences, and tables of text."""
        return [self.verdict]

    def inputs(self: Any) -> tuple[Path, ...]:
        """The files that the study read, which are never overwritten."""
        cohort: Cohort = self.cohort
        return cohort.files

    def save(self, folder: Destination, charts: str | None = None, *, force: bool = False) -> list[Path]:
        """Write the tables and `report.html` in place of an earlier report's files, and give their paths.

        With `charts` as "svg" or "png", each chart also goes into the subfolder `charts`. `force` replaces
        files that are not earlier outputs.
        """
        return self._save(self.page(), folder, charts, force)

    def files(self, page: Page, folder: Destination, charts: str | None = None) -> dict[Path, Output]:
        files = {Path(folder, name): table_output(table) for name, table in self.tables().items()}
        files |= page.chart_outputs(Path(folder, CHART_FOLDER), charts)
        return files | {Path(folder, PAGE_FILE): Output(page.html(), REPORT, tuple(files))}

    def _save(self, page: Page, folder: Destination, charts: str | None, force: bool) -> list[Path]:
        files = self.files(page, folder, charts)
        write_files(files, self.inputs(), force)
        written = [path for path in files if path.parent == Path(folder)]
        return written + [Path(folder, CHART_FOLDER)] * (len(written) < len(files))

    def __repr__(self: Any) -> str:
        return str(self.verdict)

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()


class ModelReport(Report):
    """Of a study that also read a model, perhaps from its `model_file`."""

    def inputs(self: Any) -> tuple[Path, ...]:
        return (*self.cohort.files, *filter(None, [self.model_file]))


def check_destination(folder: Destination, charts: str | None = None, force: bool = False) -> None:
    """Before long work, refuse a folder or chart format that `Report.save` would refuse after it."""
    check_chart_format(charts)
    check_outputs({Path(folder, PAGE_FILE): REPORT}, force=force)
    if charts and (pictures := Path(folder, CHART_FOLDER)).is_file():
        raise InputError(f"{pictures} is a file, so the charts cannot go inside it. Choose another output.")
