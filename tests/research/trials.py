"""Cohorts and trials whose truth is known, made without the simulator."""

import numpy as np
import pandas as pd


def lines(patients, seed=0, months=(0, 6, 12, 18, 24), pace=3.0, spread=2.5, noise=4.0):
    """(patients, months) of part III: a line for each patient, and noise."""
    rng, years = np.random.default_rng(seed), np.array(months) / 12
    truth = rng.normal(35, 7, (patients, 1)) + rng.normal(pace, spread, (patients, 1)) * years
    return pd.DataFrame((truth + rng.normal(0, noise, truth.shape)).round().clip(0), columns=list(months))


def as_visits(wide, **by_patient):
    long = wide.assign(**by_patient).rename_axis("patient_id").reset_index()
    long = long.melt(["patient_id", *by_patient], var_name="visit_month", value_name="updrs_3")
    return long.dropna(subset="updrs_3").astype({"visit_month": float})


def with_leavers(wide, seed=0, chance=0.6):
    """After a visit that shows a rise of 6 points, a patient often leaves."""
    leaves = (wide.sub(wide[0], axis=0) >= 6) & (np.random.default_rng(seed).random(wide.shape) < chance)
    return wide.mask(leaves.cumsum(axis=1) - leaves > 0)


def finished(patients=120, seed=0, effects=None, gaps=0.15, months=(-1, 0, 3, 6, 9, 12)):
    """A trial with gaps anywhere after baseline: its scores, and each patient's arm."""
    effects, wide = {"placebo": 0} | (effects or {"drug": -3}), lines(patients, seed, months)
    arm = np.resize(list(effects), patients)
    wide += np.outer(pd.Series(arm).map(effects), np.maximum(months, 0) / months[-1]).round()
    return wide.mask((np.random.default_rng([seed, 1]).random(wide.shape) < gaps) & (wide.columns > 0)), arm
