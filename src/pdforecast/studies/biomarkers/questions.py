"""The two questions put to every analyte, each as a regression over some of the samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.targets import WIDEST_WINDOW
from pdforecast.data.visits import earliest_at_or_after
from pdforecast.features.covariates import encode_covariates, fit_covariates
from pdforecast.features.lags import MEMORY_MONTHS, decayed_mean
from pdforecast.studies.biomarkers.regression import FEWEST_SPARE, Estimates, Regression

SEVERITY, PROGRESSION = "severity", "progression"
SHORTEST_FOLLOW_UP = 4.5  # months: a six-month visit counts even if it came early
# Visit noise over the spread of true slopes, as variances: about 25 points² to 2.5 (points a year)².
NOISE_YEARS = 10.0


class Association(NamedTuple):
    name: str
    outcome: str
    samples: Ints  # the assays' row behind each row of the regression
    regression: Regression
    check: Regression | None = None  # a second analysis, which must agree

    def within(self, factors: Sequence[Ints]) -> Self:
        """The same question with a fixed effect for each group of samples."""
        groups = tuple(np.unique(factor[self.samples], return_inverse=True)[1] for factor in factors)
        check = self.check and replace(self.check, groups=groups)
        return self._replace(regression=replace(self.regression, groups=groups), check=check)

    def test(self, features: Floats) -> Estimates:
        """Each column of (samples, features)."""
        rows = features[self.samples]
        estimates = self.regression.test(rows)
        return estimates.confirmed_by(self.check.test(rows)) if self.check else estimates


def pose_questions(cohort: Cohort, quality: Floats) -> list[Association]:
    """Both questions for each outcome with enough data. `quality` is (samples, columns) to adjust for."""
    covariates = encode_covariates(fit_covariates(cohort.covariates), cohort.covariates)
    common = np.column_stack([covariates[cohort.assays.patient], quality, cohort.assays.month])
    questions = [
        ask(cohort, column, common)
        for ask in (_severity, _progression)
        for column in range(len(cohort.outcomes.scored))
    ]
    return [question for question in questions if len(question.samples) > FEWEST_SPARE]


def first_samples(cohort: Cohort) -> tuple[Ints, Ints]:
    """Each patient's first sample, and the visit from which progression is counted: then or soon after."""
    assays, visits = cohort.assays, cohort.visits
    patient, sample = np.unique(assays.patient, return_index=True)
    origin = earliest_at_or_after(visits.patient, visits.month, patient, assays.month[sample] - WIDEST_WINDOW)
    return sample[origin >= 0], origin[origin >= 0]


def follow_up(cohort: Cohort, origins: Ints, column: int) -> pd.DataFrame:
    """That column's scores from each origin on, with `origin` as a position in `origins`."""
    visits = cohort.visits
    position = pd.Index(visits.patient[origins]).get_indexer(visits.patient)
    start = np.append(origins, len(visits))[position]
    rows = np.flatnonzero((np.arange(len(visits)) >= start) & np.isfinite(visits.scores[:, column]))
    table = {
        "origin": position[rows],
        "years": (visits.month[rows] - visits.month[start[rows]]) / 12,
        "score": visits.scores[rows, column],
        "on": (visits.state[rows] == Medication.ON).astype(float),
    }
    return pd.DataFrame(table)


def _severity(cohort: Cohort, column: int, common: Floats) -> Association:
    """The score at the visit of each sample. Each patient has the same weight in all."""
    samples, rows = _nearest_scored(cohort, column)
    patient = cohort.assays.patient[samples]
    adjusters = [common[samples]]
    if cohort.outcomes.scored[column].medicated:
        adjusters.append(cohort.visits.state[rows, None] == [Medication.ON, Medication.OFF])
    scores, weight = cohort.visits.scores[rows, column], 1 / np.bincount(patient)[patient]
    return Association(
        SEVERITY, cohort.outcomes.names[column], samples, Regression(scores, np.hstack(adjusters), weight, patient)
    )


def _nearest_scored(cohort: Cohort, column: int) -> tuple[Ints, Ints]:
    """The samples taken near a visit that scored that column, and those visits."""
    assays, visits = cohort.assays, cohort.visits
    scored = np.flatnonzero(np.isfinite(visits.scores[:, column]))
    taken = pd.DataFrame({"patient": assays.patient.astype(np.int64), "month": assays.month})
    seen = pd.DataFrame({"patient": visits.patient.astype(np.int64), "month": visits.month}).iloc[scored]
    matched = pd.merge_asof(
        taken.reset_index(names="sample").sort_values("month"),
        seen.assign(visit=scored).sort_values("month"),
        on="month",
        by="patient",
        direction="nearest",
        tolerance=WIDEST_WINDOW,
    ).dropna()
    return matched["sample"].to_numpy(np.int64), matched["visit"].to_numpy(np.int64)


def _progression(cohort: Cohort, column: int, common: Floats) -> Association:
    """The slope of the scores after the first sample, weighted by its precision.

    Later samples are not used: by then the history has absorbed part of any marker's effect.

    Given the history alone, a mere marker of severity would pass: of two patients with the same score, the one
    with more of it was examined on a better day, and rebounds. So the effect must also hold without the history.
    """
    samples, origins = first_samples(cohort)
    slopes = _slopes(follow_up(cohort, origins, column))
    samples, past = samples[slopes.index], History(cohort, origins[slopes.index])
    history = np.column_stack(
        [past.running(lambda visits: decayed_mean(visits, visits.scores, MEMORY_MONTHS)), past.last_scores()[:, column]]
    )
    adjusters = [common[samples]]
    if cohort.outcomes.scored[column].medicated:  # a drift towards ON examinations flattens the slope
        adjusters.append(np.column_stack([past.state == Medication.ON, slopes["on"]]))
    weight = (slopes["spread"] / (slopes["spread"] + NOISE_YEARS)).to_numpy()
    given_history, without = (
        Regression(slopes["score"].to_numpy(), np.hstack(columns), weight, past.patient)
        for columns in ([*adjusters, np.nan_to_num(history), np.isnan(history)], adjusters)
    )
    return Association(PROGRESSION, cohort.outcomes.names[column], samples, given_history, without)


def _slopes(course: pd.DataFrame) -> pd.DataFrame:
    """For each origin followed long enough: the yearly slopes of `score` and `on`, and Σ(years − mean)²."""
    origins, first, group, count = np.unique(
        course["origin"], return_index=True, return_inverse=True, return_counts=True
    )
    years = course["years"].to_numpy()
    centred = years - (np.bincount(group, years) / count)[group]
    followed = years[first + count - 1] - years[first] >= SHORTEST_FOLLOW_UP / 12
    spread, score, on = (
        np.bincount(group, centred * course[name].to_numpy())[followed] for name in ("years", "score", "on")
    )
    slopes = {"score": (score / spread).round(9), "on": (on / spread).round(9)}  # a flat course is exactly 0
    return pd.DataFrame(slopes | {"spread": spread}, origins[followed])
