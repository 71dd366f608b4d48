"""Adapting a fitted model to a clinic, and measuring what that gains."""

from dataclasses import replace
from typing import Any

import numpy as np

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcome
from pdforecast.data.splits import assign_folds, random_stream
from pdforecast.data.targets import Pairs
from pdforecast.data.visits import Visits
from pdforecast.errors import InputError
from pdforecast.forecasting.adjustment import adjusted
from pdforecast.forecasting.adjustment_learning import learn_adjustment
from pdforecast.forecasting.backtest import FEWEST_FOLLOWED, backtest_pairs
from pdforecast.forecasting.course import ANY
from pdforecast.forecasting.examinations import Examinations
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.forecasting.loading import as_forecaster
from pdforecast.forecasting.options import LEVEL
from pdforecast.forecasting.overlap import marks_of
from pdforecast.options import SEED, whole_numbers
from pdforecast.output.kinds import Destination
from pdforecast.parallel import one_blas_thread
from pdforecast.prose import counted
from pdforecast.readers import CohortSource

FOLDS = 5
MOST_PATIENTS, MOST_PAIRS = 1_000, 10_000  # a few dozen figures gain nothing from more


@whole_numbers
def adapt(model: Forecaster | Destination, data: CohortSource, seed: int = SEED) -> Forecaster:
    """The model, with the drift, spread and dependence on level of these patients. Five with a follow-up suffice.

    Any earlier adaptation is replaced. `provenance["adaptation"]` has the cross-validated gain, and printing shows it.
    """
    base = replace(as_forecaster(model)[0], adaptation={})
    cohort = base.read(data)
    pairs = _pairs_to_learn_from(base, base.screened(cohort), seed)
    with one_blas_thread():
        examinations, later = base.examinations(pairs.past, pairs.months_ahead), pairs.later.in_steps(base.definitions)
        if examinations.carries_forward:
            raise InputError(
                f"The {base.name} model is a baseline, and stays as it is. Adapt another, such as starter."
            )
        adaptation = learn_adjustment(examinations, later)
        gains = _cross_validate(base, examinations, later, _folds(cohort, pairs, seed))
    facts: dict[str, Any] = {"patients": len(np.unique(later.patient)), "seed": seed, "simulated": cohort.simulated}
    facts |= marks_of(cohort) | {"shifted": bool(adaptation["shift"].any()), "outcomes": gains}
    return replace(base, adaptation=adaptation, provenance=base.provenance | {"adaptation": facts})


def _pairs_to_learn_from(base: Forecaster, cohort: Cohort, seed: int) -> Pairs:
    pairs = backtest_pairs(base, cohort, MOST_PATIENTS, MOST_PAIRS, random_stream(seed, "adaptation"))
    if (found := len(np.unique(pairs.past.patient))) < FEWEST_FOLLOWED:
        raise InputError(
            f"The cohort has {counted(found, 'patient')} with a scored follow-up visit within the model's horizons, "
            f"but {FEWEST_FOLLOWED} are needed to adapt it. Add patients, or forecast with the model as it is."
        )
    return pairs


def _folds(cohort: Cohort, pairs: Pairs, seed: int) -> Ints:
    """Each pair's. Only patients with pairs are dealt out, so that no fold is empty."""
    followed, place = np.unique(pairs.past.patient, return_inverse=True)
    chosen = cohort.select(np.isin(np.arange(len(cohort.patients)), followed))
    return assign_folds(chosen, FOLDS, random_stream(seed, "adaptation folds"))[place]


def _cross_validate(base: Forecaster, examinations: Examinations, later: Visits, fold: Ints) -> dict[str, Any]:
    """By outcome, the errors as the model was, and as adapted without each patient's fold."""
    points, factor = examinations.points.copy(), examinations.factor.copy()
    for held in fold == np.arange(FOLDS)[:, None]:
        unseen = adjusted(learn_adjustment(examinations.take(~held), later.take(~held)), examinations.take(held))
        points[:, held], factor[:, held] = unseen.points, unseen.factor
    versions = {"before": examinations, "after": replace(examinations, points=points, factor=factor)}
    return {
        name: {when: _errors(outcome, each, observed) for when, each in versions.items()}
        for name, outcome in base.definitions.separate.items()
        if name in base.outcomes and np.isfinite(observed := later.score(outcome)).any()
    }


def _errors(outcome: Outcome, examinations: Examinations, observed: Floats) -> dict[str, float]:
    """In the outcome's own units. Bias is the forecast less the score."""
    known = np.isfinite(observed)
    examinations, observed, states = examinations.take(known), observed[known], np.full(known.sum(), ANY)
    errors = outcome.stride * (examinations.mean(outcome, states) - observed)
    held = examinations.distribution(outcome, states).holds(observed, LEVEL)
    figures = np.sqrt(np.mean(errors**2)), errors.mean(), held.mean()
    return {name: round(float(value), 4) for name, value in zip(("rmse", "bias", "coverage"), figures, strict=True)}
