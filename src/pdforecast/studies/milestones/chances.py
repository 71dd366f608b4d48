"""The chance of reaching a milestone by each future examination, counted over joint paths."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome
from pdforecast.data.scales import MOTOR
from pdforecast.data.visits import Visits
from pdforecast.forecasting.course import ANY
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.origins import repeated
from pdforecast.forecasting.paths import POOL
from pdforecast.forecasting.reference import Reference, reference_of
from pdforecast.studies.milestones.definitions import Condition, Milestone
from pdforecast.studies.options import LEAST_MOTOR

_ORIGINS_AT_ONCE = 64  # their draws stay in cache


class Standing(NamedTuple):
    """Where each origin stands with one condition."""

    condition: Condition
    threshold: Floats  # in steps; NaN for a change from a score that was never taken
    state: Ints  # of the examinations that count
    pending: Bools  # the last examination met it
    already: Bools


class Chances(NamedTuple):
    probability: Floats  # (origins, horizons)
    already: Bools  # (origins,)


def examination_months(horizons: Sequence[float]) -> Floats:
    """The horizons, and one more at the same spacing to confirm the last."""
    return np.array([*horizons, horizons[-1] + np.diff(horizons, prepend=0)[-1]])


def standings_of(
    forecaster: Forecaster, origins: History, milestones: Sequence[Milestone], state: Medication | None
) -> list[list[Standing]]:
    past = origins.in_steps(forecaster.definitions)
    # Without a state no last score is estimated, so the members need not run.
    reference = forecaster.reference(origins, state) if state else reference_of(forecaster.course, past, None, None)
    stand = partial(_standing, forecaster, past, reference, state)
    return [list(map(stand, milestone.conditions)) for milestone in milestones]


def already_met(standings: Sequence[Standing]) -> Bools:
    return np.any([standing.already for standing in standings], axis=0)


def cannot_apply(outcome: Outcome, origins: History) -> Bools:
    """Complications are forecast for those who come to be scored on them, as nobody without parkinsonism does."""

    def is_spared(visits: Visits) -> Floats:
        motor, own = visits.accumulate(np.fmax, np.column_stack([visits.column(MOTOR), visits.score(outcome)])).T
        return 1.0 * ((motor < LEAST_MOTOR) & np.isnan(own))

    return origins.running(is_spared) > 0 if outcome.blank_is_best else np.zeros(len(origins), bool)


def reached(standings: Sequence[Standing], meets: Sequence[Bools], rows: slice = slice(None)) -> Bools:
    """(horizons, origins, draws): whether it is reached by then. Each condition `meets` at one examination more.

    A confirmed condition dates from the first of its two examinations.
    """
    onset = np.zeros_like(meets[0][:-1])
    for standing, met in zip(standings, meets, strict=True):
        if standing.condition.confirmed:
            onset |= met[:-1] & met[1:]
            onset[0] |= standing.pending[rows, None] & met[0]
        else:
            onset |= met[:-1]
    for later in range(1, len(onset)):
        onset[later] |= onset[later - 1]
    return onset


def milestone_chances(
    forecaster: Forecaster,
    origins: History,
    milestones: Sequence[Milestone],
    horizons: Sequence[float],
    state: Medication | None,
    seed: int,
) -> list[Chances]:
    months = examination_months(horizons)
    shares = {name: each.T.astype(np.float32) for name, each in forecaster.shares(months.tolist(), POOL, seed).items()}
    predictions = forecaster.predict(*repeated(origins, months), state)

    def chance_of(standing: Standing) -> Floats:
        """(examinations, origins), each examination by itself."""
        prediction = predictions[standing.condition.outcome.name]
        distribution = prediction.like_for_like if standing.condition.is_change else prediction.distribution
        chance = distribution.at_least(standing.threshold.repeat(len(months))).reshape(-1, len(months)).T
        return chance * ~cannot_apply(standing.condition.outcome, origins)

    return [
        _count_paths(
            standings, [shares[each.condition.outcome.name] for each in standings], list(map(chance_of, standings))
        )
        for standings in standings_of(forecaster, origins, milestones, state)
    ]


def _count_paths(standings: list[Standing], shares: list[Floats], chances: list[Floats]) -> Chances:
    """A path meets a condition where its score lies in that top share of the distribution."""
    already = already_met(standings)
    probability = np.empty((len(already), len(shares[0]) - 1))
    for start in range(0, len(already), _ORIGINS_AT_ONCE):
        rows = slice(start, start + _ORIGINS_AT_ONCE)
        meets = [
            np.ascontiguousarray(share)[:, None] > (1 - chance[:, rows, None]).astype(np.float32)
            for share, chance in zip(shares, chances, strict=True)
        ]
        probability[rows] = np.bitwise_count(np.packbits(reached(standings, meets, rows), axis=2)).sum(axis=2).T / POOL
    probability[np.isnan(chances).all(axis=(0, 1))] = np.nan
    probability[already] = 1
    return Chances(probability, already)


def _standing(
    forecaster: Forecaster, past: History, reference: Reference, state: Medication | None, condition: Condition
) -> Standing:
    outcome, never = forecaster.definitions[condition.outcome.name], np.zeros(len(past), bool)
    if condition.is_change:
        own = reference.of(outcome, past.outcomes)
        return Standing(condition, own.total + condition.amount / abs(outcome.stride), own.compared_in, never, never)
    threshold = outcome.to_steps(np.array(condition.amount)) + 1e-6 * (condition.sign in ("<", ">"))
    pending, already = past.running(partial(_met_so_far, condition, threshold, state)).T > 0
    return Standing(condition, np.full(len(past), threshold), np.full(len(past), state or ANY), pending, already)


def _met_so_far(condition: Condition, threshold: Floats, state: Medication | None, visits: Visits) -> Floats:
    """Whether the last examination met the level, and whether it has been reached."""
    score = visits.outcomes.values(visits.scores_in(state), condition.outcome)[:, None]
    met = np.heaviside(score - threshold + 1e-9, 1)
    last = visits.carry_forward(met) > 0
    counts = (met > 0) & (np.roll(last, 1, axis=0) & (visits.rank > 0)[:, None] if condition.confirmed else True)
    return np.hstack([last, visits.accumulate(np.maximum, counts)])
