"""The commands that the app offers, as forms, and a filled form as a command line."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, get_args

from pdforecast.app.labels import OPTIONS, VALUES, column_label, flag, without_flags
from pdforecast.data.scales import KNOWN, TOTAL
from pdforecast.errors import InputError
from pdforecast.forecasting.options import ENSEMBLE, MODEL_NAMES, Question
from pdforecast.studies.biomarkers.options import BiomarkerOptions
from pdforecast.studies.effect.options import EffectOptions
from pdforecast.studies.evaluation.options import EvaluationOptions
from pdforecast.studies.trial.options import TrialOptions

SAVED_MODEL = "saved_model"
"""The field that picks a model file, or the starter."""

_KINDS = {name: name for name in re.split(", | or ", MODEL_NAMES)}


class CommandLine(NamedTuple):
    """What the layer above lends the app."""

    run: Callable[[Sequence[str]], None]
    reading: Mapping[str, str]  # the help of each reading option


class Field(NamedTuple):
    """Left blank, it is left out of the command."""

    name: str
    label: str
    help: str
    default: str = ""
    choices: Mapping[str, str] | None = None  # each value's label
    open: bool = False  # the choices are only suggestions
    number: bool = False


@dataclass(frozen=True)
class Task:
    title: str
    purpose: str
    fields: Sequence[Field] = ()
    outputs: Sequence[tuple[str, str]] = (("-o", ""),)  # each flag, and its file in the folder of results
    model_flag: str | None = None  # before a saved model, where that is not the first argument


def _declared(options: Any, *names: str) -> list[Field]:
    """Those of a study's options, with the help and the default that it declares."""
    declared = {field.name: field for field in fields(options)}
    return [_field(name, declared[name].type, declared[name].default) for name in names]


def _field(name: str, annotation: Any, default: Any) -> Field:
    kind, about = get_args(annotation)
    numbers = default if isinstance(default, tuple) else [default] if isinstance(default, int | float) else None
    shown = about.default or (default or "" if numbers is None else ",".join(map("{:g}".format, numbers)))
    field = Field(
        name, OPTIONS[name], _for_form(about.text), _for_form(shown), number=kind in (int, float, float | None)
    )
    if name == "endpoint":
        return field._replace(choices={each: column_label(each) for each in [*KNOWN, TOTAL]}, open=True)
    if name == "models":
        return field._replace(help="It is compared with two simple baselines.", choices=_KINDS)
    if name in ("state", "estimand"):
        return field._replace(
            default=shown or "any", choices={each: VALUES[name][each] for each in about.metavar.split("|")}
        )
    return field._replace(help="The one to fit, for the forecasts.", choices=_KINDS) if name == "model" else field


def _for_form(text: str) -> str:
    """Without what only a terminal can do: repeat an option, or fall back on one that the form lacks."""
    return without_flags(re.sub(r", or [^,.]*--[a-z-]+", "", text).replace("Repeat it.", "Put commas between several."))


_FROM_MODEL = Field(SAVED_MODEL, "Model", "The built-in starter, one that you made here, or a model file.")
TASKS = {
    "profile": Task("Profile", "Describe the patients, their visits, the gaps and who dropped out."),
    "forecast": Task(
        "Forecast",
        "Forecast every patient from their last visit.",
        [_FROM_MODEL, *_declared(Question, "horizons", "state", "level")],
        [("-o", "forecast.csv"), ("--report", "report.html")],
    ),
    "evaluate": Task(
        "Evaluate",
        "Find how well forecasts hold in patients that the model never saw.",
        [
            Field(SAVED_MODEL, OPTIONS["fitted"], "Score this model as it is.", "none: fit in folds"),
            *_declared(EvaluationOptions, "models", "horizons", "folds", "state"),
        ],
        model_flag="--fitted",
    ),
    "adapt": Task(
        "Adapt",
        "Suit a model to your clinic, from as few as five followed patients.",
        [_FROM_MODEL],
        [("-o", "adapted.zip")],
    ),
    "fit": Task(
        "Fit",
        "Make a new model from this cohort. It beats adapting only with several hundred patients.",
        [Field("model", OPTIONS["model"], "The ensemble is the most accurate, and ridge is quick.", ENSEMBLE, _KINDS)],
        [("-o", "fitted.zip")],
    ),
    "biomarkers": Task(
        "Screen biomarkers",
        "Find the analytes that go with severity or progression.",
        _declared(BiomarkerOptions, "fdr", "entry", "min_motor", "model"),
    ),
    "trial": Task(
        "Size a trial",
        "Work out how many patients a trial needs, and how many a forecast would save.",
        [
            *_declared(TrialOptions, "endpoint", "state", "estimand", "months", "slowing", "power", "dropout", "entry"),
            Field(SAVED_MODEL, OPTIONS["fitted"], "Make the forecasts with this model as it is.", "none: fit in folds"),
            *_declared(TrialOptions, "model", "difference", "arm", "control", "baseline"),
        ],
        model_flag="--model",
    ),
    "effect": Task(
        "Analyse a trial",
        "Estimate the effect of treatment in a trial that has finished.",
        [
            *_declared(
                EffectOptions, "endpoint", "arm", "control", "state", "estimand", "baseline", "visits", "adjust"
            ),
            Field(SAVED_MODEL, OPTIONS["fitted"], "Also adjust for this model's forecasts.", "none"),
        ],
        model_flag="--model",
    ),
}


def reading_fields(command_line: CommandLine) -> list[Field]:
    """None takes a path, so a page can name no file but those that it uploaded."""
    helps = {name: text for name, text in command_line.reading.items() if name in OPTIONS}
    helps["assays"] = "Those among the files are read, unless you leave them out."
    return [Field(name, OPTIONS[name], _for_form(text), choices=VALUES.get(name)) for name, text in helps.items()]


def forms(command_line: CommandLine) -> dict[str, Any]:
    """For the page's template."""
    return {"tasks": TASKS, "reading": reading_fields(command_line), "saved_model": SAVED_MODEL}


def option_words(offered: Sequence[Field], given: Mapping[str, str]) -> list[str]:
    """The options that were filled in. What the form does not offer is never passed on."""
    filled = {field.name: text for field in offered if (text := str(given.get(field.name, "")).strip())}
    options = [field for field in offered if field.name in filled and field.name != SAVED_MODEL]
    return [word for field in options for word in (flag(field.name), _checked(field, filled[field.name]))]


def _checked(field: Field, text: str) -> str:
    if field.choices and not field.open and text not in field.choices:
        raise InputError(f"{field.label} is {text!r}. Choose from {', '.join(field.choices)}.")
    if not field.number:
        return text
    if not (found := re.fullmatch(r"(\d*[.,]?\d+) ?(%?)", text)):
        raise InputError(f"{field.label} is {text!r}. Give a number such as {field.default or 2}.")
    return f"{float(found[1].replace(',', '.')) / (100 if found[2] else 1):g}"
