"""Fitting forecasters. One set of inner-fold fits serves the weights, the assay decision and the calibration."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Bools, Floats, Ints, Params
from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import USUAL
from pdforecast.data.splits import assign_folds, random_stream
from pdforecast.data.targets import Pairs, followed_patients, training_pairs
from pdforecast.errors import InputError
from pdforecast.features.screening import uninformative
from pdforecast.forecasting.assay_effect import assay_correction, fit_assay_effect
from pdforecast.forecasting.backtest import FEWEST_FOLLOWED
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE, MOST_PAIRS, fit_calibration
from pdforecast.forecasting.copula import MOST_COUPLES, couples_of, fit_copula
from pdforecast.forecasting.course import ANY, Conversion, conversion_of, fit_course
from pdforecast.forecasting.examinations import Examinations, points_by_state
from pdforecast.forecasting.forecaster import Forecaster, Member
from pdforecast.forecasting.missing_inputs import (
    Hidden,
    added_variance,
    fit_added_variance,
    hide_inputs,
    missing_inputs,
)
from pdforecast.forecasting.options import ENSEMBLE, STARTER
from pdforecast.forecasting.overlap import marks_of
from pdforecast.forecasting.own_models import Choices, choose_models
from pdforecast.forecasting.support import fit_support
from pdforecast.forecasting.weights import ensemble_weights
from pdforecast.models import MODELS, Model, build_model, has
from pdforecast.options import SEED, whole_numbers
from pdforecast.parallel import one_blas_thread, run_all
from pdforecast.prose import counted, listing
from pdforecast.readers import CohortSource, as_cohort

ENSEMBLE_MEMBERS = ("mixed", "boosting", "kan")
INNER_FOLDS = 5

Settings = Mapping[str, Mapping[str, Any]]
"""By model name, the fields to change from their defaults."""


class _CrossFit(NamedTuple):
    """One model fitted on everyone, and its forecasts of each fold when fitted on the others."""

    model: Model
    params: Params
    out_of_fold: Floats  # (pairs, scored)
    unused: list[str]  # the covariates that screening kept from it


class _Shared(NamedTuple):
    """What all the forecasters of one cohort have in common."""

    cohort: Cohort  # in steps
    outcomes: Outcomes
    pairs: Pairs
    fold: Ints
    course: Params
    conversion: Conversion  # for the pairs
    support: Params
    hidden: Hidden
    from_hidden: dict[str, Floats]  # by member, (histories, origins, scored)
    provenance: dict[str, Any]


@whole_numbers
def fit(data: CohortSource, model: Any = ENSEMBLE, seed: int = SEED, settings: Settings | None = None) -> Forecaster:
    """Fit and calibrate a model. The result has `forecast` and `save`.

    `model` is a name, a scikit-learn regressor or an object that follows `Model`; only a named one can be saved.
    `settings` changes a model's defaults, as in `{"kan": {"hidden": (16, 8), "grid": 10}}`.
    """
    return fit_forecasters(as_cohort(data), choose_models([model]), seed, settings)[0]


def fit_forecasters(cohort: Cohort, choices: Choices, seed: int, settings: Settings | None = None) -> list[Forecaster]:
    """Several forecasters that share the fits of their common members. Each is as it would be alone."""
    models, outcomes = _build_members(choices, settings or {}, cohort), cohort.outcomes.graded(cohort.visits.scores)
    provenance, cohort = _provenance(cohort, seed), cohort.in_steps(outcomes)
    pairs = training_pairs(cohort)
    require_follow_up(pairs, FEWEST_TO_CALIBRATE, "calibrate intervals", _remedy_for_few(cohort, pairs))
    pairs = pairs.thin(MOST_PAIRS, random_stream(seed, "calibration"))
    fold = assign_folds(cohort, INNER_FOLDS, random_stream(seed, "inner folds"))
    fits = _cross_fit(cohort, models, pairs, fold, seed)
    course = fit_course(cohort.without_assays(), pairs, random_stream(seed, "course"))
    support = fit_support(cohort.without_covariates(next(iter(fits.values())).unused), pairs)
    hidden = hide_inputs(cohort, support, random_stream(seed, "hiding"))
    from_hidden = dict(
        zip(fits, run_all(partial(_forecast_hidden, hidden), [*fits.values()], "Hiding inputs"), strict=True)
    )
    with one_blas_thread():
        conversion = conversion_of(course, pairs.past, pairs.months_ahead)
        shared = _Shared(cohort, outcomes, pairs, fold, course, conversion, support, hidden, from_hidden, provenance)
        return [_assemble(name, fits, shared) for name in choices]


def out_of_fold(cohort: Cohort, model: str | Model, seed: int, pairs: Pairs) -> tuple[Floats, Ints]:
    """Clinical point forecasts for pairs of this cohort, from fits that never saw their patient, and their folds.

    No model learns from the assays here, not even the paper's. An ensemble's members count equally, since
    learnt weights would have seen every patient.
    """
    models, outcomes = _build_members(choose_models(model), {}, cohort), cohort.outcomes.graded(cohort.visits.scores)
    require_follow_up(training_pairs(cohort), FEWEST_TO_CALIBRATE, "cross-validate")
    fold = assign_folds(cohort, INNER_FOLDS, random_stream(seed, "inner folds"))
    cohort, pairs = cohort.without_assays().in_steps(outcomes), replace(pairs, past=pairs.past.in_steps(outcomes))
    fits = _cross_fit(cohort, models, pairs, fold, seed, whole=False)
    return outcomes.from_steps(np.mean([fit.out_of_fold for fit in fits.values()], axis=0)), fold[pairs.past.patient]


def members_of(name: str) -> tuple[str, ...]:
    return ENSEMBLE_MEMBERS if name == ENSEMBLE else (name,)


def require_follow_up(pairs: Pairs, needed: int, purpose: str, remedy: str = "Add patients.") -> None:
    if (found := max(followed_patients(pairs))) < needed:
        raise InputError(
            f"The cohort has {counted(found, 'patient')} with a scored follow-up visit, but {needed} are needed to "
            f"{purpose}. {remedy}"
        )


def _remedy_for_few(cohort: Cohort, pairs: Pairs) -> str:
    if not {*cohort.outcomes.names} <= {*USUAL.names}:
        return "Add patients, or adapt a model that was fitted on a larger cohort."
    data = shlex.quote(str(cohort.files[0])) if len(cohort.files) == 1 else "DATA"
    adapt = f"pdforecast adapt {STARTER} {data} -o model.zip"
    if max(followed_patients(pairs)) >= FEWEST_FOLLOWED:
        return f"Adapt the built-in model to them instead: {adapt}"
    return (
        f"Use the built-in model instead: pdforecast forecast {STARTER} {data} -o forecast.csv. From {FEWEST_FOLLOWED} "
        f"such patients, adapt it first: {adapt}"
    )


def _build_members(choices: Choices, settings: Settings, cohort: Cohort) -> dict[str, Model]:
    members = dict.fromkeys(member for name in choices for member in members_of(name))
    if strangers := settings.keys() - MODELS.keys():
        raise InputError(f"There are settings for {strangers.pop()!r}. Choose from {', '.join(MODELS)}.")
    models = {member: choices.get(member) or build_model(member, **settings.get(member, {})) for member in members}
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


def _forecast_hidden(hidden: Hidden, fit: _CrossFit) -> Floats:
    return np.array([fit.model.predict(fit.params, past, hidden.months_ahead) for past in hidden.histories])


def _assemble(name: str, fits: dict[str, _CrossFit], shared: _Shared) -> Forecaster:
    cohort, outcomes, pairs = shared.cohort, shared.outcomes, shared.pairs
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
        errors, fold = pairs.later.scores - point, shared.fold[pairs.past.patient]
        effect, correction, decision = fit_assay_effect(cohort, pairs, errors, fold, outcomes)
        point, decisions = (point + correction).clip(0, outcomes.steps), [*decisions, decision]
    sections: Any = {"assay_effect": effect, "course": shared.course, "support": shared.support, "adaptation": {}}
    sections |= _fit_uncertainty(members, effect, point, shared)
    return Forecaster(name, outcomes, members, provenance=shared.provenance | {"decisions": decisions}, **sections)


def _fit_uncertainty(members: tuple[Member, ...], effect: Params, point: Floats, shared: _Shared) -> dict[str, Params]:
    """Around the out-of-fold `point` of each pair."""
    pairs, hidden = shared.pairs, shared.hidden
    moved = np.array([assay_correction(effect, past, hidden.months_ahead) for past in hidden.histories])
    moved += sum(member.weights * shared.from_hidden[member.name] for member in members)
    variance = fit_added_variance(hidden, moved.clip(0, shared.outcomes.steps), shared.support["typical"])
    added = added_variance(variance, missing_inputs(shared.support, effect, pairs.past), pairs.past, pairs.months_ahead)
    carried = all(has(member.model, "carries_forward") for member in members)
    points = points_by_state(point, shared.conversion, pairs.past, [member.model for member in members])
    calibration = fit_calibration(pairs, points, added)
    unseen = Examinations(
        calibration, pairs.past, pairs.months_ahead, points, carried, added, np.ones((len(points), *added.shape))
    )
    copula = _fit_dependence(pairs, unseen, random_stream(shared.provenance["seed"], "copula"))
    return {"added_variance": variance, "calibration": calibration, "copula": copula}


def _fit_dependence(pairs: Pairs, examinations: Examinations, rng: Generator) -> Params:
    """The copula, from where the later scores fell in their out-of-fold distributions."""
    couples = couples_of(pairs.past.origins, rng)
    rows = rng.permutation(np.union1d(couples, rng.permutation(len(pairs))[:MOST_COUPLES]))
    place, pairs = np.empty(len(pairs), np.int64), pairs.take(rows)
    place[rows] = np.arange(len(rows))
    examinations = examinations.take(rows)
    bins = {
        name: examinations.distribution(outcome, np.full(len(rows), ANY)).bins(pairs.later.score(outcome))
        for name, outcome in pairs.past.outcomes.by_name.items()
        if examinations.is_calibrated(outcome, ANY)
    }
    return fit_copula(bins, pairs.months_ahead, place[couples])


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
        **marks_of(cohort),
    }
