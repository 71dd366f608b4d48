"""An error as the page shows it: the problem, and a question for each option that would settle it."""

from typing import Any

from pdforecast.app.labels import COLUMNS, VALUES, column_label, without_flags
from pdforecast.data.scales import KNOWN, PARTS
from pdforecast.errors import Ask, InputError

MOST_CHOICES = 500

_PROMPTS = {
    "assay_scale": "What are the assays' values?",
    "columns": "Which column is which?",
    "date_order": "Which comes first in a date?",
    "encoding": "In which alphabet was it saved?",
    "events": "At which month is each visit?",
    "ignore": "Can it be left out?",
    "missing": "Is it a code for a missing value, wherever it stands?",
    "outcome": "Is the outcome a scale other than the MDS-UPDRS?",
    "sample_sheet": "Add a table that gives each sample's patient, and its month or date.",
    "shared_ids": "Are these the same people?",
}
_ANSWERS = {"ignore": "Leave out “{}”", "missing": "Treat “{}” as missing"}


def explain(error: BaseException) -> dict[str, Any]:
    if not isinstance(error, InputError):
        problem = f"pdforecast failed, through no fault of yours ({type(error).__name__}: {error})."
        return {"problem": problem, "questions": []}
    questions = [question(ask) for ask in error.remedy.asks if ask.option != "columns" or (ask.values and ask.keys)]
    return {"problem": without_flags(error.problem if questions else str(error)), "questions": questions}


def question(ask: Ask) -> dict[str, Any]:
    named, spelling = VALUES.get(ask.option, {}), _ANSWERS.get(ask.option, "{}")
    values = list(ask.values or named)[:MOST_CHOICES]
    return {
        "option": ask.option,
        "prompt": _prompt(ask),
        "values": [{"value": value, "label": named.get(value, spelling.format(value))} for value in values],
        "keys": [{"value": key, "label": key if ask.option == "events" else column_label(key)} for key in _keys(ask)],
    }


def _keys(ask: Ask) -> list[str]:
    if ask.option == "outcome":
        return [name for name in KNOWN if name not in PARTS]
    usual = [name for name in COLUMNS if name in ask.keys and ask.option == "columns"]
    return list(dict.fromkeys([*usual, *ask.keys]))[:MOST_CHOICES]


def _prompt(ask: Ask) -> str:
    if ask.option == "columns" and "visit_date" in ask.keys and "visit_month" in ask.keys:
        return "Which column gives the time of a visit? One is enough."
    if ask.option == "columns" and list(ask.keys) == ["patient_id"]:
        return "Which column is the patient?"
    return _PROMPTS.get(ask.option, "")
