"""What became of each origin with a milestone: reached at some examination, or censored at the first one missed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.targets import horizon_pairs
from pdforecast.forecasting.course import STATES
from pdforecast.studies.milestones.chances import Standing, already_met, reached

_RAREST_EXAMINATION = 0.25  # of the commonest's attendance; a rarer one would censor nearly everybody


class FollowUp(NamedTuple):
    followed: Ints  # (origins,) examinations attended in a row, up to any event; 0 if not at risk
    event: Bools  # (origins,) at the last of those


def attended_horizons(cohort: Cohort, horizons: Sequence[float], window: float | None) -> list[float]:
    months = horizon_pairs(cohort, horizons, window).months_ahead
    counts = [np.sum(months == horizon) for horizon in horizons]
    return [
        horizon for horizon, count in zip(horizons, counts, strict=True) if count >= _RAREST_EXAMINATION * max(counts)
    ]


def later_scores(cohort: Cohort, months: Floats, window: float | None) -> Floats:
    """(states, examinations, visits, scored): what followed each visit by about those months."""
    pairs = horizon_pairs(cohort, months.tolist(), window)
    scores = np.full((len(STATES), len(months), *cohort.visits.scores.shape), np.nan)
    for state in STATES:
        scores[state, months.searchsorted(pairs.months_ahead), pairs.past.origins] = pairs.later.scores_in(
            state or None
        )
    return scores


def follow_up(standings: Sequence[Standing], later: Floats, columns: Sequence[list[int]]) -> FollowUp:
    """`later` is in steps, for these origins. `columns` are each condition's among the scores.

    A confirmed condition needs the next examination whether or not it was met, or censoring would follow the event.
    """
    rows, meets, known = np.arange(later.shape[2]), [], []
    for standing, own in zip(standings, columns, strict=True):
        margin = later[standing.state, :, rows][..., own].sum(axis=2).T - standing.threshold
        scored = ~np.isnan(margin)
        meets.append((margin >= -1e-9)[..., None])
        known.append(scored[:-1] & scored[1:] if standing.condition.confirmed else scored[:-1])
    attended = np.cumprod(np.all(known, axis=0), axis=0).sum(axis=0) * ~already_met(standings)
    before_event = (~reached(standings, meets)[..., 0]).sum(axis=0)
    return FollowUp(np.minimum(attended, before_event + 1), before_event < attended)


def censoring_weights(followed: Ints, event: Bools, examinations: int) -> Floats:
    """(examinations, origins): one over the Kaplan-Meier chance of staying uncensored, or 0 for an unknown fate."""
    number = np.arange(1, examinations + 1)[:, None]
    attended, waiting = followed >= number, (followed >= number) | ((followed == number - 1) & ~event)
    staying = np.cumprod(attended.sum(axis=1) / waiting.sum(axis=1).clip(min=1))
    return (attended | event) / staying[np.minimum(number, followed) - 1]
