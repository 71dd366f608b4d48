"""Do assays improve forecasts? The stage that `fit` uses, cross-validated and set against chance."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.splits import random_stream
from pdforecast.data.targets import horizon_pairs, training_pairs
from pdforecast.data.visits import latest_at_or_before
from pdforecast.forecasting.assay_effect import FEWEST_SAMPLED, admitted_parts
from pdforecast.forecasting.assay_learning import (
    Errors,
    batch_effects_by_fold,
    chance,
    cross_validate,
    shortlist,
    weigh_features,
)
from pdforecast.forecasting.batch_effects import BatchEffects
from pdforecast.forecasting.options import HORIZONS
from pdforecast.forecasting.training import out_of_fold
from pdforecast.parallel import one_blas_thread, run_all
from pdforecast.studies.biomarkers.options import CONVINCING_P
from pdforecast.studies.biomarkers.screen import ABUNDANCE, PRESENCE
from pdforecast.studies.metrics import ALL, AVERAGE, compare_rmse

HALVINGS = 25
_CLINICAL, _ASSAYS = "clinical", "with_assays"


@dataclass(frozen=True, eq=False)
class AssayGain:
    by_part: pd.DataFrame  # RMSE without and with assays, and the gain with its interval; `average` first
    null: Floats  # the average gain, each time that patients were given each other's assays
    stability: pd.DataFrame  # a row per outcome and shortlisted feature, most stable first
    admitted: bool  # whether the rule that `fit` uses lets the assays in
    patients: int

    @property
    def overall(self) -> pd.Series:
        return self.by_part.set_index("outcome").loc[AVERAGE]

    @property
    def p(self) -> float:
        return float(1 + (self.null >= self.overall["gain"] - 1e-12).sum()) / (1 + len(self.null))

    @property
    def helps(self) -> bool:
        return bool(self.admitted and self.p <= CONVINCING_P and self.overall["lower"] > 0)


def measure_gain(cohort: Cohort, model: str, permutations: int, seed: int) -> AssayGain | None:
    """None if too few patients have a sample before a scored visit."""
    for pairs in (horizon_pairs(cohort, HORIZONS), training_pairs(cohort)):  # the second fits any schedule
        errors, usable = Errors.of(cohort, pairs, pairs.later.scores)
        if len(np.unique(errors.patient)) >= FEWEST_SAMPLED:
            pairs = pairs.take(usable)
            forecast, fold = out_of_fold(cohort, model, seed, pairs)
            errors = replace(errors, residuals=pairs.later.scores - forecast)
            return judge_assays(errors, cohort.outcomes.one_by_one(), pairs.past.month, fold, permutations, seed)
    return None


def judge_assays(
    errors: Errors, outcomes: Outcomes, origin_month: Floats, fold: Ints, permutations: int, seed: int
) -> AssayGain:
    with one_blas_thread():
        batches = batch_effects_by_fold(errors, fold)
        params, correction, _, odds = cross_validate(errors, fold, batches)
        by_part, stability = (
            _paired_gain(errors, outcomes, correction, seed),
            _stability(errors, outcomes, odds, batches[-1], seed),
        )
    null = run_all(partial(_chance_gain, errors, origin_month, fold, batches, seed), range(permutations), "Permuting")
    admitted = bool(admitted_parts(errors, params, correction).any())
    return AssayGain(by_part, np.array(null), stability, admitted, len(np.unique(errors.patient)))


def _paired_gain(errors: Errors, outcomes: Outcomes, correction: Floats, seed: int) -> pd.DataFrame:
    pair, part = np.nonzero(np.isfinite(errors.residuals))
    targets = pd.DataFrame({"patient_id": errors.patient[pair], "outcome": pd.Index(outcomes.names)[part]})
    targets = targets.assign(horizon=0.0, observed=errors.residuals[pair, part])
    rows = pd.concat(
        [targets.assign(model=_CLINICAL, mean=0.0), targets.assign(model=_ASSAYS, mean=correction[pair, part])],
        ignore_index=True,
    )
    table = compare_rmse(rows, _ASSAYS, seed, outcomes)
    table = table[(table["model"] == _CLINICAL) & (table["horizon"] == ALL)]
    names = {"rmse": _CLINICAL, "difference": "gain", "difference_lower": "lower", "difference_upper": "upper"}
    table = table.rename(columns=names).assign(with_assays=table["rmse"] - table["difference"])
    return table[["outcome", _CLINICAL, _ASSAYS, "gain", "lower", "upper"]].reset_index(drop=True)


def _chance_gain(
    errors: Errors, origin_month: Floats, fold: Ints, batches: list[BatchEffects | None], seed: int, number: int
) -> float:
    """The gain when each patient gets the whole series of samples of another, from the same site or plate."""
    assays = errors.assays
    patients, first, patient = np.unique(errors.patient, return_index=True, return_inverse=True)
    donor = _shuffled(patients, _strata(errors, patients), random_stream(seed, "permutation", number))[patient]
    latest = latest_at_or_before(assays.patient, assays.month, donor, origin_month)
    swapped = replace(errors, sample=np.where(latest >= 0, latest, np.searchsorted(assays.patient, donor)))
    if batches[-1]:  # samples keep their folds, since each fold's batch effects were learnt without them
        fold = fold[first[np.searchsorted(patients, donor)]]
    return float(np.nanmean(errors.rmse() - errors.rmse(cross_validate(swapped, fold, batches).correction)))


def _strata(errors: Errors, patients: Ints) -> Ints:
    """The group of each patient's first sample. Crossing it with a second factor would leave few to swap with."""
    factors = next((layout.factors for layout in errors.layouts if layout.factors), None)
    return factors[0][np.searchsorted(errors.assays.patient, patients)] if factors else np.zeros(len(patients), int)


def _shuffled(patients: Ints, stratum: Ints, rng: np.random.Generator) -> Ints:
    order, donors = rng.permutation(len(patients)), np.empty_like(patients)
    donors[np.argsort(stratum, kind="stable")] = patients[order[np.argsort(stratum[order], kind="stable")]]
    return donors


def _stability(
    errors: Errors, outcomes: Outcomes, odds: Floats, batches: BatchEffects | None, seed: int
) -> pd.DataFrame:
    """How often a feature is shortlisted: by the folds, and by both of two halves that share no patient."""
    rng, analytes = random_stream(seed, "halves"), errors.assays.analytes
    patients, patient = np.unique(errors.patient, return_inverse=True)
    half = np.array([rng.permutation(len(patients)) % 2 == 0 for _ in range(HALVINGS)])[:, patient]
    one, other = np.split(_listed(weigh_features(errors, np.vstack([half, ~half]), batches)), 2)
    folds = _listed(odds).mean(axis=0)
    part, feature = np.nonzero(folds)
    presence, analyte = np.divmod(feature, len(analytes))
    table = {
        "analyte": analytes.index[analyte],
        "protein": analytes["protein"].to_numpy()[analyte],
        "feature": np.where(presence, PRESENCE, ABUNDANCE),
        "outcome": pd.Index(outcomes.names)[part],
        "folds": folds[part, feature],
        "both_halves": (one * other).mean(axis=0)[part, feature],
        "chance_real": chance(odds[:, part, feature]).mean(axis=0),
    }
    return pd.DataFrame(table).sort_values(["both_halves", "chance_real"], ascending=False, ignore_index=True)


def _listed(odds: Floats) -> Floats:
    """1 for a shortlisted feature. It also takes some evidence, or a small panel would be listed whole."""
    listed = np.zeros(odds.shape)
    np.put_along_axis(listed, shortlist(odds), 1, axis=-1)
    return listed * (odds > -np.log(odds.shape[-1]))
