"""One patient's history and forecast fan. The chart reads two named tables, so a page can swap their rows."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import altair as alt
import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome
from pdforecast.data.visits import on_column
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.options import Question
from pdforecast.forecasting.prediction import thresholds_of
from pdforecast.pages.blocks import Chart
from pdforecast.pages.charts import View, layered, panels
from pdforecast.pages.theme import BLUE, GREEN, GREY, INK, MUTED, PURPLE, VERMILION
from pdforecast.prose import listing

Datasets: TypeAlias = Mapping[str, list[dict[str, Any]]]

_STATES = {
    Medication.ON: ("ON", GREEN, "triangle-up"),
    Medication.OFF: ("OFF", VERMILION, "triangle-down"),
    Medication.UNTREATED: ("Untreated", PURPLE, "square"),
    Medication.UNKNOWN: ("Not recorded", MUTED, "circle"),
}
_BOUNDS = ["mean", "lower", "upper", "inner_lower", "inner_upper"]
_CHANCES = {"p_worse": "Chance of worsening", "p_inside": "Outer band holds", "inner_p_inside": "Inner band holds"}
_LEAST_RANGE = 0.25  # of an outcome's scale, so that a point or two never looks dramatic


def inner_level(question: Question) -> float:
    return 0.5 if question.level > 0.5 else question.level / 2


def drawing(
    forecaster: Forecaster, cohort: Cohort, rows: pd.DataFrame, question: Question, chosen: int
) -> tuple[Chart, dict[str, pd.DataFrame]]:
    """The chosen patient's chart, and everyone's rows for it. `rows` answer the question, with its `inner_level`."""
    tables, key = fan_tables(forecaster, cohort, rows, question), fan_key(forecaster, rows, question)
    return fan_figure(forecaster, question, cohort.patients.index[chosen], key, rows_of(tables, chosen)), tables


def fan_tables(
    forecaster: Forecaster, cohort: Cohort, rows: pd.DataFrame, question: Question
) -> dict[str, pd.DataFrame]:
    outcomes = [forecaster.definitions[name] for name in forecaster.outcomes]
    thresholds = thresholds_of(forecaster.definitions, question)
    worsening = {each.name: each.sign * (thresholds[each.name] or np.nan) for each in outcomes}
    return {"history": history_rows(cohort, outcomes), "fan": fan_rows(cohort, rows, worsening)}


def rows_of(tables: Mapping[str, pd.DataFrame], patient: int) -> Datasets:
    return {name: plain(table.loc[[patient]]).to_dict("records") for name, table in tables.items()}


def fan_figure(forecaster: Forecaster, question: Question, patient: str, key: list[str], datasets: Datasets) -> Chart:
    chart = fan_chart(_drawn(forecaster), question.medication, datasets)
    name = "patient-" + re.sub(r"[^\w-]+", "_", patient)[:40]
    return Chart(name, "History and forecast", chart, " ".join(key), [f"Patient {patient}", *key])


def _drawn(forecaster: Forecaster) -> dict[int, Outcome]:
    separate = forecaster.definitions.separate
    return {code: separate[name] for code, name in enumerate(forecaster.outcomes) if name in separate}


def fan_key(forecaster: Forecaster, rows: pd.DataFrame, question: Question) -> list[str]:
    inner, level = (f"{100 * each:g}%" for each in (inner_level(question), question.level))
    key = [
        f"Blue: the {forecaster.name} model's mean, in bands that hold at least {inner} and {level} of scores.",
        f"Black: the underlying level with its {level} interval, and the rise from it."
        * rows["rise"].notna().any().item(),
        "Dashed: a meaningful change from the last score."
        * any(thresholds_of(forecaster.definitions, question).values()),
        _examination(question, [each.label for each in _drawn(forecaster).values() if each.medicated]),
    ]
    return list(filter(None, key))


def plain(table: pd.DataFrame) -> pd.DataFrame:
    """For JSON, in which 20 is shorter than 20.0."""
    whole = table.fillna(0).astype(np.int64).astype(object)
    return table.astype(object).mask(table == whole, whole).where(table.notna(), None)


def _examination(question: Question, medicated: list[str]) -> str:
    if not medicated or question.state:
        return ""
    return f"{listing(medicated)}: blue is for any medication state, and black for that of the last score."


def history_rows(cohort: Cohort, outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row per visit, indexed by the patient's row. Outcomes go by their place, as a name could be anything."""
    visits = cohort.visits
    columns = {"month": visits.month, "state": visits.state}
    for code, outcome in enumerate(outcomes):
        columns[f"score_{code}"] = visits.score(outcome)
        if on_column(outcome.name) in visits.measures:
            columns[f"on_{code}"] = visits.column(on_column(outcome.name))
    return pd.DataFrame(columns, visits.patient).round(3)


def fan_rows(cohort: Cohort, forecasts: pd.DataFrame, worsening: Mapping[str, float]) -> pd.DataFrame:
    """A row per forecast, indexed by the patient's row, and one at horizon 0 where each fan opens."""
    rows = forecasts.assign(patient=cohort.patients.index.get_indexer(forecasts["patient_id"]))
    first = rows[rows["horizon"] == rows["horizon"].min()]
    origins = first.assign(
        horizon=0, rise=0, **dict.fromkeys(_CHANCES, np.nan), **dict.fromkeys(_BOUNDS, _score_at_origin(cohort, first))
    )
    rows = pd.concat([origins, rows]).set_index("patient").sort_index(kind="stable")
    table = rows[["horizon", *_CHANCES, "last", "rise", *_BOUNDS]].assign(
        course=rows["underlying"] + rows["rise"],
        course_lower=rows["underlying_lower"].where(rows["horizon"] == 0),
        course_upper=rows["underlying_upper"].where(rows["horizon"] == 0),
        outcome=pd.factorize(rows["outcome"])[0],
        month=rows["origin_month"] + rows["horizon"],
        worse=rows["last"] + rows["outcome"].map(worsening),
    )
    decimals = max(outcome.decimals for outcome in cohort.outcomes) + 1
    return table.round(
        dict.fromkeys(table, decimals)
        | {"p_worse": 3, "p_inside": 2, "inner_p_inside": 2, "rise": decimals + 1, "horizon": 9}
    )


def _score_at_origin(cohort: Cohort, rows: pd.DataFrame) -> pd.Series:
    """The last score if the last visit gave it. An older one is not known to hold at the origin."""
    last = cohort.visits.take(np.unique(cohort.visits.last))
    given = [[last.score(cohort.outcomes[name]), last.column(on_column(name))] for name in rows["outcome"].unique()]
    scores = np.array(given).transpose(2, 0, 1).reshape(len(rows), 2)
    return rows["last"].where(np.isclose(scores, rows[["last"]]).any(axis=1))


def fan_chart(drawn: Mapping[int, Outcome], state: Medication | None, datasets: Datasets) -> Any:
    """A panel for each outcome, by its place. `datasets` has one patient's `history` and `fan` rows."""
    views = {
        ": ".join(filter(None, [outcome.label_in(state), outcome.subject])): layered(
            *_fan(code), *_history(code, outcome)
        )
        for code, outcome in drawn.items()
    }
    return panels(views, columns=2, height=170).resolve_scale(x="shared").properties(datasets=datasets)


def _month() -> alt.X:
    scale = alt.Scale(zero=False, nice=False, padding=10)
    return alt.X("month:Q", title="Month", scale=scale, axis=alt.Axis(grid=False, tickCount=7))


def _fan(code: int) -> list[View]:
    rows = alt.Chart(alt.NamedData("fan")).transform_filter(f"datum.outcome == {code}").encode(_month())
    origin, ahead = rows.transform_filter("datum.horizon == 0"), rows.transform_filter("datum.horizon > 0")
    tips = [
        alt.Tooltip("horizon:Q", title="Months ahead"),
        *(alt.Tooltip(f"{name}:Q", title=name.capitalize()) for name in ("mean", "lower", "upper")),
        *(alt.Tooltip(f"{name}:Q", title=title, format=".0%") for name, title in _CHANCES.items()),
    ]
    return [
        rows.mark_area(opacity=0.14).encode(y="lower:Q", y2="upper:Q"),
        rows.mark_area(opacity=0.2).encode(y="inner_lower:Q", y2="inner_upper:Q"),
        ahead.mark_rule(color=BLUE, opacity=0.35).encode(y="lower:Q", y2="upper:Q"),
        rows.mark_line(color=INK, strokeWidth=1, strokeDash=[4, 3]).encode(y="worse:Q"),
        rows.mark_line(strokeWidth=2).encode(y="mean:Q"),
        rows.mark_line(color=INK, strokeWidth=1.2).encode(y="course:Q"),
        origin.mark_rule(color=INK, strokeWidth=2).encode(y="course_lower:Q", y2="course_upper:Q"),
        origin.mark_tick(color=INK, thickness=2, size=14, opacity=1, orient="horizontal").encode(
            y="course:Q", tooltip=alt.Tooltip("course:Q", title="Underlying level")
        ),
        ahead.mark_point(size=36, opacity=1).encode(y="mean:Q", tooltip=tips),
    ]


def _history(code: int, outcome: Outcome) -> list[View]:
    least = alt.Chart(pd.DataFrame({"score": outcome.from_steps(np.array([0, _LEAST_RANGE * outcome.steps]))}))
    title = f"Score ({outcome.unit})" if outcome.sign > 0 else f"Score ({outcome.unit}); lower is worse"
    y = alt.Y("score:Q", axis=alt.Axis(title=title, tickMinStep=abs(outcome.stride)), scale=alt.Scale(zero=False))
    names = [_STATES[state][0] for state in Medication]
    visits = alt.Chart(alt.NamedData("history")).encode(_month(), y="score:Q")
    scored = visits.transform_calculate(score=f"datum.score_{code}", examined=f"{names}[datum.state]")
    paired = visits.transform_calculate(score=f"datum.on_{code}", examined=repr(names[Medication.ON]))
    scored, paired = (each.transform_filter("isValid(datum.score)") for each in (scored, paired))
    marked = [scored, paired] if outcome.medicated else [scored]
    return [least.mark_point(size=0).encode(y), scored.mark_line(color=GREY, strokeWidth=1.2), *map(_by_state, marked)]


def _by_state(visits: alt.Chart) -> alt.Chart:
    names, colours, shapes = map(list, zip(*_STATES.values(), strict=True))
    shared: dict[str, Any] = {"title": "Medication", "legend": alt.Legend(titleOrient="left")}
    return visits.mark_point(size=72, opacity=1).encode(
        color=alt.Color("examined:N", scale=alt.Scale(domain=names, range=colours), **shared),
        shape=alt.Shape("examined:N", scale=alt.Scale(domain=names, range=shapes), **shared),
        tooltip=[alt.Tooltip("month:Q", title="Month"), alt.Tooltip("score:Q", title="Score")],
    )
