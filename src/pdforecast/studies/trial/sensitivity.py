"""How the usual design's size moves with the estimand, and with what is assumed of those who left."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats
from pdforecast.studies.trial.designs import USUAL_DESIGN, Plan, design_row
from pdforecast.studies.trial.entrants import FEWEST_ENTRANTS, SEEN, Entrants
from pdforecast.studies.trial.options import HYPOTHETICAL, POLICY
from pdforecast.studies.trial.placebo import Moments, Placebo
from pdforecast.studies.trial.recruitment import Recruitment

TOO_FEW, UNCLEAR = "too few followed", "no clear progression"
COMPLETERS, AS_HISTORY = "completers only", "as their history suggests"
_FIGURES = ["mean_change", "progression", "residual_sd", "per_arm", "per_arm_lower", "per_arm_upper"]
_EXTRA_STEPS = (-1, 0, 1, 2, 3, 4)


def estimand_table(recruitment: Recruitment, asked: Placebo, plan: Plan) -> pd.DataFrame:
    """The estimand asked for comes first."""
    rows = [_estimand_row(asked.entrants, asked, plan)]
    for entrants in recruitment.other_estimands:
        placebo = recruitment.placebo(entrants) if entrants.followed >= FEWEST_ENTRANTS else None
        rows.append(_estimand_row(entrants, placebo, Plan.of(entrants, plan.options, plan.schedule, plan.benefit)))
    return pd.DataFrame(rows)


def as_options(estimands: pd.DataFrame) -> pd.Series:
    """The option that asks for each row's estimand."""
    return ("--state " + estimands["state"]).where(estimands["estimand"] == POLICY, f"--estimand {HYPOTHETICAL}")


def leaver_table(placebo: Placebo, plan: Plan) -> pd.DataFrame:
    """`extra` is the worsening by the end, beyond what their history suggests, of all who left."""
    if not placebo.entrants.left.any():
        return pd.DataFrame(columns=["leavers", "extra", *_FIGURES[:4]])
    plain, covariates = placebo.varied(resamples=0), USUAL_DESIGN.covariates
    step = round_step(plain.moments(covariates).residual_sd[0] / 4)
    rows = []
    if (completed := np.asarray(placebo.entrants.fates == SEEN)).sum() >= FEWEST_ENTRANTS:
        rows.append(
            {"leavers": COMPLETERS, "extra": np.nan} | _figures(plain.moments_among(completed, covariates), plan)
        )
    for extra in step * np.array(_EXTRA_STEPS):
        moments = plain.varied(extra=plan.sign * extra).moments(covariates)
        kind = "worse" if extra > 0 else "better" if extra else AS_HISTORY
        rows.append({"leavers": kind, "extra": extra} | _figures(moments, plan))
    return pd.DataFrame(rows).drop(columns=_FIGURES[4:])


class Step(NamedTuple):
    """A course that is far from straight."""

    points: float  # of the progression, that come soon after entry
    per_arm: float  # if treatment slows only the rest


def early_step(placebo: Placebo, plan: Plan) -> Step | None:
    """A washout, a placebo response or the cohort's own entry criteria make such a step, and so may the disease."""
    step, *resampled = placebo.step if placebo.usual_step is None else placebo.usual_step
    least = max(3 * np.std(resampled), abs(placebo.moments(0).progression[0]) / 4)
    if plan.benefit is not None or abs(step) <= least:
        return None
    steady = placebo.varied(usual_step=np.zeros(1), resamples=0).moments(USUAL_DESIGN.covariates)
    return Step(step, float(_figures(steady, plan)["per_arm"]))


def course_table(placebo: Placebo, plan: Plan, difference: float) -> pd.DataFrame:
    """The mean change at each scheduled visit: of all entrants, under treatment, and of those who were seen."""
    count, follow_up = len(placebo.entrants), placebo.entrants.follow_up
    seen = (
        follow_up.near(plan.schedule, placebo.entrants.cohort.visits.usual_gap).at(plan.schedule)
        - placebo.baseline[:, None]
    )
    expected = placebo.course.expected(np.arange(count).repeat(len(plan.schedule)), np.tile(plan.schedule, count))
    mean = expected.reshape(count, -1).mean(axis=0)
    columns = {
        "visit_month": plan.schedule,
        "placebo": mean,
        "treated": mean - difference * plan.schedule / plan.schedule[-1],
        "seen": pd.DataFrame(seen).mean().to_numpy(),
        "patients_seen": np.isfinite(seen).sum(axis=0),
        "retention": plan.retention,
    }
    return pd.DataFrame(columns)


def round_step(size: float) -> float:
    """The nearest of 1, 2 and 5 times a power of ten."""
    steps: Floats = 10.0 ** np.floor(np.log10(size)) * np.array([1, 2, 5, 10])
    return float(steps[np.abs(np.log(steps / size)).argmin()])


def _estimand_row(entrants: Entrants, placebo: Placebo | None, plan: Plan) -> dict[str, str | float]:
    row: dict[str, str | float] = {
        "estimand": HYPOTHETICAL if entrants.endpoint.until_treated else POLICY,
        "state": entrants.endpoint.state,
        "description": entrants.endpoint.estimand,
        "entrants": len(entrants),
        "followed": entrants.followed,
        "retention": plan.retention[-1],
    }
    if placebo is None:
        return row | dict.fromkeys(_FIGURES, np.nan) | {"note": TOO_FEW}
    row |= _figures(placebo.moments(USUAL_DESIGN.covariates), plan) | {"note": ""}
    if plan.benefit is None and not placebo.progresses:
        row |= dict.fromkeys(_FIGURES[3:], np.nan) | {"note": UNCLEAR}
    return row


def _figures(moments: Moments, plan: Plan) -> dict[str, str | float]:
    row = design_row(USUAL_DESIGN, moments, plan, np.ones(len(moments.patients)))
    return {name: row[name] for name in _FIGURES}
