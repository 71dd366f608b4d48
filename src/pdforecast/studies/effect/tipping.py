"""How much worse a treated arm's leavers must have done, to undo what the MMRM finds at the last visit.

The MMRM takes a leaver to go on like similar patients who stayed. Adding δ to each one's final score moves the
estimate by δ times the arm's coefficient in a regression of who left, and adds that coefficient's variance. So no
imputation is needed.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from pdforecast.arrays import Floats
from pdforecast.engines.mmrm.estimation import Contrasts
from pdforecast.studies.trial.analyses import RepeatedMeasures

COLUMNS = ["arm", "leavers", "shift", "estimate", "se", "lower", "upper", "p", "tips"]
_POINTS = 21


def tipping_table(measures: RepeatedMeasures, labels: list[str], alpha: float) -> pd.DataFrame:
    """Rows for each treated arm that has leavers. `tips` marks the shift at which significance is lost."""
    final, residual_sd = measures.effects(), np.sqrt(measures.covariance[0, -1, -1])
    tables = []
    for number, label in enumerate(labels[1:]):
        left = np.isnan(measures.change[..., -1:]) & (measures.arm == number + 1)[..., None]
        effect = Contrasts(*(each[0, number, -1] for each in final))
        if left.any() and np.isfinite(effect.se):
            moved = replace(measures.at(-1), change=1.0 * left).effects()
            share = left.sum() / (measures.arm == number + 1).sum()
            slope, doubt = np.nan_to_num(moved.estimate[0, number, 0], nan=share), np.nan_to_num(moved.se[0, number, 0])
            tables.append(_shifted_rows(effect, slope, doubt, residual_sd, alpha).assign(arm=label, leavers=left.sum()))
    return pd.concat(tables, ignore_index=True)[COLUMNS] if tables else pd.DataFrame(columns=COLUMNS)


def _shifted_rows(effect: Contrasts, slope: float, doubt: float, residual_sd: float, alpha: float) -> pd.DataFrame:
    """The shifts run against the effect."""

    def shifted(shift: Floats | float) -> Contrasts:
        return Contrasts(effect.estimate + slope * shift, np.hypot(effect.se, doubt * shift), effect.df)

    erasing = float(-effect.estimate / slope)
    tipping = [brentq(lambda shift: shifted(shift).p - alpha, 0, erasing)] if effect.p < alpha else []
    reach = max([2 * residual_sd, *(1.25 * abs(each) for each in tipping)])
    grid = np.linspace(0, np.copysign(reach, erasing), _POINTS)
    shifts = np.array(sorted([*grid[~np.isclose(grid[:, None], tipping).any(axis=1)], *tipping], key=abs))
    found = shifted(shifts)
    lower, upper = found.interval(alpha)
    columns = {"shift": shifts, "estimate": found.estimate, "se": found.se, "lower": lower, "upper": upper}
    return pd.DataFrame(columns | {"p": found.p, "tips": np.isin(shifts, tipping)})
