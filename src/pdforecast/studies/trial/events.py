"""When each patient of a trial reached a milestone, from their scores at the scheduled visits."""

from collections.abc import Mapping

import numpy as np

from pdforecast.arrays import Bools, Floats
from pdforecast.engines.cox import Events
from pdforecast.studies.milestones.definitions import Condition, Milestone


def first_events(
    milestone: Milestone, baseline: Mapping[str, Floats], scores: Mapping[str, Floats]
) -> tuple[Events, Bools]:
    """The events, and who was ever at risk of one. `scores` are (patients, visits) by outcome, with NaN at gaps.

    A confirmed event dates from the first of two scored visits in a row, so a patient's last visit can show none.
    """
    onsets, watched, already = [], [], []
    for condition in milestone.conditions:
        start, own = baseline[condition.outcome.name][:, None], scores[condition.outcome.name]
        confirming = _next_scores(own) if condition.confirmed else own
        onsets.append(_meets(condition, start, own) & _meets(condition, start, confirming))
        watched.append(np.isfinite(own + confirming + (start if condition.is_change else 0)))
        already.append(_meets(condition, start, start)[:, 0])
    onset, could_show = np.any(onsets, axis=0), np.any(watched, axis=0)
    happened, last = onset.any(axis=1), onset.shape[1] - 1 - could_show[:, ::-1].argmax(axis=1)
    at_risk = could_show.any(axis=1) & ~np.any(already, axis=0)
    return Events(np.where(happened, onset.argmax(axis=1), last) * at_risk, happened & at_risk), at_risk


def _meets(condition: Condition, baseline: Floats, scores: Floats) -> Bools:
    sign = condition.outcome.sign
    beyond = (
        sign * (scores - baseline) - condition.amount if condition.is_change else sign * (scores - condition.amount)
    )
    return beyond > (1e-9 if condition.sign in ("<", ">") else -1e-9)


def _next_scores(scores: Floats) -> Floats:
    following = np.full(scores.shape, np.nan)
    for visit in range(scores.shape[1] - 1, 0, -1):
        following[:, visit - 1] = np.where(np.isnan(scores[:, visit]), following[:, visit], scores[:, visit])
    return following
