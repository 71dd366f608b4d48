"""The commands of the main job."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdforecast.cli.app import (
    Charts,
    Data,
    Folder,
    Force,
    Jobs,
    ModelFile,
    Scheduler,
    Seed,
    app,
    parse_horizons,
    parse_number,
    split_words,
)
from pdforecast.cli.reading import Reader, with_reader
from pdforecast.errors import InputError

if TYPE_CHECKING:
    from pdforecast.studies.evaluation.study import Evaluation

_MODELS = "ensemble, mixed, boosting, kan, lstm, ridge, forest, rnn, paper-kan, paper-lstm or last"

OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Horizons = Annotated[str, typer.Option(metavar="MONTHS", help="How far ahead to forecast.")]
Level = Annotated[float, typer.Option(help="The share of outcomes that an interval should hold.")]
Thresholds = Annotated[
    str,
    typer.Option(
        metavar="OUTCOME=POINTS",
        help="The worsening that p_worse is the chance of, as in updrs_3=5,total=10.",
        show_default="the published ones",
    ),
]


@app.command()
def demo(output: Folder = Path("demo"), seed: Seed = 0, jobs: Jobs = None, force: Force = False) -> None:
    """Run the whole job on a simulated cohort."""
    from pdforecast.api import forecasting as api
    from pdforecast.cli.terminal import show, working

    with working(jobs):
        evaluation = api.demo(output, seed, force=force)
    show(f"{evaluation.cohort}. None of them is a real person.")
    _show_evaluation(evaluation)
    show(
        f"Each patient's forecast: {output / 'patients.html'}",
        f"What the model learnt:   {output / 'explanation' / 'report.html'}",
        f"How far to trust it:     {output / 'report.html'}",
    )


@app.command()
@with_reader
def fit(
    read: Reader,
    data: Data,
    output: OutputFile,
    model: Annotated[str, typer.Option(metavar="NAME", help=f"One of {_MODELS}.")] = "ensemble",
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Fit and calibrate a model on a cohort."""
    from pdforecast.cli.terminal import show, show_written, working
    from pdforecast.forecasting.model_file import MODEL_FILE
    from pdforecast.forecasting.training import fit_forecaster
    from pdforecast.output import check_outputs

    cohort = read(data)
    check_outputs({output: MODEL_FILE}, cohort.files, force)
    with working(jobs, scheduler):
        forecaster = fit_forecaster(cohort, model.lower(), seed)
    forecaster.save(output, force=force)
    show(forecaster)
    show_written(output)


@app.command()
@with_reader
def forecast(
    read: Reader,
    model: ModelFile,
    data: Data,
    output: OutputFile,
    horizons: Horizons = "6,12,24",
    level: Level = 0.9,
    state: Annotated[
        str | None, typer.Option(metavar="on|off", help="Forecast part III in this medication state.")
    ] = None,
    thresholds: Thresholds = "",
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write the patient view.")] = None,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="The patient that the view opens on.")] = None,
    charts: Charts = None,
    force: Force = False,
) -> None:
    """Forecast from each patient's last visit."""
    from pdforecast.cli.terminal import show, show_written, working
    from pdforecast.forecasting.forecaster import forecast_file, load
    from pdforecast.output import write_files

    _check_report(output, report, patient or charts)
    months, points = parse_horizons(horizons), _parse_thresholds(thresholds)
    with working():
        forecaster = load(model)
    cohort = read(data, forecaster.covariates)
    table = forecaster.forecast(cohort, months, level, state, points)
    files = {output: forecast_file(table)}
    if report:
        from pdforecast.studies.patients.page import patient_page

        page = patient_page(cohort, table, forecaster, level, state=state, thresholds=points, patient=patient)
        files |= page.files(report, charts)
    write_files(files, [model, *cohort.files], force)
    show(forecaster)
    if missing := forecaster.inputs_missing_from(cohort):
        show(f"Not in this data, and so taken as average: {', '.join(missing)}.")
    if noted := table.loc[table["note"] != "", "patient_id"].nunique():
        show(f"{noted:,} of {len(cohort.patients):,} patients have a caution in the note column.")
    show_written(*files)


@app.command()
@with_reader
def evaluate(
    read: Reader,
    data: Data,
    output: Folder,
    models: Annotated[
        str, typer.Option(metavar="A,B", help=f"Any of {_MODELS}.", show_default="ensemble, its members and ridge")
    ] = "",
    test: Annotated[Path | None, typer.Option(metavar="DATA", help="Score on this cohort in place of folds.")] = None,
    horizons: Horizons = "6,12,24",
    level: Level = 0.9,
    thresholds: Thresholds = "",
    window: Annotated[
        float | None,
        typer.Option(help="Months that a visit may lie from a horizon.", show_default="a quarter of it, at most 2"),
    ] = None,
    folds: Annotated[int, typer.Option(help="Folds by patient.")] = 5,
    repeats: Annotated[int, typer.Option(help="Times to repeat the folds, each with a new split.")] = 1,
    ids: Annotated[bool, typer.Option("--ids", help="List the largest misses by patient id in the report.")] = False,
    charts: Charts = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Score models on patients that they never saw, beside the last score."""
    from pdforecast.api import forecasting as api
    from pdforecast.cli.terminal import show_written, working
    from pdforecast.studies.report import check_destination

    months, points = parse_horizons(horizons), _parse_thresholds(thresholds)
    cohort = read(data)
    external = read(test, list(cohort.covariates)) if test else None
    check_destination(output, charts, force)
    with working(jobs, scheduler):
        evaluation = api.evaluate(
            cohort,
            split_words(models.lower()),
            test=external,
            horizons=months,
            level=level,
            thresholds=points,
            window=window,
            folds=folds,
            repeats=repeats,
            seed=seed,
        )
    _show_evaluation(evaluation)
    show_written(*evaluation.save(output, charts, ids, force=force))


def _check_report(output: Path, report: Path | None, needs_report: str | None) -> None:
    if report is None and needs_report:
        raise InputError("--patient and --charts belong to the patient view. Add --report FILE.html.")
    if report and report.resolve() == output.resolve():
        raise InputError(f"{output} is both the output and the report. Give them different names.")


def _parse_thresholds(text: str) -> dict[str, float]:
    pairs = (word.partition("=") for word in split_words(text.lower()))
    return {name.strip(): parse_number(points, f"--thresholds {name}=") for name, _, points in pairs}


def _show_evaluation(evaluation: "Evaluation") -> None:
    from pdforecast.cli.terminal import show, show_table
    from pdforecast.forecasting.forecaster import LAST_SCORE

    rows = evaluation.overall
    formats = {
        "RMSE": "{rmse:.3f}",
        "Against last (95%)": "{difference:+.2f} ({difference_lower:+.2f}, {difference_upper:+.2f})",
        "SMAPE+1": "{smape_plus_1:.1f}",
        "Coverage": "{coverage:.0%}",
        "Int. score": "{interval_score:.2f}",
        "CRPS": "{crps:.3f}",
    }
    table = rows[[]].assign(**{name: rows.apply(cell.format_map, axis=1) for name, cell in formats.items()})
    table.loc[LAST_SCORE, "Against last (95%)"] = ""
    show_table(table.reset_index(names="Model"))
    show(evaluation.verdict)
