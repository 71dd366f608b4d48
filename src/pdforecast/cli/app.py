"""The app, and the arguments that its commands share. Nothing heavy is imported, to keep `--help` quick."""

from pathlib import Path
from typing import Annotated

import typer

from pdforecast.errors import InputError

app = typer.Typer(
    help="Forecast Parkinson's disease progression (MDS-UPDRS) with honest uncertainty. For research use only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A cohort: a folder, or one file.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file written by `fit`.")]
Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Jobs = Annotated[
    int | None, typer.Option(help="Threads to use. Results do not depend on it.", show_default="all cores")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that are not earlier outputs of this kind.")]
Charts = Annotated[str | None, typer.Option(metavar="svg|png", help="Also save each chart as a file.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pdforecast {version('pdforecast')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """The app's own help is shown in place of this."""


def split_words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def parse_number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} has {text!r}, which is not a number. Write numbers like 12 or 4.5.") from None


def parse_horizons(text: str) -> list[float]:
    return [parse_number(word, "--horizons") for word in split_words(text)]
