"""What moved each forecast: Shapley values over groups of inputs, for any forecaster.

    forecast mean = reference + visit timing + Σ groups

The reference patient has one visit, the training mean of each outcome, no recorded medication state, average
covariates and no sample. Visit timing is what changes when that patient is seen on the real patient's
dates. Each group's share of the rest is its effect averaged over the orders of putting the real groups in.
Groups are swapped in the cohort itself, so every model sees a coherent history, whatever it derives from it.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import product
from math import comb

import numpy as np
import pandas as pd
from numpy.random import Generator

from pdforecast.arrays import Floats, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome
from pdforecast.data.visits import on_column
from pdforecast.forecasting.calibration import channel
from pdforecast.forecasting.course import ANY
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.models import has
from pdforecast.parallel import run_all

REFERENCE, TIMING = "Reference", "Visit timing"
MEDICATION, ASSAYS = "Medication", "Assays"
LACKING = "No "
MOST_EXACT = 7  # groups; each doubles the work
RANDOM_ORDERS = 6  # each also reversed


def contribution_table(forecaster: Forecaster, cohort: Cohort, horizon: float, rng: Generator) -> pd.DataFrame:
    """From each last visit, a row per patient, outcome and group. `contribution` sums to `mean`."""
    groups, players = _groups(forecaster, cohort), _players(forecaster)
    coalitions, weights = shapley_weights(len(players), rng)
    subsets = [
        frozenset(name for bit, name in enumerate(players) if code >> bit & 1) & {*groups} for code in coalitions
    ]
    distinct = list(dict.fromkeys(subsets))
    means = np.stack(run_all(partial(_mean_with, forecaster, cohort, horizon), distinct, "Explaining"))
    means = means[[distinct.index(subset) for subset in subsets]]
    reference = _mean_with(forecaster, _first_visit_alone(cohort), horizon, [])
    shares = dict(zip(players, np.tensordot(weights, means - means[0], 1), strict=True))
    values = [shares.get(group, np.zeros_like(means[0])) for group in groups]
    terms = np.stack([np.broadcast_to(reference, means[0].shape), means[0] - reference, *values], axis=-1)
    names = {"patient_id": cohort.patients.index, "outcome": forecaster.outcomes, "group": [REFERENCE, TIMING, *groups]}
    table = pd.MultiIndex.from_product(list(names.values()), names=list(names)).to_frame(index=False)
    table.insert(1, "origin_month", History.at_last_visits(cohort).month.repeat(terms[0].size))
    table.insert(2, "horizon", horizon)
    never = np.isnan(History.at_last_visits(cohort).last_scores()).repeat(terms[0].size, axis=0)
    for outcome, lacks in zip(cohort.outcomes.scored, never.T, strict=True):
        table.loc[lacks & (table["group"] == history_of(outcome)), "group"] = f"{LACKING}{outcome.label} score"
    return table.assign(contribution=terms.ravel(), mean=means[-1].repeat(terms.shape[-1]))


def shapley_weights(players: int, rng: Generator) -> tuple[list[int], Floats]:
    """Coalitions as sorted bit masks, and (players, coalitions) weights that turn their worth into each player's value.

    Past `MOST_EXACT` players, only a sample of the orders is used. The values still add up exactly.
    """
    if players <= MOST_EXACT:
        joins = [
            (player, code, 1 / (players * comb(players - 1, code.bit_count())))
            for code, player in product(range(2**players), range(players))
            if not code >> player & 1
        ]
    else:
        orders = [rng.permutation(players).tolist() for _ in range(RANDOM_ORDERS)]
        joins = [
            (player, sum(1 << earlier for earlier in order[:place]), 0.5 / RANDOM_ORDERS)
            for order in (*orders, *(order[::-1] for order in orders))
            for place, player in enumerate(order)
        ]
    coalitions = sorted({0, *(code | 1 << player for player, code, _ in joins)})
    weights = np.zeros((players, len(coalitions)))
    for player, code, weight in joins:
        weights[player, [coalitions.index(code), coalitions.index(code | 1 << player)]] += [-weight, weight]
    return coalitions, weights


def history_of(outcome: Outcome) -> str:
    return f"{outcome.label} history"


def reference_scores(forecaster: Forecaster) -> Floats:
    """The training means. A score that is not forecast is left blank, as it was in nearly everyone."""
    outcomes = forecaster.definitions
    forecast = [bool(unnest(channel(outcome, None), forecaster.calibration)) for outcome in outcomes.scored]
    return np.where(forecast, outcomes.from_steps(forecaster.support["typical"][None])[0], np.nan)


def _players(forecaster: Forecaster) -> list[str]:
    """The groups that could move it. The file has no say, so that a patient's values do not depend on the others."""
    reads_assays = forecaster.assay_effect or any(has(member.model, "reads_assays") for member in forecaster.members)
    histories = map(history_of, forecaster.definitions.scored)
    return [*histories, MEDICATION, *forecaster.covariates, *([ASSAYS] if reads_assays else [])]


def _groups(forecaster: Forecaster, cohort: Cohort) -> list[str]:
    """Those in which anyone could differ from the reference. A covariate is a group under its own name."""
    scored = np.isfinite(cohort.visits.scores).any(axis=0) | np.isfinite(reference_scores(forecaster))
    recorded = dict(zip(map(history_of, cohort.outcomes.scored), scored, strict=True))
    recorded[MEDICATION] = (cohort.visits.state != Medication.UNKNOWN).any()
    recorded |= cohort.covariates_at(cohort.visits, forecaster.covariates).notna().any().to_dict()
    return [name for name, present in (recorded | {ASSAYS: len(cohort.assays)}).items() if present]


def _mean_with(forecaster: Forecaster, cohort: Cohort, horizon: float, kept: Collection[str]) -> Floats:
    """(patients, outcomes) forecast means, with every group but those `kept` set to the reference."""
    past = History.at_last_visits(_blend(cohort, reference_scores(forecaster), kept))
    examinations = forecaster.examinations(past, np.full(len(past), float(horizon)))
    outcomes = (forecaster.definitions[name] for name in forecaster.outcomes)
    return np.column_stack([each.from_steps(examinations.mean(each, np.full(len(past), ANY))) for each in outcomes])


def _blend(cohort: Cohort, typical: Floats, kept: Collection[str]) -> Cohort:
    visits = cohort.visits
    unpaired = [
        on_column(each.name) for each in visits.outcomes.scored if not {history_of(each), MEDICATION} <= {*kept}
    ]
    blended = replace(
        visits,
        scores=np.where([history_of(outcome) in kept for outcome in cohort.outcomes.scored], visits.scores, typical),
        measures={name: values for name, values in visits.measures.items() if name not in unpaired},
        state=np.where(MEDICATION in kept, visits.state, Medication.UNKNOWN).astype(visits.state.dtype),
    )
    cohort = replace(cohort, visits=blended, patients=cohort.patients.filter(list(kept)))
    return cohort if ASSAYS in kept else cohort.without_assays()


def _first_visit_alone(cohort: Cohort) -> Cohort:
    """A cohort of one visit at month 0, for `_blend` to fill."""
    visit = replace(cohort.visits.take(np.array([0])), month=np.zeros(1))
    return Cohort(cohort.patients.iloc[:1], visit)
