"""The command that opens the app, and the way in which the app runs the other commands."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, get_args

import typer

from pdforecast.cli.app import Data, app
from pdforecast.cli.options import expanding
from pdforecast.cli.reading import Reader
from pdforecast.errors import InputError

USUAL_PORT = 8742


@app.command("app")
def open_app(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="If it is taken, another is.")] = USUAL_PORT,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Do all this in a web browser, on this computer alone: for one patient or for a cohort."""
    from pdforecast.app.cohort.commands import CommandLine
    from pdforecast.app.serving import serve

    reading = {field.name: get_args(field.type)[1].help for field in fields(Reader)}
    serve(CommandLine(run, reading), port, browser=not no_browser)


@app.command(hidden=True)
@expanding
def preview(read: Reader, data: Data) -> None:
    """Print what the app shows of a cohort that it has read."""
    from pdforecast.app.cohort.preview import preview_json

    print(preview_json(read(data)))


def run(arguments: Sequence[str]) -> None:
    """As if they were typed after `pdforecast`, but with every complaint raised as an `InputError`."""
    try:
        app(list(arguments), standalone_mode=False)
    except typer.BadParameter as error:
        raise InputError(error.format_message()) from None
