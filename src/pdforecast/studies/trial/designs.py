"""The designs that are compared, and each one's row of sizes."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.studies.trial.entrants import Entrants
from pdforecast.studies.trial.options import TrialOptions
from pdforecast.studies.trial.placebo import Moments
from pdforecast.studies.trial.power import completers_needed, fewest_completers, power_at

ANCOVA, MMRM, COX = "ancova", "mmrm", "cox"
_LEAST_UNTREATED = 0.02  # so that somebody completes
_WIDEST_SIZE, _WIDEST_LOSS = 50, 2  # times the estimate, and the usual design: an interval past these says nothing


class Design(NamedTuple):
    name: str
    label: str
    analysis: str
    covariates: int  # how many of the baseline and the forecast it adjusts for
    share: float = 1.0  # of the eligible patients, taken in order of predicted rise


UNADJUSTED = Design("unadjusted", "t-test", ANCOVA, 0)
USUAL_DESIGN = Design("baseline", "ANCOVA", ANCOVA, 1)
WITH_FORECAST = Design("forecast", "ANCOVA with the forecast", ANCOVA, 2)
ENRICHED = Design("enriched", "The same, enriched", ANCOVA, 2)
BY_MMRM, BY_COX = Design("mmrm", "MMRM", MMRM, 1), Design("time-to-event", "Time to event", COX, 1)
SIMULATED = tuple(
    each
    for plain in (BY_MMRM, BY_COX)
    for each in (plain, Design(f"{plain.name}-forecast", f"{plain.label} with the forecast", plain.analysis, 2))
)
DESIGNS = {design.name: design for design in (UNADJUSTED, USUAL_DESIGN, WITH_FORECAST, ENRICHED, *SIMULATED)}


class Plan(NamedTuple):
    """What all the designs of one trial share."""

    options: TrialOptions
    sign: int  # of a change for the worse
    schedule: Floats
    retention: Floats  # the share that still counts at each visit
    benefit: float | None  # at the end, unless it is a share of the progression

    @classmethod
    def of(cls, entrants: Entrants, options: TrialOptions, schedule: Floats, benefit: float | None) -> "Plan":
        """Patients leave at a constant rate. Where visits on treatment do not count, starting it is leaving too."""
        retention = (1 - options.dropout) ** (schedule / schedule[-1])
        if entrants.endpoint.until_treated:
            retention *= entrants.untreated_at(schedule).clip(min=_LEAST_UNTREATED)
        return cls(options, entrants.endpoint.outcome.sign, schedule, retention, benefit)

    def difference(self, moments: Moments) -> Floats:
        """Placebo less treated, at the end."""
        if self.benefit is None:
            return self.options.slowing * moments.progression
        return np.full(len(moments.progression), self.sign * self.benefit)

    def effect_size(self, moments: Moments) -> Floats:
        return self.sign * self.difference(moments) / moments.residual_sd

    def sizes(self, effect_size: Floats, covariates: int) -> tuple[Floats, Floats]:
        """The controls to randomise, and those of them who complete."""
        options = self.options
        completers = completers_needed(effect_size, options.power, options.alpha, covariates, options.ratio)
        return np.ceil(completers / self.retention[-1] - 1e-9), completers

    def power(self, per_arm: Floats | float, effect_size: float, covariates: int) -> Floats:
        completers = np.maximum(np.multiply(per_arm, self.retention[-1]), fewest_completers(self.options.ratio))
        return power_at(completers, max(effect_size, 0), self.options.alpha, covariates, self.options.ratio)

    def treated(self, per_arm: float) -> float:
        return np.ceil(self.options.ratio * per_arm - 1e-9)


def design_row(
    design: Design, moments: Moments, plan: Plan, usual: Floats, efficiency: float = 1.0
) -> dict[str, str | float]:
    """`usual` are the usual design's sizes in the same resamples. `efficiency` multiplies the ANCOVA's effect size."""
    effect_size = efficiency * plan.effect_size(moments)
    per_arm, completers = plan.sizes(effect_size, design.covariates)
    with np.errstate(invalid="ignore"):  # neither design has a size in a resample without progression
        saving = 1 - per_arm / usual
    total, given = per_arm[0] + plan.treated(per_arm[0]), plan.options.per_arm
    power = partial(plan.power, effect_size=effect_size[0], covariates=design.covariates)
    return {
        "design": design.name,
        **_size_interval(per_arm),
        "total": total,
        "to_screen": np.ceil(total / design.share - 1e-9),
        **_saving_interval(saving, known=design.analysis == ANCOVA),
        "share": design.share,
        "covariates": design.covariates,
        "completers": completers[0],
        "mean_change": moments.mean_change[0],
        "difference": plan.difference(moments)[0],
        "residual_sd": moments.residual_sd[0],
        "patients": int(moments.patients[0]),
        "analysis": design.analysis,
        "treated": plan.treated(per_arm[0]),
        "progression": moments.progression[0],
        "effect_size": effect_size[0],
        "power": float(power(per_arm[0])) if np.isfinite(total) else np.nan,
        "power_se": 0.0,
        "trials": 0,
        **({"given_per_arm": given, "given_power": float(power(given)), "given_power_se": 0.0} if given else {}),
    }


def power_curves(sizes: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """Power against the controls randomised, for each design that has an effect to detect."""
    sizes = sizes[np.isfinite(sizes["per_arm"])]
    fewest = np.ceil(fewest_completers(plan.options.ratio) / plan.retention[-1])
    usual = sizes["per_arm"].iloc[:3].max()
    most = max(np.clip(1.2 * sizes["per_arm"].max(), 1.6 * usual, 4 * usual), 1.2 * (plan.options.per_arm or 0))
    per_arm = np.unique(np.linspace(fewest, most, 80).round())
    curves = [
        pd.DataFrame({"design": row.design, "per_arm": per_arm}).assign(
            power=plan.power(per_arm, row.effect_size, row.covariates)
        )
        for row in sizes.itertuples()
    ]
    return pd.concat(curves, ignore_index=True)


def _size_interval(per_arm: Floats) -> dict[str, float]:
    lower, upper = _percentiles(per_arm)
    unbounded = upper > _WIDEST_SIZE * per_arm[0]
    return {"per_arm": per_arm[0], "per_arm_lower": lower, "per_arm_upper": np.inf if unbounded else upper}


def _saving_interval(saving: Floats, known: bool) -> dict[str, float]:
    lower, upper = _percentiles(saving)
    if not known or not 1 - lower <= _WIDEST_LOSS * max(1, 1 - saving[0]):
        lower = upper = np.nan
    return {"saving": saving[0], "saving_lower": lower, "saving_upper": upper}


def _percentiles(values: Floats) -> Floats:
    resampled = values[1:][~np.isnan(values[1:])]
    return np.quantile(resampled, [0.025, 0.975], method="inverted_cdf") if len(resampled) else np.full(2, np.nan)
