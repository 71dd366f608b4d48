"""A mixed-effects Gaussian process that separates a patient's course from the noise of an examination."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Ints, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.targets import Pairs, training_pairs
from pdforecast.engines.least_squares import apply_ridge, solve_ridge
from pdforecast.engines.mixed.kalman import WIDTH
from pdforecast.engines.mixed.mixture import fit_mixture, forecast_mixture
from pdforecast.engines.mixed.process import medication_contrast
from pdforecast.features.covariates import covariates_at_origin, encode_covariates
from pdforecast.features.lags import MEMORY_MONTHS
from pdforecast.features.measures import encode_measures, fit_covariate_inputs
from pdforecast.features.medication import medication_inputs
from pdforecast.features.scaling import fit_scale, standardise

MOST_VISITS = 100_000  # a few hundred parameters gain nothing from more


class Outlook(NamedTuple):
    """What the filter makes of each origin."""

    expected: Floats  # (origins, scored) steps at the horizon
    slope: Floats  # (origins, scored) the patient's own, on the root scale
    medication: Floats  # (origins,) the expected ON-OFF contrast at the horizon


@dataclass(frozen=True)
class Mixed:
    """A joint mixed-effects model of the outcomes.

    It is a mixture of latent classes, each a `Process`. A patient's history sets their share in each class.

    The classes start as bands of severity and get few iterations, since the converged mixture overfits.
    `tempering` discounts the evidence for a class, because no class is exactly true. Outcomes are modelled jointly in
    fours, so that the cost is linear in their number. Covariates that change correct the forecast afterwards.
    """

    classes: int = 3
    iterations: int = 25
    shrinkage: float = 2.0
    tempering: float = 0.5
    measure_penalty: float = 1000.0

    def fit(self, train: Cohort, rng: Generator) -> Params:
        if len(train.visits) > MOST_VISITS:
            train = train.select(rng.random(len(train.patients)) < MOST_VISITS / len(train.visits))
        pairs, params = training_pairs(train), fit_covariate_inputs(train) | {"memory": np.array(MEMORY_MONTHS)}
        inputs = medication_inputs(MEMORY_MONTHS, pairs.past, pairs.months_ahead)
        params["medication"] = solve_ridge(inputs, medication_contrast(pairs.later)[:, None], 10.0)
        covariates = encode_covariates(unnest("covariates", params), train.covariates)
        for number, outcomes in enumerate(_groups(train.outcomes)):
            mixture = fit_mixture(train.visits, covariates, outcomes, self.classes, self.iterations, self.shrinkage)
            params |= nest(f"groups/{number}", mixture)
        return params | self._fit_correction(params, pairs) if len(params["measures/names"]) else params

    def predict(self, params: Params, past: History, months_ahead: Floats) -> Floats:
        return self.outlook(params, past, months_ahead).expected

    def outlook(self, params: Params, past: History, months_ahead: Floats) -> Outlook:
        outlook = self._filtered(params, past, months_ahead)
        if not len(params["measures/names"]):
            return outlook
        inputs = _correction_inputs(params, past, months_ahead, outlook.expected)
        correction = noise_scale(outlook.expected) * apply_ridge(params["correction"], inputs)
        return outlook._replace(expected=(outlook.expected + correction).clip(min=0))

    def _filtered(self, params: Params, past: History, months_ahead: Floats) -> Outlook:
        encode = partial(encode_covariates, unnest("covariates", params))
        inputs = medication_inputs(params["memory"].item(), past, months_ahead)
        medication = apply_ridge(params["medication"], inputs)[:, 0].clip(-0.5, 0.5)
        groups = mixtures_of(params, past.outcomes)
        forecasts = [
            forecast_mixture(group, past, encode, months_ahead, medication, self.tempering) for group in groups
        ]
        expected, slope = np.concatenate(forecasts, axis=-1)
        return Outlook(expected, slope, medication)

    def _fit_correction(self, params: Params, pairs: Pairs) -> Params:
        """A ridge regression of the filter's errors on the covariates that change."""
        expected = self._filtered(params, pairs.past, pairs.months_ahead).expected
        params = (
            params
            | nest("level", fit_scale(np.sqrt(expected + 1)))
            | {"longest": np.array(pairs.months_ahead.max(initial=0))}
        )
        inputs = _correction_inputs(params, pairs.past, pairs.months_ahead, expected)
        errors = (pairs.later.scores - expected) / noise_scale(expected)
        return params | {"correction": solve_ridge(inputs, errors, self.measure_penalty)}


def _correction_inputs(params: Params, past: History, months_ahead: Floats, expected: Floats) -> Floats:
    """The expected level is among them, since a measure tells most where it disagrees with the scores.

    Their effects grow with the horizon, and with severity: the mildest patients have little room to move.
    """
    level, lasting = standardise(unnest("level", params), np.sqrt(expected + 1)), unnest("covariates", params)
    covariates = standardise(lasting, covariates_at_origin(lasting, past))
    inputs = np.hstack([level, covariates, encode_measures(unnest("measures", params), past)])
    severity = np.sqrt(expected + 1).mean(axis=1) / params["level/centre"].mean()
    return inputs * (severity * np.sqrt(np.minimum(months_ahead, params["longest"]) / 12))[:, None]


def mixtures_of(params: Params, outcomes: Outcomes) -> list[Params]:
    return [unnest(f"groups/{number}", params) for number in range(len(_groups(outcomes)))]


def _groups(outcomes: Outcomes) -> list[Ints]:
    return np.split(np.arange(len(outcomes.scored)), range(WIDTH, len(outcomes.scored), WIDTH))


def noise_scale(level: Floats) -> Floats:
    """Errors grow with the root of the level."""
    return np.sqrt(level + 2)
