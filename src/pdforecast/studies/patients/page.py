"""The patient view: everyone's forecasts in one page, drawn one patient at a time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.data.cohort import ADVANCING, DBS, Cohort
from pdforecast.data.dates import spell_dates
from pdforecast.data.history import STALE_MONTHS, History
from pdforecast.data.lookup import patient_row
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.forecasting.forecaster import Forecaster, leading_outcome, up_to_origin
from pdforecast.forecasting.options import BASELINE, LAST, Question
from pdforecast.forecasting.prediction import thresholds_of
from pdforecast.pages.blocks import Block, Chart, Facts, Note, Section, Table
from pdforecast.pages.page import Page
from pdforecast.pages.wording import covariate_label, model_facts, provenance
from pdforecast.prose import counted, listing
from pdforecast.studies.patients.fan import fan_chart, fan_rows, history_rows

MOST_DRAWN, MOST_TABULATED = 12, 4  # horizons
MOST_COVARIATES = 8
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
    cohort, start = up_to_origin(cohort, question), _origin_in_words(question)
    question = replace(question, horizons=_spread(question.horizons, MOST_DRAWN), origin=LAST)
    rows, outcome = forecaster.answer(cohort, question), leading_outcome(forecaster, cohort)
    threshold = thresholds_of(forecaster.definitions, question)[outcome.name]
    horizon = min(question.horizons, key=lambda months: abs(months - USUAL_HORIZON))
    leading = rows[(rows["outcome"] == outcome.name) & (rows["horizon"] == horizon)]
    risk = (leading["p_worse"] if threshold else outcome.sign * (leading["mean"] - leading["last"])).to_numpy()
    chosen = int(np.nan_to_num(risk, nan=-np.inf).argmax()) if patient is None else patient_row(cohort, patient)
    opening = {"patient": chosen, "outcome": forecaster.outcomes.index(outcome.name), "horizon": horizon}
    made_up = forecaster.provenance["simulated"]
    warning = Note("The model was fitted on simulated patients, so these forecasts only show how it works.")
    return Page(
        "Patient forecasts",
        _verdict(risk, outcome, threshold, f"{horizon:g} months after {start}"),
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


def _verdict(risk: Floats, outcome: Outcome, threshold: float | None, when: str) -> str:
    """`risk` is the chance of worsening or, without a threshold, its expected size. One never scored has neither."""
    known, label = risk[~np.isnan(risk)], outcome.label
    unknown = f"For {counted(len(risk) - len(known), 'patient')} there is no {label} score to measure worsening from."
    if not len(known):
        return unknown
    if threshold:
        found = (
            f"For {np.sum(known >= 0.5):,} of {counted(len(known), 'patient')}, {label} is more likely than not to be "
            f"at least {threshold:g} {outcome.unit} worse {when}."
        )
    else:
        found = (
            f"In {counted(len(known), 'patient')}, {label} is forecast to be {abs(known.mean()):.{outcome.decimals}f} "
            f"{outcome.unit} {'worse' if known.mean() > 0 else 'better'} on average {when}. "
            "It has no threshold, so no chance of worsening is given."
        )
    return found if len(known) == len(risk) else f"{found} {unknown}"


def _origin_in_words(question: Question) -> str:
    words: dict[str | float, str] = {LAST: "the last visit", BASELINE: "baseline"}
    return words.get(question.origin) or f"the last visit up to month {question.origin:g}"


def _picker(
    cohort: Cohort, rows: pd.DataFrame, forecaster: Forecaster, question: Question, opening: dict[str, Any]
) -> PatientPicker:
    ids, chosen, definitions = cohort.patients.index, opening["patient"], forecaster.definitions
    outcomes, thresholds = [definitions[name] for name in forecaster.outcomes], thresholds_of(definitions, question)
    inner_level = 0.5 if question.level > 0.5 else question.level / 2
    inner = forecaster.answer(cohort, replace(question, level=inner_level))
    worsening = {each.name: each.sign * (thresholds[each.name] or np.nan) for each in outcomes}
    tables = {"history": history_rows(cohort, outcomes), "fan": fan_rows(cohort, rows, inner, worsening)}
    drawn = {code: each for code, each in enumerate(outcomes) if each.name in definitions.separate}
    chart = fan_chart(drawn, {name: _records(table.loc[[chosen]]) for name, table in tables.items()})
    data = {
        "tables": {name: _by_patient(table, len(ids)) for name, table in tables.items()},
        "summaries": _summaries(cohort),
        "notes": _notes(rows, ids, definitions),
        "outcomes": [
            {"label": each.label, "threshold": thresholds[each.name], "sign": each.sign, "decimals": each.decimals}
            for each in outcomes
        ],
        "horizons": question.horizons,
        "tabulated": _spread(question.horizons, MOST_TABULATED),
        "level": f"{100 * question.level:g}%",
        "opening": opening,
    }
    caption = [
        f"The blue line is the {forecaster.name} model's mean forecast, inside its {100 * inner_level:g}% "
        f"and {100 * question.level:g}% intervals.",
        "Beyond a dashed line, the change from the last score is meaningful." * any(thresholds.values()),
        _examination(question, [each.label for each in drawn.values() if each.medicated]),
    ]
    ranking = pd.DataFrame({"Patient": ids, "Last": np.nan, "Forecast": np.nan, "Chance": np.nan})
    name = "patient-" + re.sub(r"[^\w-]+", "_", ids[chosen])[:40]
    figure = Chart(name, "History and forecast", chart, " ".join(filter(None, caption)))
    return PatientPicker(Table(ranking, searchable=True), figure, data)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), None)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return _plain(table).to_dict("records")


def _by_patient(table: pd.DataFrame, patients: int) -> dict[str, Any]:
    """Columns, and where each patient's rows start in them, which is far smaller than a record a row."""
    columns = {name: column.tolist() for name, column in _plain(table).items()}
    return {"columns": columns, "starts": table.index.searchsorted(np.arange(patients + 1)).tolist()}


def _summaries(cohort: Cohort) -> list[str]:
    """Each patient's visits, and their covariates as last known."""
    visits, past = cohort.visits, History.at_last_visits(cohort)
    dates = [f" ({date})" if isinstance(date, str) else "" for date in spell_dates(past.date)]
    seen = zip(past.visit_count, past.month.round(1), dates, strict=True)
    facts = [[f"{counted(count, 'visit')}, the last at month {month:g}{date}"] for count, month, date in seen]
    known = cohort.covariates_at(visits, cohort.covariates.columns[:MOST_COVARIATES]).groupby(visits.patient).last()
    for name, column in known.items():
        for row, value in column.dropna().items():
            facts[row].append(_covariate(str(name), value))
    return [" · ".join(words) for words in facts]


def _covariate(name: str, value: float | str) -> str:
    if isinstance(value, str):
        return f"{covariate_label(name)} {value}"
    if name == DBS:
        return "DBS" if value else "no DBS"
    return f"{covariate_label(name)} {round(value, 1) if name in ADVANCING else value:g}"


def _notes(rows: pd.DataFrame, ids: pd.Index, outcomes: Outcomes) -> list[str]:
    """Each patient's cautions, with the outcomes or horizons that they concern unless that is all of them."""
    noted = rows.loc[rows["note"].fillna("") != "", ["patient_id", "note", "outcome", "horizon"]]
    concerns: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for patient, note, outcome, horizon in zip(*(noted[name].tolist() for name in noted), strict=True):
        for caution in note.split("; "):
            concerns[patient, caution].append((outcomes[outcome].label, f"{horizon:g}"))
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


def _examination(question: Question, medicated: list[str]) -> str:
    if not medicated:
        return ""
    subject = f"{listing(medicated)} {'is' if len(medicated) == 1 else 'are'} forecast for"
    if question.state:
        return (
            f"{subject} an examination in the {question.state.upper()} state, and the last "
            f"score is the latest in that state within {STALE_MONTHS:g} months, or else the latest in any."
        )
    return f"{subject} whichever medication state the next examination is in."


def _methods(question: Question) -> dict[str, str]:
    return {
        "Intervals": (
            f"Among patients like those in training, about {100 * question.level:g}% of later scores fall "
            "in the wider interval. It covers day-to-day variation and rating noise as well as progression."
        ),
        "Chance of worsening": (
            "The forecast probability that the score at the horizon is worse than the last score by the "
            "threshold or more. A last score that was unusually good, as in the ON state, raises it."
        ),
        "Treatment": "Forecasts assume care like that in training. They do not say what a change of dose would do.",
    }
