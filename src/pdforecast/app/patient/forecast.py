"""The forecast for typed visits. It comes from the very table that the page offers to download."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.app.cohort.plans import spell_command
from pdforecast.app.labels import AS_LAST, column_label
from pdforecast.app.patient.cells import read_cells
from pdforecast.app.patient.models import columns_of, open_model
from pdforecast.app.questions import explain
from pdforecast.app.uploads import Stored
from pdforecast.data.cohort import SIMULATED, SOURCE, STATE_NAMES, Cohort
from pdforecast.data.medication import Medication
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.options import HORIZONS, STARTER, Question
from pdforecast.output.tables import write_csv
from pdforecast.pages.blocks import Facts, Table
from pdforecast.pages.rendering import export_settings, render_blocks
from pdforecast.pages.wording import is_simulated, model_facts
from pdforecast.readers.columns import DATE, MONTH, PATIENT
from pdforecast.studies.patients.outlook import Outlook, empty_frame_of
from pdforecast.studies.patients.page import methods

MOST_PRINTED = 12  # visits
UNNAMED = "patient"

Form = Mapping[str, Any]
"""The page's `rows` of cells, the patient's `name`, the `state` and `horizons` asked for, and so on."""


def forecast(model: Stored | None, form: Form) -> dict[str, Any]:
    """What is wrong with the visits, or else the forecast, or neither while there is no score."""
    forecaster = open_model(model)
    typed = read_cells(forecaster, form["rows"], form.get("date_order") or None)
    if typed.errors:
        return _mistakes(typed.errors, forecaster)
    if typed.visits.filter(forecaster.definitions.names).isna().all(axis=None):
        return {}
    try:
        outlook = _outlook(forecaster, forecaster.read(_as_table(typed.visits, form)), form)
    except InputError as error:
        return _mistakes([error], forecaster)
    command = _command(model, outlook.question)
    return {"outlook": _shown(outlook) | {"visits": _printed(typed.visits), "command": command}}


def _outlook(forecaster: Forecaster, cohort: Cohort, form: Form) -> Outlook:
    """In the state of the last score, the forecast and its rise from the underlying level speak of one examination."""
    if form.get("state") != AS_LAST:
        return Outlook.of(forecaster, cohort, _question(form))
    medicated = [each.medicated for each in cohort.outcomes.scored]
    states = cohort.visits.state[np.isfinite(cohort.visits.scores[:, medicated]).any(axis=1)]
    if len(states) and states[-1] in (Medication.ON, Medication.OFF):
        with suppress(InputError):  # the model may have seen too little of that state
            return Outlook.of(forecaster, cohort, _question({**form, "state": str(STATE_NAMES[states[-1]])}))
    return Outlook.of(forecaster, cohort, _question({**form, "state": None}))


def empty_frame(model: Stored | None, form: Form) -> dict[str, str]:
    """The chart and tables without their rows. They take long to build, and change only with the question."""
    return _frame(open_model(model), form.get("state"), form.get("horizons"))


@lru_cache(maxsize=32)
def _frame(forecaster: Forecaster, state: str | None, horizons: str | None) -> dict[str, str]:
    question = _question({"state": state, "horizons": horizons})
    facts = Facts(methods(question) | model_facts(forecaster))
    return {"frame": render_blocks(empty_frame_of(forecaster, question)), "methods": render_blocks(facts)}


def visits_csv(model: Stored | None, form: Form) -> bytes:
    typed, file = read_cells(open_model(model), form["rows"], form.get("date_order") or None), io.BytesIO()
    if typed.errors or typed.visits.empty:
        raise InputError("There are no visits to download until every cell is right.")
    write_csv(_as_table(typed.visits, form), file)
    return file.getvalue()


def _question(form: Form) -> Question:
    horizons = [float(months) for months in form["horizons"].split(",")] if form.get("horizons") else HORIZONS
    return Question(horizons, state=form.get("state") or None)


def _as_table(visits: pd.DataFrame, form: Form) -> pd.DataFrame:
    table = visits.assign(**{SOURCE: SIMULATED} if form.get("simulated") else {})
    table.insert(0, PATIENT, form.get("name", "").strip() or UNNAMED)
    return table


def _mistakes(errors: Sequence[InputError], forecaster: Forecaster) -> dict[str, Any]:
    labels = {column.name: column.label for column in columns_of(forecaster)}
    cells = [cell._replace(column=DATE) if cell.column == MONTH else cell for error in errors for cell in error.cells]
    asked = [each for error in errors for each in explain(error)["questions"] if each["option"] == "date_order"]
    return {
        "cells": [
            {"row": int(row), "column": name, "problem": f"{labels.get(name) or column_label(name)} {problem}"}
            for row, name, problem in sorted(dict.fromkeys(cells), key=lambda cell: cell.row)
        ],
        "problem": " ".join(explain(error)["problem"] for error in errors if not error.cells),
        "questions": asked,
    }


def _shown(outlook: Outlook) -> dict[str, Any]:
    simulated = is_simulated(outlook.forecaster, outlook.cohort)
    return {
        "state": outlook.question.state or "",
        "verdict": outlook.verdict,
        "warning": " ".join(outlook.warnings) or str(outlook.forecaster).splitlines()[0],
        "key": outlook.key,
        "data": outlook.data(),
        "simulated": simulated,
        "export": export_settings(simulated),
    }


def _printed(visits: pd.DataFrame) -> str:
    """A column for each visit, so that a dozen take no more of the page than two."""
    time = visits.columns[0]
    last = visits.sort_values(time, kind="stable").tail(MOST_PRINTED).replace("", None).dropna(axis=1, how="all")
    cells = last.map(lambda value: f"{value:g}" if isinstance(value, float) else value, na_action="ignore")
    table = cells.rename(columns=column_label).set_index(column_label(time)).T.rename_axis(column_label(time))
    title = "Visits" if len(last) == len(visits) else f"The last {len(last)} of {len(visits)} examinations"
    return render_blocks(Table(table.reset_index(allow_duplicates=True), title))


def _command(model: Stored | None, question: Question) -> str:
    words = [
        "forecast",
        model.name.name if model else STARTER,
        "visits.csv",
        "-o",
        "forecast.csv",
        "--report",
        "patient.html",
    ]
    words += ["--horizons", ",".join(map("{:g}".format, question.horizons))] * (question.horizons != HORIZONS)
    return spell_command(words + ["--state", str(question.state)] * bool(question.state))
