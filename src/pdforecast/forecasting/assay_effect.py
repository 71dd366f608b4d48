"""What assays add to a clinical forecast: a correction learnt from that forecast's out-of-fold errors.

    correction of a part = years ahead × Σ weight × (feature − its training mean)

A feature is an analyte's log2 abundance or its presence, in the latest sample. There is no intercept,
so merely having a sample changes nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Bools, Floats, Ints, State
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.targets import Pairs
from pdforecast.forecasting.assay_learning import Errors, apply_effect, correct, keep_parts, learn_effects
from pdforecast.scale import LABELS, PARTS

FEWEST_PATIENTS = 30
CONVINCING = 2.0  # standard errors of the cross-validated gain


class AssayFit(NamedTuple):
    state: State  # empty when assays are left out
    out_of_fold: Floats  # (pairs, 4) the cross-validated correction
    decision: str


def fit_assay_effect(train: Cohort, pairs: Pairs, residuals: Floats, fold: Ints, rng: Generator) -> AssayFit:
    """Admit assays for each part whose `residuals` (observed − forecast) they convincingly reduce."""
    correction = np.zeros_like(residuals, dtype=float)
    if not len(train.assays):
        return AssayFit({}, correction, "Assays: the data has none.")
    errors, sampled = Errors.of(train.assays, pairs, residuals)
    if (count := len(np.unique(errors.patient))) < FEWEST_PATIENTS:
        reason = f"{count} patients have a sample before a scored visit, and it takes {FEWEST_PATIENTS}"
        return AssayFit({}, correction, f"Assays left out: {reason} to judge them.")
    state, correction[sampled] = _cross_validate(errors, fold[sampled])
    # Folds share most of their patients, so one lucky analyte among thousands can gain in all of them.
    likely_real = state["trust"].max(axis=0) > 0.5
    admitted = likely_real & (_standard_gain(errors, correction[sampled]) >= CONVINCING)
    decision = _describe(errors, correction[sampled], state, admitted)
    return AssayFit(keep_parts(state, admitted) if admitted.any() else {}, correction * admitted, decision)


def assay_correction(state: State, past: History, months_ahead: Floats) -> Floats:
    """(origins, 4) points to add to the clinical forecast. Zero without a sample."""
    if not state:
        return np.zeros((len(past), len(PARTS)))
    sample = past.latest_sample(state["analytes"].tolist(), state["scales"].tolist())
    return np.where(np.isnan(sample.month)[:, None], 0.0, apply_effect(state, sample.log2, months_ahead))


def _cross_validate(errors: Errors, fold: Ints) -> tuple[State, Floats]:
    """The effect learnt from everyone, and each pair's correction learnt without its fold."""
    held_out = fold == np.unique(fold)[:, None]
    *states, final = learn_effects(errors, np.vstack([~held_out, np.ones(len(fold), bool)]))
    correction = np.zeros(errors.residuals.shape)
    for state, rows in zip(states, held_out, strict=True):
        correction[rows] = correct(state, errors.take(rows))
    return final, correction


def _standard_gain(errors: Errors, correction: Floats) -> Floats:
    """Each part's fall in squared error, in standard errors over patients."""
    patient = np.unique(errors.patient, return_inverse=True)[1]
    fall = np.nan_to_num(errors.residuals**2 - (errors.residuals - correction) ** 2)
    gain = np.column_stack([np.bincount(patient, column) for column in fall.T])
    return gain.mean(axis=0) * np.sqrt(len(gain)) / gain.std(axis=0, ddof=1).clip(min=1e-12)


def _describe(errors: Errors, correction: Floats, state: State, admitted: Bools) -> str:
    scored = np.isfinite(errors.residuals).sum(axis=0)
    before, after = (
        np.sqrt(np.nansum(miss**2, axis=0) / scored.clip(min=1))
        for miss in (errors.residuals, errors.residuals - correction)
    )
    among = f"{len(np.unique(errors.patient)):,} sampled patients"
    if not admitted.any():
        return (
            f"Assays left out: {len(errors.assays.analytes):,} analytes gave no convincing cross-validated gain "
            f"in {among} (RMSE {before[scored > 0].mean():.3f} without them, {after[scored > 0].mean():.3f} with)."
        )
    gains = "; ".join(
        f"{LABELS[PARTS[part]]} from {before[part]:.3f} to {after[part]:.3f}, led by {_leader(state, part)}"
        for part in np.flatnonzero(admitted)
    )
    return f"Assays used: in {among} they cut the cross-validated RMSE of {gains}."


def _leader(state: State, part: int) -> str:
    feature = state["trust"][:, part].argmax()
    name = state["analytes"][state["column"][feature]]
    return f"the presence of {name}" if state["presence"][feature] else str(name)
