"""One patient's history and forecast fan. The chart reads two named tables, so a page can swap their rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.pages.charts import View, layered, panels
from pdforecast.pages.theme import BLUE, GREEN, GREY, INK, MUTED, PURPLE, VERMILION
from pdforecast.pages.wording import PART_NAMES
from pdforecast.scale import LABELS, MAXIMA, MOTOR, PARTS, Medication

_STATES = {
    Medication.ON: ("ON", GREEN, "triangle-up"),
    Medication.OFF: ("OFF", VERMILION, "triangle-down"),
    Medication.UNTREATED: ("Untreated", PURPLE, "square"),
    Medication.UNKNOWN: ("Not recorded", MUTED, "circle"),
}
_BOUNDS = ["mean", "lower", "upper", "inner_lower", "inner_upper"]
_LEAST_RANGE = 0.25  # of a part's scale, so that a point or two never looks dramatic


def history_rows(cohort: Cohort) -> pd.DataFrame:
    """A row per visit, indexed by the patient's row."""
    visits = cohort.visits
    table = pd.DataFrame(visits.scores, visits.patient, PARTS)
    return table.assign(month=visits.month, state=visits.state, on_score=visits.on_score).round(2)


def fan_rows(
    cohort: Cohort, forecasts: pd.DataFrame, inner: pd.DataFrame, thresholds: Mapping[str, float]
) -> pd.DataFrame:
    """A row per forecast, indexed by the patient's row, and one at horizon 0 where each fan opens."""
    rows = forecasts.assign(
        patient=cohort.patients.index.get_indexer(forecasts["patient_id"]),
        inner_lower=inner["lower"].to_numpy(),
        inner_upper=inner["upper"].to_numpy(),
    )
    first = rows[rows["horizon"] == rows["horizon"].min()]
    origins = first.assign(horizon=0, p_worse=np.nan, **dict.fromkeys(_BOUNDS, _score_at_origin(cohort, first)))
    rows = pd.concat([origins, rows]).set_index("patient").sort_index(kind="stable")
    table = rows[["horizon", "p_worse"]].assign(
        outcome=pd.factorize(rows["outcome"])[0],
        month=rows["origin_month"] + rows["horizon"],
        worse=rows["last"] + rows["outcome"].map(thresholds),
    )
    return pd.concat([table.round({"p_worse": 4, "month": 2, "worse": 2}), rows[["last", *_BOUNDS]].round(1)], axis=1)


def _score_at_origin(cohort: Cohort, rows: pd.DataFrame) -> pd.Series:
    """The last score if the last visit gave it. An older one is not known to hold at the origin."""
    visits = cohort.visits
    origin, part = np.unique(visits.last)[rows["patient"]], pd.Index(PARTS).get_indexer(rows["outcome"])
    scored = (part >= 0) & (visits.scores[origin, part] == rows["last"])
    return rows["last"].where(scored | (part == MOTOR) & (visits.on_score[origin] == rows["last"]))


def fan_chart(outcomes: Sequence[str], datasets: Mapping[str, list[dict[str, Any]]]) -> Any:
    """A panel for each part among `outcomes`. `datasets` has one patient's `history` and `fan` rows."""
    views = {
        f"{LABELS[part]}: {PART_NAMES[part]}": layered(*_fan(code), *_history(part))
        for code, part in enumerate(outcomes)
        if part in PARTS
    }
    return panels(views, columns=2, height=170).resolve_scale(x="shared").properties(datasets=datasets)


def _month() -> alt.X:
    scale = alt.Scale(zero=False, nice=False, padding=10)
    return alt.X("month:Q", title="Month", scale=scale, axis=alt.Axis(grid=False, tickCount=7))


def _fan(code: int) -> list[View]:
    rows = alt.Chart(alt.NamedData("fan")).transform_filter(f"datum.outcome == {code}").encode(_month())
    ahead = rows.transform_filter("datum.horizon > 0")
    tips = [
        alt.Tooltip("horizon:Q", title="Months ahead"),
        *(alt.Tooltip(f"{name}:Q", title=name.capitalize()) for name in ("mean", "lower", "upper")),
        alt.Tooltip("p_worse:Q", title="Chance of worsening", format=".0%"),
    ]
    return [
        rows.mark_area(opacity=0.14).encode(y="lower:Q", y2="upper:Q"),
        rows.mark_area(opacity=0.2).encode(y="inner_lower:Q", y2="inner_upper:Q"),
        ahead.mark_rule(color=BLUE, opacity=0.35).encode(y="lower:Q", y2="upper:Q"),
        rows.mark_line(color=INK, strokeWidth=1, strokeDash=[4, 3]).encode(y="worse:Q"),
        rows.mark_line(strokeWidth=2).encode(y="mean:Q"),
        ahead.mark_point(size=36, opacity=1).encode(y="mean:Q", tooltip=tips),
    ]


def _history(part: str) -> list[View]:
    least = alt.Chart(pd.DataFrame({"score": [0, _LEAST_RANGE * MAXIMA[PARTS.index(part)]]}))
    y = alt.Y("score:Q", axis=alt.Axis(title="Score (points)", tickMinStep=1))
    names = [_STATES[state][0] for state in Medication]
    visits = alt.Chart(alt.NamedData("history")).encode(_month(), y="score:Q")
    scored = visits.transform_calculate(score=f"datum.{part}", examined=f"{names}[datum.state]")
    scored = scored.transform_filter("isValid(datum.score)")
    paired = visits.transform_calculate(score="datum.on_score", examined=repr(names[Medication.ON]))
    marked = [scored, paired] if part == PARTS[MOTOR] else [scored]
    return [least.mark_point(size=0).encode(y), scored.mark_line(color=GREY, strokeWidth=1.2), *map(_by_state, marked)]


def _by_state(visits: alt.Chart) -> alt.Chart:
    names, colours, shapes = map(list, zip(*_STATES.values(), strict=True))
    shared: dict[str, Any] = {"title": "Medication", "legend": alt.Legend(titleOrient="left")}
    return visits.mark_point(size=72, opacity=1).encode(
        color=alt.Color("examined:N", scale=alt.Scale(domain=names, range=colours), **shared),
        shape=alt.Shape("examined:N", scale=alt.Scale(domain=names, range=shapes), **shared),
        tooltip=[alt.Tooltip("month:Q", title="Month"), alt.Tooltip("score:Q", title="Score")],
    )
