"""The commands that run a study and write its report."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import pdforecast
from pdforecast.cli.app import Charts, Data, Folder, Force, ModelFile, app
from pdforecast.cli.options import Workers, expanding, words
from pdforecast.cli.reading import Reader
from pdforecast.cli.terminal import show, show_written, working
from pdforecast.forecasting.options import model_path
from pdforecast.studies.biomarkers.options import BiomarkerOptions
from pdforecast.studies.effect.options import EffectOptions
from pdforecast.studies.evaluation.options import EvaluationOptions
from pdforecast.studies.explanation.options import ExplanationOptions
from pdforecast.studies.milestones.options import MilestoneOptions
from pdforecast.studies.paper.options import PaperOptions
from pdforecast.studies.trial.options import TrialOptions


@dataclass(frozen=True, kw_only=True)
class Run(Workers):
    output: Folder
    charts: Charts = None
    force: Force = False

    def __call__(self, study: Callable[[], Any], **saving: Any) -> None:
        from pdforecast.studies.report import check_destination

        check_destination(self.output, self.charts, self.force)
        with working(self):
            report = study()
        written = report.save(self.output, self.charts, force=self.force, **saving)
        show(*report.brief())
        show_written(*written)


@app.command()
@expanding
def evaluate(
    data: Data,
    options: EvaluationOptions,
    run: Run,
    read: Reader,
    test: Annotated[Path | None, typer.Option(metavar="DATA", help="Score on this cohort in place of folds.")] = None,
    fitted: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Score this saved model, or starter, and fit nothing.")
    ] = None,
    forecasts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also score these forecasts, which were made elsewhere.")
    ] = None,
    ids: Annotated[bool, typer.Option("--ids", help="List the largest misses by patient id in the report.")] = False,
) -> None:
    """Score models on patients that they never saw, beside the last score."""
    forecaster, cohort = read.for_model(fitted, data) if fitted else (None, read(data))
    unseen = read(test, list(cohort.covariates), cohort.outcomes) if test else None
    options, file = replace(options, test=unseen, fitted=forecaster, forecasts=forecasts), fitted and model_path(fitted)
    run(lambda: replace(pdforecast.evaluate(cohort, **vars(options)), model_file=file), ids=ids)


@app.command()
@expanding
def explain(model: ModelFile, data: Data, options: ExplanationOptions, run: Run, read: Reader) -> None:
    """Show what a model's forecasts rest on, a KAN's learnt curves and a formula's equations."""
    forecaster, cohort = read.for_model(model, data)
    run(lambda: replace(pdforecast.explain(forecaster, cohort, **vars(options)), model_file=model))


@app.command()
@expanding
def milestones(model: ModelFile, data: Data, options: MilestoneOptions, run: Run, read: Reader) -> None:
    """Give each patient's chance of reaching a milestone, such as a first motor complication, by each time."""
    forecaster, cohort = read.for_model(model, data)
    run(lambda: replace(pdforecast.milestones(forecaster, cohort, **vars(options)), model_file=model))


@app.command()
@expanding
def profile(data: Data, run: Run, read: Reader) -> None:
    """Describe a cohort: gaps, visit schedule, dropout, trajectories and probable controls."""
    run(lambda: pdforecast.profile(read(data)))


@app.command()
@expanding
def reproduce(data: Data, options: PaperOptions, run: Run, read: Reader) -> None:
    """Repeat the paper's study of a KAN against an LSTM, beside its published figures."""
    run(lambda: pdforecast.reproduce(read(data), **vars(options)))


@app.command()
@expanding
def biomarkers(data: Data, options: BiomarkerOptions, run: Run, read: Reader) -> None:
    """Find the analytes that go with severity or progression, and judge whether assays improve forecasts."""
    run(lambda: pdforecast.biomarkers(read(data), **vars(options)))


@app.command()
@expanding
def trial(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A cohort, or starter for a first size from simulated patients.")
    ],
    options: TrialOptions,
    run: Run,
    read: Reader,
) -> None:
    """Work out the patients that a trial needs under each analysis, and how many a forecast would save."""
    from pdforecast.studies.trial.report import names_starter, trial_of

    if names_starter(data):
        endpoint = options.endpoint or next(iter(words(read.outcome)), None)
        run(lambda: pdforecast.trial(data, **vars(replace(options, endpoint=endpoint))))
    else:
        run(lambda: trial_of(partial(read, data), read.declared(), options))


@app.command()
@expanding
def effect(data: Data, options: EffectOptions, run: Run, read: Reader) -> None:
    """Analyse a finished trial by ANCOVA, MMRM and the time to an event, with and without a forecast."""
    from pdforecast.studies.effect.report import effect_of

    run(lambda: effect_of(partial(read, data), read.declared(), options))
