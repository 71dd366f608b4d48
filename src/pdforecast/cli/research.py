"""The commands that answer research questions."""

from typing import Annotated

import typer

from pdforecast.cli.app import Charts, Data, Folder, Force, Jobs, Scheduler, Seed, app
from pdforecast.cli.reading import Reader, with_reader
from pdforecast.cli.terminal import show, show_table, show_written, working

Entry = Annotated[
    list[str] | None,
    typer.Option(metavar="CRITERIA", help='Who is eligible, such as "age<=75,updrs_3>=15,sex=female".'),
]
MinMotor = Annotated[
    float, typer.Option(help="Leave out as controls those whose first part III is below this. 0 keeps all.")
]
ClinicalModel = Annotated[str, typer.Option(metavar="NAME", help="The model that makes the forecasts.")]


@app.command()
@with_reader
def biomarkers(
    read: Reader,
    data: Data,
    output: Folder,
    fdr: Annotated[float, typer.Option(help="The false-discovery rate.")] = 0.05,
    permutations: Annotated[int, typer.Option(help="How often to shuffle assays between patients.")] = 199,
    entry: Entry = None,
    min_motor: MinMotor = 5,
    model: ClinicalModel = "ensemble",
    seed: Seed = 0,
    charts: Charts = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Find the analytes that go with severity or progression, and judge whether assays improve forecasts."""
    from pdforecast.api import research
    from pdforecast.studies.biomarkers.page import leading_tests
    from pdforecast.studies.report import check_destination

    check_destination(output, charts, force)
    with working(jobs, scheduler):
        report = research.biomarkers(
            read(data),
            fdr=fdr,
            permutations=permutations,
            entry=entry or (),
            min_motor=min_motor,
            model=model.lower(),
            seed=seed,
        )
        written = report.save(output, charts, force=force)
    show(report.verdict, f"Entry: {report.eligibility.describe(report.cohort)}.")
    if len(report.discoveries):
        show_table(leading_tests(report))
    show_written(*written)


@app.command()
@with_reader
def trial(
    read: Reader,
    data: Data,
    output: Folder,
    endpoint: Annotated[str, typer.Option(help="A part, a sum such as updrs_2+updrs_3, or total.")] = "updrs_3",
    state: Annotated[
        str | None,
        typer.Option(
            metavar="off|on|not-on|any",
            help="The medication state of part III. not-on is OFF, untreated or not recorded.",
            show_default="not-on, or any if that leaves too few",
        ),
    ] = None,
    months: Annotated[float, typer.Option(help="The trial's duration.")] = 24,
    slowing: Annotated[float, typer.Option(help="The share of progression that treatment prevents.")] = 0.3,
    power: Annotated[float, typer.Option(help="The chance of detecting that slowing.")] = 0.8,
    alpha: Annotated[float, typer.Option(help="The two-sided significance level.")] = 0.05,
    dropout: Annotated[float, typer.Option(help="The share of patients lost by the end.")] = 0.15,
    enrich: Annotated[float, typer.Option(help="The share of patients that the enriched design takes.")] = 0.5,
    entry: Entry = None,
    min_motor: MinMotor = 5,
    model: ClinicalModel = "ensemble",
    seed: Seed = 0,
    charts: Charts = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Work out the patients that a trial needs per arm, and how many a forecast would save."""
    from pdforecast.api import research
    from pdforecast.studies.report import check_destination
    from pdforecast.studies.trial.page import size_table

    check_destination(output, charts, force)
    with working(jobs, scheduler):
        report = research.trial(
            read(data),
            endpoint=endpoint,
            state=state,
            months=months,
            slowing=slowing,
            power=power,
            alpha=alpha,
            dropout=dropout,
            enrich=enrich,
            entry=entry or (),
            min_motor=min_motor,
            model=model.lower(),
            seed=seed,
        )
        written = report.save(output, charts, force=force)
    show(
        report.verdict,
        f"Estimated from {len(report.entrants):,} patients; {report.eligibility.describe(report.cohort)}.",
    )
    show_table(size_table(report))
    show_written(*written)
