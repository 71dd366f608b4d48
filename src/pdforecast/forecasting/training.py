"""Fitting forecasters. One set of inner-fold fits serves the weights, the assay decision and the calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats, Ints, Params
from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import USUAL
from pdforecast.data.splits import assign_folds, random_stream
from pdforecast.data.targets import Pairs, training_pairs
from pdforecast.errors import InputError
from pdforecast.features.screening import uninformative
from pdforecast.forecasting.assay_effect import fit_assay_effect
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE, MOST_PAIRS, fit_calibration
from pdforecast.forecasting.forecaster import Forecaster, Member
from pdforecast.forecasting.options import ENSEMBLE
from pdforecast.forecasting.support import fit_support
from pdforecast.models import MODELS, Model, build_model, has
from pdforecast.options import SEED
from pdforecast.parallel import one_blas_thread, run_all
from pdforecast.prose import counted, listing
from pdforecast.readers import CohortSource, as_cohort

ENSEMBLE_MEMBERS = ("mixed", "boosting", "kan")
INNER_FOLDS = 5
_SHRINKAGE = 60.0  # with a few hundred patients, freely fitted weights do worse than equal ones

Settings = Mapping[str, Mapping[str, Any]]
"""By model name, the fields to change from their defaults."""


class _CrossFit(NamedTuple):
    """One model fitted on everyone, and its forecasts of each fold when fitted on the others."""

    model: Model
    params: Params
    out_of_fold: Floats  # (pairs, scored)
    unused: list[str]  # the covariates that screening kept from it


def fit(data: CohortSource, model: str = ENSEMBLE, seed: int = SEED, settings: Settings | None = None) -> Forecaster:
    """Fit and calibrate a model. The result has `forecast` and `save`.

    `settings` changes a model's defaults, as in `{"kan": {"hidden": (16, 8), "grid": 10}}`.
    """
    return fit_forecasters(as_cohort(data), [model_named(model)], seed, settings)[0]


def fit_forecasters(
    cohort: Cohort, names: Sequence[str], seed: int, settings: Settings | None = None
) -> list[Forecaster]:
    """Several forecasters that share the fits of their common members. Each is as it would be alone."""
    models, outcomes = _build_members(names, settings or {}, cohort), cohort.outcomes.graded(cohort.visits.scores)
    provenance, cohort = _provenance(cohort, seed), cohort.in_steps(outcomes)
    pairs = training_pairs(cohort)
    require_follow_up(pairs, FEWEST_TO_CALIBRATE, "calibrate intervals")
    pairs = pairs.thin(MOST_PAIRS, random_stream(seed, "calibration"))
    fold = assign_folds(cohort, INNER_FOLDS, random_stream(seed, "inner folds"))
    fits = _cross_fit(cohort, models, pairs, fold, seed)
    with one_blas_thread():
        return [_assemble(name, cohort, outcomes, fits, pairs, fold, provenance) for name in names]


def out_of_fold(cohort: Cohort, model: str, seed: int, pairs: Pairs) -> tuple[Floats, Ints]:
    """Clinical point forecasts for pairs of this cohort, from fits that never saw their patient, and their folds.

    No model learns from the assays here, not even the paper's. An ensemble's members count equally, since
    learnt weights would have seen every patient.
    """
    models, outcomes = _build_members([model], {}, cohort), cohort.outcomes.graded(cohort.visits.scores)
    require_follow_up(training_pairs(cohort), FEWEST_TO_CALIBRATE, "cross-validate")
    fold = assign_folds(cohort, INNER_FOLDS, random_stream(seed, "inner folds"))
    cohort, pairs = cohort.without_assays().in_steps(outcomes), replace(pairs, past=pairs.past.in_steps(outcomes))
    fits = _cross_fit(cohort, models, pairs, fold, seed, whole=False)
    return outcomes.from_steps(np.mean([fit.out_of_fold for fit in fits.values()], axis=0)), fold[pairs.past.patient]


def members_of(name: str) -> tuple[str, ...]:
    return ENSEMBLE_MEMBERS if model_named(name) == ENSEMBLE else (model_named(name),)


def model_named(name: str) -> str:
    if name.lower() not in (*MODELS, ENSEMBLE):
        raise InputError(f"There is no model called {name!r}. Choose from {', '.join([*MODELS, ENSEMBLE])}.")
    return name.lower()


def followed_patients(pairs: Pairs) -> list[int]:
    """For each outcome, how many patients have it scored at a follow-up visit."""
    return [len(np.unique(pairs.past.patient[known])) for known in ~np.isnan(pairs.later.scores.T)]


def require_follow_up(pairs: Pairs, needed: int, purpose: str) -> None:
    if (found := max(followed_patients(pairs))) < needed:
        raise InputError(
            f"The cohort has {counted(found, 'patient')} with a scored follow-up visit, but {needed} are needed to "
            f"{purpose}. Add patients, or forecast with a model fitted on a larger cohort."
        )


def _build_members(names: Sequence[str], settings: Settings, cohort: Cohort) -> dict[str, Model]:
    members = dict.fromkeys(member for name in names for member in members_of(name))
    if strangers := settings.keys() - MODELS.keys():
        raise InputError(f"There are settings for {strangers.pop()!r}. Choose from {', '.join(MODELS)}.")
    models = {member: build_model(member, **settings.get(member, {})) for member in members}
    for name in (name for name, model in models.items() if has(model, "needs_four_parts")):
        require_four_parts(cohort, f"The {name} model")
    return models


def require_four_parts(cohort: Cohort, subject: str) -> None:
    if cohort.outcomes.scored != USUAL.scored:
        raise InputError(
            f"{subject} follows the paper, and so needs the four MDS-UPDRS parts alone. Leave out --outcome."
        )


def _cross_fit(
    cohort: Cohort, models: dict[str, Model], pairs: Pairs, fold: Ints, seed: int, whole: bool = True
) -> dict[str, _CrossFit]:
    left_out = [*([-1] if whole else []), *range(INNER_FOLDS)]  # -1 leaves nobody out
    screened = dict(
        zip(left_out, run_all(partial(_screen_without, cohort, fold, seed), left_out, "Screening"), strict=True)
    )
    tasks = [(name, model, number, screened[number]) for name, model in models.items() for number in left_out]
    results = run_all(partial(_fit_without, cohort, pairs, fold, seed), tasks, "Fitting")
    fitted: dict[str, Params] = {name: {} for name in models}
    forecasts = {name: np.empty_like(pairs.later.scores) for name in models}
    for (name, _, number, _), (params, forecast) in zip(tasks, results, strict=True):
        fitted[name] |= params
        forecasts[name][fold[pairs.past.patient] == number] = forecast
    return {
        name: _CrossFit(model, fitted[name], forecasts[name], screened.get(-1, [])) for name, model in models.items()
    }


def _screen_without(cohort: Cohort, fold: Ints, seed: int, number: int) -> list[str]:
    return uninformative(cohort.without_assays().select(fold != number), random_stream(seed, "screening", number))


def _fit_without(
    cohort: Cohort, pairs: Pairs, fold: Ints, seed: int, task: tuple[str, Model, int, list[str]]
) -> tuple[Params, Floats]:
    """Fit without one fold and forecast it. Only the fit on everyone keeps its parameters."""
    name, model, number, unused = task
    visible = cohort if has(model, "reads_assays") else cohort.without_assays()
    params = model.fit(visible.select(fold != number).without_covariates(unused), random_stream(seed, name, number))
    unseen: Bools = fold[pairs.past.patient] == number
    if not unseen.any():
        return params if number < 0 else {}, pairs.later.scores[:0]
    return {}, model.predict(params, pairs.past.take(unseen), pairs.months_ahead[unseen])


def _assemble(
    name: str,
    cohort: Cohort,
    outcomes: Outcomes,
    fits: dict[str, _CrossFit],
    pairs: Pairs,
    fold: Ints,
    provenance: dict[str, Any],
) -> Forecaster:
    chosen = {member: fits[member] for member in members_of(name)}
    forecasts = np.stack([fit.out_of_fold for fit in chosen.values()])
    weights = ensemble_weights(forecasts, pairs)
    members = tuple(
        Member(key, fit.model, fit.params, row) for (key, fit), row in zip(chosen.items(), weights, strict=True)
    )
    point = np.einsum("mp,mrp->rp", weights, forecasts).clip(0, outcomes.steps)
    unused = next(iter(chosen.values())).unused
    decisions = [*_describe_weights(members), *_describe_unused(unused), *_describe_unseen(pairs)]
    effect: Params = {}
    if len(members) > 1 and len(cohort.assays):
        errors = pairs.later.scores - point
        effect, correction, decision = fit_assay_effect(cohort, pairs, errors, fold[pairs.past.patient], outcomes)
        point, decisions = (point + correction).clip(0, outcomes.steps), [*decisions, decision]
    calibration, support = fit_calibration(pairs, point), fit_support(cohort.without_covariates(unused), pairs)
    return Forecaster(name, outcomes, members, effect, calibration, support, provenance | {"decisions": decisions})


def ensemble_weights(forecasts: Floats, pairs: Pairs) -> Floats:
    """(members, scored) shares of each forecast, from (members, pairs, scored) out-of-fold forecasts."""
    errors = (forecasts - pairs.later.scores).T
    return np.column_stack(list(map(_best_shares, errors, followed_patients(pairs))))


def _best_shares(errors: Floats, patients: int) -> Floats:
    """Minimise relative squared error plus a penalty on unequal shares, which only a clear difference overcomes."""
    from scipy.optimize import nnls

    errors, count = errors[~np.isnan(errors[:, 0])], errors.shape[1]
    if not errors.any():
        return np.full(count, 1 / count)
    penalty = np.sqrt(_SHRINKAGE / patients) * (np.eye(count) - 1 / count)
    # Both terms scale with w², so a last row that asks for Σw = 1 gives the best shares up to a common factor.
    system = np.vstack([errors * np.sqrt(count) / np.linalg.norm(errors), penalty, np.ones(count)])
    best = nnls(system, np.arange(len(system)) == len(system) - 1)[0]
    return best / best.sum()


def _describe_weights(members: tuple[Member, ...]) -> list[str]:
    shares = ", ".join(f"{member.name} {member.weights.mean():.0%}" for member in members)
    return [f"Weights, averaged over the outcomes: {shares}."] if len(members) > 1 else []


def _describe_unused(covariates: list[str]) -> list[str]:
    return [f"Left out, as they foretold no change: {listing(covariates)}."] if covariates else []


def _describe_unseen(pairs: Pairs) -> list[str]:
    return [
        f"{outcome.label} is not forecast: {counted(count, 'patient')} had it at a follow-up, "
        f"and {FEWEST_TO_CALIBRATE} are needed."
        for outcome, count in zip(pairs.past.outcomes.scored, followed_patients(pairs), strict=True)
        if count < FEWEST_TO_CALIBRATE
    ]


def _provenance(cohort: Cohort, seed: int) -> dict[str, Any]:
    return {
        "pdforecast": version("pdforecast"),
        "seed": seed,
        "patients": len(cohort.patients),
        "visits": len(cohort.visits),
        "simulated": cohort.simulated,
        "checksum": cohort.checksum(),
    }
