"""The options that say how to read a cohort, shared by every command that reads one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pdforecast
from pdforecast.cli.options import parse_numbers_by_name, parse_pairs, words

if TYPE_CHECKING:
    from pdforecast.data.cohort import Cohort
    from pdforecast.data.outcomes import Outcomes
    from pdforecast.forecasting.forecaster import Forecaster

_NONE = "none"


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Reading the cohort", show_default=False)


@dataclass(frozen=True)
class Reader:
    outcome: Annotated[
        list[str] | None,
        _option(
            "NAME[:BEST:WORST]", "What to forecast, such as moca or mmse:30:0. Repeat it. Default: the four parts."
        ),
    ] = None
    assays: Annotated[
        list[Path] | None, _option("PATH", "Assays, in place of those found in DATA. Repeat it, or give none.")
    ] = None
    sample_sheet: Annotated[
        Path | None, _option("PATH", "The patient and time of each sample, if the assays do not say.")
    ] = None
    assay_scale: Annotated[str | None, _option("linear|log2", "For assay tables that do not say.")] = None
    columns: Annotated[
        list[str] | None, _option("OURS=YOURS,...", "Your column names, as in visit_date=Seen,updrs_3=Motor.")
    ] = None
    covariates: Annotated[list[str] | None, _option("NAME,...", "The columns that models learn from, or none.")] = None
    date_order: Annotated[str | None, _option("dmy|mdy|ymd", "For dates such as 01/02/2024.")] = None
    events: Annotated[
        list[str] | None, _option("NAME=MONTH,...", "The month of each event, if there are no dates.")
    ] = None
    missing: Annotated[list[str] | None, _option("CODE,...", "Codes for a missing value, such as 999.")] = None
    ignore: Annotated[list[str] | None, _option("NAME,...", "Columns, tabs or files to leave out.")] = None
    shared_ids: Annotated[
        str | None, _option("same|separate", "Whether one id in two tabs, or at two sites, is one person.")
    ] = None
    encoding: Annotated[str | None, _option("NAME", "Of text files, such as gbk or cp1250.")] = None

    def __call__(
        self, data: Path, covariates: Sequence[str] | None = None, outcomes: "Outcomes | None" = None
    ) -> "Cohort":
        """`covariates` and `outcomes` are those that a model looks for."""
        from pdforecast.readers import read_cohort
        from pdforecast.readers.account import summarise

        cohort = read_cohort(
            data, outcomes=outcomes or words(self.outcome), model_covariates=covariates, **self._options()
        )
        typer.echo(summarise(cohort), err=True)
        return cohort.with_covariates(covariates or ())

    def for_model(self, model: Path, data: Path) -> tuple["Forecaster", "Cohort"]:
        """A model knows its outcomes, so `--outcome` chooses among them."""
        forecaster = pdforecast.load(model)
        if self.outcome:
            forecaster = forecaster.reporting(words(self.outcome))
        return forecaster, self(data, forecaster.covariates, forecaster.definitions)

    def declared(self) -> "Outcomes":
        from pdforecast.readers.outcomes import parse_outcomes

        return parse_outcomes(words(self.outcome))

    def _options(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "outcome"} | {
            "assays": self.assays and [path for path in self.assays if str(path).lower() != _NONE],
            "columns": parse_pairs(self.columns, "--columns", "patient_id=MRN"),
            "covariates": self.covariates and [name for name in words(self.covariates) if name.lower() != _NONE],
            "events": parse_numbers_by_name(self.events, "--events", "visit_2=6"),
            "missing": words(self.missing),
            "ignore": [*(self.ignore or []), *words(self.ignore)],  # a name may hold a comma
            "shared_ids": self.shared_ids and self.shared_ids.lower(),
        }
