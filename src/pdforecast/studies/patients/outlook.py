"""Patients' forecasts as `outlook.js` shows them, in the patient view and in the app."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pdforecast.data.cohort import ADVANCING, DBS, Cohort, covariate_label
from pdforecast.data.dates import spell_dates
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcome
from pdforecast.forecasting.forecaster import Forecaster, leading_outcome
from pdforecast.forecasting.options import BASELINE, LAST, Question, usual_horizon
from pdforecast.forecasting.origins import up_to_origin
from pdforecast.forecasting.prediction import thresholds_of
from pdforecast.pages.blocks import Block, Chart
from pdforecast.pages.wording import chance, model_warning
from pdforecast.prose import counted
from pdforecast.studies.milestones.options import MilestoneOptions
from pdforecast.studies.milestones.study import forecast_milestones
from pdforecast.studies.patients.cautions import cautions_of, describe_last
from pdforecast.studies.patients.fan import fan_figure, fan_key, fan_tables, inner_level, plain, rows_of

MOST_DRAWN, MOST_TABULATED = 12, 4  # horizons
MOST_COVARIATES = 8


@dataclass(frozen=True, eq=False)
class OutlookFrame(Block):
    """One patient's chart, with empty tables that a script fills in."""

    template = "outlook"
    scripts = ("outlook.js",)
    chart: Chart
    tabulated: Sequence[float]  # horizons


@dataclass(frozen=True, eq=False)
class Outlook:
    forecaster: Forecaster
    cohort: Cohort  # up to the origins
    question: Question
    start: str  # the origin, in words
    rows: pd.DataFrame  # the answer

    @classmethod
    def of(cls, forecaster: Forecaster, cohort: Cohort, question: Question) -> Self:
        cohort, start = up_to_origin(cohort, question), _origin_in_words(question)
        question = replace(question, horizons=_spread(question.horizons, MOST_DRAWN), origin=LAST)
        return cls(forecaster, cohort, question, start, forecaster.answer(cohort, question, inner_level(question)))

    @cached_property
    def outcome(self) -> Outcome:
        """The one that the verdict is about."""
        return leading_outcome(self.forecaster, self.cohort)

    @property
    def horizon(self) -> float:
        return usual_horizon(self.question.horizons)

    @property
    def leading(self) -> pd.DataFrame:
        """Each patient's row for that outcome and horizon."""
        return self.rows[(self.rows["outcome"] == self.outcome.name) & (self.rows["horizon"] == self.horizon)]

    @property
    def verdict(self) -> str:
        threshold = thresholds_of(self.forecaster.definitions, self.question)[self.outcome.name]
        label, when = self.outcome.label_in(self.question.medication), f"{self.horizon:g} months after {self.start}"
        return _verdict(self.leading, self.outcome, label, threshold, when)

    @property
    def warnings(self) -> list[str]:
        """About the model."""
        outdated = (
            None if self.forecaster.course["learnt"] else "For underlying levels and milestones, fit the model again."
        )
        return list(filter(None, [model_warning(self.forecaster, self.cohort), outdated]))

    @property
    def key(self) -> list[str]:
        return fan_key(self.forecaster, self.rows, self.question)

    @cached_property
    def _tables(self) -> dict[str, pd.DataFrame]:
        return fan_tables(self.forecaster, self.cohort, self.rows, self.question)

    def frame(self, patient: int) -> OutlookFrame:
        """Its chart starts with the patient in that row, and takes anyone's rows."""
        name, datasets = self.cohort.patients.index[patient], rows_of(self._tables, patient)
        chart = fan_figure(self.forecaster, self.question, name, self.key, datasets)
        return OutlookFrame(chart, _spread(self.question.horizons, MOST_TABULATED))

    def data(self) -> dict[str, Any]:
        """For the script."""
        forecaster, cohort, question, rows = self.forecaster, self.cohort, self.question, self.rows
        ids, lasts = cohort.patients.index, describe_last(rows[rows["horizon"] == question.horizons[0]], cohort)
        return {
            "tables": {name: _by_patient(table, len(ids)) for name, table in self._tables.items()},
            "summaries": _summaries(cohort),
            "notes": cautions_of(rows, ids, forecaster.definitions),
            "lasts": lasts.reshape(len(ids), -1).tolist(),
            "outcomes": _outcomes(forecaster, question),
            "milestones": _milestones(forecaster, cohort, question) if forecaster.copula else [],
            "horizons": question.horizons,
            "tabulated": _spread(question.horizons, MOST_TABULATED),
        }


def empty_frame_of(forecaster: Forecaster, question: Question) -> OutlookFrame:
    """For a page that supplies the rows, the key and the patient's name later."""
    chart = fan_figure(forecaster, question, "", [], {"history": [], "fan": []})
    return OutlookFrame(chart, _spread(_spread(question.horizons, MOST_DRAWN), MOST_TABULATED))


def _spread(horizons: Sequence[float], most: int) -> list[float]:
    """So many of them, which always include the one that the headline is about."""
    chosen = [horizons[index] for index in np.unique(np.linspace(0, len(horizons) - 1, most).round().astype(int))]
    usual = usual_horizon(horizons)
    chosen[chosen.index(min(chosen, key=lambda months: abs(months - usual)))] = usual
    return chosen


def _verdict(rows: pd.DataFrame, outcome: Outcome, label: str, threshold: float | None, when: str) -> str:
    known, sentences = rows.dropna(subset="last"), []
    if (rise := outcome.sign * known["rise"]).notna().any():
        sentences.append(
            f"{label} is expected to be {abs(rise.mean()):.{outcome.decimals}f} {outcome.unit} "
            f"{'worse' if rise.mean() > 0 else 'better'} than its underlying level {when}"
            + (", on average." if len(known) > 1 else ".")
        )
    since = "than the last score" if sentences else when
    if len(known) == 1 and threshold:
        chances = chance(known["p_worse"].item())
        sentences.append(
            f"The chance that {label} is at least {threshold:g} {outcome.unit} worse {since} is {chances}."
        )
    elif len(known) and threshold:
        sentences.append(
            f"For {np.sum(known['p_worse'] >= 0.5):,} of {counted(len(known), 'patient')}, {label} is more likely than "
            f"not to be at least {threshold:g} {outcome.unit} worse {since}."
        )
    elif len(known):
        sentences.append(f"{label} has no threshold, so no chance of worsening is given.")
    if unknown := len(rows) - len(known):
        sentences.append(
            f"For {counted(unknown, 'patient')} there is no {outcome.label} score to measure worsening from."
        )
    return " ".join(sentences)


def _origin_in_words(question: Question) -> str:
    words: dict[str | float, str] = {LAST: "the last visit", BASELINE: "baseline"}
    return words.get(question.origin) or f"the last visit up to month {question.origin:g}"


def _outcomes(forecaster: Forecaster, question: Question) -> list[dict[str, Any]]:
    thresholds = thresholds_of(forecaster.definitions, question)
    return [
        {
            "label": each.label_in(question.medication),
            "threshold": thresholds[each.name],
            "sign": each.sign,
            "decimals": each.decimals,
        }
        for each in (forecaster.definitions[name] for name in forecaster.outcomes)
    ]


def _milestones(forecaster: Forecaster, cohort: Cohort, question: Question) -> list[dict[str, Any]]:
    """The usual ones, with each patient's chances."""
    options = MilestoneOptions((), question.horizons, state=question.state)
    result = forecast_milestones(forecaster, cohort, options)
    shape = len(cohort.patients), len(result.milestones), -1
    chances = plain(result.chances[["probability"]].round(3)).to_numpy().reshape(shape)
    met = result.chances["already_met"].to_numpy().reshape(shape)[..., 0]
    return [
        {"label": milestone.label, "chances": chances[:, number].tolist(), "met": met[:, number].astype(int).tolist()}
        for number, milestone in enumerate(result.milestones)
    ]


def _by_patient(table: pd.DataFrame, patients: int) -> dict[str, Any]:
    """Columns, and where each patient's rows start in them, which is far smaller than a record a row."""
    columns = {name: column.tolist() for name, column in plain(table).items()}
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
