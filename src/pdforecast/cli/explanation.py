"""The command that explains a model."""

from dataclasses import replace
from typing import Annotated

import typer

from pdforecast.cli.app import Charts, Data, Folder, Force, Jobs, ModelFile, Seed, app
from pdforecast.cli.reading import Reader, with_reader


@app.command()
@with_reader
def explain(
    read: Reader,
    model: ModelFile,
    data: Data,
    output: Folder,
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="Also show what moved this patient's forecast.")
    ] = None,
    horizon: Annotated[float, typer.Option(help="Months after the last visit.")] = 12,
    charts: Charts = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Show what a model's forecasts rest on, and a KAN's learnt curves."""
    from pdforecast.api.explanation import explain
    from pdforecast.cli.terminal import show, show_written, working
    from pdforecast.forecasting.forecaster import load
    from pdforecast.studies.report import check_destination

    check_destination(output, charts, force)
    with working(jobs):
        forecaster = load(model)
        report = explain(forecaster, read(data, forecaster.covariates), patient=patient, horizon=horizon, seed=seed)
    written = replace(report, model_file=model).save(output, charts, force=force)
    show(report.verdict)
    show_written(*written)
