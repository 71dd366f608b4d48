"""The options that say how to read a cohort, shared by every command that reads one."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import typer

from pdforecast.cli.app import parse_number, split_words
from pdforecast.errors import InputError

if TYPE_CHECKING:
    from pdforecast.data.cohort import Cohort


class Reader(Protocol):
    def __call__(self, data: Path, covariates: Sequence[str] = ()) -> "Cohort":
        """`covariates` are those that a model looks for."""


_NONE = "none"


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Reading the cohort", show_default=False)


def _reader(
    assays: Annotated[
        list[Path] | None, _option("PATH", "Assays, in place of those found in DATA. Repeat it, or give none.")
    ] = None,
    sample_sheet: Annotated[
        Path | None, _option("PATH", "The patient and time of each sample, if the assays do not say.")
    ] = None,
    assay_scale: Annotated[str | None, _option("linear|log2", "For assay tables that do not say.")] = None,
    columns: Annotated[
        list[str] | None, _option("OURS=YOURS,...", "Your column names, as in visit_date=Seen,updrs_3=Motor.")
    ] = None,
    covariates: Annotated[
        list[str] | None, _option("NAME,...", "The model inputs to take from the first visit, or none.")
    ] = None,
    date_order: Annotated[str | None, _option("dmy|mdy|ymd", "For dates such as 01/02/2024.")] = None,
    events: Annotated[
        list[str] | None, _option("NAME=MONTH,...", "The month of each event, if there are no dates.")
    ] = None,
    missing: Annotated[list[str] | None, _option("CODE,...", "Codes for a missing value, such as 999.")] = None,
    ignore: Annotated[list[str] | None, _option("NAME,...", "Columns, tabs or files to leave out.")] = None,
    shared_ids: Annotated[
        str | None, _option("same|separate", "Whether one id in two tabs, or at two sites, is one person.")
    ] = None,
    encoding: Annotated[str | None, _option("NAME", "Of text files, such as gbk or cp1250.")] = None,
) -> Reader:
    """Each parameter of this function becomes an option."""
    options: dict[str, Any] = {
        "assays": assays and [path for path in assays if str(path).lower() != _NONE],
        "sample_sheet": sample_sheet,
        "assay_scale": assay_scale,
        "columns": _pairs(columns, "--columns", "patient_id=MRN"),
        "covariates": covariates and [name for name in _words(covariates) if name.lower() != _NONE],
        "date_order": date_order,
        "events": {
            event: parse_number(month, "--events") for event, month in _pairs(events, "--events", "visit_2=6").items()
        },
        "missing": _words(missing),
        "ignore": [*(ignore or []), *_words(ignore)],  # a name may hold a comma
        "shared_ids": shared_ids and shared_ids.lower(),
        "encoding": encoding,
    }

    def read(data: Path, covariates: Sequence[str] = ()) -> "Cohort":
        from pdforecast.readers import read_cohort
        from pdforecast.readers.account import summarise

        cohort = read_cohort(data, also_covariates=covariates, **options)
        typer.echo(summarise(cohort), err=True)
        return cohort.with_covariates(covariates)

    return read


def _words(texts: list[str] | None) -> list[str]:
    return split_words(",".join(texts or []))


def _pairs(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    pairs = [word.partition("=") for word in _words(texts)]
    for name, equals, _ in pairs:
        if not equals:
            raise InputError(f"{option} has {name!r}, without an equals sign. Write it like {example}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def with_reader(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, and pass it the reader that they describe as its first argument."""
    options = inspect.signature(_reader).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        command(_reader(**{name: arguments.pop(name) for name in options}), **arguments)

    parameters = [*inspect.signature(command).parameters.values(), *options.values()][1:]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
