"""The patient view: everyone's forecasts in one page, drawn one patient at a time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import STALE_MONTHS
from pdforecast.data.lookup import patient_row
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.options import Question
from pdforecast.pages.blocks import Block, Chart, Facts, Note, Section, Table
from pdforecast.pages.page import Page
from pdforecast.pages.wording import model_facts, provenance
from pdforecast.prose import counted, listing
from pdforecast.scale import LABELS, MOTOR, PARTS
from pdforecast.studies.explanation.study import main_outcome
from pdforecast.studies.patients.fan import fan_chart, fan_rows, history_rows

MOST_DRAWN, MOST_TABULATED = 12, 4  # horizons
MOST_COVARIATES = 5
USUAL_HORIZON = 12


@dataclass(frozen=True, eq=False)
class PatientPicker(Block):
    """A list of the cohort beside one patient's chart and figures, which a script fills in."""

    template = "patients"
    script = "patients.js"
    ranking: Table
    chart: Chart
    data: dict[str, Any]

    def charts(self) -> list[Chart]:
        return [self.chart]


def patient_page(forecaster: Forecaster, cohort: Cohort, question: Question, patient: str | None) -> Page:
    """It opens on `patient`, by default the likeliest to worsen, and `chart_files` gives that one's chart."""
    question = replace(question, horizons=_spread(question.horizons, MOST_DRAWN))
    rows = forecaster.answer(cohort, question)
    outcome = main_outcome(forecaster, cohort)
    horizon = min(question.horizons, key=lambda months: abs(months - USUAL_HORIZON))
    chance = rows.loc[(rows["outcome"] == outcome) & (rows["horizon"] == horizon), "p_worse"].to_numpy()
    chosen = int(np.nan_to_num(chance, nan=-1).argmax()) if patient is None else patient_row(cohort, patient)
    opening = {"patient": chosen, "outcome": forecaster.outcomes.index(outcome), "horizon": horizon}
    made_up = forecaster.provenance["simulated"]
    warning = Note("The model was fitted on simulated patients, so these forecasts only show how it works.")
    return Page(
        "Patient forecasts",
        _verdict(chance, outcome, horizon, question),
        [
            Section(
                "",
                warning if made_up and not cohort.simulated else None,
                _picker(cohort, rows, forecaster, question, opening),
            ),
            Section("Methods", Facts(_methods(question) | model_facts(forecaster) | provenance(cohort))),
        ],
        cohort.simulated or made_up,
        cohort.files,
    )


def _spread(horizons: Sequence[float], most: int) -> list[float]:
    return [horizons[index] for index in np.unique(np.linspace(0, len(horizons) - 1, most).round().astype(int))]


def _verdict(chance: Floats, outcome: str, horizon: float, question: Question) -> str:
    """A patient never scored has no chance of worsening, and must not count as stable."""
    known, part = chance[~np.isnan(chance)], LABELS[outcome]
    likely = (
        f"For {np.sum(known >= 0.5):,} of {counted(len(known), 'patient')}, {part} is more likely than not to be "
        f"at least {question.points[outcome]:g} points worse {horizon:g} months after the last visit."
    )
    unknown = f"For {counted(len(chance) - len(known), 'patient')} there is no {part} score to measure worsening from."
    return " ".join([likely] * bool(len(known)) + [unknown] * (len(known) < len(chance)))


def _picker(
    cohort: Cohort, rows: pd.DataFrame, forecaster: Forecaster, question: Question, opening: dict[str, Any]
) -> PatientPicker:
    ids, chosen, outcomes = cohort.patients.index, opening["patient"], forecaster.outcomes
    inner_level = 0.5 if question.level > 0.5 else question.level / 2
    inner = forecaster.answer(cohort, replace(question, level=inner_level))
    tables = {"history": history_rows(cohort), "fan": fan_rows(cohort, rows, inner, question.points)}
    chart = fan_chart(outcomes, {name: _records(table.loc[[chosen]]) for name, table in tables.items()})
    data = {
        "tables": {name: _by_patient(table, len(ids)) for name, table in tables.items()},
        "summaries": _summaries(cohort),
        "notes": _notes(rows, ids),
        "outcomes": [{"label": LABELS[name], "threshold": question.points[name]} for name in outcomes],
        "horizons": question.horizons,
        "tabulated": _spread(question.horizons, MOST_TABULATED),
        "level": f"{100 * question.level:g}%",
        "opening": opening,
    }
    caption = (
        f"The blue line is the {forecaster.name} model's mean forecast, inside its {100 * inner_level:g}% "
        f"and {100 * question.level:g}% intervals. Above the dashed line, the change from the last score is "
        f"meaningful. {_examination(question) if PARTS[MOTOR] in outcomes else ''}"
    )
    ranking = pd.DataFrame({"Patient": ids, "Last": np.nan, "Forecast": np.nan, "Chance": np.nan})
    name = "patient-" + re.sub(r"[^\w-]+", "_", ids[chosen])[:40]
    return PatientPicker(Table(ranking, searchable=True), Chart(name, "History and forecast", chart, caption), data)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), None)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return _plain(table).to_dict("records")


def _by_patient(table: pd.DataFrame, patients: int) -> dict[str, Any]:
    """Columns, and where each patient's rows start in them, which is far smaller than a record a row."""
    columns = {name: column.tolist() for name, column in _plain(table).items()}
    return {"columns": columns, "starts": table.index.searchsorted(np.arange(patients + 1)).tolist()}


def _summaries(cohort: Cohort) -> list[str]:
    last = np.unique(cohort.visits.last)
    visits = zip(cohort.visits.rank[last] + 1, cohort.visits.month[last].round(1), strict=True)
    facts = [[f"{counted(count, 'visit')}, the last at month {month:g}"] for count, month in visits]
    for name, column in cohort.covariates.iloc[:, :MOST_COVARIATES].items():
        for row, value in column.reset_index(drop=True).dropna().items():
            facts[row].append(f"{name} {value:g}" if isinstance(value, float) else f"{name} {value}")
    return [" · ".join(words) for words in facts]


def _notes(rows: pd.DataFrame, ids: pd.Index) -> list[str]:
    """Each patient's cautions, with the outcomes or horizons that they concern unless that is all of them."""
    noted = rows.loc[rows["note"].fillna("") != "", ["patient_id", "note", "outcome", "horizon"]]
    concerns: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for patient, note, outcome, horizon in zip(*(noted[name].tolist() for name in noted), strict=True):
        for caution in note.split("; "):
            concerns[patient, caution].append((LABELS[outcome], f"{horizon:g}"))
    counts = rows["outcome"].nunique(), rows["horizon"].nunique()
    notes = dict.fromkeys(ids, "")
    for (patient, caution), places in concerns.items():
        notes[patient] += _caution(caution, places, *counts)
    return [note.strip() for note in notes.values()]


def _caution(text: str, places: list[tuple[str, str]], all_outcomes: int, all_horizons: int) -> str:
    outcomes, horizons = (dict.fromkeys(names) for names in zip(*places, strict=True))
    scope = [listing(outcomes)] * (len(outcomes) < all_outcomes)
    scope += [f"{listing(horizons)} months ahead"] * (len(horizons) < all_horizons)
    return f"{', '.join(scope) or 'All forecasts'}: {text}. "


def _examination(question: Question) -> str:
    if question.state:
        return (
            f"Part III is forecast for an examination in the {question.state.upper()} state, and its last "
            f"score is the latest in that state within {STALE_MONTHS:g} months, or else the latest in any."
        )
    return "Part III is forecast for whichever medication state the next examination is in."


def _methods(question: Question) -> dict[str, str]:
    return {
        "Intervals": (
            f"Among patients like those in training, about {100 * question.level:g}% of later scores fall "
            "in the wider interval. It covers day-to-day variation and rating noise as well as progression."
        ),
        "Chance of worsening": (
            "The forecast probability that the score at the horizon exceeds the last score by the "
            "threshold or more. A last score that was unusually low, as in the ON state, raises it."
        ),
    }
