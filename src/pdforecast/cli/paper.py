"""The commands that repeat the paper."""

from typing import Annotated

import typer

from pdforecast.cli.app import Charts, Data, Folder, Force, Jobs, Scheduler, Seed, app, parse_horizons
from pdforecast.cli.reading import Reader, with_reader


@app.command()
@with_reader
def profile(read: Reader, data: Data, output: Folder, charts: Charts = None, force: Force = False) -> None:
    """Describe a cohort: gaps, skew, visit schedule, dropout, trajectories and probable controls."""
    from pdforecast.api import paper
    from pdforecast.cli.terminal import show, show_written, working
    from pdforecast.studies.report import check_destination

    with working():
        cohort = read(data)
        check_destination(output, charts, force)
        report = paper.profile(cohort)
    written = report.save(output, charts, force=force)
    show(report.verdict)
    show_written(*written)


@app.command()
@with_reader
def reproduce(
    read: Reader,
    data: Data,
    output: Folder,
    horizons: Annotated[str, typer.Option(help="Months ahead to score, with commas between.")] = "6,12,24",
    folds: Annotated[int, typer.Option(help="Folds of patients. Each trains every model once.")] = 5,
    max_epochs: Annotated[int, typer.Option(help="Fewer than the paper's 500 give a quick look.")] = 500,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    charts: Charts = None,
    force: Force = False,
) -> None:
    """Repeat the paper's study of a KAN against an LSTM, beside its published figures."""
    from pdforecast.api import paper
    from pdforecast.cli.terminal import show, show_table, show_written, working
    from pdforecast.studies.report import check_destination

    months = parse_horizons(horizons)
    with working(jobs, scheduler):
        cohort = read(data)
        check_destination(output, charts, force)
        report = paper.reproduce(cohort, horizons=months, folds=folds, max_epochs=max_epochs, seed=seed)
    written = report.save(output, charts, force=force)
    show_table(report.summary())
    show(report.verdict, "The paper names neither its split nor its horizons, so its figures are only a guide.")
    show_written(*written)
