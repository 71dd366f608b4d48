"""Lag features: a patient's history up to an origin as one row of numbers.

The number and spacing of visits are left out: in study data they reveal the arm, and would not carry over.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats, Params, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.visits import Visits
from pdforecast.engines.compiling import entry_point
from pdforecast.features import measures
from pdforecast.features.covariates import covariate_labels, covariates_at_origin
from pdforecast.features.measures import fit_covariate_inputs, measures_at_origin

MEMORY_MONTHS = 12.0  # a score's weight in the decayed mean falls by 1/e in this time
SUMMARIES = ("decayed mean", "last", "previous", "first", "mean", "maximum")


class Input(NamedTuple):
    label: str
    unit: str
    outcome: Outcome | None = None  # whose steps it counts

    def in_own_units(self, values: Floats) -> Floats:
        return self.outcome.from_steps(values) if self.outcome else values


_OF_ORIGIN = {
    "on": Input("Examined ON at the origin", "yes = 1"),
    "off": Input("Examined OFF at the origin", "yes = 1"),
    "recently on": Input("Recent visits ON", "share"),
    "recently off": Input("Recent visits OFF", "share"),
    "elapsed": Input("Time since first visit", "months"),
    "horizon": Input("Horizon", "months"),
}


def fit_features(train: Cohort) -> Params:
    """What `lag_features` needs from training, and the names of its `inputs`, which start with the decayed means."""
    params = {"typical": typical_scores(train), "memory": np.array(MEMORY_MONTHS), **fit_covariate_inputs(train)}
    return params | {"inputs": np.array(list(dict(_inputs(params, train.outcomes))))}


def typical_scores(train: Cohort) -> Floats:
    """Each outcome's mean, or 0 if it was never scored."""
    scores = train.visits.scores
    return np.nansum(scores, axis=0) / np.isfinite(scores).sum(axis=0).clip(min=1)


def describe_features(params: Params, outcomes: Outcomes) -> list[Input]:
    described = dict(_inputs(params, outcomes))
    return [described[name] for name in params["inputs"]]


def lag_features(params: Params, past: History, months_ahead: Floats) -> Floats:
    """(origins, inputs) with nothing missing."""
    return chosen_inputs(params, lag_columns(params, past, months_ahead))


def lag_columns(params: Params, past: History, months_ahead: Floats) -> dict[str, Floats]:
    """Every feature by name, so that a saved model finds its own wherever they come."""
    columns = [
        *past.running(partial(_summarise, params)).T,
        months_ahead,
        *covariates_at_origin(unnest("covariates", params), past).T,
        *measures_at_origin(unnest("measures", params), past).T,
    ]
    return dict(zip(dict(_inputs(params, past.outcomes)), columns, strict=True))


def chosen_inputs(params: Params, columns: dict[str, Floats]) -> Floats:
    return np.column_stack([columns[name] for name in params["inputs"].tolist()])


def decayed_mean(visits: Visits, values: Floats, memory: float) -> Floats:
    """The running mean of each column, with weights that fade with time. NaN until a value is known."""
    fade, means = np.exp(-visits.gap / memory), np.array(values, np.float64, order="C")
    _overwrite_with_means(means, visits.rank == 0, fade)
    return means


@entry_point("the summaries of a history")
def _overwrite_with_means(values: Floats, starts: Bools, fade: Floats) -> None:
    for column in range(values.shape[1]):
        weight, mean = 0.0, np.nan
        for row in range(len(starts)):
            if starts[row]:
                weight, mean = 0.0, np.nan
            value = values[row, column]
            weight *= fade[row]
            if not np.isnan(value):
                weight += 1
                share = 1 / weight
                mean = value if np.isnan(mean) else share * value + (1 - share) * mean
            values[row, column] = mean


def medication_flags(visits: Visits, memory: float) -> Floats:
    """Whether each visit was ON and OFF, and the recent share of each."""
    states = np.column_stack([visits.state == Medication.ON, visits.state == Medication.OFF]).astype(float)
    return np.column_stack([states, decayed_mean(visits, states, memory)])


def _inputs(params: Params, outcomes: Outcomes) -> Iterator[tuple[str, Input]]:
    for summary in SUMMARIES:
        for outcome in outcomes.scored:
            shown = "minimum" if summary == "maximum" and outcome.sign < 0 else summary
            yield f"{summary}:{outcome.name}", Input(f"{outcome.label}, {shown}", outcome.unit, outcome)
    for outcome in outcomes.scored:
        yield f"ever scored:{outcome.name}", Input(f"{outcome.label}, ever scored", "yes = 1")
    yield from _OF_ORIGIN.items()
    for label in covariate_labels(unnest("covariates", params)):
        yield f"covariate:{label}", Input(label, "")
    for summary, unit in zip(measures.SUMMARIES, ("", "", "months"), strict=True):
        for label in covariate_labels(unnest("measures", params)):
            yield f"measure {summary}:{label}", Input(f"{label}, {summary}", unit)


def _summarise(params: Params, visits: Visits) -> Floats:
    count, memory = visits.accumulate(np.add, ~np.isnan(visits.scores)), params["memory"].item()
    summaries = [np.where(np.isnan(each), params["typical"], each) for each in _score_summaries(visits, count, memory)]
    return np.column_stack([*summaries, count > 0, medication_flags(visits, memory), visits.elapsed])


def _score_summaries(visits: Visits, count: Floats, memory: float) -> list[Floats]:
    scores = visits.scores
    first = visits.carry_forward(np.where(count == 1, scores, np.nan))
    mean = visits.accumulate(np.add, np.nan_to_num(scores)) / np.where(count > 0, count, np.nan)
    recent = [decayed_mean(visits, scores, memory), visits.carry_forward(scores), visits.previous(scores)]
    return [*recent, first, mean, visits.accumulate(np.fmax, scores)]
